import json
import os
import shutil
import signal
import subprocess

import cv2
import numpy as np
import psutil
import pytest

from tests.server.helpers import WCRAFTER, Stalled, digests, until, wcrafter
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_server import solve
from wcrafter_server.batch.plan import read_plan
from wcrafter_server.batch.tasks import run_task
from wcrafter_server.engines import diffusion
from wcrafter_server.media import open_footage
from wcrafter_server.service.holders import is_alive

SHOT = '[[shots]]\nfootage = "shot"\n'


def job_file(folder, text):
    (folder / "jobs.toml").write_text(f'version = 1\noutput = "out"\n{text}', encoding="utf-8")
    return folder / "jobs.toml"


def tasks_of(path, overwrite=False):
    return [task for shot in read_plan(path, overwrite).tasks for task in shot]


def run_here(path, overwrite=False):
    """Without a worker process, for speed. Returns the titles that were rendered."""
    return [task.title for task in tasks_of(path, overwrite) if not run_task(task, unreported)["kept"]]


def summary(folder):
    return json.loads((folder / "out/summary.json").read_text())


@pytest.fixture
def project(street, tmp_path):
    shutil.copytree(street.folder.parent, tmp_path, dirs_exist_ok=True)
    return tmp_path


@pytest.mark.parametrize(
    "footage", ["gone.mp4", "gone.blend", "gone/*.mp4", "gone/a.####.png", "frames/a.####.png"]
)
def test_a_dry_run_lists_the_takes_and_names_what_is_missing(project, capsys, footage):
    found = f'{SHOT}[[shots]]\nfootage = "frames/street.####.png"\n'
    assert wcrafter("batch", job_file(project, found), "--dry-run") == 0
    assert capsys.readouterr().out.split() == ["rain-moderate_seed=0/shot", "rain-moderate_seed=0/street"]
    assert wcrafter("batch", job_file(project, f'{found}[[shots]]\nfootage = "{footage}"'), "--dry-run") == 1
    assert footage in capsys.readouterr().err
    assert not (project / "out").exists()


def test_a_bad_shot_is_reported_the_rest_go_on_and_a_rerun_does_what_is_missing(project, capsys):
    (project / "clips").mkdir()
    assert wcrafter("render", project / "shot", "-o", project / "clips/rue [é].mp4", "--preset", "clear") == 0
    (project / "clips/broken.MP4").write_text("not a movie")
    jobs = job_file(
        project,
        """
        presets = ["rain-heavy", "snow-light"]
        [sweep]
        wind_speed = [0, 7.5]
        [[shots]]
        footage = "clips/*.mp4"
        frames = "1-2"
        [[shots]]
        footage = "nowhere/*.mov"
        """,
    )
    assert wcrafter("batch", jobs, "--workers", 2) == 1
    assert "Failed: rain-heavy_seed=0_wind_speed=0/broken and 3 more" in capsys.readouterr().out
    assert [summary(project)[key] for key in ("rendered", "kept", "failed", "frames")] == [4, 0, 8, 8]
    movies = digests(project / "out", "*/*.mp4")
    assert len(set(movies.values())) == 4
    assert len(list(project.glob("out/.batch/shots/shot-*"))) == 1
    manifest = json.loads(
        (project / "out/manifests/snow-light_seed=0_wind_speed=7.5/rue [é].json").read_text()
    )
    assert manifest["timeline"]["controls"]["wind_speed"] == 7.5
    assert open_footage(manifest["output"]).frames == range(1, 3)
    assert ".batch/staging" not in json.dumps(manifest)
    assert open_footage(project / "out/contact-sheet.jpg").size[1] > 5 * 200

    os.unlink(manifest["output"])  # noqa: PTH108
    assert wcrafter("batch", jobs) == 1
    assert [summary(project)[key] for key in ("rendered", "kept")] == [1, 3]
    assert digests(project / "out", "*/*.mp4") == movies


def test_a_batch_gives_the_same_frames_as_render_under_their_own_names(project):
    text = f'presets = "storm"\nseeds = 3\nset.haze = {{ 1 = 0, 6 = 2 }}\n{SHOT}set.gusts = 0'
    run_here(job_file(project, text))
    options = ["--preset", "storm", "--seed", 3, "--set", "haze=1:0,6:2", "--set", "gusts=0"]
    assert wcrafter("render", project / "shot", "-o", project / "cli/street.####.png", *options) == 0
    assert len(digests(project / "cli")) == 6
    assert digests(project / "out/storm_seed=3/shot") == digests(project / "cli")


def test_nothing_is_overwritten_unasked(project):
    text = '[[shots]]\nfootage = "shot"\nframes = "1-2"\n'
    jobs, frame = job_file(project, text), project / "out/rain-moderate_seed=0/shot/street.0002.png"
    frame.parent.mkdir(parents=True)
    for _ in ("somebody else's file", "the batch's own, retouched"):
        frame.write_text("precious")
        with pytest.raises(WCrafterError, match="pass --overwrite"):
            run_here(jobs)
        assert frame.read_text() == "precious"
        assert len(run_here(jobs, overwrite=True)) == 1
    assert not run_here(jobs, overwrite=True)

    before = digests(frame.parent)
    job_file(project, f"{text}set.severity = 1")
    with pytest.raises(WCrafterError, match="not what this footage and these settings made"):
        run_here(jobs)
    assert digests(frame.parent) == before
    run_here(jobs, overwrite=True)
    assert digests(frame.parent) != before


def test_the_footage_is_never_overwritten(project):
    inside = project / "out/rain-moderate_seed=0/frames"
    inside.parent.mkdir(parents=True)
    inside.symlink_to(project / "frames")
    before = digests(project / "frames")
    with pytest.raises(WCrafterError, match="never overwritten"):
        run_here(job_file(project, '[[shots]]\nfootage = "frames"'), overwrite=True)
    assert digests(project / "frames") == before


@pytest.fixture
def cityscapes(street, tmp_path):
    for name in ("train/ulm/ulm_000000_000019", "train/ulm/ulm_000001_000019", "val/bonn/bonn_000003_000004"):
        image, label = (tmp_path / "city" / kind / name for kind in ("leftImg8bit", "gtFine"))
        for file in (image, label):
            file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(street.footage / "street.0001.png", f"{image}_leftImg8bit.png")
        cv2.imwrite(f"{label}_gtFine_labelIds.png", np.full((90, 160), int(name[-8]), np.uint8))
        label.with_name(f"{label.name}_gtFine_polygons.json").write_text(json.dumps({"of": name}))
    return tmp_path / "city"


DATASET = '[[shots]]\nstills = "city/leftImg8bit"\nlabels = "city/gtFine"'


def test_a_cityscapes_folder_comes_out_as_one(cityscapes, tmp_path):
    assert wcrafter("batch", job_file(tmp_path, f'presets = "snow-heavy"\n{DATASET}')) == 0
    made = tmp_path / "out/snow-heavy_seed=0/city"
    assert {file.relative_to(made) for file in made.rglob("*")} == {
        file.relative_to(cityscapes) for file in cityscapes.rglob("*")
    }
    assert digests(made / "gtFine", "**/*") == digests(cityscapes / "gtFine", "**/*")
    assert {open_footage(file).size for file in made.rglob("*.png")} == {(160, 90)}
    # The three images are the same picture, and still no two get the same flakes.
    assert len({*digests(made / "leftImg8bit").values(), *digests(cityscapes / "leftImg8bit").values()}) == 4


def test_labels_of_another_size_fail_their_image(cityscapes, tmp_path):
    cv2.imwrite(str(next(cityscapes.glob("gtFine/train/ulm/*0_000019*.png"))), np.zeros((160, 90), np.uint8))
    with pytest.raises(WCrafterError, match="is 90x160 but its frame is 160x90"):
        run_here(job_file(tmp_path, DATASET))


def test_labels_find_their_frames_in_each_log(street, tmp_path):
    for log in ("a", "b"):
        for kind, names in {
            "image": ["f_9.png", "f_10.png"],
            "label": ["f_9.txt", "f_10-boxes.txt", "f_91.txt"],
        }.items():
            (tmp_path / "logs" / log / kind).mkdir(parents=True)
            for name in names:
                shutil.copy(street.footage / "street.0001.png", tmp_path / "logs" / log / kind / name)
    run_here(job_file(tmp_path, '[[shots]]\nfootage = "logs/*/image"\nlabels = "logs/*/label"'))
    assert set(digests(tmp_path / "out/rain-moderate_seed=0", "**/*")) == {
        f"{log}/{name}"
        for log in "ab"
        for name in ("image/f_9.png", "image/f_10.png", "label/f_9.txt", "label/f_10-boxes.txt")
    }


def test_generated_frames_that_drifted_are_set_aside_with_their_labels(cityscapes, tiny_models, tmp_path):
    """Random weights generate noise, which has drifted as far as a frame can."""
    (tmp_path / "tiny").symlink_to(tiny_models.parent)
    shutil.rmtree(cityscapes / "leftImg8bit/train")
    settings = 'engine = "diffusion"\nlook.models = "tiny/models.toml"\nlook.finish = "raw"\n'
    (task,) = tasks_of(job_file(tmp_path, settings + DATASET))
    record = run_task(task, unreported)
    assert list(record["set_aside"]) == ["city/leftImg8bit/val/bonn/bonn_000003_000004_leftImg8bit.png"]
    assert not digests(tmp_path / "out" / task.variant, "**/*")
    assert len(digests(tmp_path / "out/set-aside" / task.variant, "**/*")) == 3

    run_here(job_file(tmp_path, "max_drift = 1\n" + settings + DATASET), overwrite=True)
    assert len(digests(tmp_path / "out" / task.variant, "**/*")) == 3
    assert not digests(tmp_path / "out/set-aside", "**/*")


def test_a_batch_outlives_its_worker_and_resumes_when_it_is_killed_itself(project, capsys):
    shutil.copytree(project / "shot", project / "second")
    jobs = job_file(project, '[[shots]]\nfootage = "shot"\n[[shots]]\nfootage = "second"')
    with Stalled(project / "second/geometry/0004.npz") as stall:
        batch = subprocess.Popen([*WCRAFTER, "batch", jobs], stderr=subprocess.PIPE, text=True)
        stall.wait_until_reached()
        assert wcrafter("batch", jobs) == 1
        assert "Another batch is writing" in capsys.readouterr().err
        (first,) = psutil.Process(batch.pid).children()
        first.send_signal(signal.SIGSEGV)
        next(line for line in batch.stderr if "Trying it again" in line)
        (second,) = until(lambda: psutil.Process(batch.pid).children(), "another worker")
        batch.kill()
        batch.communicate()
        until(lambda: not is_alive(second), "the orphan's end")
    assert not digests(project / "out/rain-moderate_seed=0/second")
    assert wcrafter("batch", jobs) == 0
    assert [summary(project)[key] for key in ("rendered", "kept")] == [1, 1]
    made = project / "out/rain-moderate_seed=0"
    assert digests(made / "second") == digests(made / "shot") != {}
    assert not list((project / "out").rglob(".partial-*"))


def test_a_job_file_from_windows_reads_the_same(project):
    (project / "looks").mkdir()
    (project / "looks/mine.toml").write_text("severity = 0.2")
    text = "presets = ['looks/mine.toml']\n[[shots]]\nfootage = 'frames/street.####.png'\nframes = 3\n"
    clean = tasks_of(job_file(project, text))
    windows = (project / "jobs.toml").read_text().replace("/", "\\").replace("\n", "\r\n")
    (project / "jobs.toml").write_bytes(windows.encode("utf-8-sig"))
    assert tasks_of(project / "jobs.toml") == clean
    assert [(task.title, task.spec.weather.frames) for task in clean] == [("mine_seed=0/street", "3")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "shots is missing"),
        (f'preset = "fog"\n{SHOT}', "Did you mean presets"),
        (f'presets = "hail"\n{SHOT}', "neither a file nor a preset"),
        (f"sweep.severty = [0, 1]\n{SHOT}", "Did you mean severity"),
        (f"sweep.severity = [0, 2]\n{SHOT}", "from 0 to 1"),
        (f"sweep.severity = []\n{SHOT}", "sweep.severity"),
        (f"seeds = [1, 1]\n{SHOT}", "listed twice"),
        (f'look.qualty = "draft"\n{SHOT}', "Did you mean quality"),
        (f'format = "gif"\n{SHOT}', "format"),
        (f'{SHOT}presets = ["fog"]', "belongs at the top"),
        (f'{SHOT}frames = "9-1"', "not a frame range"),
        (f'{SHOT}stills = "x"', "either footage or stills"),
        (f'{SHOT}name = "../up"', "leads out of the output"),
        (f'{SHOT}[[shots]]\nfootage = "other/SHOT"', "Give one a `name`"),
        (f"seeds = {list(range(101))}\nsweep.gusts = {[n / 100 for n in range(100)]}\n{SHOT}", "too many"),
    ],
)
def test_a_mistake_in_the_job_file_is_named(tmp_path, text, message):
    with pytest.raises(WCrafterError, match=message):
        read_plan(job_file(tmp_path, text))


def test_a_bad_preset_fails_only_its_own_variants(project, capsys):
    (project / "odd.toml").write_text('stack = ["emit", "wnid"]')
    jobs = job_file(project, f'presets = ["odd.toml", "fog"]\n{SHOT}frames = 1')
    assert wcrafter("batch", jobs, "--dry-run") == 1
    assert "1 of 2 takes would fail. The stack names 'wnid'" in capsys.readouterr().err
    assert wcrafter("batch", jobs) == 1
    assert [take["state"] for take in summary(project)["takes"].values()] == ["failed", "rendered"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[[shots]]\nfootage = "frames/street.%04d.png"', ""),
        (f'{SHOT}colour_space = "ACEScgg"', "no colour space"),
        (f'{SHOT}frames = "5-9"', "outside the shot"),
        (f"{SHOT}camera_height = 2", "solved already"),
        ('[[shots]]\nfootage = "frames"\nfocal_mm = 1', "focal length"),
        (f'look.models = "papre"\n{SHOT}', "no model set"),
    ],
)
def test_a_dry_run_refuses_just_what_a_real_one_does(project, capsys, text, complaint):
    jobs = job_file(project, text)
    assert wcrafter("batch", jobs, "--dry-run") == bool(complaint)
    assert complaint in capsys.readouterr().err
    if complaint:
        with pytest.raises(WCrafterError, match=complaint):
            run_here(jobs)
    else:
        assert run_here(jobs) == ["rain-moderate_seed=0/street"]


def test_a_rerun_keeps_a_take_whose_sky_image_has_moved_but_not_one_whose_has_changed(project):
    shutil.copyfile(project / "frames/street.0001.png", project / "sky.png")
    assert run_here(job_file(project, f'{SHOT}frames = 1\nset = {{ sky_image = "sky.png" }}'))
    moved = shutil.copytree(project, project.with_name(f"{project.name}-moved"))
    assert not run_here(moved / "jobs.toml")
    shutil.copyfile(moved / "frames/street.0002.png", moved / "sky.png")
    with pytest.raises(WCrafterError, match="not what this footage and these settings made"):
        run_task(*tasks_of(moved / "jobs.toml"), unreported)


def test_a_rerun_keeps_takes_after_a_move_but_not_once_auto_means_something_else(project, monkeypatch):
    jobs = job_file(project, f'{SHOT}[[shots]]\nfootage = "frames/street.0001.png"')
    assert len(run_here(jobs)) == 2
    moved = shutil.copytree(
        project, project.with_name(f"{project.name}-moved"), copy_function=shutil.copyfile
    )
    assert not run_here(moved / "jobs.toml")

    of_shot, of_footage = tasks_of(jobs)
    monkeypatch.setattr(solve, "unavailable", lambda: None)  # Depth Anything 3 has been installed
    with pytest.raises(WCrafterError, match="not what this footage and these settings made"):
        run_task(of_footage, unreported)
    assert run_task(of_shot, unreported)["kept"]
    monkeypatch.setattr(diffusion, "unavailable", lambda *_: None)  # and so have a GPU and its models
    with pytest.raises(WCrafterError, match="not what this footage and these settings made"):
        run_task(of_shot, unreported)
