"""Where near meets far: passages, crests, and roads seen from the air."""

import cv2
import numpy as np
import pytest

from tests.physical.helpers import film, layers_of, picture
from tests.synthetic import camera_at, classes_of
from wcrafter_addon.core.shot import Geometry, ShotWriter

SIZE = (640, 360)
NOTHING = np.zeros(SIZE[::-1], np.float32)
VALLEY, GRASS = (0.12, 0.2, 0.3), (0.5, 0.4, 0.15)


def staged(folder, plate, depth=None, camera=None, **mattes):
    """One frame with no sky, whose depth is a guess."""

    def paint(linear, *_):
        linear[:] = plate

    shot = film(folder, [camera or camera_at(size=SIZE)], boxes=(), retouch=paint)
    writer, depth = ShotWriter(shot.folder), shot.geometry(1).depth if depth is None else depth
    writer.write_geometry(1, Geometry(depth, NOTHING, NOTHING > 0))
    writer.write_classes(1, classes_of(sky=NOTHING, **mattes))
    return shot


@pytest.fixture(scope="module")
def passage(tmp_path_factory):
    plate, paved = np.full((*NOTHING.shape, 3), 0.4), NOTHING.copy()
    plate[40:230, 220:420], plate[200:230, 270:370], plate[110:200, 280:360] = 0.005, 0.06, 0.5
    paved[230:] = paved[200:230, 270:370] = 1
    depth = NOTHING + 12
    depth[40:230, 220:420], depth[110:200, 280:360] = 20, 45
    depth[230:] = np.linspace(12, 3, 130)[:, None]
    return staged(tmp_path_factory.mktemp("passage"), plate, depth, paved=paved)


def test_the_view_through_a_passage_is_foggier_than_the_passage(passage):
    haze = layers_of(passage, "fog")["haze"][..., 3]
    assert haze[130:180, 300:340].mean() > haze[130:180, 235:260].mean() + 0.2


def test_no_snow_lies_in_a_passage(passage):
    cover = layers_of(passage, "snow-heavy")["matte_snow"]
    assert cover[206:222, 285:355].max() < 0.05 and cover[270:, 285:355].mean() > 0.8


def test_haze_leaves_no_dark_band_along_a_crest(tmp_path):
    grass = np.clip((np.arange(SIZE[1]) - 250) / 10, 0, 1)[:, None, None]
    plate = np.zeros((*NOTHING.shape, 3)) + VALLEY + grass * np.subtract(GRASS, VALLEY)
    soil = NOTHING.copy()
    soil[246:] = 1
    hill = staged(tmp_path, plate, np.where(soil > 0, np.float32(5), np.float32(800)), soil=soil)
    rows = picture(hill, "fog")[:, 20:200].mean(axis=(1, 2))
    assert rows[235:265].min() > 0.97 * min(rows[215:230].mean(), rows[270:285].mean())


def test_pale_cars_stand_out_of_a_snowy_road_seen_from_the_air(tmp_path):
    plate, road = np.full((*NOTHING.shape, 3), 0.3), NOTHING.copy()
    plate[:, 290:350], plate[178:183, 316:324], road[:, 290:350] = 0.025, 0.6, 1
    camera = camera_at((0, 0, 120), pitch=-60, size=SIZE)
    shot = staged(tmp_path, plate, camera=camera, paved=road, soil=1 - road)
    snowy = picture(shot, "snow-heavy", particles=0.0, haze=0.0)
    assert snowy[179:182, 318:322].mean() > 3 * snowy[195:215, 310:330].mean()


def test_deep_snow_does_not_show_the_grass_that_it_hides(tmp_path):
    blades = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, NOTHING.shape), (0, 0), 1.2)
    plate = np.exp(2 * blades)[..., None] * (0.1, 0.25, 0.05)
    lawn = staged(tmp_path, plate, camera=camera_at(pitch=-70, size=SIZE), soil=1)
    take = picture(lawn, "snow-heavy", accumulation=1.0, particles=0.0, grain=0.0)[..., 1]
    assert np.median(np.abs(take - cv2.GaussianBlur(take, (0, 0), 3))) < 0.025 * take.mean()
