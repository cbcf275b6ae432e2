"""A frame with its camera, and what is known of each of its pixels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.layout import floor_nearness
from wcrafter_addon.core.shot.planes import Plane

from ...base.edges import EdgeSmoother
from ..lens import relative_pose


@dataclass(frozen=True, eq=False)
class View:
    index: int
    picture: Array
    camera: Camera

    @cached_property
    def rays(self) -> Array:
        return self.camera.rays()

    @cached_property
    def smoother(self) -> EdgeSmoother:
        return EdgeSmoother(self.picture)

    def nearness_of(self, plane: Plane | None) -> Array:
        return floor_nearness(self.camera, plane, self.rays)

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
    """float32 maps of what stands still, which can be carried from frame to frame and averaged."""

    nearness: Array  # inverse z-depth
    confidence: Array
    ground: Array  # the belief that a pixel lies on the ground's plane
