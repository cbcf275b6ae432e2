"""The built zip in a real Blender: headless on each engine, and then in the window."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from scripts.build_extension import ROOT, build_extension
from tests.blender.five_notes import FACE, JEANS, PATH, SHIRT
from tests.blender.scenes import files_in, filmed_shot, read_picture
from tests.blender.window import clean_environment, install_zip, run_session
from tests.conftest import WITHOUT_TORCH, require
from tests.diffusion.hub import TOKEN, Hub, files_of
from tests.media.clips import save_movie
from tests.server.helpers import wcrafter as command
from wcrafter_addon.core.baked import open_passes
from wcrafter_addon.core.shot import open_shot
from wcrafter_server.media import open_footage

KEYED_FILE = """
import bpy
from bl_ext.user_default.wcrafter import api
bpy.ops.wcrafter.open_shot(filepath={shot!r})
api.set_weather(gusts=0, severity={{1: 0, 3: 0.8}}, wind_speed={{3: 0, 4: 20}})
bpy.ops.mesh.primitive_plane_add(size=50)
bpy.data.scenes.new("Titles")
bpy.ops.wm.save_as_mainfile(filepath={blend!r})
"""


def run_blender(blender, environment, *arguments):
    # From the checkout, since a sandboxed Blender may see little else than its working folder.
    command = [blender, "-b", *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def installed(blender, tmp_path_factory):
    """A clean profile with the zip in it, and a .blend that was keyed there."""
    folder = tmp_path_factory.mktemp("installed")
    environment = clean_environment(folder)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    install_zip(blender, folder, environment)
    blend = folder / "project é" / "keyed.blend"
    script = KEYED_FILE.format(shot=str(filmed_shot(blend.parent, count=9).folder), blend=str(blend))
    done = run_blender(blender, environment, "--python-exit-code", 1, "--python-expr", script)
    assert done.returncode == 0, done.stderr
    return environment, blend


@pytest.fixture
def wcrafter(blender, installed):
    environment, blend = installed
    return lambda *given, **changed: run_blender(
        blender, environment | changed, blend, "-c", "wcrafter", *given
    )


def test_keys_show_in_a_headless_take_and_the_server_ends_with_it(wcrafter, installed):
    environment, blend = installed
    saved = blend.read_bytes()
    done = wcrafter("render", "--engine", "physical")

    assert done.returncode == 0, done.stderr
    take = blend.parent / "keyed_takes" / "take_001"
    assert "Simulating: 0%" in done.stdout
    assert f"Wrote {take / 'take_001.####.png'}" in done.stdout
    passes = open_passes(take / "passes")
    assert len(passes.particles(1).id) == 0 < len(passes.particles(2).id) < len(passes.particles(3).id)
    assert np.median(passes.particles(9).streak[:, 0]) > 10 * abs(np.median(passes.particles(3).streak[:, 0]))
    frames = read_picture(take / "take_001.0009.png"), read_picture(blend.parent / "plate" / "plate.0009.png")
    assert np.abs(np.subtract(*frames)).mean() > 0.02
    assert blend.read_bytes() == saved
    assert not (Path(environment["WCRAFTER_HOME"]) / "server.json").exists()


def test_the_diffusion_engine_renders_headless_with_overrides(wcrafter, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "tests.tiny_models", tmp_path], cwd=ROOT, check=True, capture_output=True
    )
    weather = "--set", "snow=1", "--seed", 7, "--frames", "3-7", "--scene", "Scene"
    done = wcrafter(
        "render",
        "-o",
        tmp_path / "out.mp4",
        "--engine",
        "diffusion",
        "--models",
        tmp_path / "models.toml",
        *weather,
    )

    assert done.returncode == 0, done.stderr
    manifest = json.loads((tmp_path / "out.mp4.json").read_text())
    assert (manifest["engine"], manifest["frames"], manifest["seed"]) == ("diffusion", "3-7", 7)
    controls = manifest["timeline"]["controls"]
    assert (controls["snow"], controls["severity"][:3], controls["wind_speed"][2:4]) == (
        1,
        [0, 0.4, 0.8],
        [0, 20],
    )
    assert (tmp_path / "out.mp4").stat().st_size


def test_keys_that_miss_the_shot_are_pointed_out(wcrafter, tmp_path):
    done = wcrafter("passes", "-o", tmp_path, "--frames", 1, "--set", "fog=1001:0,1048:1")
    assert done.returncode == 0, done.stderr
    assert "Warning: The keys of fog are at frames 1001-1048 and the shot is 1-9" in done.stdout


def test_footage_and_the_scene_itself_are_solved_headless(wcrafter, installed, blender, tmp_path):
    environment, blend = installed
    footage, solved = blend.parent / "plate" / "plate.0001.png", tmp_path / "solved.blend"
    done = wcrafter(
        "solve", footage, "-o", tmp_path / "shot", "--frames", "2-5", "--camera-height", 2, "--save", solved
    )
    assert done.returncode == 0, done.stderr
    assert open_shot(tmp_path / "shot").cameras[0].position[2] == pytest.approx(2)

    done = run_blender(blender, environment, solved, "-c", "wcrafter", "solve", "-o", tmp_path / "own")
    assert done.returncode == 0, done.stderr
    own = open_shot(tmp_path / "own")
    assert (own.frames, own.report.depth_source, own.footage.name) == (
        range(2, 6),
        "blender",
        "plate.####.png",
    )


@pytest.mark.parametrize(
    ("arguments", "environment", "words"),
    [
        (["render", "--set", "severty=1"], {}, "Did you mean severity?"),
        (["render", "--frames", "5-50"], {}, "outside the shot, which has 1-9"),
        (["render", "--scene", "Titles"], {}, "has no shot"),
        (["render", "--engine", "magic"], {}, "invalid choice"),
        (["render"], {"PATH": "/usr/bin:/bin:/usr/sbin"}, "server is not set up"),
    ],
)
def test_a_failure_is_one_line_and_a_non_zero_exit(wcrafter, arguments, environment, words):
    done = wcrafter(*arguments, **environment)
    (line,) = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    assert done.returncode == 1
    assert words in line
    assert "Traceback" not in done.stderr


def test_an_artist_gets_from_the_zip_to_a_take_in_the_window(blender, shared, tmp_path):
    require(shutil.which("Xvfb") and shutil.which("convert"), "Xvfb and ImageMagick")
    (tmp_path / "project").mkdir()
    environment = clean_environment(tmp_path)
    environment["UV_EXCLUDE"] = str(WITHOUT_TORCH)  # test_set_up.py installs it
    folders = environment["PATH"].split(os.pathsep)
    environment["PATH"] = os.pathsep.join(each for each in folders if not shutil.which("wcrafter", path=each))
    given = {"zip": build_extension(tmp_path), "footage": shared / "footage/clips/highway.mp4", "frames": 10}
    seen = run_session(blender, Path(__file__).with_name("first_shot.py"), tmp_path, environment, **given)

    assert (seen["server at first"], seen["server after set-up"]) == ("missing", "running")
    assert seen["offered when offline"] == "extensions.userpref_allow_online"
    assert seen["snow after undo"] == 0
    assert seen["particles while playing"][-1] > 2 * seen["particles while playing"][0]
    assert min(seen["CONTROL"], seen["PREVIEW"]) > 0.05
    assert (seen["takes after cancelling"], seen["takes"]) == ([], ["take_001"])
    assert seen["shown"] == ["highway.mp4", "take_001.mp4"]
    assert "--engine" in seen["headless at once"]
    assert seen["left behind"] == {"timer": False, "server": False}
    extension = tmp_path / "profile" / "extensions" / "user_default" / "wcrafter"
    written = {name for name in files_in(extension) if "__pycache__" not in name}
    assert written == set(zipfile.ZipFile(given["zip"]).namelist())

    moved = (tmp_path / "project").rename(tmp_path / "moved")
    done = run_blender(
        blender, environment, moved / "snow.blend", "-c", "wcrafter", "passes", "-o", tmp_path / "headless"
    )
    assert done.returncode == 0, done.stderr
    assert len(files_in(tmp_path / "headless")) == 6
    assert files_in(tmp_path / "headless") == files_in(tmp_path / "window passes")


def test_a_phones_movie_is_upright_behind_the_camera(blender, tmp_path):
    require(shutil.which("Xvfb") and shutil.which("convert"), "Xvfb and ImageMagick")
    stored, shots = np.zeros((96, 160, 3), np.uint8), []
    stored[:48, :80], stored[:48, 80:], stored[48:, :80] = np.eye(3) * 255
    for turn in ((-90,), (90,), (180,), (90, True)):
        movie = save_movie(tmp_path / f"{turn}.mp4", [stored] * 2, turn=turn)
        shots.append(tmp_path / f"{turn}.shot")
        assert not command("solve", movie, "-o", shots[-1])
    environment = clean_environment(tmp_path)
    install_zip(blender, tmp_path, environment)
    seen = run_session(
        blender, Path(__file__).with_name("turned_movies.py"), tmp_path, environment, shots=shots
    )

    for index, shot in enumerate(shots):
        ((left, top), (right, bottom)), warnings = seen[str(shot)]
        shown = read_picture(tmp_path / f"movie {index}.png")[::-1][bottom:top, left:right, :3][::-1]
        upright = next(open_footage(open_shot(shot).footage).previews(shown.shape[1::-1])) / 255
        assert (np.abs(shown - upright).max(axis=2) < 0.3).mean() > 0.9
        assert "on its side" not in warnings


def test_an_artist_takes_five_notes_with_the_mouse(blender, shared, recognition, tmp_path):
    require(shutil.which("Xvfb") and shutil.which("convert"), "Xvfb and ImageMagick")
    project, other = tmp_path / "project", tmp_path / "other.png"
    clip = shutil.copy(shared / "footage/clips/dog_walker.mp4", tmp_path)
    assert not command("solve", clip, "--frames", "20-22", "-o", project / "shot")
    dim = "--preset", "snow-heavy", "--set", "ambient_light=0.5", "--frames", 1
    assert not command("render", filmed_shot(tmp_path / "other").folder, "-o", other, *dim)
    environment = clean_environment(tmp_path)
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    install_zip(blender, tmp_path, environment)
    script = Path(__file__).with_name("five_notes.py")
    seen = run_session(
        blender, script, tmp_path, environment, (1400, 900), shot=project / "shot", other=other
    )

    def take(name):
        return read_picture(project / "notes_takes" / seen[name] / f"{seen[name]}.png")[..., :3]

    def matte(name, frame):
        return read_picture(seen[f"{name} matte"].replace("####", f"{frame:04d}"))[..., 0]

    def around(image, at, reach=6):
        x, y = int(at[0] * 960), int(at[1] * 540)
        return image[y - reach : y + reach, x - reach : x + reach]

    assert {"paved", "foliage", "person", "animal"} <= set(seen["key"])
    assert [label.partition(":")[0] for label in seen["labels"]] == ["Subject 1", "Subject 2"]
    before, cancelled, dragged = seen["horizons"]
    assert cancelled == pytest.approx(before)
    assert np.subtract(dragged, before) == pytest.approx((-0.05, -0.05 + 0.03 / 0.9), abs=0.006)
    assert seen["new shots"] == ["shot_shot_001"]

    plain = take("undirected")
    assert around(take("water"), PATH, 40).mean() < around(plain, PATH, 40).mean() - 0.15
    for name, frame, expected in (
        ("her", 22, [1, 1, 0]),
        ("her top", 20, [1, 1, 0]),
        ("her top", 22, [1, 0, 0]),
    ):
        assert [round(around(matte(name, frame), at).mean()) for at in (SHIRT, JEANS, PATH)] == expected
    face = matte("face", 20)
    assert around(face, FACE, 2).min() > 0.9 > 0.1 > around(face, SHIRT).max()
    changed = np.abs(take("face") - plain).max(axis=2) > 2 / 255
    assert changed[face > 0.5].any()
    assert not around(changed, SHIRT, 15).any()
    assert seen["live particles"][0] < 0.8 * seen["live particles"][1]
    more = take("corner") - take("face")
    assert more[280:400, :150].mean() > 0.03
    assert np.abs(more[:, 500:]).mean() < 0.002

    statue, corner = take("statue"), take("corner")
    is_bronze = (statue[..., 0] > 1.6 * statue[..., 2]) & (np.abs(statue - corner).max(axis=2) > 0.1)
    assert is_bronze[250:400, 200:400].sum() > 2000
    assert is_bronze[matte("her", 20) > 0.99].mean() < 0.02
    top, side = (around(statue, at, 4).mean(axis=(0, 1)) for at in seen["cube's top and side"])
    assert top.min() > 0.7 > 0.35 > side[2]
    assert around(take("matched"), PATH, 40).mean() < around(statue, PATH, 40).mean() - 0.1
    assert seen["regions and CG"] == [[3, 3], [4, 3]]
    first, *later = (
        project / "notes_takes" / seen[name] / "passes/0020.npz" for name in ("undirected", "water", "statue")
    )
    assert [each.read_bytes() for each in later] == [first.read_bytes()] * 2

    moved = tmp_path / "moved"
    shutil.copytree(project, moved / "project")
    shutil.copy(clip, moved)
    shutil.copy(f"{other}.json", moved)
    wanted = take("matched")
    shutil.rmtree(project)
    done = run_blender(
        blender,
        environment,
        moved / "project/notes.blend",
        "-c",
        "wcrafter",
        "render",
        "--frames",
        20,
        "-o",
        moved / "headless.png",
        "--layers",
        moved / "layers.####.exr",
    )
    assert done.returncode == 0, done.stderr
    assert np.array_equal(read_picture(moved / "headless.png")[..., :3], wanted)


def test_an_artist_gets_from_no_weights_to_a_diffusion_draft_in_the_window(blender, tmp_path):
    require(shutil.which("Xvfb") and shutil.which("convert"), "Xvfb and ImageMagick")
    from tests.tiny_models import write_packed_models

    folder, go = write_packed_models(tmp_path / "published"), tmp_path / "go"
    text = (folder / "gguf.toml").read_text().replace('"./editor"', '"tiny/gated"\ngated = true')
    text = text.replace('"./video"', '"tiny/video"').replace('"."', '"tiny/files"')
    text = re.sub(r'("\S+gguf")', r'{ source = "tiny/files", files = [\1], download_gb = 0.004 }', text)
    (tmp_path / "tiny.toml").write_text(text)

    def stalls_until_told(data):
        yield data[:11_000_000]
        while data[11_000_000:] and not go.exists():
            time.sleep(0.05)
        yield data[11_000_000:]

    repositories = {"gated": folder / "editor", "video": folder / "video", "files": folder}
    hub = Hub(
        {f"tiny/{name}": files_of(each) for name, each in repositories.items()}, True, stalls_until_told
    )
    hub.repositories["tiny/files"]["video-transformer.gguf"] += bytes(20_000_000)  # more than one write
    environment = clean_environment(tmp_path)
    install_zip(blender, tmp_path, environment)
    given = {
        "shot": filmed_shot(tmp_path / "project", count=5).folder,
        "models": tmp_path / "tiny.toml",
        "go": go,
    }
    with hub.serving() as (url, _):
        environment |= {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path / "hub"), "HF_HUB_DISABLE_XET": "0"}
        environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"}
        environment["HF_HUB_CACHE"] = str(tmp_path / "hub/hub")
        script = Path(__file__).with_name("first_diffusion.py")
        seen = run_session(blender, script, tmp_path, environment, token=TOKEN, **given)

    assert seen["offered"] == "lite"
    assert "paste a read token" in seen["without a token"]
    assert seen["after cancelling"] == "cancelled"
    assert any(each.headers["Range"] for each in hub.fetches)
    details = json.loads(next(tmp_path.glob("snow_takes/take_001/take.json")).read_text())["manifest"][
        "details"
    ]
    assert (details["sampling"]["draft"], seen["quality afterwards"]) == (True, "final")
    assert "Every stage ran" in Path(seen["report"]).read_text()
    holders = [file for file in tmp_path.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()]
    assert holders == [tmp_path / "given.json"]
