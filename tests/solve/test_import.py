from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.solve import kitti
from tests.solve.colmap_text import write_model
from tests.solve.truth_shots import path_errors
from tests.synthetic import camera_at, make_shot, paint, trace_depth
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot import Report
from wcrafter_addon.core.shot.da3_npz import export_npz, import_npz
from wcrafter_addon.core.shot.gravity import pitch_and_roll
from wcrafter_addon.core.shot.levelling import unsure
from wcrafter_server.media import write_image
from wcrafter_server.media.exr import write_exr
from wcrafter_server.solve.imports.importing import import_shot
from wcrafter_server.solve.lens import posed

BOXES = [((-4, 8, 0), (-1, 10, 3)), ((2, 12, 0), (5, 15, 6))]
CAMERAS = [camera_at((0, 0.4 * step, 2), yaw=2 * step, pitch=-8, roll=5) for step in range(6)]
UNIT_M = 7.0


def scrambled(camera):
    """In a solver's own frame and unit."""
    turn = Rotation.from_rotvec((1, -2, 0.5)).as_matrix()
    return replace(
        camera, world_to_camera=posed(camera.rotation @ turn.T, turn @ camera.position / UNIT_M + 3)
    )


def layout(cameras=CAMERAS, boxes=lambda index: BOXES):
    depth = np.array([trace_depth(camera, boxes(index)) for index, camera in enumerate(cameras)])
    return {
        "depth": np.minimum(depth, 200) / UNIT_M,
        "conf": np.full_like(depth, 5),
        "intrinsics": np.array([camera.intrinsics for camera in cameras], np.float32),
        "extrinsics": np.array([scrambled(camera).world_to_camera[:3] for camera in cameras], np.float32),
    }


def assert_is_the_scene(shot, cameras=CAMERAS, rel=0.01):
    for frame, true in zip(shot.frames, cameras, strict=True):
        assert shot.camera(frame).world_to_camera == pytest.approx(true.world_to_camera, abs=0.02)
        depth = trace_depth(true, BOXES)
        assert shot.geometry(frame).depth[depth < 100] == pytest.approx(depth[depth < 100], rel=rel)
        assert shot.geometry(frame).sky[np.isinf(depth)].all()


def write_frames(folder, cameras, first=1, size=(160, 90)):
    for number, camera in enumerate(cameras, first):
        write_image(
            folder / f"take.{number:04d}.png",
            paint(camera.resized(size), trace_depth(camera.resized(size), BOXES)),
        )
    return folder


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_npz_is_levelled_and_scaled(tmp_path, order):
    np.savez_compressed(
        tmp_path / "da3.npz", **{name: np.asarray(array, order=order) for name, array in layout().items()}
    )
    shot = import_npz(tmp_path / "da3.npz", tmp_path / "shot", camera_height=2)
    assert_is_the_scene(shot)
    assert not shot.geometry(3).moving.any()


def test_the_assumed_scale_is_reported_and_metres_are_kept(tmp_path):
    np.savez(tmp_path / "da3.npz", **layout())
    assert "assumed" in import_shot(tmp_path / "da3.npz", tmp_path / "assumed").report.findings["scale"]
    assert import_shot(
        tmp_path / "da3.npz", tmp_path / "metric", metric=True
    ).metres_per_unit == pytest.approx(1)


def test_stretched_depth_is_fitted_to_its_footage(tmp_path):
    np.savez(tmp_path / "da3.npz", **layout([camera.resized((154, 84)) for camera in CAMERAS]))
    footage = write_frames(tmp_path / "frames", CAMERAS, first=1001, size=(320, 180))
    shot = import_shot(tmp_path / "da3.npz", tmp_path / "shot", footage, fps=30)
    assert (shot.frames, shot.fps, shot.footage) == (range(1001, 1007), 30, footage)
    assert shot.cameras[0].intrinsics == pytest.approx(CAMERAS[0].resized((320, 180)).intrinsics, abs=1e-3)
    (footage / "take.1006.png").unlink()
    with pytest.raises(WCrafterError, match=r"6 frames but frames has 5.*da3 video .* --fps 1000"):
        import_shot(tmp_path / "da3.npz", tmp_path / "other", footage)


def test_a_crossing_box_is_marked_moving(tmp_path):
    def crossing(index):
        return [((index - 3, 6, 0), (index - 2.2, 6.5, 1.5))]

    np.savez(tmp_path / "da3.npz", **layout(boxes=lambda index: BOXES + crossing(index)))
    moving = import_npz(tmp_path / "da3.npz", tmp_path / "shot", fps=Fraction(5)).geometry(4).moving
    box = trace_depth(CAMERAS[3], BOXES + crossing(3)) < trace_depth(CAMERAS[3], BOXES)
    assert (moving & box).sum() > 0.6 * (moving | box).sum()


def test_an_export_is_plain_numpy_and_comes_back_the_same(tmp_path):
    cameras = [
        replace(camera, world_to_camera=posed(camera.rotation, camera.position + 2)) for camera in CAMERAS
    ]
    shot = make_shot(tmp_path / "shot", cameras, BOXES, fps=Fraction(30000, 1001), first_frame=7)
    export_npz(shot, tmp_path / "out.npz")
    with np.load(tmp_path / "out.npz") as stored:
        assert (stored["depth"].shape, stored["depth"].dtype) == ((6, 90, 160), np.float32)
        assert np.isfinite(stored["depth"]).all()
        ray = np.linalg.solve(stored["intrinsics"][2], (80.5, 85.5, 1)) * stored["depth"][2, 85, 80]
        rotation, shift = stored["extrinsics"][2, :, :3], stored["extrinsics"][2, :, 3]
        assert (rotation.T @ (ray - shift))[2] == pytest.approx(0, abs=0.01)
    again = import_shot(tmp_path / "out.npz", tmp_path / "again", metric=True)
    assert (again.frames, again.fps) == (shot.frames, shot.fps)
    assert_is_the_scene(again, cameras, rel=1e-3)
    with pytest.raises(WCrafterError, match="already exists"):
        export_npz(shot, tmp_path / "out.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays.pop("extrinsics"), "no extrinsics"),
        (lambda arrays: arrays.update(intrinsics=arrays["intrinsics"][:2]), "needs intrinsics"),
        (lambda arrays: arrays.update(depth=arrays["depth"][0]), "frames, height, width"),
        (lambda arrays: arrays["extrinsics"].fill(np.nan), "not finite"),
        (lambda arrays: arrays["extrinsics"].fill(1), "not a rotation"),
        (lambda arrays: arrays["depth"].fill(0), "no surface"),
        (lambda arrays: arrays.update(depth=arrays["depth"].astype(object)), "cannot be read"),
    ],
)
def test_a_bad_npz_is_refused_and_leaves_nothing(tmp_path, change, message):
    change(arrays := layout())
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(WCrafterError, match=message):
        import_shot(tmp_path / "bad.npz", tmp_path / "shot")
    assert [entry.name for entry in tmp_path.iterdir()] == ["bad.npz"]


@pytest.mark.parametrize(
    ("suffix", "stored"), [("exr", lambda metres: metres), ("png", lambda metres: metres * 256)]
)
def test_colmap_with_a_distorting_lens_and_a_depth_sequence(tmp_path, suffix, stored):
    cameras = [
        replace(camera, distortion=np.array([-0.12, 0.02, 0.002, -0.001, 0, 0, 0, 0])) for camera in CAMERAS
    ]
    depths = [trace_depth(camera, BOXES) for camera in cameras]
    (tmp_path / "depth").mkdir()
    for number, depth in enumerate(depths):
        values, file = stored(np.where(depth < 200, depth, 0)), tmp_path / f"depth/{number}.{suffix}"
        if suffix == "png":
            cv2.imwrite(str(file), values.round().astype(np.uint16))
        else:
            write_exr(file, {"depth": values}, {})
    points = scrambled(cameras[0]).unproject(np.minimum(depths[0], 99) / UNIT_M)[depths[0] < 30][::20]
    names = [f"frame{number}.jpg" for number in range(7, 13)]
    model = write_model(
        tmp_path / "model", names[::-1], [scrambled(camera) for camera in cameras[::-1]], points
    )
    shot = import_shot(model, tmp_path / "shot", depth=tmp_path / "depth", camera_height=2)
    assert_is_the_scene(shot, cameras)
    corner, lens = np.array([[-4.0, 8, 3]]), cameras[2]
    turn, shift = cv2.Rodrigues(lens.rotation)[0], lens.world_to_camera[:3, 3]
    expected = cv2.projectPoints(corner, turn, shift, lens.intrinsics, lens.distortion)[0]
    assert shot.cameras[2].project(corner)[0] == pytest.approx(expected[0], abs=0.1)


@pytest.mark.parametrize("source", ["da3.npz", "model"])
def test_what_was_reconstructed_in_black_bars_is_left_out(tmp_path, source):
    maps, footage = layout(), write_frames(tmp_path / "frames", CAMERAS)
    points = scrambled(CAMERAS[0]).unproject(maps["depth"][0])[maps["depth"][0] < 4][::20]
    maps["depth"][:, :12] = maps["depth"][:, -12:] = 0.01
    np.savez(tmp_path / "da3.npz", **maps)
    files = sorted(footage.iterdir())
    write_model(tmp_path / "model", [file.name for file in files], [*map(scrambled, CAMERAS)], points)
    for file, depth in zip(files, maps["depth"], strict=True):
        cv2.imwrite(str(file), np.pad(cv2.imread(str(file))[12:-12], ((12, 12), (0, 0), (0, 0))))
        write_exr(tmp_path / f"depth/{file.stem}.exr", {"depth": depth.astype(np.float32)}, {})
    given = tmp_path / "depth" if source == "model" else None
    shot = import_shot(tmp_path / source, tmp_path / "shot", footage, given, camera_height=2)
    assert shot.cameras[0].intrinsics == pytest.approx(CAMERAS[0].intrinsics, abs=1e-3)
    true, depth = trace_depth(CAMERAS[0], BOXES)[12:-12], shot.geometry(1).depth
    assert depth[12:-12][true < 100] == pytest.approx(true[true < 100], rel=0.02) and depth.min() > 1


def test_frames_that_colmap_left_out_are_found_from_the_footage(tmp_path):
    cameras = [
        camera_at((0.15 * step, 0, 2), pitch=-25, yaw=np.sin(1.5 * step), size=(320, 180))
        for step in range(7)
    ]
    footage = write_frames(tmp_path / "frames", cameras, size=(320, 180))
    model = write_model(tmp_path / "model", [f"take.{number:04d}.jpg" for number in (1, 4, 7)], cameras[::3])
    shot = import_shot(model, tmp_path / "shot", footage, metric=True)
    assert shot.report.depth_source == "measured"
    assert path_errors(shot.cameras, cameras)[1] < 0.2
    subsampled = write_model(tmp_path / "other", ["1.jpg", "2.jpg", "3.jpg"], cameras[::3])
    with pytest.raises(WCrafterError, match="cannot be matched"):
        import_shot(subsampled, tmp_path / "refused", footage)


def test_colmaps_own_text_and_binary_models_agree(shared, tmp_path):
    text, binary = (
        import_shot(shared / "reconstructions" / name, tmp_path / name)
        for name in ("colmap_txt", "colmap_bin")
    )
    assert (len(text.frames), text.size) == (23, (3031, 2006))
    assert text.cameras[0].distortion[0] < -0.01
    assert text.cameras[9].world_to_camera == pytest.approx(binary.cameras[9].world_to_camera, abs=1e-4)
    assert "neither --footage nor --depth" in text.report.warnings[0]


def test_level_cameras_outvote_a_false_ground(shared, tmp_path):
    shot = import_shot(shared / "reconstructions/colmap_castle", tmp_path / "shot")
    assert pitch_and_roll(shot.cameras[0]) == pytest.approx((11, 0), abs=3)


def test_a_damaged_colmap_model_is_one_line(tmp_path):
    model = write_model(tmp_path / "model", ["1.jpg"], CAMERAS[:1])
    (model / "images.txt").unlink()
    with pytest.raises(WCrafterError, match=r"^[^\n]*damaged or incomplete[^\n]*$"):
        import_shot(model, tmp_path / "shot")


def test_depth_from_true_cameras_is_within_a_tenth_of_lidar(shared, tmp_path):
    footage, cameras, depths = kitti.lidar_sequence(shared)
    model = write_model(tmp_path / "model", sorted(file.name for file in footage.glob("*.png")), cameras)
    assert max(kitti.lidar_errors(import_shot(model, tmp_path / "shot", footage, metric=True), depths)) < 0.1


@pytest.mark.parametrize("depth_source", ["measured", "guessed", "da3"])
def test_exported_depth_comes_back_trusted_no_more_than_it_was(tmp_path, depth_source):
    report = Report("any", depth_source, warnings=[unsure("Unsure.")])
    export_npz(replace(make_shot(tmp_path / "shot", CAMERAS, BOXES), report=report), tmp_path / "out.npz")
    for index, read in enumerate((import_shot, import_npz)):
        again = read(tmp_path / "out.npz", tmp_path / str(index)).report
        assert (again.depth_source, [each.code for each in again.notices]) == (depth_source, ["level_unsure"])
