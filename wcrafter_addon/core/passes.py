"""Passes: all that an engine knows of the scene and the weather, a frame at a time."""

import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from .arrays import Array, Size, resize_linear
from .camera import Camera
from .control_pass import control_profile, depth_pass, lifted
from .controls import Weather
from .errors import WCrafterError
from .field.simulation import ParticleField
from .field.stage import Step
from .files import (
    read_arrays,
    read_document,
    refuse_existing,
    relative_reference,
    whole,
    write_arrays,
    write_document,
)
from .frames import format_frames, frames_within, parse_frames
from .picture_profile import picture_profile
from .progress import Progress, unreported
from .projection import ProjectedParticles, project
from .raster import triangle_depth
from .shot import Geometry, Shot, open_shot
from .stamps import Profile, draw_stamps
from .surfaces import shelter_map
from .survey import survey
from .timeline import DEFAULT_STACK, Obstacles, Timeline

VERSION = 1
INDEX = "passes.json"
# The controls that the built-in operators and the projection read.
FIELD_CONTROLS = (
    *("severity", "snow", "density", "particle_size", "flutter", "splashes"),
    *("wind_speed", "wind_direction", "gusts", "turbulence", "turbulence_scale"),
    *("shutter_angle", "aperture", "focus_distance", "gravity_alignment", "camera_projection", "particles"),
)
_ROOF_CLEARANCE_M = 0.6
_DEPTH_ERROR = 0.04  # of the distance; more than this must separate a surface from a roof over it


@dataclass(frozen=True, eq=False)
class PassFrame:
    """Each part is made when it is first read."""

    passes: "Passes"
    number: int

    @property
    def camera(self) -> Camera:
        return self.passes.shot.camera(self.number)

    @cached_property
    def geometry(self) -> Geometry:
        return self.passes.shot.geometry(self.number)

    @cached_property
    def weather(self) -> Weather:
        return self.passes.timeline.at(self.number)

    @cached_property
    def particles(self) -> ProjectedParticles:
        return self.passes.particles(self.number)

    @cached_property
    def obstacles(self) -> Obstacles:
        return self.passes.timeline.obstacles(self.number)

    @property
    def range_m(self) -> float:
        """How far particles are drawn one by one."""
        return survey(self.passes.shot).range_m

    @property
    def matte(self) -> Array | None:
        return self.obstacles.matte

    @cached_property
    def occluder_depth(self) -> Array:
        """The scene's depth with the holdouts in it."""
        if self.obstacles.holdouts is None:
            return self.geometry.depth
        holdouts = triangle_depth(self.obstacles.holdouts, self.camera.resized(self.geometry.size))
        return np.minimum(self.geometry.depth, holdouts)

    @cached_property
    def sheltered(self) -> Array | None:
        """From 0 to 1 at the geometry's size: the surfaces that a roof or a shelter keeps dry and bare."""
        depth = np.where(self.geometry.sky, 1, self.geometry.depth)
        points = self.camera.unproject(depth)
        roofs = survey(self.passes.shot).surfaces
        cover = roofs.covers(points, _ROOF_CLEARANCE_M + _DEPTH_ERROR * depth, roofs.cell_m)
        if self.obstacles.shelters is not None:
            cover = np.maximum(cover, shelter_map(self.obstacles.shelters).covers(points, 0.15, 0.08))
        cover[self.geometry.sky] = 0
        return cover if cover.any() else None

    def particle_alpha(self, size: Size, profile: Profile | None = None) -> Array:
        stamps = (profile or picture_profile)(self.particles, size, self.weather, self.range_m)
        alpha = draw_stamps(stamps, size, self.occluder_depth)
        return alpha if self.matte is None else alpha * (1 - resize_linear(self.matte, size))

    def depth_image(self, size: Size) -> Array:
        return depth_pass(self.geometry.depth, survey(self.passes.shot).inverse_depth_range, size)

    def with_particles(self, depth_image: Array) -> Array:
        size = depth_image.shape[1], depth_image.shape[0]
        return lifted(depth_image, self.particle_alpha(size, control_profile), self.weather)


@dataclass(frozen=True, eq=False)
class Passes:
    shot: Shot
    timeline: Timeline
    frames: range
    particles: Callable[[int], ProjectedParticles]

    def frame(self, number: int) -> PassFrame:
        return PassFrame(self, number)

    def control(self, number: int, size: Size, particles: bool = True) -> Array:
        """The video model's control, from 0 to 1."""
        frame = self.frame(number)
        image = frame.depth_image(size)
        return frame.with_particles(image) if particles else image


def simulate_passes(shot: Shot, timeline: Timeline, frames: range | None = None) -> Passes:
    """Frames are simulated as they are read: in any order, and fastest in sequence."""
    timeline = replace(timeline, obstacles=lru_cache(maxsize=2)(timeline.obstacles))
    field = ParticleField(shot, timeline)
    return Passes(
        shot,
        timeline,
        frames_within(frames, shot.frames, "shot"),
        lambda number: project(field.at(number), Step(field.stage, number)),
    )


def bake_passes(
    passes: Passes,
    folder: Path,
    progress: Progress = unreported,
    overwrite: bool = False,
    reuse: Path | None = None,
) -> int:
    """Write finished passes for a server job, and return how many frames had to be simulated.

    `reuse` names an earlier bake. Its frames are copied wherever their particles would be the same.
    """
    refuse_existing(folder, overwrite)
    if folder.exists() and any(folder.iterdir()) and not (folder / INDEX).is_file():
        raise WCrafterError(f"{folder} does not hold passes, so it is not replaced. Choose another name.")
    with whole(folder) as draft:
        draft.mkdir()
        obstacle_files: dict[str, dict[str, str]] = {}
        field_key, simulated = _field_key(passes), 0
        earlier = _reusable_frames(reuse, field_key)
        for done, number in enumerate(passes.frames):
            progress("Simulating", done / len(passes.frames))
            files = obstacle_files[str(number)] = _write_obstacles(passes.timeline.obstacles(number), draft)
            if reuse and earlier.get(number) == files.get("shelters", ""):
                shutil.copyfile(_particle_file(reuse, number), _particle_file(draft, number))
            else:
                write_arrays(_particle_file(draft, number), vars(passes.particles(number)))
                simulated += 1
        content = {
            "shot": relative_reference(passes.shot.folder, draft),
            "solver_to_world": passes.shot.solver_to_world.tolist(),
            "frames": format_frames(passes.frames),
            "timeline": passes.timeline.to_json(),
            "obstacles": obstacle_files,
            "field_key": field_key,
        }
        write_document(draft / INDEX, VERSION, content)
    return simulated


def _particle_file(folder: Path, number: int) -> Path:
    return folder / f"{number:04d}.npz"


def _field_key(passes: Passes) -> str | None:
    """A hash of all that decides the projected particles, bar the shelters; None where a script has a say."""
    if not set(passes.timeline.stack) <= set(DEFAULT_STACK):
        return None
    timeline = passes.timeline.to_json()
    timeline["controls"] = {name: timeline["controls"][name] for name in FIELD_CONTROLS}
    return hashlib.sha256(repr((passes.shot.identity, timeline)).encode()).hexdigest()


def _reusable_frames(folder: Path | None, field_key: str | None) -> dict[int, str]:
    """Each frame of an earlier bake of the same field, with the name of its shelters' file."""
    if not (folder and field_key and (folder / INDEX).is_file()):
        return {}
    index = read_document(folder / INDEX, VERSION, "passes")
    if index["field_key"] != field_key:
        return {}
    return {int(number): files.get("shelters", "") for number, files in index["obstacles"].items()}


def _write_obstacles(obstacles: Obstacles, folder: Path) -> dict[str, str]:
    """Named by content, so that what stands still is stored once."""
    files = {}
    for name, array in vars(obstacles).items():
        if array is not None:
            files[name] = f"{name}-{hashlib.sha256(array.tobytes()).hexdigest()[:16]}.npz"
            if not (folder / files[name]).exists():
                write_arrays(folder / files[name], {name: array})
    return files


def open_passes(folder: Path) -> Passes:
    index = read_document(folder / INDEX, VERSION, "passes")

    def obstacles(number: int) -> Obstacles:
        files = index["obstacles"].get(str(number), {})
        return Obstacles(**{name: read_arrays(folder / file)[name] for name, file in files.items()})

    return Passes(
        open_shot(folder / index["shot"]).placed(index["solver_to_world"]),
        replace(Timeline.from_json(index["timeline"]), obstacles=obstacles),
        parse_frames(index["frames"]),
        lambda number: ProjectedParticles(**read_arrays(_particle_file(folder, number))),
    )
