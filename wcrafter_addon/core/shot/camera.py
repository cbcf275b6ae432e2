"""One frame's camera, in OpenCV's axes: x right, y down, z forward.

Pixel coordinates start at the picture's top-left corner, so the first pixel's centre is (0.5, 0.5)
and resizing only multiplies them.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from ..base.arrays import Array, Size

DISTORTION_TERMS = 8  # OpenCV's order: k1, k2, p1, p2, k3, k4, k5, k6


@dataclass(frozen=True, eq=False)
class Camera:
    size: Size
    intrinsics: Array  # 3x3, pixels
    world_to_camera: Array  # 4x4, rigid
    distortion: Array = field(default_factory=lambda: np.zeros(DISTORTION_TERMS))

    @property
    def rotation(self) -> Array:
        """World to camera: its rows are the camera's axes in the world."""
        return self.world_to_camera[:3, :3]

    @property
    def position(self) -> Array:
        return -self.rotation.T @ self.world_to_camera[:3, 3]

    def resized(self, size: Size) -> "Camera":
        scale = np.array([[size[0] / self.size[0]], [size[1] / self.size[1]], [1.0]])
        return replace(self, size=size, intrinsics=self.intrinsics * scale)

    def to_camera(self, points_world: Array) -> Array:
        return points_world @ self.rotation.T + self.world_to_camera[:3, 3]

    def to_pixels(self, points_camera: Array) -> Array:
        """(..., 3) to (..., 2), through the lens. Only points in front of the camera mean anything."""
        x, y = points_camera[..., 0] / points_camera[..., 2], points_camera[..., 1] / points_camera[..., 2]
        if self.distortion.any():
            scale, shift_x, shift_y = self._lens(x, y)
            x, y = x * scale + shift_x, y * scale + shift_y
        (fx, _, cx), (_, fy, cy) = self.intrinsics[:2].tolist()
        return np.stack([fx * x + cx, fy * y + cy], axis=-1)

    def project(self, points_world: Array) -> tuple[Array, Array]:
        """Pixels (..., 2) and z-depth (...)."""
        points = self.to_camera(points_world)
        return self.to_pixels(points), points[..., 2]

    def rays(self, pixels: Array | None = None) -> Array:
        """Camera-space directions with z = 1 through `pixels` (..., 2), or through every pixel's centre."""
        if pixels is None:
            columns, rows = (np.arange(length, dtype=np.float32) + 0.5 for length in self.size)
            u, v = np.meshgrid(columns, rows)
        else:
            u, v = pixels[..., 0], pixels[..., 1]
        (fx, _, cx), (_, fy, cy) = self.intrinsics[:2].tolist()
        seen_x, seen_y = (u - cx) / fx, (v - cy) / fy
        x, y = seen_x, seen_y
        for _ in range(12 if self.distortion.any() else 0):
            scale, shift_x, shift_y = self._lens(x, y)
            x, y = (seen_x - shift_x) / scale, (seen_y - shift_y) / scale
        return np.stack([x, y, np.ones_like(x)], axis=-1)

    def unproject(self, depth: Array) -> Array:
        """World points (height, width, 3) of a finite z-depth map of any size."""
        rays = self.resized((depth.shape[1], depth.shape[0])).rays()
        return (rays * depth[..., None]) @ self.rotation.astype(np.float32) + self.position.astype(np.float32)

    def view_bounds(self, margin: float = 0.0) -> tuple[Array, Array]:
        """The least and greatest (x/z, y/z) in the picture, each pushed out by `margin` of their span."""
        steps = np.array([(u, v) for u in (0, 0.5, 1) for v in (0, 0.5, 1)])
        slopes = self.rays(steps * self.size)[:, :2]
        low, high = slopes.min(axis=0), slopes.max(axis=0)
        return low - margin * (high - low), high + margin * (high - low)

    def _lens(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        k1, k2, p1, p2, k3, k4, k5, k6 = self.distortion.tolist()
        r2 = x * x + y * y
        scale = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        return scale, 2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
