"""Model sets, consent to downloads, and what `auto`, `models` and `doctor` say."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.diffusion.hub import COMMIT, files_of
from wcrafter_addon.core import presets
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.release import PRESETS
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_server.cli import models as commands
from wcrafter_server.engines.choice import choose_engine, long_take_warning
from wcrafter_server.engines.diffusion import availability, check, estimate, memory, unavailable, weights
from wcrafter_server.engines.diffusion.memory import Hardware
from wcrafter_server.engines.diffusion.model_sets import PREFERENCE, Video, load_model_set, needed_for


@pytest.fixture(autouse=True)
def published(hub, tiny):
    files = files_of(tiny.parent / "video") | {"single-file-copy.safetensors": b"not wanted"}
    hub.repositories |= {"tiny/open": files, "tiny/gated": files}


def from_the_hub(studio, name):
    studio.use_models(f'"{studio.models.parent.as_posix()}/video"', f'"{name}"\ndownload_gb = 1.5')


def test_the_presets_are_the_recipe():
    assert sorted(path.stem for path in (PRESETS / "models").glob("*.toml")) == sorted(PREFERENCE)
    for name in PREFERENCE:
        video = load_model_set(name).video
        assert (video.size, video.window, video.steps, video.guidance, video.shift) == (
            (832, 480),
            81,
            50,
            5,
            5,
        )
    commercial = needed_for(load_model_set("open"), DiffusionOptions(quality="draft")).models.values()
    assert {model.licence for model in commercial} == {"Apache-2.0"}


def test_a_file_changes_settings_of_its_base_or_replaces_a_model_with_its_licence(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'base = "small"\n[video]\nsteps = 30\n[editor]\nsource = "some/editor"'
    )
    mine = load_model_set(str(tmp_path / "mine.toml"))
    assert (mine.video.source, mine.video.steps) == (load_model_set("small").video.source, 30)
    assert (mine.editor.licence, mine.editor.gated) == ("not stated", False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('base = "small"\n[video]\nsource = "a/b"\nstepz = 3', "video.stepz"),
        ('base = "small"\n[video]\nsource = "a/b"\nsize = [830, 480]', "multiple of 16"),
        ('base = "small"\n[video]\nsource = "a/b"\nwindow = 80', "multiple of 4"),
        ('base = "small"\n[video]\nsource = "./absent"', "holds no .safetensors"),
        ('base = "mine.toml"', "must be one of"),
        ('description = "nothing"', "describer"),
        ("version = 3", "version"),
    ],
)
def test_a_wrong_model_set_is_named(tmp_path, text, expected):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(WCrafterError, match=expected):
        check(DiffusionOptions(models=str(tmp_path / "mine.toml")))


def test_without_weights_diffusion_is_an_error_with_sizes_and_licences(studio, hub):
    with pytest.raises(
        WCrafterError, match=r"not downloaded.*34 GB.*Non-Commercial.*75 GB.*wcrafter models paper"
    ):
        studio.render(models="paper")
    with pytest.raises(WCrafterError, match="no model set named 'tiny'"):
        studio.render(models="tiny")
    assert not hub.requests


def test_nothing_is_downloaded_until_the_user_agrees_and_nothing_is_asked_after(studio, hub, capsys):
    expected = studio.render()
    from_the_hub(studio, "tiny/open")
    with pytest.raises(WCrafterError, match=r"tiny/open \(about 1.5 GB"):
        studio.render()
    with pytest.raises(WCrafterError, match="--yes"):
        commands.models(str(studio.models))
    assert "about 1.5 GB" in capsys.readouterr().out
    assert not hub.requests

    reports = []
    take = studio.render(allow_download=True, progress=lambda *report: reports.append(report))
    shares = [done for stage, done in reports if stage == "Downloading models"]
    assert shares == sorted(shares)
    assert shares[0] < 0.5 < shares[-1] == 1
    assert (take.pixels == expected.pixels).all()
    assert take.record["models"][-1]["revision"] == COMMIT
    assert not any("single-file" in request.path for request in hub.requests)
    hub.requests.clear()
    studio.render(seed=1)
    assert not hub.requests


def test_half_a_download_counts_as_missing_and_is_completed(studio):
    from_the_hub(studio, "tiny/open")
    commands.models(str(studio.models), yes=True)
    video = load_model_set(str(studio.models)).video
    next(weights.find(video).folder.glob("vae/*.safetensors")).unlink()
    assert weights.find(video) is None
    commands.models(str(studio.models), yes=True)
    assert weights.find(video)


@pytest.mark.parametrize(
    ("name", "expected"), [("tiny/gated", "Agree and access repository"), ("no/such", "Hub answered 404")]
)
def test_a_refused_download_says_what_to_do(studio, name, expected):
    from_the_hub(studio, name)
    with pytest.raises(WCrafterError, match=expected):
        studio.render(allow_download=True)


def test_a_full_disk_is_found_before_the_download(studio, hub, monkeypatch):
    from_the_hub(studio, "tiny/open")
    monkeypatch.setattr("wcrafter_server.base.hub.free_bytes", lambda _: 1000)
    with pytest.raises(WCrafterError, match="HF_HOME"):
        studio.render(allow_download=True)
    assert not hub.fetches


@pytest.mark.parametrize("part", ["transformer", "text_encoder"])
def test_damaged_weights_are_one_clear_line(studio, tmp_path, part):
    copy = shutil.copytree(studio.models.parent / "video", tmp_path / "video")
    file = next(copy.glob(f"{part}/*.safetensors"))
    file.write_bytes(file.read_bytes()[:500])
    studio.use_models(f"{studio.models.parent.as_posix()}/video", copy.as_posix())
    with pytest.raises(WCrafterError, match="damaged"):
        studio.render()


def equip(monkeypatch, gpu_gb, downloaded, **card):
    """A machine with that GPU, on which these sets are downloaded for finals."""
    needs = (needed_for(load_model_set(name), DiffusionOptions()).models.values() for name in downloaded)
    have = {entry for models in needs for model in models for entry in model.entries}
    monkeypatch.setattr(weights, "is_there", lambda entry: entry in have)
    monkeypatch.setattr(weights, "find", lambda model: set(model.entries) <= have or None)
    monkeypatch.setattr(
        memory, "find_hardware", lambda: Hardware(gpu_gb and "card", gpu_gb, gpu_gb, 67, 60, **card)
    )
    monkeypatch.setattr(availability.metadata, "version", lambda _: "2.13.0")


@pytest.mark.parametrize(
    ("gpu_gb", "downloaded", "expected"),
    [
        (25, PREFERENCE, "paper"),
        (12.8, PREFERENCE, "small"),
        (25, ["open"], "open"),
        (25, ["small"], "small"),
        (17, PREFERENCE, "standard"),
        (8.5, PREFERENCE, "lite"),
    ],
)
def test_auto_takes_the_best_set_that_fits_and_is_there(monkeypatch, gpu_gb, downloaded, expected):
    equip(monkeypatch, gpu_gb, downloaded)
    assert unavailable(DiffusionOptions(), "import") is None
    assert check(DiffusionOptions()).model_set.name == expected


def test_auto_says_why_it_leaves_diffusion_alone(studio, monkeypatch):
    for gpu_gb, downloaded, reason in [
        (None, PREFERENCE, "no CUDA GPU"),
        (25, [], "lacks its models"),
        (12.8, ["paper"], "lacks the model set lite"),
        (6.4, PREFERENCE, "GPU of 8 GB"),
    ]:
        equip(monkeypatch, gpu_gb, downloaded)
        assert reason in unavailable(DiffusionOptions(), "import")
    equip(monkeypatch, 25, PREFERENCE)
    assert "guessed" in unavailable(DiffusionOptions(), "guessed")
    assert "random weights" in unavailable(DiffusionOptions(models=str(studio.models)), "import")
    monkeypatch.setattr(availability, "PACKAGES", ("not_installed",))
    assert "extra" in unavailable(DiffusionOptions(), "import")


@pytest.mark.parametrize(
    ("gpu_gb", "downloaded", "expected"),
    [
        (8.5, [], "lite"),
        (12.8, [], "lite"),
        (17, [], "standard"),
        (85, [], "standard"),
        (25, ["open"], "open"),
    ],
)
def test_auto_offers_an_ungated_set_unless_another_lacks_only_its_lora(
    monkeypatch, gpu_gb, downloaded, expected
):
    equip(monkeypatch, gpu_gb, downloaded)
    with pytest.raises(WCrafterError, match=f"wcrafter models {expected} --quality draft`"):
        check(DiffusionOptions(quality="draft"))


@pytest.mark.parametrize(("name", "most_gb"), [("lite", 15), ("standard", 23)])
def test_the_offered_sets_are_small_ungated_and_for_commercial_work(name, most_gb):
    def entries(**look):
        return weights.missing(needed_for(load_model_set(name), DiffusionOptions(quality="draft", **look)))

    assert sum(each.download_gb for each in entries()) <= most_gb
    assert len(entries(describe=True)) == len(entries()) + 1
    assert all(each.licence.startswith("Apache-2.0") and not each.gated for each in entries(describe=True))


def test_with_downloads_allowed_auto_takes_diffusion_but_never_for_a_range(monkeypatch):
    equip(monkeypatch, 17, [])
    look = DiffusionOptions(allow_download=True)
    assert choose_engine("auto", look, ["da3"])[0] == "diffusion"
    engine, reason = choose_engine("auto", look, ["da3"], whole_shots=False)
    assert (engine, "do not join" in reason) == ("physical", True)


def test_a_card_that_is_too_old_is_refused_before_the_download(monkeypatch, hub):
    equip(monkeypatch, 11.8, [], has_bfloat16=False, is_too_old=True)
    assert "too old" in unavailable(DiffusionOptions(allow_download=True), "da3")
    for refused in (
        lambda: check(DiffusionOptions(allow_download=True)),
        lambda: commands.models("lite", yes=True),
    ):
        with pytest.raises(WCrafterError, match="too old"):
            refused()
    assert not hub.requests


def test_a_long_take_is_foretold_and_a_short_one_is_not(monkeypatch):
    equip(monkeypatch, 17, ["standard"])
    monkeypatch.setattr(estimate, "card_tflop_a_second", lambda: 100)
    monkeypatch.setattr("wcrafter_server.engines.diffusion.sampling.speed_ups", tuple)
    warning = long_take_warning("diffusion", DiffusionOptions(), 240)
    assert re.search(r"about \d.\d h on this GPU. A draft would take about \d+ min", warning)
    assert long_take_warning("diffusion", DiffusionOptions(quality="draft"), 9) is None


def test_a_set_with_files_of_its_own_fetches_only_the_rest_of_the_folder(studio, hub, packed):
    hub.repositories |= {"tiny/wide": files_of(packed / "video")}
    text = (packed / "gguf.toml").read_text().replace('"./video"', '"tiny/wide"')
    studio.models = packed / "mixed.toml"
    studio.models.write_text(text)
    studio.render(allow_download=True)
    assert [each.path.split("/")[-2] for each in hub.fetches if "safetensors" in each.path] == ["vae"]
    assert weights.find(Video(source="tiny/wide")) is None


def test_a_new_file_among_the_sets_is_listed_and_taken(tmp_path, monkeypatch, capsys):
    shutil.copytree(PRESETS, tmp_path / "presets")
    (tmp_path / "presets/models/quick.toml").write_text('base = "small"\nvideo.steps = 9')
    monkeypatch.setattr(presets, "PRESETS", tmp_path / "presets")
    commands.models()
    assert "\nquick: " in capsys.readouterr().out
    assert [load_model_set(name).video.steps for name in presets.model_set_files() if name == "quick"] == [9]
    (tmp_path / "presets/models/quick.toml").write_text('base = "quick"')
    with pytest.raises(WCrafterError, match="base of the model set"):
        load_model_set("quick")


def test_the_engine_imports_without_torch():
    code = "import sys; from wcrafter_server.engines.diffusion import *; DiffusionEngine().free_gpu(); "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)


def test_doctor_reports_and_with_weights_runs_every_stage(tiny, capsys, wcrafter_home, monkeypatch):
    for name in ("HF_TOKEN", "BFL_API_KEY", "WCRAFTER_PROMPT_KEY"):
        monkeypatch.setenv(name, "a-secret")
    monkeypatch.setenv("HOME", str(wcrafter_home.parent))
    with pytest.raises(commands.Exit) as stopped:
        commands.doctor()
    report = capsys.readouterr().out
    assert stopped.value.exit_code == 0
    assert all(word in report for word in ("GPU:", "diffusers 0.", "missing", "Disk:", "not tried"))

    commands.doctor(str(tiny))
    report = capsys.readouterr().out
    assert all(word in report for word in ("Ran description", "Ran anchor", "Ran window", "random weights"))
    assert (wcrafter_home / "doctor" / "take.mp4").stat().st_size
    page = (wcrafter_home / "doctor" / "report.html").read_text()
    assert all(word in page for word in ("diffusers 0.", "float32 on cpu", "GB of RAM", "data:image/jpeg"))
    assert not any(word in page for word in ("a-secret", str(wcrafter_home.parent)))


def test_doctor_reports_a_fault_with_the_stages_before_it(tiny, wcrafter_home, monkeypatch):
    monkeypatch.setattr("diffusers.WanVACEPipeline.__call__", lambda *_, **__: int("<b>"))
    with pytest.raises(commands.Exit) as stopped:
        commands.doctor(str(tiny))
    page = (wcrafter_home / "doctor" / "report.html").read_text()
    assert stopped.value.exit_code == 1
    assert all(word in page for word in ("Ran anchor", "Traceback", "&lt;b&gt;"))
