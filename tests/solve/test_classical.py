import re
import shlex
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.solve import kitti, truth_shots
from tests.synthetic import camera_at
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot.gravity import pitch_and_roll
from wcrafter_addon.core.shot.levelling import degrees_between, floor_height
from wcrafter_server.media import open_footage, write_image
from wcrafter_server.solve import HasCuts, solve_shot
from wcrafter_server.solve.classical.solver import classical_scene
from wcrafter_server.solve.classical.tracks import track
from wcrafter_server.solve.clip import spooled

SIZE = (256, 144)


def solved(footage, folder, **options):
    return solve_shot(SolveRequest(str(footage), str(folder), solver="classical", **options))


def heights(shot, frame):
    """Of every pixel, over z = 0; nan for sky."""
    geometry = shot.geometry(frame)
    return shot.camera(frame).unproject(np.where(geometry.sky, np.nan, geometry.depth))[..., 2]


def panorama_view(camera, seed=0):
    """Mottled ground under a blue sky, all at infinity, as a tripod sees it."""
    texture = cv2.resize(
        np.random.default_rng(seed).random((100, 200), np.float32), (800, 400), interpolation=cv2.INTER_CUBIC
    )
    x, y, z = np.moveaxis(camera.rays() @ camera.rotation.astype(np.float32), -1, 0)
    elevation = np.arctan2(z, np.hypot(x, y))
    grey = cv2.remap(texture, 400 + 250 * np.arctan2(x, y), 200 - 250 * elevation, cv2.INTER_LINEAR)
    return np.where(
        (elevation > 0.035)[..., None], (0.4, 0.6, 0.92), (0.1 + 0.5 * grey[..., None]) * (0.9, 1, 0.6)
    ).astype(np.float32)


def write_clip(folder, pictures):
    for number, picture in enumerate(pictures, 1):
        write_image(folder / f"{number:04d}.png", picture.clip(0, 1))
    return folder


@pytest.mark.parametrize("name", truth_shots.NAMES)
def test_gravity_and_path_of_blender_renders(name, tmp_path):
    truth = truth_shots.true_cameras(name)
    shot = solved(
        truth_shots.rendered(name, tmp_path / "frames"), tmp_path / "shot", camera_height=truth[0].position[2]
    )
    rms_m, turn_degrees, length = truth_shots.path_errors(shot.cameras, truth)
    assert truth_shots.gravity_error_degrees(shot.cameras, truth) < 2
    assert bool(shot.report.warnings) == (name == "above")
    assert (rms_m < 0.1, turn_degrees < 1, length) == (True, True, pytest.approx(1, abs=0.1))
    assert shot.geometry(6).moving.mean() < 0.01
    if name != "hillside":
        assert np.nanmin(heights(shot, 6)) > -0.02


@pytest.mark.parametrize(
    ("name", "side", "most_rms_m", "most_degrees"),
    [("kitti_straight", "l", 0.1, 1), ("kitti_bend", "l", 0.3, 2), ("kitti_bend", "r", 0.3, 2)],
)
def test_kitti_from_geometry_alone(shared, tmp_path, name, side, most_rms_m, most_degrees):
    """Stops short of depth, which is most of a solve's time."""
    footage = open_footage(shared / "footage" / name / f"image_{side}")
    with spooled(footage, footage.frames, tmp_path, unreported) as clip:
        scene = classical_scene(clip, track(clip, unreported), None, unreported)
    truth = kitti.true_cameras(shared, name, side)
    rms_m, turn_degrees, length = truth_shots.path_errors(scene.cameras, truth)
    assert rms_m < most_rms_m and turn_degrees < most_degrees
    assert scene.cameras[0].intrinsics[0, 0] == pytest.approx(
        truth[0].resized(clip.size).intrinsics[0, 0], rel=0.06
    )
    assert not scene.level.warning and not scene.report.warnings
    if name == "kitti_straight":  # the bend's road is banked, and no one plane gives its scale
        assert length * 1.65 / floor_height(scene.level, scene.points, scene.cameras) == pytest.approx(
            1, abs=0.1
        )
        for index, normal in kitti.road_normals(shared).items():
            assert degrees_between(scene.cameras[index].rotation @ scene.level.up, normal) < 2


def test_passing_cars_do_not_move_a_locked_off_camera(shared, tmp_path):
    footage = open_footage(shared / "footage/clips/carpark.mp4")
    with spooled(footage, range(50, 111), tmp_path, unreported) as clip:
        scene = classical_scene(clip, track(clip, unreported), None, unreported)
    assert scene.report.depth_source == "guessed"
    assert degrees_between(scene.cameras[0].rotation[2], scene.cameras[-1].rotation[2]) < 1


def test_the_highway_is_level_beside_its_embankment_and_repeats_exactly(shared, recognition, tmp_path):
    shot, again = (
        solved(shared / "footage/clips/highway.mp4", tmp_path / name, frames="121-134") for name in "ab"
    )
    geometry = shot.geometry(130)
    assert shot.report.depth_source == "measured"
    assert abs(pitch_and_roll(shot.camera(130))[1]) < 2
    assert np.abs(heights(shot, 130)[230:, 160:400]).max() < 0.02  # the road, with its unbroken line
    assert geometry.sky[:130, :400].all() and not geometry.sky[178:].any()  # the hills start between
    assert geometry.moving[210:240, 40:100].mean() > 0.9  # the grey car
    assert np.array_equal(again.solver_to_world, shot.solver_to_world)
    assert np.array_equal(again.geometry(130).depth, geometry.depth)


def test_the_dog_stands_on_the_lawn(shared, recognition, tmp_path):
    shot = solved(shared / "footage/clips/dog.mp4", tmp_path / "shot", frames="51-70")
    head, lawn = np.s_[190:250, 335:385], np.s_[:300, :220]
    assert shot.geometry(61).moving[head].all() and not shot.geometry(61).moving[lawn].any()
    assert shot.geometry(61).moving[325:, 335:410].mean() < 0.15  # grass in the dog's shadow
    assert heights(shot, 61)[head].min() > 0.05
    assert np.median(np.abs(heights(shot, 61)[lawn])) < 0.01
    assert shot.cloud().points[:, 2].max() < 0.5


def test_cuts_are_refused_with_the_ranges_to_use(shared, tmp_path):
    with pytest.raises(HasCuts, match="1-30, 31-76, 77-137, 138-187, 188-242, 243-250"):
        solved(shared / "footage/clips/cuts.mp4", tmp_path / "shot")
    assert not list(tmp_path.iterdir())


def test_a_flash_is_not_a_cut_but_another_place_is(tmp_path):
    here, elsewhere = (
        panorama_view(camera_at(pitch=-30, size=SIZE)),
        panorama_view(camera_at(pitch=-30, size=SIZE), 1),
    )
    with pytest.raises(HasCuts) as refusal:
        solved(
            write_clip(tmp_path / "frames", [here] * 5 + [here + 1] + [here] * 5 + [elsewhere] * 5),
            tmp_path / "shot",
            frames="2-16",
        )
    assert refusal.value.shots == [range(2, 12), range(12, 17)]


@pytest.mark.parametrize("shutter", [0, 0.5])
@pytest.mark.parametrize("whip_px", [[100, 100], [70, 130, 70]])
def test_a_whip_pan_is_not_a_cut_but_what_follows_may_be(tmp_path, whip_px, shutter):
    dice = np.random.default_rng(0)
    octaves = [dice.random((rows, 8 * rows), np.float32) for rows in (4, 12, 36)]
    wall = np.mean(
        [cv2.resize(each, (1152, SIZE[1]), interpolation=cv2.INTER_CUBIC) for each in octaves], axis=0
    )
    steps = [0, 2, 2, 2, *whip_px, 2, 2, 2]
    pictures = [
        cv2.blur(wall, (1 + int(step * shutter), 1))[:, left : left + SIZE[0]]
        for left, step in zip(np.cumsum(steps), steps, strict=True)
    ]
    frames = write_clip(tmp_path / "frames", [*pictures, *[wall[:, -SIZE[0] :]] * 4])
    with pytest.raises(HasCuts) as refusal:
        solved(frames, tmp_path / "shot")
    assert refusal.value.shots[0] == range(1, len(pictures) + 1)
    assert len(solved(frames, tmp_path / "shot", frames=f"1-{len(pictures)}").cameras) == len(pictures)


def test_a_pan_with_a_time_stamp_gives_its_lens_and_its_level(tmp_path):
    truth = [camera_at(yaw=2.5 * step, pitch=-10, size=SIZE, fov=75) for step in range(14)]
    pictures = [panorama_view(camera) for camera in truth]
    for picture in pictures:
        stamp = np.zeros_like(picture[118:, :78], np.uint8)
        picture[118:, :78] = (
            cv2.putText(stamp, "12:48:07", (4, 17), cv2.FONT_HERSHEY_PLAIN, 1, (255,) * 3) / 255
        )
    shot = solved(write_clip(tmp_path / "frames", pictures), tmp_path / "shot")
    assert (shot.report.findings["motion"], shot.report.depth_source) == ("turning on the spot", "guessed")
    assert shot.cameras[0].intrinsics == pytest.approx(truth[0].intrinsics, rel=0.02)
    assert shot.cameras[-1].rotation == pytest.approx(truth[-1].rotation, abs=0.02)
    assert any("guess" in warning for warning in shot.report.warnings)


def test_a_zoom_is_followed(tmp_path):
    truth = [camera_at(pitch=-15, size=SIZE, fov=62 - 1.5 * step) for step in range(10)]
    shot = solved(
        write_clip(tmp_path / "frames", map(panorama_view, truth)), tmp_path / "shot", focal_mm=29.96
    )
    assert shot.cameras[-1].intrinsics == pytest.approx(truth[-1].intrinsics, rel=0.01)


@pytest.mark.parametrize(("pitch", "found"), [(-10, (-12, -8)), (5, (3, 7)), (-50, (-60, -25))])
def test_a_still_takes_its_horizon_from_the_sky_or_its_absence(pitch, found, tmp_path):
    write_image(tmp_path / "still.png", panorama_view(camera_at(pitch=pitch, size=SIZE)).clip(0, 1))
    shot = solved(tmp_path / "still.png", tmp_path / "shot")
    assert found[0] < pitch_and_roll(shot.cameras[0])[0] < found[1]
    assert shot.geometry(1).sky[:20].all() == (pitch > -50)
    assert np.nanmin(heights(shot, 1)) > -0.01


@pytest.mark.parametrize("shape", [(3, 90, 160), (2, 9, 16), (4, 400, 20)])
@pytest.mark.parametrize("noisy", [False, True])
def test_footage_with_nothing_to_track_still_solves(shape, noisy, tmp_path):
    pictures = np.random.default_rng(0).random((*shape, 3), np.float32) * 0.02 * noisy
    shot = solved(write_clip(tmp_path / "frames", pictures), tmp_path / "shot")
    assert (shot.size, shot.report.depth_source) == (shape[:0:-1], "guessed")
    assert (shot.geometry(2).depth > 0).all()


def test_bad_requests_and_cancelling_leave_nothing(tmp_path):
    footage = write_clip(tmp_path / "frames", [panorama_view(camera_at(size=SIZE))] * 3)
    request = SolveRequest(str(footage), str(tmp_path / "shot"), solver="classical")
    for change in ({"camera_height": -1}, {"focal_mm": 0}, {"frames": "2-9"}):
        with pytest.raises(WCrafterError):
            solve_shot(replace(request, **change))

    def cancel(stage, done):
        if stage == "Finding depth":
            raise Cancelled

    with pytest.raises(Cancelled):
        solve_shot(request, cancel)
    assert list(tmp_path.iterdir()) == [footage]


def test_the_commands_say_what_they_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image(tmp_path / "still.png", panorama_view(camera_at(size=SIZE)).clip(0, 1))

    def output(command):
        program = [sys.executable, "-c", "from wcrafter_server.cli import main; main()"]
        finished = subprocess.run(program + shlex.split(command), capture_output=True, text=True, timeout=120)
        return finished.stderr if finished.returncode else finished.stdout

    assert "assumed: a camera 1.6 m above the ground" in output("solve still.png -o shot --solver classical")
    assert "the artist" in output("adjust shot --horizon '0, 60, 256, 70' --camera-height 3 --focal-mm 50")
    output("export shot -o shot.npz")
    assert re.search(
        r"focal mm +50.0\n +camera height m +3.0",
        output("import shot.npz -o again --metric --footage still.png"),
    )
    assert "--up takes X,Y,Z" in output("adjust shot --up 0,1")
