"""Makes depth, whatever its source, agree with the classes: the sky is where they say, and subjects stand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..base.arrays import Array, resize_nearest
from .camera import Camera
from .classes import LOOSE, Classes
from .geometry import Geometry
from .layout import floor_nearness, standing_nearness
from .planes import Plane
from .report import DepthSource
from .subjects import Appearances, subject_nearness

_BLIND_TO_SUBJECTS = ("guessed", "measured", "blender")


@dataclass(frozen=True, eq=False)
class Dresser:
    """In the solver's coordinates. Frames are indexed from 0."""

    cameras: Sequence[Camera]
    grounds: Sequence[Plane]  # under each camera
    classes_at: Callable[[int], Classes]
    appearances: Sequence[Appearances]
    source: DepthSource
    metres_per_unit: float
    fps: float

    def __call__(self, index: int, geometry: Geometry) -> Geometry:
        classes, size = self.classes_at(index), geometry.size
        alpha, slots, sky = (
            resize_nearest(classes.stored[name], size) for name in ("subject_alpha", "subject_slots", "sky")
        )
        sky, is_subject = (sky > 127) & (alpha <= 127), (alpha > 127) & (slots < LOOSE)
        depth, confidence, moving = geometry.depth.copy(), geometry.confidence, geometry.moving
        if (missed := geometry.sky & ~sky).any():
            standing = standing_nearness(self.cameras[index].resized(size), self.grounds[index], classes)
            depth[missed], confidence = 1 / standing[missed], confidence * ~missed
        if self.source in _BLIND_TO_SUBJECTS and classes.subjects:
            nearness = [1.0, *(self._placed[index].get(number, np.nan) for number, _ in classes.subjects)]
            own = np.take(1 / np.array(nearness, np.float32), slots % LOOSE)
            # What the artist has modelled may be the subject itself.
            is_subject &= own < (depth if self.source == "blender" else np.inf)
            depth, confidence = np.where(is_subject, own, depth), confidence * ~is_subject
            moving = moving | is_subject
        depth[sky] = np.inf
        return Geometry(depth, confidence, moving & ~sky)

    @cached_property
    def _placed(self) -> list[dict[int, float]]:
        def ground_nearness(index: int, foot: Array) -> float:
            camera = self.cameras[index].resized((1, 1))
            return float(floor_nearness(camera, self.grounds[index], camera.rays(foot)))

        return subject_nearness(
            self.appearances, self.cameras, ground_nearness, self.metres_per_unit, self.fps
        )
