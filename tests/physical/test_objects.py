"""CG, shapes and lamps in the passes and on the physical engine."""

from dataclasses import replace

import numpy as np
import pytest

from tests.physical.helpers import SIZE, around, layers_of, picture, still, with_subject
from tests.synthetic import trace_depth, true_classes
from wcrafter_addon.core.passes.lamps import ALL_ROUND
from wcrafter_addon.core.shot import ShotWriter
from wcrafter_addon.core.shot.raster import triangle_depth
from wcrafter_addon.core.weather.timeline import Obstacles
from wcrafter_server.media import open_footage

RED = (0.4, 0.01, 0.01, 1)
NO_PARTICLES = {"particles": 0}


def box(low, high):
    corners = np.array(
        [(x, y, z) for x in (low[0], high[0]) for y in (low[1], high[1]) for z in (low[2], high[2])]
    )
    faces = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]
    return corners[[(a, *pair) for a, b, c, d in faces for pair in ((b, c), (c, d))]].astype(np.float32)


def red_box(shot, low, high):
    triangles = box(low, high)
    seen = np.isfinite(triangle_depth(triangles, shot.camera(1)))
    return Obstacles(cg=triangles, cg_picture=(seen[..., None] * RED).astype(np.float16))


def is_red(pixels):
    return pixels[..., 0] > 3 * pixels[..., 1]


@pytest.fixture
def shot(tmp_path):
    """With someone 6 m away, left of the middle."""
    matte = np.zeros(SIZE[::-1], bool)
    matte[80:164, 110:126] = True
    shot = still(tmp_path)
    classes = true_classes(shot.camera(1), shot.geometry(1).depth, [("person", matte)])
    ShotWriter(with_subject(shot, matte, 6).folder).write_classes(1, classes)
    return shot


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ((-2, 7, 0), (0, 8, 1)),  # behind the person
        ((-1.2, 4.9, 0), (-0.3, 5.2, 1)),  # in front
        ((0, 12, 0), (6, 13, 4)),  # behind the footage's box, and against the sky
        ((0.5, 7, -1), (1.5, 8, 1)),  # half sunk
    ],
)
def test_cg_shows_where_it_is_nearest_and_the_rest_is_exactly_the_footage(shot, low, high):
    result = picture(shot, "clear", obstacles=red_box(shot, low, high))
    depth = trace_depth(shot.camera(1), [(low, high)], ground=False)
    expected = depth < shot.geometry(1).depth
    assert (is_red(result) != expected).sum() < 0.03 * expected.sum()
    her = shot.classes(1).subject_alpha > 0
    assert np.array_equal(is_red(result)[her], expected[her])
    assert np.array_equal(
        result[np.isinf(depth)], next(open_footage(shot.footage).read()).pixels[np.isinf(depth)]
    )


def test_cg_is_capped_and_shades_the_snow_and_its_sides_stay_bare(shot):
    cg = red_box(shot, (0.3, 5.5, 0), (1.3, 6.5, 0.7))
    layers, without = (layers_of(shot, "snow-heavy", obstacles=each, **NO_PARTICLES) for each in (cg, None))
    assert around(layers["matte_snow"], shot, (0.8, 6, 0.7), 1).min() > 0.9
    assert around(layers["matte_snow"], shot, (0.8, 5.5, 0.35)).max() < 0.05
    lit, shaded = (
        around(each["plate"] + each["surface"], shot, (0.8, 5.35, 0), 1).mean() for each in (without, layers)
    )
    assert shaded < 0.85 * lit


def test_cg_is_hazed_by_its_distance_and_mirrored_in_the_wet(shot):
    def redness(image, point):
        return float(np.subtract(*around(image, shot, point).mean(axis=(0, 1))[:2]))

    near, far = red_box(shot, (-4, 7, 0), (-2, 8, 2)), red_box(shot, (-40, 70, 0), (-20, 80, 20))
    fogged = [picture(shot, "fog", obstacles=each) for each in (near, far)]
    assert redness(fogged[1], (-30, 70, 10)) < 0.5 * redness(fogged[0], (-3, 7, 1))
    wet, without = (picture(shot, "rain-heavy", obstacles=each, **NO_PARTICLES) for each in (near, None))
    assert redness(wet, (-3, 7, -0.4)) > redness(without, (-3, 7, -0.4)) + 0.01


def test_cg_hides_the_far_flakes_and_not_the_near_ones(shot):
    wall = red_box(shot, (-9, 2.4, 0), (9, 3, 9))
    layers, without = (layers_of(shot, "snow-heavy", obstacles=each) for each in (wall, None))
    assert not layers["particles_far"].any()
    assert without["particles_far"].any()
    assert layers["particles_near"][..., 3].sum() > 0.8 * without["particles_near"][..., 3].sum() > 0


def test_a_shape_gives_a_parked_car_its_roof_and_is_not_seen(tmp_path):
    shot, car = still(tmp_path), ((-2.5, 6, 0), (-0.5, 9, 0.9))
    with_subject(shot, np.isfinite(trace_depth(shot.camera(1), [car], ground=False)), 6, "vehicle")
    shapes = Obstacles(shapes=box((-2.6, 6, 0), (-0.4, 9, 0.9)))
    layers = layers_of(shot, "snow-heavy", obstacles=shapes)
    assert around(layers["depth"], shot, (-1.5, 7.5, 0.9), 0).item() == pytest.approx(7.5, abs=0.4)
    assert around(layers["matte_snow"], shot, (-1.5, 6.5, 0.9), 1).min() > 0.9
    assert around(layers["matte_snow"], shot, (-1.5, 6, 0.4)).max() < 0.05
    assert around(layers["matte_vehicle"], shot, (-1.5, 6, 0.4)).min() == 1
    assert np.array_equal(picture(shot, "clear", obstacles=shapes), picture(shot, "clear"))


@pytest.mark.parametrize("preset", ["snow-heavy", "rain-heavy"])
def test_a_lamp_lights_the_particles_in_its_beam_in_its_colour(shot, preset):
    def added(cone):
        lamps = np.array([[-1, 4, 4, 0, 0, -1, 60, 0, 6, *cone, 0, 0]], np.float32)
        return picture(shot, preset, obstacles=Obstacles(lamps=lamps)) - picture(shot, preset)

    all_round, beam = added(ALL_ROUND), added((0.95, 0.97))
    red, green, blue = all_round.sum(axis=(0, 1))
    assert red > 5 * blue > 0
    assert abs(green) < 0.001 * red
    assert beam[:, :160].sum() > 10 * beam[:, 200:].sum()
    assert all_round[:, 200:].sum() > 5 * beam[:, 200:].sum()


def test_a_rough_shape_on_a_car_lays_no_snow_on_the_wall_behind_it(tmp_path):
    shot, car = still(tmp_path, boxes=[((-9, 12, 0), (9, 13, 5))]), ((-2.5, 6, 0), (-0.5, 9, 0.9))
    is_car = np.isfinite(trace_depth(shot.camera(1), [car], ground=False))
    ShotWriter(shot.folder).write_classes(
        1, true_classes(shot.camera(1), shot.geometry(1).depth, [("vehicle", is_car)])
    )
    shapes = Obstacles(shapes=box((-2.6, 6, 0), (-0.4, 9, 1.45)))
    shaped, plain = (layers_of(shot, "snow-heavy", obstacles=each)["matte_snow"] for each in (shapes, None))
    assert around(shaped - plain, shot, (-1.5, 7, 1.45), 1).max() < 0.05


def test_a_hole_in_cg_has_the_weather_behind_it_and_a_caught_shadow_lies_on_the_snow(shot):
    card, plain = red_box(shot, (0.3, 5.5, 0), (1.3, 6.5, 0.7)), picture(shot, "snow-heavy")
    card.cg_picture[:] = 0
    assert np.abs(picture(shot, "snow-heavy", obstacles=card) - plain).max() < 0.02
    card.cg_picture[165:, 240:, 3] = 0.6
    assert (picture(shot, "snow-heavy", obstacles=card) / plain)[168:, 250:].mean() < 0.9


def test_ground_whose_depth_is_wrong_cuts_no_notch_into_cg(tmp_path):
    shot = still(tmp_path, boxes=())
    known = shot.geometry(1)
    ShotWriter(shot.folder).write_geometry(1, replace(known, depth=known.depth / 2))
    cg = red_box(shot, (0.3, 7, 0), (1.3, 8, 0.7))
    assert np.array_equal(is_red(picture(shot, "clear", obstacles=cg)), cg.cg_picture[..., 3] > 0)
