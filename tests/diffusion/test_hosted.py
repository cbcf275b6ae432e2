"""The hosted services, against servers on loopback."""

import base64
import io
import json
import time

import numpy as np
import pytest
from PIL import Image

from tests.diffusion.mock_server import serving
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_server.engines.diffusion import check, hosted
from wcrafter_server.media import read_image

KEY = "not-a-real-key-1234"
FRAME = np.zeros((16, 32, 3), np.uint8)
SCENE = {"scene_type": "a yard", "subject": "a shed", "static_things": ["sand", "a shed"], "lighting": "noon"}
EDIT = "Cover the sand and the roof of the shed in deep snow under a grey sky."
VIDEO = "Dense snowflakes falling on a quiet yard and its shed."


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    monkeypatch.setenv(hosted.PROMPT_KEY, KEY)
    monkeypatch.setenv(hosted.KONTEXT_KEY, f"{KEY}\n")  # as pasted from a file
    monkeypatch.setattr(hosted, "POLL_S", 0.001)


def chat(text):
    return 200, {"choices": [{"message": {"content": text}}]}


def language_model(request):
    question = request.json["messages"][0]["content"][-1]["text"]
    if "JSON" in question:
        return chat(f"Here it is:\n```json\n{json.dumps(SCENE)}\n```")
    return chat(EDIT if "editing model" in question else f'"{VIDEO}"')


def kontext(*states, submit=None):
    """Goes through the states, and then has a white picture ready."""
    left = iter(states)

    def answer(request):
        if request.path == "/v1/flux-kontext-pro":
            return submit or (200, {"id": "7", "polling_url": f"{request.url}/poll?id=7"})
        if request.path == "/poll?id=7":
            return 200, {"status": next(left, "Ready"), "result": {"sample": f"{request.url}/sample.png"}}
        file = io.BytesIO()
        Image.new("RGB", (160, 128), "white").save(file, "PNG")
        return 200, file.getvalue()

    return answer


def failure_of(call):
    with pytest.raises(WCrafterError) as raised:
        call()
    message = str(raised.value)
    assert KEY not in message
    assert "\n" not in message
    return message


def test_a_render_through_both_services_keeps_no_key(studio, monkeypatch):
    with serving(language_model) as (endpoint, asked), serving(kontext("Pending", "Pending")) as (url, sent):
        monkeypatch.setenv(hosted.KONTEXT_URL, url)
        look = {"prompt_endpoint": f"{endpoint}/v1/", "prompt_model": "some", "hosted_kontext": True}
        take = studio.render(note="tyre tracks", **look)
        windier = studio.render(note="tyre tracks", weather={"wind_speed": 9}, **look)

    assert take.record["description"]["static_things"] == "sand, a shed"
    assert take.record["prompts"]["edit"].startswith(EDIT)
    assert take.record["prompts"]["video"] == VIDEO
    assert (read_image(take.rendering.extras / "anchor.png") == 1).all()
    assert "unusable" not in take.warnings
    assert windier.ran == ["window"]
    assert [model["revision"] == "hosted" for model in take.record["models"]] == [False, True, True]

    assert [(each.path, each.headers["Authorization"]) for each in asked] == 3 * [
        ("/v1/chat/completions", f"Bearer {KEY}")
    ]
    assert all(
        word in json.dumps(asked[1].json) for word in ("a shed", "heavy snow", "deep snow", "tyre tracks")
    )
    assert [each.headers["x-key"] for each in sent] == [KEY] * 4 + [None]  # not for the picture's host
    assert sent[0].json["prompt"] == take.record["prompts"]["edit"]
    frame = np.array(Image.open(io.BytesIO(base64.b64decode(sent[0].json["input_image"]))))
    assert np.array_equal(frame, next(take.rendering.footage.previews((144, 112))))

    assert KEY not in json.dumps([take.record, take.warnings], default=str)
    for entry in (studio.folder / "cache").iterdir():
        assert not any(KEY in str(array) for array in np.load(entry).values())


def test_keys_in_the_environment_send_nothing_by_themselves(studio, monkeypatch):
    with serving(kontext()) as (url, sent):
        monkeypatch.setenv(hosted.KONTEXT_URL, url)
        take = studio.render()
    assert not sent
    assert all(each["plan"] != "hosted" for each in take.record["stages"])


def test_a_refusal_to_write_gives_templates_and_a_warning(studio):
    def refusing(request):
        return (
            language_model(request) if "JSON" in str(request.json) else chat("Sorry, I cannot make it snow.")
        )

    with serving(refusing) as (url, _):
        take = studio.render(prompt_endpoint=url, prompt_model="some")
    assert "edit prompt was unusable" in take.warnings
    assert "a yard, dense snowflakes falling" in take.record["prompts"]["video"]


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (kontext("Pending", "Error"), "failed to make"),
        (kontext("Failed"), "failed to make"),
        (kontext("Request Moderated"), "would not take"),
        (kontext("Content Moderated"), "withheld"),
        (kontext("Task not found"), "lost the task"),
        (kontext(submit=(402, {})), "no credit"),
        (kontext(submit=(429, {})), "busy"),
        (kontext(submit=(403, {"detail": KEY})), "refused the key in BFL_API_KEY"),
        (kontext(submit=(500, {"detail": f"bad\n{KEY}"})), "HTTP 500"),
        (kontext(submit=(200, b"<html>")), "JSON"),
        (kontext(submit=(200, {"id": "7"})), "as its API"),
        (kontext(*["Pending"] * 10_000), "no picture after"),
    ],
)
def test_kontext_failures(monkeypatch, answer, expected):
    monkeypatch.setattr(hosted, "PATIENCE_S", 1 if "after" not in expected else 0)
    with serving(answer) as (url, _):
        monkeypatch.setenv(hosted.KONTEXT_URL, url)
        assert expected in failure_of(lambda: hosted.edit_with_kontext_pro(FRAME, "snow", 0, lambda: None))


def test_kontext_is_asked_again_when_busy_and_can_be_cancelled_while_pending(monkeypatch):
    def cancel_when_polling():
        if len(sent) > 2:
            raise Cancelled

    pending = kontext(*["Pending"] * 99)
    with serving(lambda request: (429, {}) if len(sent) == 1 else pending(request)) as (url, sent):
        monkeypatch.setenv(hosted.KONTEXT_URL, url)
        with pytest.raises(Cancelled):
            hosted.edit_with_kontext_pro(FRAME, "snow", 0, cancel_when_polling)
    assert [each.method for each in sent] == ["POST", "POST", "GET"]


def test_the_key_follows_no_redirect_and_no_polling_url_to_another_site(monkeypatch):
    with serving(kontext()) as (elsewhere, strayed):
        for submit in ((200, {"polling_url": f"{elsewhere}/poll?id=7"}), (307, {}, {"Location": elsewhere})):
            with serving(kontext(submit=submit)) as (url, _):
                monkeypatch.setenv(hosted.KONTEXT_URL, url)
                failure_of(lambda: hosted.edit_with_kontext_pro(FRAME, "snow", 0, lambda: None))
    assert not strayed


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (lambda _: (401, {"error": f"Incorrect key {KEY}"}), "refused the key in WCRAFTER_PROMPT_KEY"),
        (lambda _: (404, {"error": "no such model"}), "no such model"),
        (lambda _: (429, {}), "busy"),
        (lambda _: (200, {"choices": []}), "chat API"),
        (lambda _: time.sleep(0.5) or (200, b""), "cannot be reached (ReadTimeout)"),
    ],
)
def test_endpoint_failures(monkeypatch, answer, expected):
    monkeypatch.setattr(hosted, "TIMEOUT_S", 0.1 if "Timeout" in expected else 30)
    with serving(answer) as (url, _):
        assert expected in failure_of(
            lambda: hosted.ask_endpoint(url, "some", "Hello", [FRAME], lambda: None)
        )


def test_bad_settings_are_refused_before_anything_is_sent(tiny, monkeypatch):
    def refusal(**look):
        return failure_of(lambda: check(DiffusionOptions(models=str(tiny), **look)))

    for url in (f"http://me:{KEY}@localhost/v1", f"http://localhost/v1?key={KEY}"):
        assert "no password or query" in refusal(prompt_endpoint=url, prompt_model="some")
    assert "https://" in refusal(prompt_endpoint=KEY, prompt_model="some")
    assert "--prompt-model" in refusal(prompt_endpoint="http://localhost/v1")
    monkeypatch.setenv(hosted.KONTEXT_KEY, f"“{KEY}”")
    assert "Copy the key again" in refusal(hosted_kontext=True)
    monkeypatch.delenv(hosted.KONTEXT_KEY)
    assert "BFL_API_KEY" in refusal(hosted_kontext=True)
