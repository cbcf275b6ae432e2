"""What makes it weather rather than a filter, measured on worlds whose truth is known."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.physical.helpers import SIZE, around, film, layers_of, picture, render, still
from tests.synthetic import camera_at, classes_of
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.shot import Geometry, ShotWriter
from wcrafter_addon.core.weather.timeline import Obstacles
from wcrafter_server.engines.physical.particles import draw_particles
from wcrafter_server.engines.physical.survey import measure_layout
from wcrafter_server.media import open_footage

ONLY_LIGHT = {"particles": 0.0, "haze": 0.0, "accumulation": 0.0}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return still(tmp_path_factory.mktemp("street"))


def world_of(camera, depth):
    return np.moveaxis(camera.unproject(np.where(np.isinf(depth), 1e4, depth)), -1, 0)


def test_no_blue_or_halo_is_left_around_twigs(tmp_path):
    cover = np.zeros(SIZE[::-1], np.uint8)
    for left in range(170, 260, 9):
        cv2.line(cover, (215, 60), (left, 8), 255, 1, cv2.LINE_AA)

    def twigs(linear, *_):
        linear += (cover / 255)[..., None] * ((0.03, 0.03, 0.02) - linear)

    shot = still(tmp_path, retouch=twigs)
    truth = shot.classes(1)
    sky = truth.sky * np.sqrt(1 - cover / 255)
    ShotWriter(shot.folder).write_classes(1, classes_of(sky=sky, paved=truth.surface("paved")))
    result = picture(shot, "snow-heavy", **ONLY_LIGHT)[:80]
    cloud = picture(still(tmp_path / "bare", boxes=()), "snow-heavy", **ONLY_LIGHT)[:80]
    assert (result[..., 2] - result[..., 0]).max() < 0.12  # the clear sky's was 0.7
    assert (result - cloud).max() < 0.04
    assert (result[10:40, 170:260] / cloud[10:40, 170:260]).min() < 0.4


def test_a_wire_against_the_sky_is_not_whitened(tmp_path):
    wire = np.zeros((360, 640), bool)
    wire[60, 100:500] = True

    def hang(linear, *_):
        linear[wire] = 0.03

    shot = film(tmp_path, [camera_at(size=(640, 360))], boxes=(), retouch=hang)
    truth = shot.classes(1)
    ShotWriter(shot.folder).write_classes(1, classes_of(sky=truth.sky * ~wire, paved=truth.surface("paved")))
    assert layers_of(shot, "snow-heavy")["matte_snow"][wire].max() < 0.05


def test_the_cloud_is_fixed_to_the_worlds_directions(tmp_path):
    cameras = [camera_at(yaw=yaw, pitch=25, size=SIZE) for yaw in (0, 12)]
    shot = film(tmp_path, cameras, boxes=())
    first, second = (each.pixels[..., 1] for each in render(shot, "storm", wind_speed=0.0, **ONLY_LIGHT))
    pixels, _ = cameras[0].project(cameras[1].unproject(np.full(SIZE[::-1], 1e5, np.float32)))
    carried = cv2.remap(first, (pixels - 0.5).astype(np.float32), None, cv2.INTER_LINEAR)
    middle = np.s_[40:140, 110:290]
    assert np.abs(carried - second)[middle].mean() < 0.1 * np.abs(first - second)[middle].mean()


def test_a_cast_shadow_fades_under_cloud_and_road_paint_does_not(tmp_path):
    def shade(linear, camera, depth, _):
        x, y, z = world_of(camera, depth)
        linear[z < 0.01] = 0.2
        linear[(z < 0.01) & (x < -0.3) & (y > 4.5) & (y < 8)] *= (0.17, 0.2, 0.28)
        linear[120:, 240:242] = 0.7

    shot = still(tmp_path, retouch=shade)
    result = picture(shot, "rain-heavy", **ONLY_LIGHT)[..., 1]
    lit = around(result, shot, (0.7, 5.7, 0)).mean()
    assert around(result, shot, (-1.5, 5.7, 0)).mean() / lit > 0.5  # it was 0.2
    assert result[150, 240] / lit > 2


@pytest.mark.parametrize("preset", ["rain-heavy", "snow-heavy", "blizzard", "fog"])
def test_haze_grows_with_distance_and_leaves_the_scene_readable(street, preset):
    haze = layers_of(street, preset)["haze"][..., 3]
    near, middle, far = (around(haze, street, (-1, y, 0), 0).item() for y in (5.5, 12, 60))
    assert 0 < near < middle < far and near < 0.45


def test_fog_leaves_no_line_at_the_horizon(street):
    column = np.sqrt(picture(street, "fog")[70:110, 40:80, 1]).mean(axis=1)
    assert np.abs(np.diff(column)).max() < 0.02


def test_wet_ground_seen_from_above_is_darker(tmp_path):
    shot = film(tmp_path, [camera_at(pitch=-60, size=SIZE)])
    dry, wet = (picture(shot, "clear", accumulation=amount).mean() for amount in (0.0, 0.8))
    assert 0.5 < wet / dry < 0.75


def test_wet_ground_mirrors_what_stands_on_it(tmp_path):
    def red_box(linear, camera, depth, _):
        z = world_of(camera, depth)[2]
        linear[z < 0.01] = 0.2
        linear[(z >= 0.01) & np.isfinite(depth)] = (0.7, 0.05, 0.05)

    shot = still(tmp_path, retouch=red_box)
    wet = picture(shot, "clear", accumulation=0.8)
    redness = wet[..., 0] - wet[..., 1]
    assert around(redness, shot, (1.6, 7.2, 0)).mean() > around(redness, shot, (-1.6, 7.2, 0)).mean() + 0.04


def test_snow_grows_with_accumulation_on_what_faces_up(street):
    covers = [
        layers_of(street, "snow-heavy", accumulation=amount)["matte_snow"] for amount in (0.2, 0.5, 1.0)
    ]
    dusting, patchy, deep = (cover[125:].mean() for cover in covers)
    assert 0 < dusting < 0.25 < patchy < 0.8 < deep
    assert around(covers[2], street, (2, 9, 1.5), 10).mean() < 0.1
    assert covers[2][:20].max() < 0.01


def test_nothing_settles_under_a_shelter(street):
    roof = np.array(
        [[(-9, 0, 3), (-0.2, 0, 3), (-0.2, 30, 3)], [(-9, 0, 3), (-0.2, 30, 3), (-9, 30, 3)]], float
    )
    layers = layers_of(street, "sleet", accumulation=1.0, obstacles=Obstacles(shelters=roof))
    for matte in (layers["matte_snow"], layers["matte_wet"]):
        assert matte[125:, :110].max() < 0.01 and matte[125:, 200:].mean() > 0.05


def test_snow_reaches_up_to_a_subject_and_spares_it_whatever_its_colour(tmp_path):
    animal = cv2.ellipse(np.zeros(SIZE[::-1], np.uint8), (160, 100), (22, 34), 20, 0, 360, 1, -1)
    shot = film(tmp_path, [camera_at(pitch=-40, size=SIZE)], boxes=())
    ShotWriter(shot.folder).write_classes(1, classes_of([("animal", animal)], sky=0 * animal, soil=1))
    layers = layers_of(shot, "snow-heavy", accumulation=1.0)
    body = np.s_[76:122]  # below its dusted back and above its sunken feet
    assert layers["matte_snow"][body][cv2.erode(animal, np.ones((7, 1)))[body] > 0].max() < 0.01
    assert layers["matte_snow"][130:][animal[130:] > 0].mean() > 0.5
    assert layers["matte_snow"][cv2.dilate(animal, np.ones((5, 5))) > animal].mean() > 0.9
    assert np.array_equal(layers["matte_animal"], animal) and not layers["matte_person"].any()


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [("paved", 0.9, 1), ("soil", 0.9, 1), ("foliage", 0.2, 0.8), ("water", 0, 0), ("person", 0, 0)],
)
def test_the_class_decides_the_cover_and_the_colour_does_not(tmp_path, name, least, most):
    shot = film(tmp_path, [camera_at(pitch=-40, size=SIZE)], boxes=())
    ShotWriter(shot.folder).write_classes(1, classes_of(sky=np.zeros(SIZE[::-1]), **{name: 1}))
    assert least <= layers_of(shot, "snow-heavy")["matte_snow"].mean() <= most


def test_a_near_subject_is_not_hazed_like_what_lies_behind_it(tmp_path):
    shot, coat = still(tmp_path, boxes=()), np.zeros(SIZE[::-1], bool)
    coat[30:, 120:200] = True
    flat, writer = shot.geometry(1), ShotWriter(shot.folder)
    writer.write_geometry(1, Geometry(np.where(coat, 2, flat.depth), flat.confidence, coat))
    writer.write_classes(1, classes_of([("person", coat)], sky=flat.sky, paved=1))
    haze = layers_of(shot, "fog")["haze"][..., 3]
    assert haze[coat].max() < 0.2 and haze[88:92, 117:120].min() > 0.6


def test_without_classes_snow_goes_by_the_depth_alone(street):
    bare = replace(street, ignores_classes=True)
    cover = layers_of(bare, "snow-heavy", accumulation=1.0)["matte_snow"]
    assert cover[125:].mean() > 0.8 and cover[:20].max() == 0
    assert around(cover, street, (2, 9, 1.5), 10).mean() < 0.1


def test_at_night_particles_show_near_lamps_and_lamps_are_not_clipped(tmp_path):
    def night(linear, *_):
        linear *= 0.01
        linear[36:44, 56:64] = (40, 25, 10)

    shot = still(tmp_path, retouch=night)
    (frame,) = render(shot, "snow-heavy", layers=True)
    flakes = frame.layers["particles_far"]
    by_lamp, away = (
        flakes[window][..., :3].sum((0, 1)) / flakes[window][..., 3].sum()
        for window in (np.s_[15:65, 35:85], np.s_[:80, 270:])
    )
    assert by_lamp[0] > 10 * away[0] and by_lamp[0] > 2 * by_lamp[2]
    assert frame.pixels[38:42, 58:62, 0].mean() > 15
    assert np.median(frame.pixels) < 0.03


def test_particles_can_be_drawn_over_another_engines_picture(street):
    linear = next(open_footage(street.footage).read()).pixels
    untouched = linear.copy()
    frame = simulate_passes(street, load_preset("snow-heavy").timeline(street.frames)).frame(1)
    changed = np.abs(draw_particles(linear, frame) - linear).max(axis=2) > 1e-4
    np.testing.assert_array_equal(linear, untouched)
    assert changed.mean() > 0.02 and frame.particle_alpha(SIZE)[changed].min() > 0


def test_a_road_in_use_is_rutted_along_its_length_and_still_covered(tmp_path):
    def asphalt(linear, camera, depth, _):
        linear[np.isfinite(depth)] = 0.1

    cameras = [camera_at((0, index, 1.6), pitch=-10, size=SIZE) for index in range(3)]
    shot = film(tmp_path, cameras, boxes=(), retouch=asphalt)
    (frame,) = render(shot, "snow-heavy", range(1, 2), layers=True, particles=0.0)
    wheels, middle = (
        np.mean([around(frame.pixels, shot, (x, y, 0), 1) for x in places for y in (5, 7, 9)])
        for places in ((-0.8, 0.8), (-1.65, 0, 1.65))
    )
    assert wheels < 0.8 * middle and frame.layers["matte_snow"][100:].min() > 0.7


def test_only_a_strong_wind_lifts_snow(street):
    def lifted(wind_speed):
        blown, still_air = (
            layers_of(street, "snow-heavy", wind_speed=wind_speed, spray=amount)["haze"][..., 3]
            for amount in (1.0, 0.0)
        )
        return blown - still_air

    assert lifted(1.0).max() == 0 and lifted(12.0)[120:].max() > 0.1 and lifted(12.0)[:60].max() < 1e-3


@pytest.mark.parametrize(("end", "other"), [("near", "far"), ("far", "near")])
def test_near_and_far_particles_are_sized_and_thinned_apart(street, end, other):
    def drawn(**settings):
        layers = layers_of(street, "snow-heavy", **settings)
        return np.array([layers[f"particles_{band}"][..., 3].sum() for band in (end, other)])

    usual = drawn()
    larger, thinned = (
        drawn(**{f"{end}_{name}": value}) / usual for name, value in (("size", 2.0), ("density", 0.0))
    )
    assert larger[0] > 1.3 and thinned[0] == 0
    assert larger[1] == pytest.approx(1, abs=1e-3) and thinned[1] == pytest.approx(1, abs=1e-3)


def test_ruts_follow_the_bend_that_the_camera_drives(tmp_path):
    cameras = [camera_at((0.01 * y**2, y, 1.6), size=(64, 36)) for y in range(0, 30, 3)]
    road = measure_layout(film(tmp_path, cameras, boxes=(), fps=5)).road
    across, _ = road.place(np.array([camera.position[:2] for camera in cameras], np.float32).T[:, None])
    assert np.abs(across).max() < 0.1  # a straight road is 1.7 m off


def test_a_ledge_catches_snow_and_an_upright_line_does_not(tmp_path):
    def facade(linear, *_):
        linear[:] = 0.3
        linear[40:50, 60:140] = linear[20:80, 220:230] = 0.05

    cover = layers_of(still(tmp_path, boxes=[((-9, 9, 0), (9, 10, 9))], retouch=facade), "snow-heavy")[
        "matte_snow"
    ]
    assert cover[38:42, 70:130].max(axis=0).min() > 0.3 and cover[30:70, 210:240].max() < 0.01


def test_the_colour_of_buried_grass_leaves_a_subjects_rim(tmp_path):
    animal = cv2.circle(np.zeros(SIZE[::-1], np.uint8), (160, 90), 40, 1, -1)

    def smeared(linear, *_):
        fur = cv2.GaussianBlur(animal.astype(np.float32), (0, 0), 1.5)[..., None]
        linear[:] = 0.2 * fur + (1 - fur) * np.array([0.05, 0.4, 0.05])

    shot = film(tmp_path, [camera_at(pitch=-40, size=SIZE)], boxes=(), retouch=smeared)
    ShotWriter(shot.folder).write_classes(1, classes_of([("animal", animal)], sky=0 * animal, soil=1))
    red, green, _ = picture(shot, "snow-heavy", particles=0.0)[85:95, 121:123].mean(axis=(0, 1))
    assert green < 1.2 * red  # it was 1.6 times


def test_ground_that_runs_on_past_a_walls_foot_leaves_no_band_of_fog(tmp_path):
    shot = still(tmp_path, boxes=[((-90, 30, 0), (90, 31, 40))])
    known = shot.geometry(1)
    depth = known.depth.copy()
    depth[92:97] = 300
    ShotWriter(shot.folder).write_geometry(1, Geometry(depth, 0 * known.confidence, known.moving))
    haze = layers_of(shot, "fog")["haze"][..., 3].mean(axis=1)
    assert haze[92:97].max() < haze[80] + 0.03


def test_curtains_of_rain_do_not_pulse_in_the_sky_of_a_driving_camera(tmp_path):
    shot = film(tmp_path, [camera_at((0, 2 * index, 1.6), size=(160, 90)) for index in range(2)], boxes=())
    first, second = (each.pixels[:35] for each in render(shot, "rain-heavy", wind_speed=0.0, particles=0.0))
    assert np.abs(second - first).max() < 0.005
