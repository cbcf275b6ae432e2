"""Model sets, consent to downloads, and what `auto`, `models` and `doctor` say."""

import hashlib
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants

from tests.diffusion.mock_server import serving
from wcrafter_addon.core import presets
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.release import PRESETS
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_server.cli import models as commands
from wcrafter_server.engines.diffusion import availability, check, memory, unavailable, weights
from wcrafter_server.engines.diffusion.memory import Hardware
from wcrafter_server.engines.diffusion.model_sets import PREFERENCE, load_model_set, needed_for

COMMIT = "c0ffee00" * 5


@pytest.fixture(autouse=True)
def hub(tiny, tmp_path, monkeypatch):
    """An empty cache, and a Hub on loopback that has the tiny video model as tiny/open and tiny/gated."""
    folder = tiny.parent / "video"
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}
    files["single-file-copy.safetensors"] = b"not wanted"

    def answer(request):
        path = request.path.partition("?")[0]
        if "/tree/" in path:
            return 200, [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in files.items()
            ]
        if path.startswith("/api/models/tiny/"):
            return 200, {"id": "tiny/open", "sha": COMMIT}
        if path.startswith("/tiny/gated/"):
            return 401, b"", {"X-Error-Code": "GatedRepo"}
        if path.startswith("/tiny/open/"):
            data = files[path.split("/", 5)[5]]
            return 200, data, {"ETag": hashlib.sha1(data).hexdigest(), "X-Repo-Commit": COMMIT}
        return 404, b"", {"X-Error-Code": "RepoNotFound"}

    with serving(answer) as (url, requests):
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield requests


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
        ("version = 2", "version"),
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
    assert not hub


def test_nothing_is_downloaded_until_the_user_agrees_and_nothing_is_asked_after(studio, hub, capsys):
    expected = studio.render()
    from_the_hub(studio, "tiny/open")
    with pytest.raises(WCrafterError, match=r"tiny/open \(about 1.5 GB"):
        studio.render()
    with pytest.raises(WCrafterError, match="--yes"):
        commands.models(str(studio.models))
    assert "about 1.5 GB" in capsys.readouterr().out
    assert not hub

    reports = []
    take = studio.render(allow_download=True, progress=lambda *report: reports.append(report))
    shares = [done for stage, done in reports if stage == "Downloading models"]
    assert shares == sorted(shares)
    assert shares[0] < 0.5 < shares[-1] == 1
    assert (take.pixels == expected.pixels).all()
    assert take.record["models"][-1]["revision"] == COMMIT
    assert not any("single-file" in request.path for request in hub)
    hub.clear()
    studio.render(seed=1)
    assert not hub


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
    monkeypatch.setattr(weights, "free_bytes", lambda _: 1000)
    with pytest.raises(WCrafterError, match="HF_HOME"):
        studio.render(allow_download=True)
    assert not any(request.method == "GET" and "/resolve/" in request.path for request in hub)


@pytest.mark.parametrize("part", ["transformer", "text_encoder"])
def test_damaged_weights_are_one_clear_line(studio, tmp_path, part):
    copy = shutil.copytree(studio.models.parent / "video", tmp_path / "video")
    file = next(copy.glob(f"{part}/*.safetensors"))
    file.write_bytes(file.read_bytes()[:500])
    studio.use_models(f"{studio.models.parent.as_posix()}/video", copy.as_posix())
    with pytest.raises(WCrafterError, match="damaged"):
        studio.render()


def equip(monkeypatch, gpu_gb, downloaded):
    """A machine with that GPU, on which these sets are downloaded."""
    have = {
        each.source
        for name in downloaded
        for each in needed_for(load_model_set(name), DiffusionOptions()).models.values()
    }
    monkeypatch.setattr(weights, "find", lambda model: model.source in have or None)
    monkeypatch.setattr(
        memory, "find_hardware", lambda: Hardware(gpu_gb and "a card", gpu_gb, gpu_gb, 67, 60)
    )
    monkeypatch.setattr(availability.metadata, "version", lambda _: "2.13.0")


@pytest.mark.parametrize(
    ("gpu_gb", "downloaded", "expected"),
    [
        (25, PREFERENCE, "paper"),
        (12.8, PREFERENCE, "small"),
        (25, ["open"], "open"),
        (25, ["small"], "small"),
    ],
)
def test_auto_takes_the_best_set_that_fits_and_is_there(monkeypatch, gpu_gb, downloaded, expected):
    equip(monkeypatch, gpu_gb, downloaded)
    assert unavailable(DiffusionOptions(), "import") is None
    assert check(DiffusionOptions()).model_set.name == expected


def test_auto_says_why_it_leaves_diffusion_alone(studio, monkeypatch):
    for gpu_gb, downloaded, reason in [
        (None, PREFERENCE, "no CUDA GPU"),
        (25, [], "not downloaded"),
        (12.8, ["paper"], "small is not downloaded"),
        (8, PREFERENCE, "12 GB GPU"),
    ]:
        equip(monkeypatch, gpu_gb, downloaded)
        assert reason in unavailable(DiffusionOptions(), "import")
    equip(monkeypatch, 25, PREFERENCE)
    assert "guessed" in unavailable(DiffusionOptions(), "guessed")
    assert "random weights" in unavailable(DiffusionOptions(models=str(studio.models)), "import")
    monkeypatch.setattr(availability, "PACKAGES", ("not_installed",))
    assert "extra" in unavailable(DiffusionOptions(), "import")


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


def test_doctor_reports_and_with_weights_runs_every_stage(tiny, capsys, wcrafter_home):
    with pytest.raises(commands.Exit) as stopped:
        commands.doctor()
    report = capsys.readouterr().out
    assert stopped.value.exit_code == 0
    assert all(word in report for word in ("GPU:", "diffusers 0.", "missing", "Disk:", "not tried"))

    commands.doctor(str(tiny))
    report = capsys.readouterr().out
    assert all(word in report for word in ("Ran description", "Ran anchor", "Ran window", "random weights"))
    assert (wcrafter_home / "doctor" / "take.mp4").stat().st_size
