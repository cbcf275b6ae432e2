import json
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import ROOT
from tests.server.helpers import digests, wcrafter
from wcrafter_addon.core.presets import load_preset, preset_names
from wcrafter_addon.core.protocol import DiffusionOptions, flag_of
from wcrafter_addon.core.shot import open_shot
from wcrafter_addon.core.weather.controls import CONTROLS
from wcrafter_addon.core.weather.timeline import Timeline
from wcrafter_server.cli import COMMANDS
from wcrafter_server.media import open_footage, read_image, write_image


def test_a_take_matches_its_footage_and_says_how_it_was_made(street, tmp_path, capsys):
    out = tmp_path / "neige d'été.mp4"
    options = ["--preset", "snow-heavy", "--set", "wind_speed=1:0,6:10", "--seed", 7]
    assert wcrafter("render", street.folder, "-o", out, *options) == 0

    movie = open_footage(out)
    assert (movie.size, movie.frames, movie.fps) == (street.size, street.frames, street.fps)
    manifest = json.loads(out.with_suffix(".mp4.json").read_text())
    assert (manifest["version"], manifest["engine"], manifest["seed"]) == (1, "physical", 7)
    assert manifest["output"] == str(out)
    assert Timeline.from_json(manifest["timeline"]).values["wind_speed"].tolist() == [0, 2, 4, 6, 8, 10]
    assert manifest["engine_reason"] in capsys.readouterr().out
    assert sorted(file.name for file in tmp_path.iterdir()) == [out.name, f"{out.name}.json"]


def test_clear_changes_nothing_and_rain_does(street, tmp_path):
    for preset in ("clear", "rain-heavy"):
        assert (
            wcrafter(
                "render", street.folder, "-o", tmp_path / f"{preset}.png", "--preset", preset, "--frames", 3
            )
            == 0
        )
    footage = read_image(street.footage / "street.0003.png")
    assert np.array_equal(read_image(tmp_path / "clear.png"), footage)
    assert np.abs(read_image(tmp_path / "rain-heavy.png") - footage).mean() > 0.02


def test_a_repeated_still_is_the_frame_of_the_whole_take_until_the_footage_changes(street, tmp_path):
    shutil.copytree(street.folder.parent, tmp_path, dirs_exist_ok=True)

    def picture(*options):
        assert wcrafter("render", tmp_path / "shot", "-o", tmp_path / "o/#.png", "--overwrite", *options) == 0
        return read_image(tmp_path / "o/3.png")

    whole = picture()
    assert not np.array_equal(picture("--frames", 3, "--preset", "blizzard"), whole)
    assert np.array_equal(picture("--frames", 3), whole)
    write_image(tmp_path / "frames/street.0003.png", np.zeros((90, 160, 3), np.uint8))
    assert wcrafter("render", tmp_path / "shot", "-o", tmp_path / "refused.png", "--frames", 3) == 1
    assert wcrafter("adjust", tmp_path / "shot", "--footage", tmp_path / "frames") == 0
    assert picture("--frames", 3, "--preset", "clear").max() == 0


def test_footage_is_solved_once_and_farm_ranges_join_exactly(street, tmp_path, home):
    assert wcrafter("render", street.footage, "-o", tmp_path / "farm/f.####.png", "--frames", "4-6") == 0
    assert wcrafter("render", street.footage, "-o", tmp_path / "farm/f.####.png", "--frames", "1-3") == 0
    (solve,) = home.glob("cache/*/shot-*/cameras.npz")
    solved_at = solve.stat().st_mtime_ns
    assert wcrafter("render", street.footage, "-o", tmp_path / "windy.mp4", "--set", "wind_speed=9") == 0
    assert [file.stat().st_mtime_ns for file in home.glob("cache/*/shot-*/cameras.npz")] == [solved_at]

    shutil.rmtree(home)  # as another machine, which solves for itself
    assert wcrafter("render", street.footage, "-o", tmp_path / "whole/f.####.png") == 0
    assert len(digests(tmp_path / "whole")) == 6
    assert digests(tmp_path / "farm") == digests(tmp_path / "whole")
    assert {file.name for file in (tmp_path / "farm").glob("*.json")} == {
        "f.0001-0003.png.json",
        "f.0004-0006.png.json",
    }


def test_footage_with_a_cut_is_rendered_shot_by_shot(shared, tmp_path, home):
    clip, around_the_cut = open_footage(shared / "footage/clips/cuts.mp4"), range(25, 37)
    for number, picture in zip(around_the_cut, clip.previews((320, 136), around_the_cut), strict=True):
        write_image(tmp_path / f"edit/e.{number}.png", picture)
    render = ["render", tmp_path / "edit", "--preset", "snow-heavy", "-o"]
    assert wcrafter(*render, tmp_path / "part/f.##.png", "--frames", "33-34") == 0
    assert [open_shot(folder).frames for folder in home.glob("cache/*/shot-*")] == [range(31, 37)]

    assert wcrafter(*render, tmp_path / "whole/f.##.png") == 0
    manifest = json.loads((tmp_path / "whole/f.0025-0036.png.json").read_text())
    assert [shot["frames"] for shot in manifest["after_cuts"]] == ["31-36"]
    assert len(digests(tmp_path / "whole")) == 12
    assert len(digests(tmp_path / "part").items() & digests(tmp_path / "whole").items()) == 2


def test_other_footage_or_solve_settings_are_solved_anew(street, tmp_path, home):
    still = tmp_path / "still.png"
    for number, height in ((1, 1.6), (1, 3), (6, 3)):
        if not still.exists() or number == 6:
            shutil.copy(street.footage / f"street.{number:04d}.png", still)
        assert (
            wcrafter("render", still, "-o", tmp_path / "o.png", "--camera-height", height, "--overwrite") == 0
        )
    assert len(list(home.glob("cache/*/shot-*"))) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "o.mp4", "--set", "severty=1"], "Did you mean severity"),
        (["-o", "o.mp4", "--preset", "hail"], "neither a file nor a preset"),
        (["-o", "o.mp4", "--frames", "5-9"], "outside the footage, which has 1-6"),
        (["-o", "o.gif"], "not a kind of output"),
        (["-o", "o.png"], "holds one picture"),
        (["-o", "taken.mp4"], "taken.mp4 already exists"),
        (["-o", "notes.mp4"], "notes.mp4.json already exists"),
        (["-o", "taken.mp4/o.mp4"], "cannot be written"),
        (["-o", "home/cache/o.mp4"], "inside the cache"),
        (["-o", "o.#.exr", "--layers", "o.#.exr"], "cannot both be written"),
        (["-o", "{footage}/street.####.png", "--overwrite"], "the footage itself"),
        (["-o", "o.mp4", "--engine", "diffusion"], "not downloaded"),
    ],
)
def test_a_mistake_is_one_line_and_costs_no_solve(
    street, tmp_path, home, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    for name in ("taken.mp4", "notes.mp4.json"):
        (tmp_path / name).write_text("mine")
    assert (
        wcrafter("render", street.footage, *(each.format(footage=street.footage) for each in arguments)) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ")
    assert message in line
    assert not list(home.glob("cache/*/shot-*"))
    assert {file.name: file.read_text() for file in tmp_path.iterdir() if file != home} == {
        "taken.mp4": "mine",
        "notes.mp4.json": "mine",
    }


@pytest.mark.parametrize(
    ("command", "given", "advice"),
    [
        ("render", "depth.npz", "wcrafter import"),
        ("passes", "depth.npz", "wcrafter import"),
        ("passes", "clip.mp4", "wcrafter solve"),
        ("export", "clip.mp4", "wcrafter solve"),
    ],
)
def test_a_skipped_step_is_named(tmp_path, capsys, command, given, advice):
    (tmp_path / given).touch()
    assert wcrafter(command, tmp_path / given, "-o", tmp_path / "out") == 1
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(("command", "output"), [("render", "o.png"), ("passes", "p")])
@pytest.mark.parametrize(
    ("keys", "warns"), [("1001:0,1048:9", True), ("4:0,48:9", False), ("0:0,9:9", False)]
)
def test_keys_that_miss_the_shot_are_pointed_out(street, tmp_path, capsys, command, output, keys, warns):
    options = ["-o", tmp_path / output, "--frames", 1, "--set", f"wind_speed={keys}"]
    assert wcrafter(command, street.folder, *options) == 0
    assert ("keys of wind_speed" in capsys.readouterr().err) == warns


def test_a_solved_shot_refuses_solver_options(street, tmp_path, capsys):
    assert wcrafter("render", street.folder, "-o", tmp_path / "o.mp4", "--camera-height", 3) == 1
    assert "solved already" in capsys.readouterr().err


def test_a_failed_overwrite_leaves_the_old_take_whole(street, tmp_path, capsys):
    shutil.copytree(street.folder.parent, tmp_path / "copy")
    render = ["render", tmp_path / "copy/shot", "-o", tmp_path / "take/f.####.png", "--overwrite"]
    assert wcrafter(*render) == 0
    before = digests(tmp_path / "take", "*")
    (tmp_path / "copy/frames/street.0005.png").write_text("damaged")
    assert wcrafter(*render, "--preset", "blizzard") == 1
    assert "street.0005.png" in capsys.readouterr().err
    assert digests(tmp_path / "take", "*") == before
    assert len(list((tmp_path / "take").iterdir())) == len(before) == 7


def test_the_manifest_holds_no_key(street, tmp_path):
    endpoint = "http://artist:hunter2@127.0.0.1:1/v1?key=hunter2"
    out = tmp_path / "o.png"
    assert wcrafter("render", street.folder, "-o", out, "--frames", 1, "--prompt-endpoint", endpoint) == 0
    text = (tmp_path / "o.png.json").read_text()
    assert "hunter2" not in text
    assert any("diffusion engine" in warning for warning in json.loads(text)["warnings"])


def test_passes_and_layers_are_written(street, tmp_path):
    assert wcrafter("passes", street.folder, "-o", tmp_path / "p", "--size", "80X48", "--frames", "2-3") == 0
    assert set(digests(tmp_path / "p")) == {
        f"{name}/000{number}.png" for name in ("control", "depth", "particles") for number in (2, 3)
    }
    assert open_footage(tmp_path / "p/control").size == (80, 48)
    layers = tmp_path / "layers/l.####.exr"
    assert (
        wcrafter("render", street.folder, "-o", tmp_path / "o.mp4", "--frames", "2-3", "--layers", layers)
        == 0
    )
    assert sorted(file.name for file in layers.parent.iterdir()) == ["l.0002.exr", "l.0003.exr"]


def test_an_anchor_is_made_and_then_rendered_from(street, tiny_models, tmp_path, capsys):
    shared = [street.folder, "--models", tiny_models, "--frames", "1-2"]
    assert wcrafter("anchor", *shared, "-o", tmp_path / "anchors", "--count", 2) == 0
    first, second = json.loads(capsys.readouterr().out)["anchors"]
    assert not np.array_equal(read_image(Path(first)), read_image(Path(second)))

    assert (
        wcrafter("render", *shared, "-o", tmp_path / "o.mp4", "--engine", "diffusion", "--anchor", second)
        == 0
    )
    manifest = json.loads((tmp_path / "o.mp4.json").read_text())
    assert manifest["details"]["anchor"] == {
        "file": str(tmp_path / "o.mp4.files/anchor.png"),
        "frame": 1,
        "supplied": True,
    }
    assert (tmp_path / "o.mp4.files/anchor.png").is_file()
    assert {model["licence"] for model in manifest["models"]} == {"none (random weights)"}

    assert wcrafter("render", *shared, "-o", tmp_path / "auto.mp4") == 0
    assert re.search("Engine: physical .*random weights", capsys.readouterr().out)


def test_listings_are_complete_and_a_printed_preset_loads(tmp_path, capsys):
    wcrafter("presets")
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == preset_names()
    wcrafter("controls")
    assert re.findall(r"^  (\w+) =", capsys.readouterr().out, re.MULTILINE) == list(CONTROLS)
    wcrafter("presets", "blizzard")
    (tmp_path / "mine.toml").write_text(capsys.readouterr().out)
    mine, blizzard = (
        load_preset(name).timeline(range(1, 2)) for name in (str(tmp_path / "mine.toml"), "blizzard")
    )
    assert mine.at(1) == blizzard.at(1)


def test_help_loads_no_heavy_library():
    run = [sys.executable, "-X", "importtime", "-m", "wcrafter_server", "--help"]
    shown = subprocess.run(run, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in shown.stdout for name in COMMANDS)
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"av", "cv2", "fastapi", "numpy", "pydantic", "requests", "rich", "torch"}


def test_the_reference_names_every_command_and_option(capsys):
    reference = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    for name in COMMANDS:
        assert wcrafter(name, "--help") == 0
        options = set(re.findall(r"^  (?:-\w, | / )?(--[\w-]+)", capsys.readouterr().out, re.MULTILINE)) - {
            "--help"
        }
        assert f"wcrafter {name}" in reference
        assert not {option for option in options if option not in reference}, name
        if name == "render":
            assert set(map(flag_of, fields(DiffusionOptions))) <= options
