"""What the solver makes of classes, on worlds whose classes are known exactly."""

from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import pytest

from tests.synthetic import camera_at, classes_of, paint, trace_depth, true_classes
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.shot import new_shot, open_shot
from wcrafter_addon.core.shot.assembly import FootageFacts, assemble
from wcrafter_addon.core.shot.gravity import horizon_rows, pitch_and_roll
from wcrafter_addon.core.shot.layout import standing_nearness
from wcrafter_addon.core.shot.levelling import Level
from wcrafter_addon.core.shot.planes import Plane
from wcrafter_server.media import open_footage, write_image
from wcrafter_server.solve.adjusting import adjust_shot
from wcrafter_server.solve.classical.checks import checked
from wcrafter_server.solve.classical.solver import classical_scene
from wcrafter_server.solve.classical.tracks import track
from wcrafter_server.solve.classical.travelling import Sparse, Travel
from wcrafter_server.solve.clip import spooled

SIZE, FOV, FPS = (320, 180), 62, 8  # the lens that the solver assumes
WALL = ((-9, 14, 0), (-1, 15, 5))
UP = np.array([0, 0, 1.0])


def person_at(x, y, z=0.0):
    return (x - 0.16, y, z), (x + 0.16, y + 0.05, z + 1.68)


def frame_of(camera, *people, boxes=(WALL,)):
    """Its picture and its classes."""
    still, depth = trace_depth(camera, boxes), trace_depth(camera, (*boxes, *people))
    picture, masks = paint(camera, depth), [trace_depth(camera, [one]) < still - 1e-3 for one in people]
    for mask in masks:
        picture[mask] = np.random.default_rng(0).random((mask.sum(), 1))
    return picture, true_classes(camera, still, [("person", mask) for mask in masks])


def solved(folder, frames, camera_height=None):
    pictures, classes = zip(*frames, strict=True)
    for number, picture in enumerate(pictures, 1):
        write_image(folder / "frames" / f"{number:04d}.png", picture.clip(0, 1))
    footage = open_footage(folder / "frames", fps=FPS)
    with new_shot(folder / "shot") as writer, spooled(footage, footage.frames, folder, unreported) as clip:
        for number, each in enumerate(classes, 1):
            writer.write_classes(number, each)
        clip = replace(clip, classes=classes.__getitem__)
        scene = classical_scene(clip, track(clip, unreported), None, unreported)
        assemble(writer, scene, FootageFacts(SIZE, 1, Fraction(FPS)), camera_height, unreported)
    return open_shot(folder / "shot")


@pytest.mark.parametrize(("pitch", "roll"), [(-8, 0), (6, 0), (-5, 12)])
def test_a_wall_stands_where_it_meets_the_ground(tmp_path, pitch, roll):
    camera = camera_at(pitch=pitch, roll=roll, size=SIZE, fov=FOV)
    shot = solved(tmp_path, [frame_of(camera)], camera_height=1.6)
    assert pitch_and_roll(shot.cameras[0]) == pytest.approx(pitch_and_roll(camera), abs=1)
    true = trace_depth(camera, [WALL])
    wall = (true < trace_depth(camera) - 0.1) & (true < 20)
    assert np.median(np.abs(shot.geometry(1).depth[wall] / true[wall] - 1)) < 0.15
    assert np.array_equal(shot.geometry(1).sky, np.isinf(true))


def test_far_land_lies_far_though_a_near_meadow_hides_its_foot(tmp_path):
    camera, rows = camera_at(pitch=-10, size=SIZE, fov=FOV), np.indices(SIZE[::-1])[0]
    above = (camera.rays() @ camera.rotation)[..., 2] > 0
    classes = classes_of(
        far=rows < 110, above_horizon=above, sky=rows < 30, soil=rows >= 110, foliage=rows < 110
    )
    depth = solved(tmp_path, [(paint(camera, trace_depth(camera)), classes)]).geometry(1).depth
    assert depth[35:105].min() > 300 and depth[115:].max() < 8


def test_from_the_air_far_land_lies_on_the_ground_and_not_under_it():
    camera, (rows, columns) = camera_at((0, 0, 60), pitch=-35, size=SIZE, fov=FOV), np.indices(SIZE[::-1])
    woods = (rows // 30 + columns // 40) % 2 == 0
    classes = classes_of(far=woods, above_horizon=0, sky=rows < 0, soil=~woods, foliage=woods)
    depth = 1 / standing_nearness(camera, Plane(np.array([0, 0, 1.0]), 0.0), classes)
    assert np.median(depth / trace_depth(camera)) > 0.5 and np.max(depth / trace_depth(camera)) < 1.1


def test_far_land_in_patches_is_the_floor_even_under_a_horizon():
    camera, (rows, columns) = camera_at(pitch=-10, size=SIZE, fov=FOV), np.indices(SIZE[::-1])
    above, boulders = np.isinf(trace_depth(camera)), (rows // 30 + columns // 40) % 3 == 0
    classes = classes_of(far=boulders, above_horizon=above, sky=above, soil=~boulders, rock=boulders)
    assert camera.unproject(1 / standing_nearness(camera, Plane(UP, 0.0), classes))[90:, :, 2].min() > -0.1


def seen_horizon(folder, camera, above, *subjects):
    """In a blank picture whose classes say nothing more. Also whether the solve warns of it."""
    classes = classes_of(subjects, above_horizon=above, sky=np.zeros(SIZE[::-1]), foliage=1)
    shot = solved(folder, [(np.full((*SIZE[::-1], 3), 0.5, np.float32), classes)])
    gap_px = np.abs(np.subtract(horizon_rows(shot.cameras[0]), horizon_rows(camera))).max()
    return gap_px, "level_unsure" in [each.code for each in shot.report.notices]


def test_a_crisp_horizon_outvotes_the_level_camera(tmp_path):
    camera = camera_at(pitch=-5, roll=3, size=SIZE, fov=FOV)
    assert seen_horizon(tmp_path, camera, np.isinf(trace_depth(camera)))[0] < 2


def test_what_is_filled_in_behind_a_subject_does_not_move_the_horizon(tmp_path):
    camera, (rows, columns) = camera_at(size=SIZE, fov=FOV), np.indices(SIZE[::-1])
    horse = (rows > 40) & (np.abs(columns - 160) < 110)
    assert seen_horizon(tmp_path, camera, rows < 90 + 50 * horse, ("animal", horse))[0] < 2


@pytest.mark.parametrize("places", [[], [(-2, 6), (1, 9), (4, 14), (-1, 12)]])
def test_heads_show_a_vague_horizon_and_without_them_it_warns(tmp_path, places):
    camera = camera_at((0, 0, 1.5), pitch=-8, size=SIZE, fov=FOV)
    masks = [np.isfinite(trace_depth(camera, [person_at(*place)], ground=False)) for place in places]
    vague = np.clip(0.5 + (80 - np.indices(SIZE[::-1])[0]) / 150, 0, 1)
    gap_px, warns = seen_horizon(tmp_path, camera, vague, *(("person", mask) for mask in masks))
    assert gap_px < 9 if places else gap_px > 9 and warns


def test_the_sea_gives_the_horizon_where_the_classifier_is_in_doubt(tmp_path):
    camera = camera_at(pitch=7, roll=-3, size=SIZE, fov=FOV)
    depth = trace_depth(camera)
    shot = solved(tmp_path, [(paint(camera, depth), classes_of(sky=np.isinf(depth), water=1))])
    assert horizon_rows(shot.cameras[0]) == pytest.approx(horizon_rows(camera), abs=1.5)
    assert "the sea's horizon" in shot.report.findings["gravity_from"]
    assert "level_unsure" not in [each.code for each in shot.report.notices]


@pytest.mark.parametrize("height", [0.8, 4.0])
def test_people_give_the_scale(tmp_path, height):
    camera = camera_at((0, 0, height), pitch=-8, size=SIZE, fov=FOV)
    shot = solved(tmp_path, [frame_of(camera, person_at(1, 10.5), person_at(3, 12))])
    assert shot.cameras[0].position[2] == pytest.approx(height, rel=0.15)


def test_a_subject_keeps_its_distance_as_it_waits_walks_and_jumps(tmp_path):
    camera = camera_at(pitch=-8, size=SIZE, fov=FOV)
    path = [(1, 6, 0)] * 4 + [(1 + 0.1 * step, 6, 0.4 * (3 < step < 7)) for step in range(12)]
    shot = solved(tmp_path, [frame_of(camera, person_at(*place)) for place in path], camera_height=1.6)
    assert shot.report.findings["motion"] == "locked off"
    assert [shot.subjects(frame)[0].distance_m for frame in shot.frames] == pytest.approx(
        [6.1] * 16, rel=0.07
    )
    assert shot.subjects(1)[0].foot == pytest.approx((1, 6, 0), abs=0.35)

    moved = adjust_shot(shot, horizon=[0, 40, SIZE[0], 40])
    assert moved.subjects(1)[0].foot[2] == pytest.approx(0, abs=0.05)
    assert moved.subjects(1)[0].distance_m < 0.9 * 6.1 and moved.geometry(1).moving.any()


def test_a_subject_whose_feet_are_out_of_frame_stands_as_far_off_as_its_size_says(tmp_path):
    shot = solved(tmp_path, [frame_of(camera_at(size=SIZE, fov=FOV), person_at(0.2, 1.5))], camera_height=1.6)
    assert shot.subjects(1)[0].distance_m == pytest.approx(1.5, rel=0.15)


def test_a_subject_that_fills_the_picture_does_not_move_the_camera(tmp_path):
    camera, dice = camera_at(pitch=-30, size=SIZE, fov=FOV), np.random.default_rng(0)
    ground, coat = (cv2.resize(dice.random((45, 80, 3), np.float32), SIZE) for _ in range(2))
    frames = []
    for step in range(8):
        mask = np.zeros(SIZE[::-1], bool)
        mask[:, 30 + 3 * step : 270 + 3 * step] = True
        picture = np.where(mask[..., None], np.roll(coat, 3 * step, axis=1), ground)
        frames.append((picture, true_classes(camera, trace_depth(camera), [("person", mask)])))
    assert solved(tmp_path, frames).report.findings["motion"] == "locked off"


@pytest.mark.parametrize(
    ("shrinking", "held_back_px", "warns"), [(1, 0.2, False), (0.4, 0.2, True), (1, 0.9, True)]
)
def test_a_path_is_checked_against_the_ground_and_the_tracks_held_back(shrinking, held_back_px, warns):
    """A solve whose scale shrinks along the way has the ground come up to the camera."""
    scales = np.linspace(1, shrinking, 50)
    cameras = [camera_at((0, y, 1.6)) for y in np.cumsum(scales)]
    dice, frames = np.random.default_rng(0), np.repeat(np.arange(50), 30)
    offsets = np.column_stack([dice.uniform(-4, 4, 1500), dice.uniform(3, 9, 1500), np.full(1500, -1.6)])
    points = np.array([camera.position for camera in cameras])[frames] + offsets * scales[frames, None]
    sliding = dice.random(1500) < 0.3  # along painted lines
    points[sliding] += 8 * offsets[sliding]
    travel = Travel(cameras, 0.2, 1.0, True, held_back_px)
    checks = checked(travel, Sparse(points, frames, np.ones(1500, bool)), Level(UP, Plane(UP, 0.0), []))
    assert [warning.code for warning in checks.warnings] == ["path_unsure"] * warns
