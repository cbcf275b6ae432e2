"""A frame with its camera and ground, and what is known of each of its pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.planes import Plane

from ..imaging import EdgeSmoother
from ..lens import relative_pose


@dataclass(frozen=True, eq=False)
class View:
    index: int
    picture: Array
    camera: Camera
    up: Array  # the ground's, where there is one: a slope tilts the skyline

    @cached_property
    def rays(self) -> Array:
        return self.camera.rays()

    @cached_property
    def smoother(self) -> EdgeSmoother:
        return EdgeSmoother(self.picture)

    def along(self, direction: Array) -> Array:
        """Each ray's component along a direction in the solver's axes."""
        return self.rays @ (self.camera.rotation @ direction).astype(np.float32)

    @property
    def above_horizon(self) -> Array:
        # From a height, and with an error in gravity, the sky reaches a little below it.
        return self.along(self.up) > -0.02

    def nearness_of(self, plane: Plane | None) -> Array:
        """Inverse z-depth; 0 where the plane is not seen."""
        height = float(plane.height(self.camera.position)) if plane else 0.0
        if plane is None or height <= 0:
            return np.zeros(self.picture.shape[:2], np.float32)
        return np.maximum(self.along(plane.normal) / -height, 0)

    def seen_from(self, other: Camera, nearness: Array) -> Array:
        """Where another camera sees each pixel, were it at this inverse z-depth."""
        rotation, shift = (part.astype(np.float32) for part in relative_pose(self.camera, other))
        points = self.rays @ rotation.T
        for axis in range(3):
            points[..., axis] += nearness * shift[axis]
        behind = points[..., 2] < 0.05
        points[..., 2][behind] = 1
        pixels = other.to_pixels(points)
        pixels[behind] = -1e4
        return pixels


@dataclass(frozen=True, eq=False)
class DepthLayers:
    """float32 maps, which can be carried from frame to frame and averaged."""

    nearness: Array  # inverse z-depth of what stands still
    confidence: Array
    ground: Array  # these three are beliefs from 0 to 1
    moving: Array
    sky: Array
