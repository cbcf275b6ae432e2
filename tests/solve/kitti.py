"""KITTI's ground truth (Geiger et al.), from the test footage."""

from pathlib import Path

import cv2
import numpy as np

from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import unit


def cameras_of(poses, projection, size):
    """KITTI counts pixels from the first one's centre, and its poses are camera-to-world."""
    intrinsics = projection[:, :3] + [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]
    to_this_camera = np.eye(4)
    to_this_camera[:3, 3] = np.linalg.solve(projection[:, :3], projection[:, 3])
    return [
        Camera(
            size, intrinsics, to_this_camera @ np.linalg.inv(np.vstack([pose.reshape(3, 4), (0, 0, 0, 1)]))
        )
        for pose in poses
    ]


def true_cameras(shared, name="kitti_straight", side="l"):
    folder = shared / "footage" / name
    size = cv2.imread(str(next((folder / "image_l").glob("*.png")))).shape[1::-1]
    projection = np.loadtxt(folder / "calib.txt")["lr".index(side)].reshape(3, 4)
    return cameras_of(np.loadtxt(folder / "poses.txt"), projection, size)


def road_normals(shared, name="kitti_straight"):
    """By frame index, in the camera's axes: from the stereo pairs, which the solver never sees."""
    folder, normals = shared / "footage" / name, {}
    rays = true_cameras(shared, name)[0].rays()
    road = (rays[..., 1] > 0.12) & (np.abs(rays[..., 0]) < 0.6 * rays[..., 1])
    names = sorted(file.name for file in (folder / "image_l").glob("*.png"))
    for right in filter(Path.exists, (folder / "image_r" / each for each in names[::10])):
        pair = [
            cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in (folder / "image_l" / right.name, right)
        ]
        disparity = cv2.StereoSGBM_create(0, 96, 7, P1=400, P2=1600).compute(*pair)[road] / 16
        kept = disparity > 0
        for tolerance in (4, 2, 1, 0.5):  # a plane's disparity is linear in the ray
            plane = np.linalg.lstsq(rays[road][kept], disparity[kept], rcond=None)[0]
            kept = np.abs(rays[road] @ plane - disparity) < tolerance
        normals[names.index(right.name)] = -unit(plane)
    return normals


def lidar_sequence(shared):
    """The folder of three frames, their true cameras, and their lidar depth in metres, or 0."""
    folder = shared / "footage/kitti_lidar/sequences/07"
    depths = [
        cv2.imread(str(file), cv2.IMREAD_UNCHANGED) / 256
        for file in sorted(folder.glob("image_depth_annotated/*.png"))
    ]
    projection = np.loadtxt(folder / "calib.txt", usecols=range(1, 13))[2].reshape(3, 4)
    poses = np.loadtxt(shared / "footage/kitti_lidar/poses/07.txt")[168:171]
    return folder / "image_2", cameras_of(poses, projection, depths[0].shape[::-1]), depths


def lidar_errors(shot, depths):
    """Each frame's mean relative error out to 60 m. A pixel taken for sky counts as 80 m."""
    errors = []
    for frame, true in zip(shot.frames, depths, strict=True):
        found = cv2.resize(
            np.minimum(shot.geometry(frame).depth, 80),
            true.shape[::-1],
            interpolation=cv2.INTER_NEAREST_EXACT,
        )
        seen = (true > 0) & (true < 60)
        errors.append(float(np.mean(np.abs(found[seen] - true[seen]) / true[seen])))
    return errors


def median_error(shot, true):
    """Of the first frame, relative, out to 40 m."""
    found = cv2.resize(
        shot.geometry(shot.frames[0]).depth, true.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT
    )
    seen = (true > 0) & (true < 40)
    return float(np.median(np.abs(found[seen] - true[seen]) / true[seen]))
