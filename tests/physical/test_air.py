"""What fills the air: where fog shows, and where drops and flakes are seen."""

import numpy as np
import pytest

from tests.physical.helpers import SIZE, film, layers_of, picture, still, with_subject
from tests.synthetic import camera_at, classes_of
from wcrafter_addon.core.shot import Geometry, ShotWriter

WALL = ((-90, 12, 0), (90, 13, 40))


def test_fog_seen_from_above_has_wisps(tmp_path):
    shot = film(tmp_path, [camera_at(pitch=-85, size=SIZE)], boxes=())
    haze = layers_of(shot, "fog")["haze"][..., 3]
    assert haze.std() > 0.25 * haze.mean() > 0.02


def test_a_subject_placed_behind_its_wall_is_fogged_less_than_the_wall(tmp_path):
    coat = np.zeros(SIZE[::-1], bool)
    coat[70:100, 150:162] = True
    haze = layers_of(with_subject(still(tmp_path, boxes=[WALL]), coat, 20), "fog")["haze"][..., 3]
    assert haze[75:95, 153:159].mean() < haze[75:95, 143:148].mean()


@pytest.mark.parametrize(("level", "is_lit"), [(0.005, False), (0.3, True)])
def test_fog_fills_a_recess_only_if_daylight_does(tmp_path, level, is_lit):
    recess = np.s_[30:100, 130:190]

    def paint_recess(linear, *_):
        linear[:] = 0.3
        linear[recess] = level

    shot = still(tmp_path, boxes=[WALL], retouch=paint_recess)
    known, writer = shot.geometry(1), ShotWriter(shot.folder)
    depth = known.depth.copy()
    depth[recess] = 40
    writer.write_geometry(1, Geometry(depth, known.confidence, known.moving))
    writer.write_classes(1, classes_of(sky=0 * depth))
    haze = layers_of(shot, "fog")["haze"][..., 3]
    assert (haze[50:80, 150:170].mean() > haze[50:80, 105:120].mean() + 0.1) == is_lit


@pytest.mark.parametrize("preset", ["rain-heavy", "snow-heavy"])
def test_weather_falls_in_front_of_a_close_face(tmp_path, preset):
    face = np.zeros(SIZE[::-1], bool)
    face[20:, 110:210] = True
    layers = layers_of(with_subject(still(tmp_path, boxes=()), face, 0.6), preset)
    falling = sum(layers[f"particles_{band}"][..., 3] for band in ("near", "middle", "far"))
    assert falling[face].mean() > 0.3 * falling[~face].mean()


def test_heavy_rain_shows_against_the_sky(tmp_path):
    shot = film(tmp_path, [camera_at(pitch=10, size=SIZE)], boxes=())
    raining, cloud = (picture(shot, "rain-heavy", particles=shown)[:60, :, 1] for shown in (1.0, 0.0))
    assert np.percentile(raining / cloud, 99) > 1.1
