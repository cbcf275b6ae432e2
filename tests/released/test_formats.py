"""Files as each format version wrote them. They are never regenerated: later releases must open them.

0.1.0/ is one project, made by that release from synthetic footage. Blender's part is in tests/blender.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.server.helpers import digests, wcrafter
from tests.synthetic import camera_at, trace_depth
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.shot import open_shot
from wcrafter_addon.core.take_folders import read_take
from wcrafter_server.engines.diffusion.model_sets import load_model_set
from wcrafter_server.pipeline.manifests import read_manifest
from wcrafter_server.pipeline.spec import TakeSpec
from wcrafter_server.pipeline.takes import run
from wcrafter_server.service.jobs import JobQueue

RELEASED = Path(__file__).parent


def test_shot_version_1():
    shot, truth = open_shot(RELEASED / "shot-v1"), camera_at((0, 2, 3.2), pitch=-10, size=(16, 9))
    assert (shot.frames, shot.fps, shot.size) == (range(1001, 1003), 25, (16, 9))
    np.testing.assert_allclose(shot.camera(1002).world_to_camera, truth.world_to_camera, atol=1e-9)
    np.testing.assert_allclose(shot.geometry(1002).depth, trace_depth(truth), rtol=1e-4)
    assert shot.cloud().points[:, 2] == pytest.approx(0, abs=1e-4)


def test_preset_version_1():
    timeline = load_preset(str(RELEASED / "preset-v1.toml")).timeline(range(1001, 1004))
    weather = timeline.at(1002)
    assert (weather.snow, weather.accumulation, weather.wind_speed) == (1, 1, 5)
    assert timeline.stack == ("emit", "gravity", "wind", "drag", "integrate")


@pytest.fixture
def film(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / "0.1.0", tmp_path / "film"))
    return tmp_path / "film"


def test_its_shot_opens_and_renders_without_being_written_to(film):
    before, shot = digests(film / "plate.shot", "**/*"), open_shot(film / "plate.shot")
    assert (shot.frames, shot.footage) == (range(1001, 1004), film / "plate/plate.####.png")
    assert shot.cameras[0].position[2] == pytest.approx(1.7)
    assert shot.identity == open_shot(RELEASED / "0.1.0/plate.shot").identity
    assert (
        shot.report.warnings == json.loads((film / "plate.shot/shot.json").read_text())["report"]["warnings"]
    )
    assert [notice.code for notice in shot.report.notices] == ["plain", "level_unsure"]
    assert (
        wcrafter("render", "plate.shot", "-o", "new/snow.####.png", "--preset", "gust.toml", "--seed", 3) == 0
    )
    assert digests(film / "plate.shot", "**/*") == before
    new, old = (read_manifest(film / name / "snow.1001-1003.png.json") for name in ("new", "take"))
    assert set(old) <= set(new)
    assert old["timeline"]["controls"].items() <= new["timeline"]["controls"].items()


def test_its_shot_learns_its_footage_when_it_is_adjusted(film):
    before = open_shot(film / "plate.shot")
    identity = before.identity
    assert wcrafter("adjust", "plate.shot", "--footage", "plate") == 0
    after = open_shot(film / "plate.shot")
    assert (after.identity, after.report, list(after.fingerprints.frames)) == (
        identity,
        before.report,
        [1001, 1002, 1003],
    )


def test_its_export_imports(film):
    assert wcrafter("import", "plate.npz", "-o", "again", "--metric") == 0
    again, shot = open_shot(film / "again"), open_shot(film / "plate.shot")
    assert (again.frames, again.report.depth_source) == (shot.frames, "guessed")
    np.testing.assert_allclose(again.geometry(1002).depth, shot.geometry(1002).depth, rtol=1e-3)


def test_its_take_is_scored_and_partly_replaced(film, capsys):
    assert wcrafter("score", "plate", "take/snow.####.png", "--clip", "none", "--vlm", "none", "--json") == 0
    assert json.loads(capsys.readouterr().out)["frames"] == "1001-1003"
    assert wcrafter("render", "plate.shot", "-o", "take/snow.####.png", "--frames", 1001, "--overwrite") == 0
    left = read_manifest(film / "take/snow.1002-1003.png.json")
    assert (left["wcrafter"], left["frames"], left["seed"]) == ("0.1.0", "1002-1003", 3)


def test_its_numbered_take_opens_and_its_passes_render(film):
    take = read_take(film / "snow_takes/take_001")
    assert (take.frames, take.engine, take.settings["look"]["note"]) == (
        range(1001, 1004),
        "physical",
        "dusk",
    )
    manifest = run(TakeSpec(take.folder / "passes", film / "again.mp4", weather=None))
    assert (manifest["seed"], manifest["shot"]["solver_to_world"]) == (
        3,
        take.manifest["shot"]["solver_to_world"],
    )


def test_its_model_set_loads(film):
    models = load_model_set("models.toml")
    assert (models.editor.steps, models.video.steps, models.gpu_gb) == (4, 30, 12)


def test_its_job_file_runs_and_its_batch_is_replaced_only_when_asked(film):
    frames = film / "batch/gust_seed=3"
    before = digests(frames)
    assert wcrafter("batch", "jobs.toml") == 1
    assert digests(frames) == before
    assert wcrafter("batch", "jobs.toml", "--overwrite") == 0
    assert set(digests(frames)) == set(before) == {"plate/plate.1001.png", "plate/plate.1002.png"}


def test_its_servers_jobs_are_remembered(film):
    queue = JobQueue(film / "jobs")
    (status,) = queue.statuses()
    assert (status.state, queue.status(status.id).result["frames"]) == ("done", "1001-1003")
