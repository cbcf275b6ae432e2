"""Where particles are kept: in boxes that follow the view and wrap at their faces.

Each particle has a box of its own, just large enough to hold what the camera sees within the particle's
reach. Wrapping keeps a uniform density uniform however the camera moves, and happens only out of sight.
Reaches spread evenly over four octaves, so the field thins with distance and has no border.
"""

from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array, transformed
from ..shot.camera import Camera

VIEW_MARGIN = 0.06  # of the picture: stamps centred this far outside still reach into it
REACH_OCTAVES = 4
_LEAST_SHARE_IN_VIEW = 0.02  # a long lens that pans gets fewer particles rather than millions


class Volume:
    """Lengths are in units of a particle's reach. The boxes keep one orientation for the whole shot."""

    def __init__(self, cameras: Sequence[Camera]) -> None:
        self.world_to_box = cameras[len(cameras) // 2].rotation
        lenses = {_lens(camera): camera for camera in cameras}
        sectors = {lens: _sector(camera) for lens, camera in lenses.items()}
        outlines = np.array([sectors[_lens(camera)][0] @ camera.rotation for camera in cameras])
        outlines = outlines @ self.world_to_box.T
        low, high = outlines.min(axis=1), outlines.max(axis=1)
        self.sides = 1.02 * (high - low).max(axis=0)
        self.centres = (low + high) / 2
        seen = np.median([volume for _, volume in sectors.values()])
        self.share_in_view = max(float(seen / self.sides.prod()), _LEAST_SHARE_IN_VIEW)

    def placed(self, unit: Array, reach_m: Array, eye: Array, index: int) -> Array:
        """World positions for coordinates (3, n) from 0 to 1 across each particle's box."""
        local = (unit - 0.5) * self.sides[:, None] + self.centres[index][:, None]
        return transformed(self.world_to_box.T, (local * reach_m).astype(np.float32)) + _column(eye)

    def wrap(self, position: Array, reach_m: Array, eye: Array, index: int) -> None:
        """Bring back, in place, the particles that have left their boxes."""
        local = transformed(self.world_to_box / self.sides[:, None], position - _column(eye))
        local /= reach_m
        local -= _column(self.centres[index] / self.sides)
        laps = np.rint(local, out=local)
        laps *= reach_m
        position -= transformed(self.world_to_box.T * self.sides, laps)


def _column(vector: Array) -> Array:
    return vector.astype(np.float32)[:, None]


def _lens(camera: Camera) -> bytes:
    return camera.intrinsics.tobytes() + camera.distortion.tobytes()


def _sector(camera: Camera) -> tuple[Array, float]:
    """Points that outline the view out to a distance of 1, in camera space, and the volume in the picture."""
    rays = _ray_grid(*camera.view_bounds(VIEW_MARGIN))
    outline = np.vstack([rays / np.linalg.norm(rays, axis=1, keepdims=True), np.zeros(3)])
    low, high = camera.view_bounds()
    solid_angle = (high - low).prod() * np.mean(np.linalg.norm(_ray_grid(low, high), axis=1) ** -3)
    return outline, float(solid_angle / 3)


def _ray_grid(low: Array, high: Array) -> Array:
    x, y = np.meshgrid(*np.linspace(low, high, 9).T)
    return np.column_stack([x.ravel(), y.ravel(), np.ones(x.size)])
