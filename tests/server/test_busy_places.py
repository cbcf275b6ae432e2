"""A finished render is kept, and what was there stays whole, when its place is taken or busy at the end."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.server.helpers import digests, wcrafter
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.protocol import WeatherOptions
from wcrafter_server.batch.plan import read_plan
from wcrafter_server.batch.tasks import run_task
from wcrafter_server.media import open_footage
from wcrafter_server.pipeline.spec import TakeSpec
from wcrafter_server.pipeline.takes import run

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows guards a file that is open")


def as_it_finishes(act):
    return lambda stage, done: stage == "Finishing" and act()


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


@pytest.mark.parametrize("taken", ["snow.mp4", "snow.mp4.json", "layers/l.0002.exr"])
def test_a_file_that_appears_meanwhile_stays_and_so_do_the_movie_and_its_layers(street, tmp_path, taken):
    spec = TakeSpec(
        street.folder, tmp_path / "snow.mp4", WeatherOptions(), layers=tmp_path / "layers/l.####.exr"
    )
    (tmp_path / "snow.mp4.kept-1").write_text("of another day")
    with pytest.raises(WCrafterError, match=r"already exists.*kept in .*snow\.mp4\.kept-2 and ") as refused:
        run(spec, as_it_finishes(lambda: (tmp_path / taken).write_text("mine")))
    assert refused.value.code == "kept"
    assert (tmp_path / taken).read_text() == "mine"
    assert open_footage(tmp_path / "snow.mp4.kept-2/snow.mp4").frames == street.frames
    layers = {f"layers/l.0006.kept-1/l.{number:04d}.exr" for number in street.frames}
    kept = {"snow.mp4.kept-1", "snow.mp4.kept-2/snow.mp4", "snow.mp4.kept-2/snow.mp4.json", *layers}
    assert set(digests(tmp_path, "**/*")) == {taken, *kept}
    assert not list(tmp_path.rglob(".partial-*"))


def test_frames_that_had_arrived_go_back_to_the_rest_and_license_no_overwriting(street, tmp_path):
    spec = TakeSpec(street.folder, tmp_path / "f.####.png", WeatherOptions(), overwrite=True)
    with pytest.raises(WCrafterError, match=r"f\.0004\.png.*kept in"):
        run(spec, as_it_finishes((tmp_path / "f.0004.png").mkdir))
    assert names_in(tmp_path) == ["f.0001-0006.png.kept-1", "f.0004.png"]
    assert open_footage(tmp_path / "f.0001-0006.png.kept-1/f.####.png").frames == street.frames


@on_windows
@pytest.mark.parametrize(("output", "played"), [("snow.mp4", "snow.mp4"), ("f.####.png", "f.0004.png")])
def test_a_take_that_is_open_in_a_player_stays_whole(street, tmp_path, capsys, output, played):
    render = ["render", street.folder, "-o", tmp_path / output]
    assert wcrafter(*render) == 0
    before = digests(tmp_path, "*")
    with (tmp_path / played).open("rb"):
        assert wcrafter(*render, "--seed", 7, "--overwrite") == 1
    (kept,) = tmp_path.glob("*.kept-1")
    said = capsys.readouterr().err
    assert f"{played} cannot be replaced while another program has it open" in said and str(kept) in said
    assert names_in(kept) == sorted(before)
    assert json.loads(next(kept.glob("*.json")).read_text())["seed"] == 7
    assert wcrafter(*render) == 1
    assert digests(tmp_path, "*") == before
    assert wcrafter(*render, "--overwrite") == 0


def batch_task(street, folder, overwrite, wind=0):
    shutil.copytree(street.folder.parent, folder, dirs_exist_ok=True)
    job = f'output = "out"\nformat = "mp4"\nset.wind_speed = {wind}\nshots = [{{footage = "shot"}}]'
    (folder / "jobs.toml").write_text(job)
    ((task,),) = read_plan(folder / "jobs.toml", overwrite).tasks
    return task, Path(task.root, f"{task.title}.mp4")


def test_a_batch_keeps_a_take_whose_place_was_taken_meanwhile(street, tmp_path):
    task, movie = batch_task(street, tmp_path, False)
    movie.parent.mkdir(parents=True)
    with pytest.raises(WCrafterError, match=r"exists.*kept in"):
        run_task(task, as_it_finishes(lambda: movie.write_text("mine")))
    assert movie.read_text() == "mine"
    assert open_footage(movie.with_name("shot.kept-1") / "take.mp4").frames == street.frames


@on_windows
def test_a_batch_keeps_a_take_whose_place_is_open_in_a_player(street, tmp_path):
    run_task(batch_task(street, tmp_path, False)[0], unreported)
    task, movie = batch_task(street, tmp_path, True, 9)
    before = digests(task.root, "**/*")
    with movie.open("rb"), pytest.raises(WCrafterError, match=r"has it open.*kept in"):
        run_task(task, unreported)
    assert before.items() < digests(task.root, "**/*").items()
    assert open_footage(movie.with_name("shot.kept-1") / "take.mp4").frames == street.frames
