import json
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import psutil
import pytest
import requests

from tests.server.helpers import Server, Stalled, baked, digests, until, wcrafter
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.home import server_file
from wcrafter_addon.core.client import Client
from wcrafter_addon.core.protocol import RenderRequest, SolveRequest
from wcrafter_addon.core.shot import open_shot
from wcrafter_server.service.guard import MAX_REQUEST_BYTES


@pytest.fixture(scope="module")
def server():
    with Server() as running:
        yield running


@pytest.fixture(scope="module")
def still(street, tmp_path_factory):
    return baked(street, tmp_path_factory.mktemp("still") / "passes", range(2, 3))


def call(server, method, path, headers=None, **arguments):
    with requests.Session() as session:
        session.trust_env = False
        headers = {"Authorization": f"Bearer {server.client.token}", **(headers or {})}
        url = f"http://127.0.0.1:{server.client.port}{path}"
        return session.request(method, url, headers=headers, timeout=30, **arguments)


def test_a_job_gives_the_same_take_as_the_command(server, street, tmp_path):
    status = server.run(RenderRequest(baked(street, tmp_path / "passes"), str(tmp_path / "job/f.####.png")))
    assert (status.state, status.done) == ("done", 1)
    assert status.result == json.loads((tmp_path / "job/f.0001-0006.png.json").read_text())
    assert (
        wcrafter("render", street.folder, "-o", tmp_path / "cli/f.####.png", "--preset", "snow-moderate") == 0
    )
    assert len(digests(tmp_path / "job")) == 6
    assert digests(tmp_path / "job") == digests(tmp_path / "cli")


def test_a_solve_job_makes_a_shot(server, street, tmp_path):
    status = server.run(SolveRequest(str(street.footage), str(tmp_path / "shot"), camera_height=1.6))
    assert status.state == "done", status.error
    assert open_shot(tmp_path / "shot").frames == street.frames
    assert status.result["shot"] == str(tmp_path / "shot")


def test_a_failure_is_one_line_and_the_worker_stays(server, still, tmp_path):
    request = RenderRequest(still, str(tmp_path / "o.png"), "physical")
    assert server.run(request).state == "done"
    worker = server.client.health()["workers"]["preview"]["pid"]
    again = server.run(request)
    assert (again.state, again.error) == (
        "failed",
        f"{request.output} already exists. Choose another name, or pass --overwrite.",
    )
    assert (again.code, again.fields) == ("exists", {"path": request.output})
    assert server.client.health()["workers"]["preview"]["pid"] == worker


def test_a_preview_overtakes_a_long_render_whose_progress_shows(server, street, still, tmp_path):
    passes, client = baked(street, tmp_path / "passes"), server.client
    with Stalled(tmp_path / "passes/0004.npz") as stall:
        long = client.submit(RenderRequest(passes, str(tmp_path / "out/long.mp4")))
        behind = client.submit(RenderRequest(passes, str(tmp_path / "out/behind.mp4")))
        stall.wait_until_reached()
        assert server.run(RenderRequest(still, str(tmp_path / "preview.png"), "physical")).state == "done"
        assert client.status(behind.id).state == "queued"
        status = client.status(long.id)
        assert (status.state, status.stage) == ("running", "Rendering")
        assert status.done <= 0.5

        assert client.cancel(behind.id).state == "cancelled"
        client.cancel(long.id)  # the worker is stuck, so it has to be killed
        assert client.wait(long.id).state == "cancelled"
    assert not digests(tmp_path / "out", "*")
    assert server.run(RenderRequest(passes, str(tmp_path / "out/long.mp4"))).state == "done"
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["long.mp4", "long.mp4.json"]


def test_a_progress_that_raises_cancels_the_job(server, street, tmp_path):
    def give_up(stage, done):
        raise Cancelled

    passes = baked(street, tmp_path / "passes")
    with Stalled(tmp_path / "passes/0002.npz") as stall:
        job = server.client.submit(RenderRequest(passes, str(tmp_path / "o.mp4")))
        stall.wait_until_reached()
        with pytest.raises(Cancelled):
            server.client.wait(job.id, give_up)
    assert server.client.wait(job.id).state == "cancelled"
    assert [file.name for file in tmp_path.iterdir()] == ["passes"]


def test_freeing_the_gpu_ends_the_process_that_holds_the_models(server, still, tmp_path):
    assert server.run(RenderRequest(still, str(tmp_path / "a.png"))).state == "done"
    worker = psutil.Process(server.client.health()["workers"]["main"]["pid"])
    server.client.free_gpu()
    until(lambda: not worker.is_running(), "the worker's end")
    assert server.run(RenderRequest(still, str(tmp_path / "b.png"))).state == "done"


def test_twenty_clients_at_once_lose_no_job(server, still, tmp_path):
    def as_a_client(number):
        client = Client.find()
        engines = ("physical", "auto")
        jobs = [
            client.submit(RenderRequest(still, str(tmp_path / f"{name}{number}.png"), name))
            for name in engines
        ]
        return [client.wait(job.id) for job in jobs]

    with ThreadPoolExecutor(20) as pool:
        statuses = [status for pair in pool.map(as_a_client, range(20)) for status in pair]
    assert {status.state for status in statuses} == {"done"}
    assert {status.result["output"] for status in statuses} == {str(file) for file in tmp_path.glob("*.png")}
    assert len(digests(tmp_path)) == 40
    assert len(set(digests(tmp_path).values())) == 1


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": "Bearer wrông"}, 401),
        ({"Origin": "http://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "page.example"}, 403),
        ({"Host": "127.0.0.1.page.example"}, 403),
    ],
)
def test_nothing_is_read_or_run_without_the_token_or_for_a_web_page(server, still, tmp_path, headers, code):
    known = len(server.client.jobs())
    body = asdict(RenderRequest(still, str(tmp_path / "o.png")))
    routes = [
        "POST /v1/jobs/render",
        "GET /v1/jobs",
        "GET /v1/health",
        "POST /v1/stop",
        "OPTIONS /v1/jobs",
        "GET /docs",
    ]
    for route in routes:
        response = call(server, *route.split(), headers, json=body)
        assert (response.status_code, list(response.json())) == (code, ["error", "code", "fields"])
        assert "access-control-allow-origin" not in response.headers
    assert len(server.client.jobs()) == known


def test_it_listens_on_loopback_alone_and_keeps_its_token_private(server):
    listening = [
        each for each in psutil.Process(server.client.pid).net_connections() if each.status == "LISTEN"
    ]
    assert [(each.family, each.laddr.ip) for each in listening] == [(socket.AF_INET, "127.0.0.1")]
    assert server_file().stat().st_mode & 0o777 == 0o600
    assert server.client.token not in server_file().with_suffix(".log").read_text()


def test_the_client_ignores_proxies(server, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent_proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{silent_proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.delenv("NO_PROXY", raising=False)
        assert Client.find(timeout_s=5) is not None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"engin": "auto"}, "Did you mean engine?"),
        ({"look": {"qualty": "draft"}}, "Did you mean quality?"),
        ({"engine": "cycles"}, "engine: Input should be 'auto', 'physical' or 'diffusion'"),
        ({"overwrite": "no"}, "overwrite: Input should be a valid boolean"),
        ({"output": "o.png"}, "output must be an absolute path"),
        ({"look": {"anchor": "a.png"}}, "anchor must be an absolute path"),
        ({"passes": "/no/such/passes"}, "There is no passes at"),
    ],
)
def test_a_bad_request_is_refused_at_once_with_its_cause(server, still, tmp_path, change, message):
    body = {"passes": still, "output": str(tmp_path / "o.png"), **change}
    response = call(server, "POST", "/v1/jobs/render", json=body)
    assert response.status_code == 400
    assert message in response.json()["error"]


@pytest.mark.parametrize("kind", ["render", "anchor"])
@pytest.mark.parametrize(
    "damage",
    [
        *({key: ...} for key in ("shot", "solver_to_world", "frames", "timeline", "obstacles")),
        *({"shot": 3}, {"solver_to_world": [1]}, {"frames": None}, {"timeline": {}}, {"obstacles": []}),
    ],
    ids=str,
)
def test_damaged_passes_are_refused_by_name(server, still, tmp_path, kind, damage):
    index = json.loads(Path(still, "passes.json").read_text())
    index = index | {"shot": str(Path(still, index["shot"]))} | damage
    (tmp_path / "passes.json").write_text(json.dumps({k: v for k, v in index.items() if v is not ...}))
    body = {"passes": str(tmp_path), {"render": "output", "anchor": "folder"}[kind]: str(tmp_path / "o.png")}
    response = call(server, "POST", f"/v1/jobs/{kind}", json=body)
    assert (response.status_code, response.json()["code"]) == (400, "damaged")
    assert response.json()["fields"]["path"] == str(tmp_path / "passes.json")


def test_other_refusals(server):
    def code(method, path, **arguments):
        response = call(server, method, path, **arguments)
        assert list(response.json()) == ["error", "code", "fields"]
        return response.status_code

    assert code("POST", "/v1/jobs/render", data=b"{") == 400
    assert code("POST", "/v1/jobs/render", data=bytes(MAX_REQUEST_BYTES + 1)) == 413
    assert code("POST", "/v1/jobs/render", data=iter([b"{}"])) == 411
    assert code("POST", "/v1/jobs/batch", json={}) == 404
    assert code("GET", "/v1/jobs/x?wait=1000") == 400
    assert code("GET", "/v2/health") == 404
    with pytest.raises(WCrafterError, match="knows no job"):
        server.client.status("0123")
