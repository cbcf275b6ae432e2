"""What people and vehicles do to the weather, and what it does to them."""

import numpy as np
import pytest

from tests.physical.helpers import around, film, layers_of, picture, render, with_subject
from tests.synthetic import camera_at, trace_depth, true_classes
from wcrafter_addon.core.shot import Geometry, ShotWriter
from wcrafter_server.engines.physical.survey import measure_layout

CAMERA = camera_at((0, 0, 3), pitch=-15, size=(640, 360))
FPS, COUNT = 10, 13
SHAPES = {"vehicle": (1.7, 3, 1.4), "person": (0.35, 0.25, 1.7)}


def crossing(folder, kind, start, velocity, jump_m=0):
    """A dark box of this class, which goes over even paving before a locked-off camera."""
    width, length, height = SHAPES[kind]
    places = np.array([*start, 0]) + np.outer(np.arange(COUNT) / FPS, [*velocity, 0])
    places[COUNT // 2 :, 1] += jump_m
    boxes = [place + np.array([(-width / 2, 0, 0), (width / 2, length, height)]) for place in places]
    masks = [np.isfinite(trace_depth(CAMERA, [box], ground=False)) for box in boxes]

    def add_box(linear, camera, depth, index):
        linear[np.isfinite(depth)] = 0.2
        linear[masks[index]] = 0.05

    shot = film(folder, [CAMERA] * COUNT, boxes=(), retouch=add_box, fps=FPS)
    writer, empty = ShotWriter(shot.folder), trace_depth(CAMERA)
    for number, (box, mask) in enumerate(zip(boxes, masks, strict=True), 1):
        writer.write_geometry(number, Geometry(trace_depth(CAMERA, [box]), np.ones_like(empty), mask))
        writer.write_classes(number, true_classes(CAMERA, empty, [(kind, mask)]))
    return shot


def frame(shot, number, preset="snow-heavy", **settings):
    return render(shot, preset, range(number, number + 1), layers=True, particles=0.0, **settings)[0]


def pressed(shot, number):
    return 1 - frame(shot, number).pixels[..., 1] / frame(shot, number, tracks=0.0).pixels[..., 1]


@pytest.fixture(scope="module")
def car(tmp_path_factory):
    return crossing(tmp_path_factory.mktemp("car"), "vehicle", (0, 6), (0, 7))


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    return crossing(tmp_path_factory.mktemp("walker"), "person", (-1, 6), (1.5, 0))


def test_a_vehicle_leaves_two_tracks_that_stay_on_the_ground(car):
    earlier, later = pressed(car, 8), pressed(car, 12)
    left, between, right = (around(later, car, (x, 7.5, 0), 4).max() for x in (-0.65, 0, 0.65))
    assert min(left, right) > 0.15 and between < 0.01
    np.testing.assert_allclose(later[240:], earlier[240:], atol=0.01)


def test_a_walker_leaves_prints_behind_and_none_ahead(walker):
    prints = pressed(walker, 8)
    assert around(prints, walker, (-1, 6, 0), 5).max() > 0.15
    assert around(prints, walker, (-0.78, 6, 0), 1).max() < 0.05
    assert around(prints, walker, (0.8, 6, 0), 12).max() < 0.01


def test_feet_shade_the_snow_around_them(walker):
    near, gone = (
        around(frame(walker, number, tracks=0.0).pixels, walker, (-1, 5.9, 0)) for number in (1, 13)
    )
    assert near.mean() < 0.8 * gone.mean()


def test_snow_dusts_the_top_of_a_person_and_not_their_face(walker):
    cover = frame(walker, 1).layers["matte_snow"]
    assert around(cover, walker, (-1, 6.2, 1.7), 1).max() > 0.3
    assert around(cover, walker, (-1, 6, 1.55), 3).max() < 0.01


def test_the_cap_on_a_vehicle_thickens_with_accumulation(car):
    def cap(amount):
        layers = frame(car, 10, accumulation=amount).layers
        return (layers["matte_snow"] * layers["matte_vehicle"]).sum()

    assert cap(1.0) > 1.5 * cap(0.4) > 0


def test_only_a_moving_vehicle_raises_spray(car, tmp_path):
    def spray(shot):
        wet, without = (frame(shot, 7, "rain-heavy", spray=amount).layers["haze"] for amount in (1.0, 0.0))
        return (wet - without)[..., 3].max()

    assert spray(car) > 0.03 and spray(crossing(tmp_path, "vehicle", (0, 10), (0, 0))) == 0


def test_a_vehicle_that_is_seen_to_move_only_once_leaves_no_tracks(tmp_path):
    shot = crossing(tmp_path, "vehicle", (0, 8), (0, 0), jump_m=1)
    assert np.abs(pressed(shot, 12)).max() == 0


def posed(folder, body, matte=None):
    """A dark person in this part of the picture, over pale paving."""

    def add_person(linear, *_):
        linear[:] = 0.4
        linear[body] = 0.03

    outline = np.zeros(CAMERA.size[::-1], bool)
    outline[matte or body] = True
    return with_subject(film(folder, [CAMERA], boxes=(), retouch=add_person), outline, 7)


def test_someone_with_their_legs_drawn_up_does_not_shade_the_snow(tmp_path):
    standing, leaping = (
        picture(posed(tmp_path / str(top), np.s_[top:250, 305:335]), "snow-heavy", particles=0.0, tracks=0.0)
        for top in (130, 214)
    )
    under = np.s_[251:256, 310:330]
    assert standing[under].mean() < 0.8 * leaping[under].mean()
    assert leaping[under].mean() > 0.85 * leaping[251:256, 200:260].mean()


def test_wet_paving_mirrors_a_walkers_thin_legs(tmp_path):
    wet = picture(posed(tmp_path, np.s_[110:230, 317:323]), "rain-heavy", particles=0.0, puddles=0.0)
    assert wet[238:244, 318:322].mean() < 0.6 * wet[238:244, 332:345].mean()


def test_snow_covers_the_ground_that_a_loose_matte_takes_in(tmp_path):
    shot = posed(tmp_path, np.s_[130:250, 302:338], matte=np.s_[130:250, 300:340])
    cover = layers_of(shot, "snow-heavy", accumulation=1.0)["matte_snow"][170:220]
    assert cover[:, 300].mean() > 0.5 and cover[:, 304:336].max() < 0.02


def animal(folder, camera, outline, coat):
    """`coat` is its linear level throughout the picture, and the paving's is 0.7."""

    def add_animal(linear, *_):
        linear[:] = np.where(outline, coat, 0.7)[..., None]

    return with_subject(film(folder, [camera], boxes=(), retouch=add_animal), outline, 2.5, "animal")


def test_snow_leaves_a_pale_thin_leg_whole(tmp_path):
    outline, coat = np.zeros(CAMERA.size[::-1], bool), np.full(CAMERA.size[::-1], 0.05)
    outline[150:190, 270:370] = outline[190:240, 300:304] = True
    coat[205:213] = 0.67
    cover = layers_of(animal(tmp_path, CAMERA, outline, coat), "snow-heavy")["matte_snow"]
    assert cover[206:212, 300:304].mean() < 0.1


def test_an_animal_seen_from_above_shades_the_snow_all_along_it_and_has_a_soft_edge(tmp_path):
    camera, outline = camera_at((0, 0, 3), pitch=-80, size=(640, 360)), np.zeros((360, 640), bool)
    outline[20:340, 280:360] = True
    shot = animal(tmp_path, camera, outline, 0.03)
    take = render(shot, "snow-heavy", layers=True, particles=0.0, tracks=0.0)[0]
    assert take.pixels[50:110, 265:277].mean() < 0.93 * take.pixels[50:110, 100:200].mean()
    assert 0.2 < take.layers["matte_snow"][100:250, 280:282].mean() < 0.9


@pytest.mark.parametrize(("last_velocity", "has_lanes"), [((0, -7), 1), ((7, 0), 0)])
def test_traffic_ruts_a_road_and_not_a_junction(tmp_path, last_velocity, has_lanes):
    cars = [((-4, 7), (0, 7)), ((-1, 7), (0, 7)), ((2, 14 if has_lanes else 8), last_velocity)]
    shot, empty = film(tmp_path, [CAMERA] * COUNT, boxes=(), fps=FPS), trace_depth(CAMERA)
    for index in range(COUNT):
        places = (
            np.array([*np.add(start, np.multiply(velocity, index / FPS / 2)), 0]) for start, velocity in cars
        )
        masks = [np.isfinite(trace_depth(CAMERA, [(at, at + 1)], ground=False)) for at in places]
        classes = true_classes(CAMERA, empty, [("vehicle", mask) for mask in masks])
        ShotWriter(shot.folder).write_classes(index + 1, classes)
    assert measure_layout(shot).road.has_lanes == pytest.approx(has_lanes, abs=0.05)


@pytest.mark.parametrize(("paint", "is_lit"), [((0.1, 0.1, 0.1), True), ((0.2, 0.03, 0.03), False)])
def test_tail_lamps_are_lit_in_traffic_and_red_paint_is_not(tmp_path, paint, is_lit):
    body, lamp = np.zeros((360, 640), bool), np.s_[218:226, 284:294]
    body[190:255, 280:360] = True

    def add_car(linear, *_):
        linear[body], linear[lamp] = paint, (0.2, 0.02, 0.02)

    cameras = [camera_at((0, index, 1.6), size=(640, 360)) for index in range(3)]
    shot = with_subject(film(tmp_path, cameras, boxes=(), retouch=add_car), body, 10, "vehicle")
    assert (picture(shot, "rain-heavy", particles=0.0)[lamp][..., 0].mean() > 0.4) == is_lit


def test_pale_clothes_darken_in_rain(tmp_path):
    shirt = np.zeros((360, 640), bool)
    shirt[100:300, 280:360] = True

    def dress(linear, *_):
        linear[shirt] = 0.9

    shot = with_subject(film(tmp_path, [CAMERA], boxes=(), retouch=dress), shirt, 5)
    soaked, dry = (picture(shot, "rain-heavy", accumulation=each)[150:250, 300:340] for each in (1.0, 0.0))
    assert soaked.mean() < 0.8 * dry.mean()


def test_snow_lies_thick_on_a_cars_top_and_not_on_its_sides(tmp_path):
    body = np.zeros((360, 640), bool)
    body[80:280, 270:370] = True

    def add_car(linear, *_):
        linear[body], linear[90:230, 285:355] = (0.1, 0.01, 0.01), (0.65, 0.3, 0.3)

    camera = camera_at((0, 0, 6), pitch=-36, size=(640, 360))
    shot = with_subject(film(tmp_path, [camera], boxes=(), retouch=add_car), body, 9, "vehicle")
    cover = layers_of(shot, "snow-heavy")["matte_snow"]
    assert cover[110:210, 295:345].min() > 0.95 and cover[240:265, 285:355].max() < 0.05
    level = camera_at((0, 0, 1.6), pitch=-10, size=(640, 360))
    beside = with_subject(film(tmp_path / "beside", [level], boxes=(), retouch=add_car), body, 4, "vehicle")
    assert layers_of(beside, "snow-heavy")["matte_snow"][130:210, 295:345].max() < 0.05


def test_a_vehicle_keeps_its_shade_in_fog(car):
    there, gone = (frame(car, number, "fog", wind_speed=0.0).pixels for number in (1, COUNT))
    assert around(there / gone, car, (0, 5.9, 0), 1).mean() < 0.9
