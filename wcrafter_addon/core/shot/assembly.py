"""What every solver and importer ends with: place the scene, write its frames, gather its cloud, report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from ..base.arrays import Array, Size, resize_nearest
from ..base.progress import Progress
from . import CLASSES, Cloud, Geometry, Report, Shot, ShotWriter, classes_reader, open_shot
from .bars import NO_BARS, Bars
from .camera import Camera
from .dressing import Dresser
from .fingerprints import Fingerprints
from .gravity import pitch_and_roll, place
from .layout import floor_seems_far
from .levelling import Level, floor_height
from .planes import Plane, nearest_viewpoints
from .subjects import Appearances, appearances, camera_heights_m

MOST_POINTS = 400_000
CLOUD_FRAMES = 40
LEAST_CONFIDENCE = 0.5
STEEPEST_STEP = 0.06  # in log depth, from one pixel to the next
FARTHEST_GUESS_SHOWN = 80  # camera heights
_SPECK = 0.015  # of the picture's width: a broader subject is near
SENSOR_WIDTH_MM = 36.0


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """In the solver's coordinates."""

    cameras: list[Camera]  # at any size
    level: Level
    points: Array  # a sample of the surfaces
    frames: Iterable[tuple[Geometry, Array | None]]  # each with its RGB picture, where there is one
    report: Report
    metric: bool = False
    solver_to_world: Array | None = None  # for a scene that is placed already
    grounds: Sequence[Plane] = ()  # under each camera, where the level's own is not near enough
    appearances: Sequence[Appearances] = ()  # of the subjects in each frame, if they are known already


@dataclass(frozen=True)
class FootageFacts:
    """The footage that a scene belongs to."""

    size: Size  # inside the bars
    first_frame: int
    fps: Fraction
    footage: Path | None = None
    colour_space: str | None = None
    fingerprints: Fingerprints | None = None
    bars: Bars = NO_BARS


def assemble(
    writer: ShotWriter,
    scene: Reconstruction,
    source: FootageFacts,
    camera_height: float | None,
    progress: Progress,
) -> None:
    """Classes that the writer's folder holds already give the scale, the sky and the subjects' depth."""
    count, fps, origin = len(scene.cameras), float(source.fps), scene.report.depth_source
    height = floor_height(scene.level, scene.points, scene.cameras)
    up = scene.level.up
    ground = scene.level.ground or Plane(up, height - float(up @ scene.cameras[0].position))
    grounds = scene.grounds or [ground] * count
    classes_at, seen = classes_reader(writer.folder / CLASSES, source.first_frame), scene.appearances
    if not seen and (writer.folder / CLASSES).is_dir():
        seen = [appearances(classes_at(index)) for index in range(count)]
    heights_m = camera_heights_m(seen, scene.cameras, grounds) if scene.level.ground else []
    all_is_far = bool(seen) and floor_seems_far(classes_at(0)) > 0.5
    all_is_far = all_is_far and all(one.breadth < _SPECK for one in seen[0].values())
    solver_to_world, findings = place(
        scene.level,
        scene.points,
        scene.cameras,
        fps,
        camera_height,
        scene.metric,
        heights_m,
        all_is_far,
    )
    metres_per_unit = float(np.cbrt(np.linalg.det(solver_to_world[:3, :3])))
    dress = Dresser(scene.cameras, grounds, classes_at, seen, origin, metres_per_unit, fps)
    sampled = set(np.linspace(0, count - 1, CLOUD_FRAMES).round().astype(int).tolist())
    path = np.array([camera.position for camera in scene.cameras])
    clouds, confident = [], []
    for index, (camera, (bare, picture)) in enumerate(zip(scene.cameras, scene.frames, strict=True)):
        progress("Finding depth", index / count)
        geometry = dress(index, bare) if seen else bare
        writer.write_geometry(source.first_frame + index, geometry)
        if index in sampled:
            shown = geometry
            if seen and origin == "guessed":  # what stands near is known well enough to place things by
                shown = replace(geometry, confidence=geometry.depth < FARTHEST_GUESS_SHOWN * height)
            clouds.append(
                _surfaces(
                    camera, shown, picture, scene.level.ground, path, height, MOST_POINTS // len(sampled)
                )
            )
            solid = geometry.confidence[~geometry.sky]
            confident.append(np.count_nonzero(solid >= LEAST_CONFIDENCE) / max(1, solid.size))
    findings = (
        scene.report.findings | findings | {"confident_depth_share": round(float(np.mean(confident)), 2)}
    )
    warnings = [warning for warning in (*scene.report.warnings, scene.level.warning) if warning]
    writer.finish(
        cameras=[camera.resized(source.size) for camera in scene.cameras],
        cloud=Cloud(
            np.concatenate([one.points for one in clouds]), np.concatenate([one.colours for one in clouds])
        ),
        footage=source.footage,
        first_frame=source.first_frame,
        fps=source.fps,
        solver_to_world=solver_to_world if scene.solver_to_world is None else scene.solver_to_world,
        report=replace(scene.report, findings=findings, warnings=warnings),
        colour_space=source.colour_space,
        fingerprints=source.fingerprints,
        bars=source.bars,
    )
    remeasured(open_shot(writer.folder)).save()


def remeasured(shot: Shot) -> Shot:
    """With the findings that depend on its place in the world brought up to date."""
    first = shot.cameras[0]
    pitch, roll = pitch_and_roll(first)
    path = np.array([camera.position for camera in shot.cameras])
    figures = {
        "focal_mm": first.intrinsics[0, 0] / shot.picture.size[0] * SENSOR_WIDTH_MM,
        "camera_height_m": first.position[2],
        "pitch_degrees": pitch,
        "roll_degrees": roll,
        "path_length_m": np.linalg.norm(np.diff(path, axis=0), axis=1).sum(),
    }
    findings = shot.report.findings | {name: round(float(value), 2) + 0.0 for name, value in figures.items()}
    return replace(shot, report=replace(shot.report, findings=findings))


def _surfaces(
    camera: Camera,
    geometry: Geometry,
    picture: Array | None,
    ground: Plane | None,
    path: Array,
    height: float,
    most: int,
) -> Cloud:
    """Only what is confident and still, and the ground."""
    depth = np.where(geometry.sky, np.float32(1e6 * height), geometry.depth)
    points = camera.unproject(depth).reshape(-1, 3)
    # Pixels that straddle an edge in depth would float between its two sides.
    sure = (geometry.confidence >= LEAST_CONFIDENCE) & (np.hypot(*np.gradient(np.log(depth))) < STEEPEST_STEP)
    sure = sure.ravel() | (ground is not None and np.abs(ground.height(points)) < 0.01 * height)
    chosen = np.flatnonzero(sure & ~(geometry.sky | geometry.moving).ravel())
    chosen = np.random.default_rng(0).permutation(chosen)[:most]
    # The camera passed through here, so it is air.
    chosen = chosen[
        np.linalg.norm(points[chosen] - nearest_viewpoints(points[chosen], path), axis=1) > 0.25 * height
    ]
    colours = (
        np.full(points.shape, 160)
        if picture is None
        else resize_nearest(picture, geometry.size).reshape(-1, 3)
    )
    return Cloud(points[chosen], colours[chosen])
