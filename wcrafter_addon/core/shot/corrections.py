"""Corrections that change a shot's depth as well as its place, and so write a new shot."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base.arrays import Array
from ..base.errors import WCrafterError
from ..base.progress import Progress, unreported
from . import Cloud, Geometry, Shot, new_shot, open_shot
from .assembly import SENSOR_WIDTH_MM, remeasured
from .camera import Camera
from .gravity import Z_UP, standing
from .levelling import best_rotation, unit

WALL_CAMERA_HEIGHTS = 25.0
MOST_SLIP = 0.005  # of the picture's width


def checked_focal_mm(focal_mm: float) -> float:
    if not 4 <= focal_mm <= 2000:
        raise WCrafterError(
            f"The focal length must be from 4 to 2000 mm on a 36 mm wide sensor, not {focal_mm:g}."
        )
    return focal_mm


def backdrop_nearness(rays: Array, up: Array, height: float) -> Array:
    """The inverse z-depth of guessed geometry: flat ground, and a wall all round the camera."""
    rise = rays @ up.astype(np.float32)
    reach = np.sqrt(np.maximum((rays * rays).sum(axis=-1) - rise * rise, 0.1))
    return np.maximum(-rise, reach / WALL_CAMERA_HEIGHTS) / float(height)


def refocus(
    shot: Shot, focal_mm: float, folder: Path, progress: Progress = unreported, overwrite: bool = False
) -> Shot:
    """The shot under another focal length: its depth stretches, and every pixel and the horizon stay put.

    That holds only while the camera hardly turns. A camera that does turn has shown its focal length.
    """
    first = shot.cameras[0]
    ratio = checked_focal_mm(focal_mm) / SENSOR_WIDTH_MM * shot.size[0] / first.intrinsics[0, 0]
    along = unit(np.mean([camera.rotation[2] for camera in shot.cameras], axis=0))
    stretch = np.eye(3) + (ratio - 1) * np.outer(along, along)
    pixels = np.stack(np.meshgrid(*(np.linspace(0.1, 0.9, 5) * side for side in shot.size)), -1).reshape(
        -1, 2
    )
    cameras = []
    for camera in shot.cameras:
        intrinsics = camera.intrinsics @ np.diag([ratio, ratio, 1])
        lens = Camera(
            shot.size, intrinsics, np.eye(4), camera.distortion * ratio ** np.array([2, 4, 1, 1, 6, 2, 4, 6])
        )
        directions = unit(camera.rays(pixels) @ camera.rotation @ stretch)
        rotation = best_rotation(directions, unit(lens.rays(pixels)))
        if (
            np.linalg.norm(lens.to_pixels(directions @ rotation.T) - pixels, axis=1).mean()
            > MOST_SLIP * shot.size[0]
        ):
            raise WCrafterError.coded("turns_too_much", focal_mm=f"{focal_mm:g}")
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation, -rotation @ stretch @ camera.position
        cameras.append(replace(lens, world_to_camera=pose))
    up = unit(np.linalg.solve(stretch, Z_UP))
    height = float(cameras[0].position @ up)
    to_world = standing(cameras[0], up, height, first.position[2] / height if height else 1.0)
    cloud = shot.cloud()

    def stretched(camera: Camera, geometry: Geometry) -> Geometry:
        return replace(geometry, depth=geometry.depth * np.float32(ratio))

    given = replace(shot, report=replace(shot.report, findings=shot.report.findings | {"focal": "given"}))
    return _rewritten(
        given,
        cameras,
        stretched,
        Cloud(cloud.points @ stretch, cloud.colours),
        to_world,
        folder,
        progress,
        overwrite,
    )


def reground(shot: Shot, folder: Path, progress: Progress = unreported, overwrite: bool = False) -> Shot:
    """Guessed depth follows from the horizon, so it is laid again when that moves."""

    def laid(camera: Camera, geometry: Geometry) -> Geometry:
        rays = camera.resized(geometry.size).rays()
        nearness = backdrop_nearness(rays, camera.rotation[:, 2], camera.position[2])
        feet = _run_maxima(nearness.T, geometry.moving.T).T
        feet = _run_maxima(_run_maxima(feet, geometry.moving).T, geometry.moving.T).T
        depth = 1 / np.where(geometry.moving, feet, nearness)
        return replace(
            geometry, depth=np.where(geometry.sky & (rays @ camera.rotation[:, 2] > -0.02), np.inf, depth)
        )

    cloud, eye = shot.cloud(), shot.cameras[0].position
    towards = cloud.points - eye
    near = towards[:, 2] < -np.linalg.norm(towards, axis=1) / WALL_CAMERA_HEIGHTS
    ground = Cloud(eye - towards[near] * (eye[2] / towards[near, 2:]), cloud.colours[near])
    return _rewritten(shot, shot.cameras, laid, ground, np.eye(4), folder, progress, overwrite)


def _run_maxima(values: Array, mask: Array) -> Array:
    """Each pixel gets the largest value of its row's unbroken run of the same mask."""
    starts = np.flatnonzero(np.diff(mask, axis=1, prepend=~mask[:, :1]))
    maxima = np.maximum.reduceat(values.ravel(), starts)
    return np.repeat(maxima, np.diff(starts, append=mask.size)).reshape(mask.shape)


def _rewritten(
    shot: Shot,
    cameras: list[Camera],
    change: Callable[[Camera, Geometry], Geometry],
    cloud: Cloud,
    solver_to_world: Array,
    folder: Path,
    progress: Progress,
    overwrite: bool,
) -> Shot:
    with new_shot(folder, overwrite, shot.made_by) as writer:
        for index, frame in enumerate(shot.frames):
            progress("Correcting the shot", index / len(shot.frames))
            writer.write_geometry(frame, change(cameras[index], shot.geometry(frame)))
        writer.finish(
            cameras=cameras,
            cloud=cloud,
            footage=shot.footage,
            first_frame=shot.frames[0],
            fps=shot.fps,
            solver_to_world=solver_to_world,
            report=shot.report,
            colour_space=shot.colour_space,
            fingerprints=shot.fingerprints,
        )
        remeasured(open_shot(writer.folder)).save()
    return open_shot(folder)
