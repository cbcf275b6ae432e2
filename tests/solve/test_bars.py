"""Footage with black bars, against its twin without them."""

import cv2
import numpy as np
import OpenEXR
import pytest

from tests.media.clips import first_frame, levels_apart
from tests.solve.test_classical import panorama_view, solved, write_clip
from tests.synthetic import camera_at
from wcrafter_addon.core.baked import bake_passes
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import timeline_of
from wcrafter_addon.core.protocol import WeatherOptions
from wcrafter_addon.core.shot import open_shot
from wcrafter_addon.core.shot.bars import NO_BARS, Bars
from wcrafter_addon.core.shot.da3_npz import export_npz
from wcrafter_addon.core.shot.gravity import horizon_rows
from wcrafter_server.media import write_image
from wcrafter_server.pipeline.spec import TakeSpec
from wcrafter_server.pipeline.takes import run
from wcrafter_server.solve.adjusting import adjust_shot
from wcrafter_server.solve.imports.importing import import_shot

SIZE = (192, 108)
BARS = Bars(20, 24, 8, 16)
SNOW = WeatherOptions(preset="snow-heavy")


def boxed(picture):
    return np.pad(picture, ((BARS.top, BARS.bottom), (BARS.left, BARS.right), (0, 0)))


@pytest.fixture
def twins(tmp_path):
    pictures = [panorama_view(camera_at(yaw=step / 4, pitch=-8, size=SIZE)) for step in range(3)]
    framed = [boxed(each) for each in pictures]
    for frame in framed:
        frame[-12:-6, 80:120] = 1  # a subtitle
    return write_clip(tmp_path / "twin", pictures), write_clip(tmp_path / "barred", framed)


def assert_lines_up(shot, twin):
    assert (shot.size, shot.bars, twin.bars) == (BARS.frame_size(SIZE), BARS, NO_BARS)
    points = twin.cloud().points[::500]
    corner = np.array([BARS.left, BARS.top])
    assert np.allclose(
        shot.camera(2).project(points)[0], twin.camera(2).project(points)[0] + corner, atol=0.5
    )
    nearness = [cv2.resize(1 / each.geometry(2).depth, each.size) for each in (shot, twin)]
    assert np.abs(nearness[0][BARS.inside] - nearness[1]).mean() < 0.01 * nearness[1].mean()


def test_the_shot_is_the_twins_in_the_whole_frames_pixels_through_corrections_and_an_export(twins, tmp_path):
    twin, shot = (solved(each, each.with_suffix(".shot")) for each in twins)
    assert_lines_up(shot, twin)
    assert shot.report.findings == twin.report.findings
    twin = adjust_shot(twin, focal_mm=40, horizon=[0, 30, 192, 34])
    shot = adjust_shot(shot, focal_mm=40, horizon=[20, 54, 212, 58])
    assert_lines_up(open_shot(shot.folder), twin)
    assert horizon_rows(shot.picture.cameras[0]) == pytest.approx((30, 34), abs=0.1)
    export_npz(shot, tmp_path / "shot.npz")
    assert_lines_up(import_shot(tmp_path / "shot.npz", tmp_path / "again", twins[1], metric=True), twin)


def take_of(source, weather=SNOW, **more):
    output = source.with_name(f"{source.name} take") / "take.####.png"
    run(TakeSpec(source, output, weather, engine="physical", **more))
    return first_frame(output).pixels


def assert_is_the_twins(take, twin, plate):
    assert levels_apart(take[BARS.inside], twin) < 0.05 < 10 < levels_apart(twin, plate[BARS.inside])
    take[BARS.inside] = plate[BARS.inside]
    assert np.array_equal(take, plate)


def test_the_picture_gets_the_twins_weather_and_the_bars_stay(twins, tmp_path):
    twin, take = (take_of(each, layers=each.with_suffix(".####.exr")) for each in twins)
    plate = first_frame(twins[1]).pixels
    assert_is_the_twins(take, twin, plate)
    with OpenEXR.File(str(tmp_path / "barred.0001.exr"), separate_channels=True) as file:
        layers = {name: channel.pixels for name, channel in file.channels().items()}
    assert layers.pop("plate.G")[-8, 100] == 1
    assert not any(layer[-BARS.bottom :].any() for name, layer in layers.items() if "plate" not in name)


def test_baked_passes_and_a_regions_mask_are_of_the_whole_frame(twins, tmp_path):
    mask = np.zeros((*SIZE[::-1], 3), np.float32)
    mask[60:90, 30:100] = 1
    weathers = []
    for name, image in (("twin", mask), ("barred", boxed(mask))):
        write_image(tmp_path / f"{name} mask.png", image)
        region = f'[[regions]]\nmask = "{name} mask.png"\ncover = 0\nparticles = 0\n'
        (tmp_path / f"{name}.toml").write_text(f'version = 1\nbased_on = "snow-heavy"\n{region}')
        weathers.append(WeatherOptions(preset=str(tmp_path / f"{name}.toml")))
    plate = first_frame(twins[1]).pixels
    assert_is_the_twins(take_of(twins[1], weathers[1]), take_of(twins[0], weathers[0]), plate)

    shot = solved(twins[1], tmp_path / "shot")
    bake_passes(simulate_passes(shot, timeline_of(SNOW, shot.frames)), tmp_path / "passes")
    twin = take_of(solved(twins[0], tmp_path / "twin shot").folder)
    assert_is_the_twins(take_of(tmp_path / "passes", None), twin, plate)


def test_a_shot_that_knows_of_no_bars_loses_them_when_it_is_recognised(twins, tmp_path, recognition):
    export_npz(solved(twins[1], tmp_path / "shot", recognition=False), tmp_path / "shot.npz")
    whole = import_shot(tmp_path / "shot.npz", tmp_path / "whole", metric=True)
    lens = whole.cameras[0].intrinsics
    shot = adjust_shot(whole, footage=twins[1], recognise=True)
    assert (whole.bars, shot.bars) == (NO_BARS, BARS)
    assert np.allclose(shot.cameras[0].intrinsics, lens)
    sky = cv2.resize(shot.classes(1).sky, shot.size)[BARS.inside]
    twin = solved(twins[0], tmp_path / "twin shot")
    assert np.abs(sky - cv2.resize(twin.classes(1).sky, SIZE)).mean() < 0.01
