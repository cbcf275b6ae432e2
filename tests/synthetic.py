"""Shots whose truth is known exactly: a ground plane and boxes, traced in numpy. Needs nothing but core."""

from fractions import Fraction

import numpy as np

from wcrafter_addon.core.shot import Cloud, Geometry, Report, new_shot, open_shot
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.classes import SURFACES, Classes


def camera_at(position=(0, 0, 1.6), yaw=0.0, pitch=0.0, roll=0.0, size=(160, 90), fov=60.0):
    """Looks along +Y at yaw 0. Angles are degrees: yaw anticlockwise from above, pitch upwards."""
    yaw, pitch, roll = np.radians([yaw, pitch, roll])
    forward = np.array([-np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
    level_right = np.array([np.cos(yaw), np.sin(yaw), 0])
    right = level_right * np.cos(roll) + np.cross(forward, level_right) * np.sin(roll)
    pose = np.eye(4)
    pose[:3, :3] = right, np.cross(forward, right), forward
    pose[:3, 3] = -pose[:3, :3] @ position
    focal = size[0] / 2 / np.tan(np.radians(fov) / 2)
    return Camera(size, np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]]), pose)


def trace_depth(camera, boxes=(), ground=True):
    """z-depth of the plane z = 0 and of boxes given as (low corner, high corner); inf is sky."""
    rays = camera.rays() @ camera.rotation + 1e-12
    depth = -camera.position[2] / rays[..., 2]
    depth[(depth <= 0) | (depth > 2000) | (not ground)] = np.inf
    for corners in boxes:
        low, high = ((np.array(corner) - camera.position) / rays for corner in corners)
        enter, leave = np.minimum(low, high).max(-1), np.maximum(low, high).min(-1)
        depth = np.where((enter < leave) & (enter > 0), np.minimum(depth, enter), depth)
    return depth.astype(np.float32)


def paint(camera, depth):
    """A sunny float32 sRGB picture whose texture is fixed to the world."""
    x, y, z = np.moveaxis(camera.unproject(np.where(np.isinf(depth), 1, depth)), -1, 0)
    texture = np.sin(3 * x + 2 * np.sin(2 * y)) * np.sin(2.3 * y + 2.9 * z) * np.exp(-depth / 30)
    surface = (0.42 + 0.15 * texture)[..., None] * (1.0, 0.95, 0.85)
    return np.where(np.isinf(depth)[..., None], (0.4, 0.6, 0.92), surface).astype(np.float32)


def classes_of(subjects=(), far=0.0, above_horizon=0.5, **mattes):
    """From mattes by class, of which `sky` is needed. The rest is structure. `subjects` are (class, mask)."""
    sky = mattes.pop("sky").astype(np.float32)
    mattes["structure"] = 1 - sum(mattes.values(), np.zeros_like(sky))
    surfaces = np.array([mattes.get(name, 0) + np.zeros_like(sky) for name in SURFACES])
    slots = sum((slot * mask for slot, (_, mask) in enumerate(subjects, 1)), np.zeros_like(sky))
    hints = np.array([hint + np.zeros_like(sky) for hint in (far, above_horizon)])
    return Classes.of(
        sky, surfaces, 1.0 * (slots > 0), slots, list(enumerate((kind for kind, _ in subjects), 1)), hints
    )


def true_classes(camera, depth, subjects=(), ground="paved"):
    heights = camera.unproject(np.where(np.isinf(depth), 1, depth))[..., 2]
    above = (camera.rays() @ camera.rotation)[..., 2] > 0
    return classes_of(subjects, 0.0, above, sky=np.isinf(depth), **{ground: np.abs(heights) < 1e-3})


def make_shot(
    folder, cameras, boxes=(), ground=True, footage=None, fps=24, first_frame=1, classes=true_classes
):
    """`classes` takes a camera and its depth. With None, the shot is not recognised."""
    points = []
    with new_shot(folder) as writer:
        for index, camera in enumerate(cameras):
            depth = trace_depth(camera, boxes, ground)
            still = np.zeros(depth.shape, bool)
            writer.write_geometry(first_frame + index, Geometry(depth, np.ones_like(depth), still))
            if classes:
                writer.write_classes(first_frame + index, classes(camera, depth))
            if index % max(1, len(cameras) // 4) == 0:
                near = depth < 200
                points.append(camera.unproject(np.where(near, depth, 1))[near])
        points = np.concatenate(points)
        writer.finish(
            cameras=cameras,
            cloud=Cloud(points, np.full(points.shape, 128)),
            footage=footage,
            first_frame=first_frame,
            fps=Fraction(fps),
            solver_to_world=np.eye(4),
            report=Report("synthetic", "import"),
        )
    return open_shot(folder)
