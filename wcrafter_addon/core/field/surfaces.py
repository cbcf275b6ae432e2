"""Where weather lands and where it cannot reach, as heights seen from straight above."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, smoothstep
from ..shot import Geometry
from ..shot.camera import Camera
from ..shot.raster import rasterise_highest

_MOST_CELLS = 2048 * 1024
_SHELTER_CELL_M = 0.02


@dataclass(frozen=True, eq=False)
class HeightMap:
    heights: Array  # (rows along y, columns along x); -inf is nothing. The border's value holds outside
    corner: tuple[float, float]
    cell_m: float

    def at(self, x: Array, y: Array) -> Array:
        rows, columns = self.heights.shape
        column = ((x - self.corner[0]) / self.cell_m).clip(0, columns - 1).astype(np.intp)
        row = ((y - self.corner[1]) / self.cell_m).clip(0, rows - 1).astype(np.intp)
        return self.heights.take(row * columns + column)

    def covers(self, points: Array, clearance_m: Array | float, blur_m: float) -> Array:
        """From 0 to 1, how far points (..., 3) lie under something at least `clearance_m` above them."""
        x, y, z = np.moveaxis(points, -1, 0)
        taps = [(0.9, 0.3), (-0.3, 0.9), (-0.9, -0.3), (0.3, -0.9)]
        gaps = ((self.at(x + blur_m * dx, y + blur_m * dy) - z) / clearance_m for dx, dy in taps)
        return np.mean([smoothstep(1, 2, gap) for gap in gaps], axis=0, dtype=np.float32)


def height_map(triangles: Array, finest_cell_m: float) -> HeightMap:
    """Of world triangles (n, 3, 3)."""
    if not len(triangles):
        return HeightMap(np.full((1, 1), -np.inf, np.float32), (0, 0), 1)
    low, high = triangles[..., :2].min(axis=(0, 1)), triangles[..., :2].max(axis=(0, 1))
    cell_m = max(finest_cell_m, float(np.sqrt((high - low).prod() / _MOST_CELLS)))
    corner = low - cell_m
    columns, rows = (np.ceil((high - corner) / cell_m) + 1).astype(int).tolist()
    corners = np.dstack([(triangles[..., :2] - corner) / cell_m, np.ones(triangles.shape[:2])])
    heights = rasterise_highest(corners, triangles[..., 2], (columns, rows))
    return HeightMap(heights, (float(corner[0]), float(corner[1])), cell_m)


_last_shelters: list[tuple[Array, HeightMap]] = []


def shelter_map(triangles: Array) -> HeightMap:
    """Shelters seldom move, so the last map is kept."""
    if not _last_shelters or not np.array_equal(_last_shelters[0][0], triangles):
        _last_shelters[:] = [(triangles.copy(), height_map(triangles, _SHELTER_CELL_M))]
    return _last_shelters[0][1]


def level_triangles(camera: Camera, geometry: Geometry, within_m: float) -> Array:
    """The floors and ceilings of one depth map, as world triangles."""
    near = (geometry.depth < within_m) & ~geometry.moving
    depth = np.where(near, geometry.depth, within_m)
    points = camera.unproject(depth)
    # A plane's inverse depth is straight along rows and columns; the skirt behind an object's edge is not.
    inverse = np.pad(1 / depth, 1, mode="reflect", reflect_type="odd")
    middle = inverse[1:-1, 1:-1]
    bend = np.maximum(
        np.abs(inverse[2:, 1:-1] + inverse[:-2, 1:-1] - 2 * middle),
        np.abs(inverse[1:-1, 2:] + inverse[1:-1, :-2] - 2 * middle),
    )
    smooth = bend < 0.04 * middle
    # A guess may be a floor, but never a roof that would keep the weather out.
    trusted = near & ((geometry.confidence >= 0.5) | (points[..., 2] < camera.position[2] / 2))

    index = np.arange(depth.size).reshape(depth.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    faces = np.concatenate([np.dstack([a, b, c]), np.dstack([d, c, b])]).reshape(-1, 3)
    faces = faces[trusted.ravel()[faces].all(axis=1) & smooth.ravel()[faces].any(axis=1)]
    triangles = points.reshape(-1, 3)[faces]
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    return triangles[np.abs(normals[:, 2]) > 0.6 * np.linalg.norm(normals, axis=1)]
