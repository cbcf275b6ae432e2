"""The real networks on real footage. `python -m benchmarks.clips` does the same on whole clips."""

import itertools
import shutil

import cv2
import numpy as np
import pytest

from tests.recognise.clips import CLIPS, faults, horizon_error, is_close, labelled_frames
from tests.solve import kitti
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot.classes import CLASSES
from wcrafter_server.solve import solve_shot

pytestmark = pytest.mark.usefixtures("recognition")

# Clips whose first frame is known to fail, and in how many ways. docs/recognition.md says why.
KNOWN_FAULTS = {"autumn_path": 2, "bear": 3, "skatepark": 1}


def solved(shared, clip, frames, folder):
    footage = shared / f"footage/clips/{clip}.mp4"
    return solve_shot(SolveRequest(str(footage), str(folder / "shot"), frames, solver="classical"))


@pytest.mark.parametrize("clip", CLIPS)
def test_snow_lies_where_it_should_and_a_wrong_horizon_warns(shared, tmp_path, clip):
    frame = labelled_frames(clip)[0]
    shot = solved(shared, clip, str(frame), tmp_path)
    found = faults(clip, shot, frame)
    assert len(found) <= KNOWN_FAULTS.get(clip, 0), found
    assert is_close(*horizon_error(clip, shot) or (0, 0)) or "level_unsure" in [
        each.code for each in shot.report.notices
    ]


def test_a_woman_and_her_dog_are_followed_and_stand_on_the_ground(shared, tmp_path):
    shot = solved(shared, "dog_walker", "1-7", tmp_path)
    casts = [shot.subjects(frame) for frame in shot.frames]
    assert {tuple((one.id, one.kind) for one in cast) for cast in casts} == {((1, "person"), (2, "animal"))}
    for frame, (woman, dog) in zip(shot.frames, casts, strict=True):
        assert abs(woman.foot[2]) < 0.1 and abs(dog.foot[2]) < 0.1
        depth = cv2.resize(
            shot.geometry(frame).depth, woman.matte.shape[::-1], interpolation=cv2.INTER_NEAREST
        )
        near, far = np.percentile(depth[cv2.erode(woman.matte, np.ones((5, 5))) > 0.9], [1, 99])
        assert far / near < 1.15 and woman.distance_m == pytest.approx(casts[0][0].distance_m, rel=0.05)
    woman = casts[0][0].matte
    assert woman[80, 225] > 0.9 and woman[390, 190] > 0.9  # her hair and her ankle
    assert woman[350, 238] < 0.1  # between her legs
    assert casts[4][1].matte[400:450, 420:520].sum() > 30  # the lead
    assert 1 < shot.cameras[0].position[2] < 1.7 and "people" in shot.report.findings["scale"]
    assert sum(shot.classes(4).matte(name) for name in CLASSES) == pytest.approx(1, abs=0.03)
    for before, after in itertools.pairwise(shot.classes(frame) for frame in shot.frames):
        still = (before.subject_alpha + after.subject_alpha) == 0
        assert np.mean((before.labels() != after.labels())[still]) < 0.01


def test_the_sky_shows_between_girders_and_none_of_them_is_sky(shared, tmp_path):
    shot = solved(shared, "rollercoaster", "1", tmp_path)
    red, _, blue = cv2.split(cv2.VideoCapture(str(shot.footage)).read()[1][..., ::-1].astype(int))
    sky = shot.classes(1).sky
    assert np.mean(sky[(blue > 180) & (blue > red + 60)] > 0.7) > 0.97
    assert np.mean(sky[blue < 70] < 0.1) > 0.97


def test_a_swaying_close_up_is_no_travelling_camera_and_is_placed_by_its_size(shared, tmp_path):
    shot = solved(shared, "headphones", "1-20", tmp_path)
    (woman,) = shot.subjects(10)
    assert shot.report.depth_source == "guessed"
    assert woman.foot is None and 0.4 < woman.distance_m < 1.5


def test_a_stills_depth_is_within_a_fifth_of_lidar(shared, tmp_path):
    folder, cameras, depths = kitti.lidar_sequence(shared)
    still = shutil.copy(min(folder.glob("*.png")), tmp_path / "still.png")
    focal_mm = cameras[0].intrinsics[0, 0] / cameras[0].size[0] * 36
    shot = solve_shot(SolveRequest(str(still), str(tmp_path / "shot"), camera_height=1.65, focal_mm=focal_mm))
    assert kitti.median_error(shot, depths[0]) < 0.2


def test_a_dark_figure_before_dark_rock_keeps_his_head_and_takes_in_none_of_it(shared, tmp_path):
    shot = solved(shared, "sunset_shore", "1-30", tmp_path)
    for frame in range(28, 31):
        _, _, width, height = cv2.boundingRect((shot.classes(frame).subject_alpha > 0.5).astype(np.uint8))
        assert width < 42 and height > 110


def test_a_car_that_jumps_its_own_length_takes_its_matte_along(shared, tmp_path):
    alpha = solved(shared, "vegas_dashcam", "28-31", tmp_path).classes(30).subject_alpha
    (car, _), (_, hedge) = alpha[np.ix_((286, 279), (144, 313))]
    assert car > 0.9 > 0.1 > hedge
