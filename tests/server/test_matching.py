"""Takes that must cut together: --match and --heading."""

import json

import numpy as np
import pytest

from tests.server.helpers import BOXES, wcrafter
from tests.synthetic import camera_at, make_shot, paint, trace_depth
from wcrafter_addon.core.presets import timeline_of
from wcrafter_addon.core.protocol import WeatherOptions
from wcrafter_addon.core.weather.match import read_match
from wcrafter_addon.core.weather.wind import wind_velocity
from wcrafter_server.media import read_image, write_image

LEVEL = 1 / 255


def angle(folder, gain, **view):
    camera = camera_at(size=(240, 136), **view)
    folder.mkdir()
    write_image(folder / "plate.png", paint(camera, trace_depth(camera, BOXES)) * np.float32(gain))
    return make_shot(folder / "shot", [camera], BOXES, footage=folder / "plate.png")


@pytest.fixture
def angles(tmp_path):
    """One in daylight, one dim and warm that looks up, and one close and cool."""
    return (
        angle(tmp_path / "a", (1, 1, 1)),
        angle(tmp_path / "b", (0.55, 0.4, 0.3), pitch=15, yaw=30),
        angle(tmp_path / "c", (0.5, 0.6, 0.7), fov=30),
    )


def sky_of(shot, *options):
    take = shot.folder.with_name("take.png")
    assert not wcrafter("render", shot.folder, "-o", take, "--overwrite", "--set", "density=0", *options)
    return read_image(take)[shot.classes(1).sky == 1].mean(axis=0)


@pytest.mark.parametrize("preset", ["rain-moderate", "snow-heavy", "fog"])
def test_matched_skies_agree_with_the_graded_first_one_also_down_a_chain(angles, preset):
    (first, second, third), weather = angles, ("--preset", preset)
    wanted = sky_of(first, *weather, "--set", "warmth=0.4", "--set", "sky_brightness=0.8")
    assert np.abs(sky_of(second, *weather) - wanted).max() > 15 * LEVEL
    for shot, before in ((second, first), (third, second)):
        found = sky_of(shot, *weather, "--match", before.folder.with_name("take.png"))
        assert np.abs(found - wanted).max() < 3 * LEVEL
    controls = json.loads(third.folder.with_name("take.png.json").read_text())["timeline"]["controls"]
    assert (controls["warmth"], controls["ambient_light"]) == (0, 1)


def test_a_take_is_found_by_its_pattern_a_frame_or_its_manifest(street, tmp_path):
    assert not wcrafter("render", street.folder, "-o", tmp_path / "take [1].####.png", "--frames", "2-3")
    names = "take [1].####.png", "take [1].0003.png", "take [1].0002-0003.png.json"
    first, *others = (read_match(tmp_path / name) for name in names)
    assert others == [first, first]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--match", "gone.mp4"], "no take to match at gone.mp4"),
        (["--match", "clear.png"], "holds no light to match"),
        (["--heading", "nan"], "heading must be from -360 to 360"),
    ],
)
def test_what_cannot_be_matched_is_named(street, tmp_path, monkeypatch, capsys, options, words):
    monkeypatch.chdir(tmp_path)
    assert not wcrafter("render", street.folder, "-o", "clear.png", "--frames", 1, "--preset", "clear")
    assert wcrafter("render", street.folder, "-o", "out.png", "--frames", 1, *options) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "out.png").exists()


@pytest.mark.parametrize(("heading", "blows"), [(0, (1, 0)), (90, (0, 1)), (180, (-1, 0)), (-90, (0, -1))])
def test_a_wind_to_the_east_is_seen_from_each_heading(heading, blows):
    timeline = timeline_of(WeatherOptions(set=["wind_speed=1", "gusts=0"], heading=heading), range(1, 3))
    assert wind_velocity(timeline, 24, 1)[:2] == pytest.approx(blows, abs=1e-6)


def test_the_sky_turns_with_the_heading(tmp_path):
    """A camera that faces east in its shot sees what one that faces north and is given that heading does."""
    pictures = []
    for name, yaw, heading in (("east", -90, 0), ("told", 0, 90), ("north", 0, 0)):
        shot = angle(tmp_path / name, 1, yaw=yaw, pitch=50, position=(0, 0, 20))
        sky_of(shot, "--heading", heading, "--set", "haze=0")
        pictures.append(read_image(shot.folder.with_name("take.png")))
    east, told, north = pictures
    assert np.abs(told - east).mean() < 0.1 * np.abs(north - east).mean()


def test_a_batch_matches_each_shot_and_renders_again_when_that_take_changes(angles, tmp_path):
    jobs = tmp_path / "jobs.toml"
    jobs.write_text(
        'output = "out"\nmatch = "a/take.png"\nset = { density = 0 }\n'
        '[[shots]]\nfootage = "b/shot"\nname = "b"\nheading = 180\n'
    )
    for brightness in (1, 0.6):
        wanted = sky_of(angles[0], "--set", f"sky_brightness={brightness}")
        assert not wcrafter("batch", jobs, "--overwrite")
        (take,) = (tmp_path / "out/rain-moderate_seed=0").rglob("*.png")
        assert np.abs(read_image(take)[angles[1].classes(1).sky == 1].mean(axis=0) - wanted).max() < 3 * LEVEL
    assert (
        json.loads(next((tmp_path / "out/manifests").rglob("*.json")).read_text())["timeline"]["heading"]
        == 180
    )
