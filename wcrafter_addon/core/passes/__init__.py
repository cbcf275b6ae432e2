"""Passes: all that an engine knows of the scene and the weather, a frame at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..base.arrays import Array, Size, resize_linear
from ..base.frames import frames_within
from ..field.simulation import ParticleField
from ..field.stage import Step
from ..field.surfaces import shelter_map
from ..field.survey import survey
from ..shot import Geometry, Shot
from ..shot.camera import Camera
from ..shot.classes import Classes, classes_from_geometry
from ..shot.raster import triangle_depth
from ..weather.controls import Weather
from ..weather.timeline import Obstacles, Timeline
from .control_pass import control_profile, depth_pass, lifted
from .modelled import Modelled, merge
from .picture_profile import picture_profile
from .projection import ProjectedParticles, project
from .regions import Masked, masked, multiplier_map, treated_classes, treated_geometry
from .stamps import Profile, Stamps, draw_stamps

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
    def _shots_geometry(self) -> Geometry:
        return self.passes.shot.geometry(self.number)

    @cached_property
    def shots_classes(self) -> Classes:
        """Without the regions, whose masks are known only for the frames that are rendered."""
        return self.passes.shot.classes(self.number) or classes_from_geometry(
            self.camera, self._shots_geometry
        )

    @cached_property
    def regions(self) -> Masked:
        regions = self.passes.timeline.regions
        return masked(regions, self.shots_classes, self.obstacles.region_masks) if regions else ()

    @cached_property
    def _directed_classes(self) -> Classes:
        return treated_classes(self.shots_classes, self.regions)

    @cached_property
    def _directed_geometry(self) -> Geometry:
        if not self.regions:
            return self._shots_geometry
        return treated_geometry(self._shots_geometry, self.camera, self._directed_classes, self.regions)

    @cached_property
    def modelled(self) -> Modelled | None:
        if self.obstacles.cg is None and self.obstacles.shapes is None:
            return None
        return merge(self.obstacles, self.camera, self._directed_geometry, self._directed_classes)

    @property
    def geometry(self) -> Geometry:
        return self.modelled.geometry if self.modelled else self._directed_geometry

    @property
    def classes(self) -> Classes:
        return self.modelled.classes if self.modelled else self._directed_classes

    def scale(self, name: str) -> Array | None:
        """One of the regions' multipliers over the picture. None where it is 1 throughout."""
        return multiplier_map(self.regions, name, self.number)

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
        return self.stamps_alpha(stamps, size)

    def stamps_alpha(self, stamps: Stamps, size: Size) -> Array:
        alpha = draw_stamps(stamps, size, self.occluder_depth)
        if (scale := self.scale("particles")) is not None:
            alpha = 1 - (1 - alpha) ** resize_linear(scale, size)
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
