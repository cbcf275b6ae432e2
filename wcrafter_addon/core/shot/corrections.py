"""Corrections that change a shot's depth as well as its place, and so write a new shot."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..base.errors import WCrafterError
from ..base.progress import Progress, unreported
from . import CLASSES, Cloud, Geometry, Shot, ShotWriter, classes_reader, new_shot, open_shot
from .assembly import FARTHEST_GUESS_SHOWN, SENSOR_WIDTH_MM, remeasured
from .bars import Bars
from .camera import Camera
from .dressing import Dresser
from .gravity import Z_UP, standing
from .layout import floor_nearness, standing_nearness
from .levelling import best_rotation, unit
from .planes import Plane
from .subjects import appearances

_CLOUD_VIEWS = 8
MOST_SLIP = 0.005  # of the picture's width


def checked_focal_mm(focal_mm: float) -> float:
    if not 4 <= focal_mm <= 2000:
        raise WCrafterError(
            f"The focal length must be from 4 to 2000 mm on a 36 mm wide sensor, not {focal_mm:g}."
        )
    return focal_mm


def refocus(
    shot: Shot, focal_mm: float, folder: Path, progress: Progress = unreported, overwrite: bool = False
) -> Shot:
    """The shot under another focal length: its depth stretches, and every pixel and the horizon stay put.

    That holds only while the camera hardly turns. A camera that does turn has shown its focal length.
    """
    bars, shot = shot.bars, shot.picture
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

    def stretched(index: int) -> Geometry:
        geometry = shot.geometry(shot.frames[index])
        return replace(geometry, depth=geometry.depth * np.float32(ratio))

    given = replace(shot, report=replace(shot.report, findings=shot.report.findings | {"focal": "given"}))
    with new_shot(folder, overwrite, shot.made_by) as writer:
        cloud = Cloud(cloud.points @ stretch, cloud.colours)
        _write(
            writer, given.placed(to_world), bars, cameras, stretched, cloud, shot.folder / CLASSES, progress
        )
    return open_shot(folder)


def reground(shot: Shot, folder: Path, progress: Progress = unreported, overwrite: bool = False) -> Shot:
    """Guessed depth follows from the horizon, so it is laid again when that moves."""
    with new_shot(folder, overwrite, shot.made_by) as writer:
        lay_again(shot, shot.bars, shot.folder / CLASSES, writer, progress)
    return open_shot(folder)


def lay_again(shot: Shot, bars: Bars, classes: Path, writer: ShotWriter, progress: Progress) -> None:
    """Writes the shot with the classes in that folder, if there is one, and with depth that agrees."""
    shot = shot.within(bars)
    raw, source = shot.placed(np.eye(4)), shot.report.depth_source
    *up, offset = shot.solver_to_world[2] / shot.metres_per_unit
    ground, cameras, count = Plane(np.array(up), offset), raw.cameras, len(shot.frames)
    classes_at = classes_reader(classes, shot.frames[0])
    seen = [appearances(classes_at(index)) for index in range(count)] if classes.is_dir() else []
    dress = Dresser(
        cameras, [ground] * count, classes_at, seen, source, shot.metres_per_unit, float(shot.fps)
    )

    def laid(index: int) -> Geometry:
        geometry = raw.geometry(shot.frames[index])
        if source == "guessed":
            camera = cameras[index].resized(geometry.size)
            depth = 1 / standing_nearness(camera, ground, classes_at(index) if seen else None)
            depth[geometry.sky & (floor_nearness(camera, ground) == 0)] = np.inf
            geometry = Geometry(depth, geometry.confidence, np.zeros_like(geometry.moving))
        return dress(index, geometry) if seen else geometry

    cloud = raw.cloud()
    if source == "guessed":
        cloud = _cloud_again(cloud, cameras, laid, ground)
    _write(writer, shot, bars, cameras, laid, cloud, classes, progress)


def _cloud_again(
    cloud: Cloud, cameras: list[Camera], laid: Callable[[int], Geometry], ground: Plane
) -> Cloud:
    """The camera stays in one place, so each point slides along its ray to the new depth."""
    eye, stretches = cameras[0].position, np.full(len(cloud.points), np.inf)
    for index in np.unique(np.linspace(0, len(cameras) - 1, _CLOUD_VIEWS).astype(int)).tolist():
        geometry = laid(index)
        pixels, depths = cameras[index].resized(geometry.size).project(cloud.points)
        seen = np.flatnonzero((depths > 0) & ((pixels >= 0) & (pixels < geometry.size)).all(axis=1))
        still = np.where(geometry.moving, np.inf, geometry.depth)[tuple(pixels[seen, ::-1].astype(int).T)]
        near = still < FARTHEST_GUESS_SHOWN * ground.height(eye)
        stretches[seen[near]] = still[near] / depths[seen[near]]
    kept = np.isfinite(stretches)
    return Cloud(eye + (cloud.points[kept] - eye) * stretches[kept, None], cloud.colours[kept])


def _write(
    writer: ShotWriter,
    shot: Shot,
    bars: Bars,
    cameras: list[Camera],
    geometry_at: Callable[[int], Geometry],
    cloud: Cloud,
    classes: Path,
    progress: Progress,
) -> None:
    for index, frame in enumerate(shot.frames):
        progress("Correcting the shot", index / len(shot.frames))
        writer.write_geometry(frame, geometry_at(index))
    if classes.is_dir() and classes != writer.folder / CLASSES:
        shutil.copytree(classes, writer.folder / CLASSES)
    writer.finish(
        cameras=cameras,
        cloud=cloud,
        footage=shot.footage,
        first_frame=shot.frames[0],
        fps=shot.fps,
        solver_to_world=shot.solver_to_world,
        report=shot.report,
        colour_space=shot.colour_space,
        fingerprints=shot.fingerprints,
        bars=bars,
    )
    remeasured(open_shot(writer.folder)).save()
