"""What compositors and render farms rely on."""

from dataclasses import replace

import cv2
import numpy as np
import OpenEXR
import pytest

from tests.physical.helpers import SIZE, film, layers_of, picture, render, still
from tests.server.helpers import filmed_shot, wcrafter
from tests.synthetic import camera_at
from wcrafter_addon.core.presets import load_preset, preset_names
from wcrafter_addon.core.weather.controls import Weather
from wcrafter_addon.core.weather.timeline import Obstacles
from wcrafter_server.media import open_footage


def plates(path):
    return np.array([frame.pixels for frame in open_footage(path).read()])


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return still(tmp_path_factory.mktemp("street"))


def test_the_defaults_are_moderate_rain():
    assert load_preset("rain-moderate").timeline(range(1, 2)).at(1) == Weather()


@pytest.mark.parametrize("kind", ["png", "exr"])
def test_clear_writes_the_decoded_pixels(tmp_path, street, kind):
    shot = filmed_shot(tmp_path, count=2) if kind == "png" else street
    output = tmp_path / "out" / f"clear.####.{kind}"
    assert not wcrafter("render", shot.folder, "-o", output, "--engine", "physical", "--preset", "clear")
    np.testing.assert_array_equal(plates(output), plates(shot.footage))


@pytest.mark.parametrize("preset", ["sleet", "fog", "clear"])
def test_the_written_layers_stack_up_to_the_written_frame(tmp_path, street, preset):
    output, layers = tmp_path / "take.####.exr", tmp_path / "layers.####.exr"
    assert not wcrafter(
        "render", street.folder, "-o", output, "--layers", layers, "--engine", "physical", "--preset", preset
    )
    with OpenEXR.File(str(tmp_path / "layers.0001.exr"), separate_channels=True) as file:
        assert file.channels()["depth.Z"].pixels.dtype == np.float32
        assert file.channels()["surface.R"].pixels.dtype == np.float16
        channels = {name: channel.pixels.astype(np.float32) for name, channel in file.channels().items()}

    def rgb(layer):
        return np.dstack([channels[f"{layer}.{name}"] for name in "RGB"])

    stacked = plates(street.footage)[0] + rgb("surface")
    for veil in ("haze", "particles_far", "particles_middle", "particles_near"):
        stacked = rgb(veil) + stacked * (1 - channels[f"{veil}.A"][..., None])
        assert preset != "sleet" or channels[f"{veil}.A"].max() > 0.01
    np.testing.assert_allclose(stacked, plates(output)[0], atol=1e-3)
    parts = [rgb(part) for part in ("sky", "light", "wetness", "splashes", "cover")]
    np.testing.assert_allclose(sum(parts), rgb("surface"), atol=1e-3)
    assert preset != "sleet" or all(np.abs(part).max() > 0.01 for part in parts)
    assert np.abs(parts[0][channels["matte_sky.Y"] == 0]).mean() < 1e-3
    assert {"depth.Z", "matte_sky.Y", "matte_snow.Y", "matte_wet.Y", "matte_moving.Y"} <= set(channels)


def test_a_frame_is_the_same_alone_and_in_a_range(tmp_path):
    def dusk(linear, camera, depth, index):
        linear *= 0.6**index

    cameras = [camera_at((0, 0.1 * index, 1.6), yaw=index) for index in range(8)]
    shot = film(tmp_path, cameras, retouch=dusk, fps=2)
    together = render(shot, "sleet")
    for number in (1, 3, 5, 6, 8):
        (alone,) = render(shot, "sleet", range(number, number + 1))
        np.testing.assert_array_equal(alone.pixels, together[number - 1].pixels)


@pytest.mark.parametrize("preset", ["rain-heavy", "snow-moderate", "fog"])
def test_a_locked_off_shot_without_particles_does_not_flicker(tmp_path, preset):
    shot = film(tmp_path, [camera_at(size=SIZE)] * 4)
    becalmed = np.array([each.pixels for each in render(shot, preset, particles=0.0, wind_speed=0.0)])
    assert np.ptp(becalmed, axis=0).max() < 1e-5
    drifting = np.array([each.pixels for each in render(shot, preset, particles=0.0)]) ** (1 / 2.2)
    assert np.ptp(drifting, axis=0).max() > 0
    assert np.abs(np.diff(drifting, 2, axis=0)).max() < 1 / 255


@pytest.mark.parametrize("preset", ["rain-heavy", "snow-light", "snow-moderate"])
def test_grain_is_not_turned_into_flicker(tmp_path, preset):
    def grain(linear, camera, depth, index):
        linear *= 1 + 0.02 * np.random.default_rng(index).standard_normal((*depth.shape, 1))

    shot = film(tmp_path, [camera_at(pitch=-10, size=SIZE)] * 2, retouch=grain)
    frames = np.array([each.pixels for each in render(shot, preset, particles=0.0, wind_speed=0.0)])
    before, after = (np.diff(np.sqrt(each), axis=0).std() for each in (plates(shot.footage), frames))
    assert after < 1.5 * before


def test_snow_stays_on_its_ground_as_the_camera_moves(tmp_path):
    def featureless(linear, *_):
        linear[:] = 0.15

    cameras = [
        camera_at((0.2 * step, 0.3 * step, 2), yaw=4 * step, pitch=-35, size=(640, 360)) for step in (0, 1)
    ]
    shot = film(tmp_path, cameras, boxes=(), retouch=featureless, fps=1)
    first, second = (each.layers["matte_snow"] for each in render(shot, "snow-moderate", layers=True))
    pixels, _ = cameras[0].project(cameras[1].unproject(shot.geometry(2).depth))
    carried = cv2.remap(first, (pixels - 0.5).astype(np.float32), None, cv2.INTER_LINEAR)
    for top in (60, 160):
        for left in (180, 400):
            window = np.s_[top : top + 96, left : left + 96]
            slip, certainty = cv2.phaseCorrelate(carried[window].copy(), second[window].copy())
            assert second[window].std() > 0.03 and certainty > 0.5
            assert np.hypot(*slip) < 0.5


@pytest.mark.parametrize("snow", [0.0, 1.0])
def test_the_weather_grows_from_nothing(street, snow):
    faint = picture(street, "clear", severity=1e-4, accumulation=1e-4, snow=snow, fog=1.0)
    np.testing.assert_allclose(faint, plates(street.footage)[0], atol=1e-3)


@pytest.mark.parametrize("control", ["severity", "accumulation", "snow", "overcast", "fog", "haze"])
def test_a_keyframed_control_never_jumps(tmp_path, control):
    shot = film(tmp_path, [camera_at(size=(64, 36))] * 41)
    frames = render(shot, "sleet", particles=0.0, wind_speed=0.0, **{control: {1: 0.0, 41: 1.0}})
    steps = np.abs(np.diff([each.pixels for each in frames], axis=0)).mean(axis=(1, 2, 3))
    assert 0 < steps.max() < 0.2 * steps.sum()


def test_a_matte_keeps_off_what_falls_and_leaves_no_sunny_hole(street):
    matte = np.zeros((9, 16), np.float32)
    matte[:, :8] = 1
    only_the_air = picture(street, "sleet", particles=0.0, accumulation=0.0)
    change = np.abs(picture(street, "sleet", obstacles=Obstacles(matte=matte)) - only_the_air)
    assert change[:, :140].max() < 1e-6 and change[:, 180:].mean() > 0.01


@pytest.mark.parametrize(
    ("view", "exposure"),
    [
        ({"pitch": 80}, 1),
        ({"pitch": -90}, 1),
        ({"roll": 170, "size": (37, 65)}, 1),
        ({"size": (2, 2)}, 1),
        ({}, 0),
        ({}, -0.01),
        ({}, 5000),
    ],
)
@pytest.mark.filterwarnings("error")
def test_any_view_at_any_exposure_gives_finite_pixels(tmp_path, view, exposure):
    def expose(linear, *_):
        linear *= exposure

    camera = camera_at(**({"size": (64, 36)} | view))
    lens = replace(camera, distortion=np.array([-0.1, 0.01, 0, 0, 0, 0, 0, 0]))
    shot = film(tmp_path, [lens], retouch=expose)
    for preset in ("sleet", "blizzard"):
        assert all(np.isfinite(layer).all() for layer in layers_of(shot, preset).values())


def test_every_preset_looks_different(street):
    pictures = np.array([picture(street, preset) for preset in preset_names()])
    gaps = np.abs(pictures[:, None] - pictures).mean(axis=(2, 3, 4))
    assert gaps[~np.eye(len(gaps), dtype=bool)].min() > 0.01
