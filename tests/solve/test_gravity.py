import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.synthetic import camera_at, make_shot, trace_depth
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot import gravity, open_shot
from wcrafter_addon.core.shot.corrections import refocus
from wcrafter_addon.core.shot.levelling import Cues, Lines, SeenLevel, degrees_between, find_level, unit
from wcrafter_server.solve.adjusting import adjust_shot

BOX = ((-3, 8, 0), (-1, 10, 3))
WALL = ((-50, 6, 0), (50, 7, 40))
directions = st.tuples(*[st.floats(-1, 1)] * 3).map(np.array).filter(lambda one: np.linalg.norm(one) > 0.01)


def seen_points(cameras, boxes=(), ground=True):
    depths = [trace_depth(camera, boxes, ground) for camera in cameras]
    return np.concatenate(
        [
            camera.unproject(np.minimum(depth, 100))[depth < 100]
            for camera, depth in zip(cameras, depths, strict=True)
        ]
    )


@given(directions, directions)
def test_minimal_rotation_turns_by_the_angle_between(source, target):
    assume(degrees_between(source, target) > 1e-3)
    rotation = gravity.minimal_rotation(source, target)
    assert rotation @ unit(source) == pytest.approx(unit(target), abs=1e-6)
    assert np.degrees(Rotation.from_matrix(rotation).magnitude()) == pytest.approx(
        degrees_between(source, target), abs=1e-4
    )


@given(directions, st.sampled_from([1, -1]))
def test_minimal_rotation_of_parallel_and_opposite_directions(source, sign):
    rotation = gravity.minimal_rotation(source, sign * source)
    assert rotation @ source == pytest.approx(sign * source, abs=1e-9)
    assert rotation @ rotation.T == pytest.approx(np.eye(3))
    assert np.linalg.det(rotation) == pytest.approx(1)


@pytest.mark.parametrize("roll", [0, 30])
def test_the_ground_is_found_beside_a_larger_wall(roll):
    cameras = [camera_at((x, 0, 1.6), roll=roll) for x in (0, 1)]
    points = seen_points(cameras, [WALL])
    assert np.mean(points[:, 2] < 0.01) < 0.2
    assert degrees_between(find_level(points, cameras).up, gravity.Z_UP) < 0.5


def test_with_no_ground_in_view_the_wall_is_not_taken_for_it():
    cameras = [camera_at((x, 0, 10), pitch=8) for x in (0, 1)]
    level = find_level(seen_points(cameras, [WALL], ground=False), cameras)
    assert degrees_between(level.up, gravity.Z_UP) < 1
    assert level.ground is None
    assert "No ground" in level.warning


def test_a_lone_plane_warns_and_a_turn_confirms_it():
    straight = [camera_at((0, y, 1.6), pitch=-20) for y in range(3)]
    turning = [camera_at((0, y, 1.6), pitch=-20, yaw=10 * y) for y in range(3)]
    assert "slope" in find_level(seen_points(straight), straight).warning
    assert find_level(seen_points(turning), turning).cues == ["the ground", "the camera's turn"]


def upright_in_the_picture(camera):
    across, up, ahead = camera.rotation[0], -camera.rotation[1], camera.rotation[2]
    middles = unit(ahead + np.outer(np.linspace(-0.5, 0.5, 40), across))
    return Lines(unit(np.cross(middles, up)), middles, np.ones(40), 1)


@pytest.mark.parametrize(
    ("pitch", "boxes", "tilt", "warns"), [(-10, [], 10, False), (-30, [], 30, True), (-10, [WALL], 0, True)]
)
def test_lines_make_the_ground_a_slope_unless_it_is_too_steep_or_a_wall_disagrees(pitch, boxes, tilt, warns):
    cameras = [camera_at((x, 0, 1.6), pitch=pitch) for x in (0, 1)]
    level = find_level(seen_points(cameras, boxes), cameras, Cues(upright_in_the_picture(cameras[0])))
    assert degrees_between(level.up, gravity.Z_UP) == pytest.approx(tilt, abs=0.5)
    assert bool(level.warning) == warns


def test_a_horizon_in_view_outvotes_lines_that_lean():
    cameras = [camera_at((x, 0, 1.6), pitch=-10) for x in (0, 1)]
    seen = SeenLevel(Rotation.from_euler("x", 4, degrees=True).apply(gravity.Z_UP), ["eye level"], True)
    level = find_level(seen_points(cameras), cameras, Cues(upright_in_the_picture(cameras[0]), seen=seen))
    assert degrees_between(level.up, seen.up) < 0.1 and "slopes by 4" in level.warning


@pytest.mark.parametrize(("off_degrees", "warns"), [(1, False), (6, True)])
def test_a_level_that_the_pictures_horizon_contradicts_warns(off_degrees, warns):
    cameras = [camera_at(yaw=yaw, pitch=-10) for yaw in (0, 20, 40)]
    seen = SeenLevel(Rotation.from_euler("x", off_degrees, degrees=True).apply(gravity.Z_UP), [], True)
    level = find_level(seen_points(cameras, []), cameras, Cues(seen=seen))
    assert degrees_between(level.up, gravity.Z_UP) < 0.1 and bool(level.warning) == warns


@pytest.mark.parametrize("pitch", [-90, -40, 0, 60])
def test_the_first_camera_stands_over_the_origin_facing_y(pitch, tmp_path):
    shot = make_shot(
        tmp_path / "shot", [camera_at((4, 5, 2), yaw=70, pitch=pitch)], [((-90, -90, 9), (90, 90, 10))]
    )
    first = shot.placed(gravity.standing(shot.cameras[0], gravity.Z_UP, 2, 3)).cameras[0]
    assert first.world_to_camera == pytest.approx(camera_at((0, 0, 6), pitch=pitch).world_to_camera, abs=1e-9)


@pytest.fixture
def shot(tmp_path):
    return make_shot(tmp_path / "shot", [camera_at((0, y, 1.6), pitch=-5) for y in (0, 1, 2)], [BOX])


def test_corrections_are_saved_without_rewriting_depth(shot):
    stamps = [file.stat().st_mtime_ns for file in sorted(shot.folder.glob("geometry/*"))]
    adjust_shot(shot, camera_height=3.2, horizon=[160, 50, 0, 30], frame=2)
    adjusted = open_shot(shot.folder)
    assert gravity.horizon_rows(adjusted.camera(2)) == pytest.approx((30, 50))
    assert adjusted.cameras[0].position == pytest.approx((0, 0, 3.2))
    assert adjusted.geometry(1).depth == pytest.approx(2 * shot.geometry(1).depth, rel=1e-3)
    assert adjusted.report.findings["camera_height_m"] == 3.2
    assert stamps == [file.stat().st_mtime_ns for file in sorted(shot.folder.glob("geometry/*"))]


def test_up_can_be_set(shot):
    assert gravity.pitch_and_roll(
        adjust_shot(shot, up=[0, np.tan(np.radians(10)), 1]).cameras[0]
    ) == pytest.approx((5, 0))


def test_a_new_focal_length_keeps_the_pixels_the_horizon_and_the_ground(shot):
    before = shot.cameras[0].unproject(np.minimum(shot.geometry(1).depth, 100))[70, 60]
    pixel, horizon = shot.cameras[2].project(before)[0], gravity.horizon_rows(shot.cameras[0])
    longer = adjust_shot(shot, focal_mm=50)
    after = longer.cameras[0].unproject(np.minimum(longer.geometry(1).depth, 100))[70, 60]
    assert longer.report.findings["focal_mm"] == 50
    assert after[2] == pytest.approx(0, abs=0.01)
    assert longer.cameras[2].project(after)[0] == pytest.approx(pixel, abs=0.05)
    assert gravity.horizon_rows(longer.cameras[0]) == pytest.approx(horizon)


def test_a_turning_camera_keeps_its_focal_length(tmp_path):
    shot = make_shot(tmp_path / "shot", [camera_at(yaw=yaw) for yaw in (0, 30)])
    with pytest.raises(WCrafterError, match="--focal-mm 50"):
        refocus(shot, 50, tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    "correction",
    [
        {"camera_height": 0},
        {"camera_height": float("nan")},
        {"camera_height": 2, "focal_mm": 0},
        {"up": [0, 0, 0]},
        {"horizon": [5, 5, 5, 5]},
        {"horizon": [0, 5, 9, 5], "frame": 9},
        {"horizon": [0, 5, 9, 5], "up": [0, 0, 1]},
    ],
)
def test_a_bad_correction_changes_nothing(shot, correction):
    saved = (shot.folder / "shot.json").read_bytes()
    with pytest.raises(WCrafterError):
        adjust_shot(shot, **correction)
    assert (shot.folder / "shot.json").read_bytes() == saved
