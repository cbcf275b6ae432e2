"""A triangle rasteriser, for holdouts seen from the camera and for roofs seen from above."""

import numpy as np

from ..base.arrays import Array, Size, batches, expand_runs
from .camera import Camera

_PIXELS_AT_ONCE = 1 << 21


def rasterise_highest(corners: Array, values: Array, size: Size) -> Array:
    """The greatest value/w of any triangle at each pixel's centre; -inf where there is none.

    `corners` (n, 3, 3) are homogeneous pixels (x w, y w, w) and `values` (n, 3) belong to them. In this
    form a triangle that reaches behind the camera needs no clipping.
    """
    width, height = size
    corners = corners.astype(np.float64)
    edges = np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1))
    volume = (edges[:, 0] * corners[:, 0]).sum(axis=1)
    in_front = corners[..., 2] > 0
    drawn = (np.abs(volume) > 1e-12) & in_front.any(axis=1)
    edges = edges[drawn] / volume[drawn, None, None]
    planes = (edges * values[drawn, :, None]).sum(axis=1)

    bounded = in_front[drawn].all(axis=1)[:, None]
    flat = corners[drawn, :, :2] / np.where(bounded, corners[drawn, :, 2], 1)[..., None]
    first = np.where(bounded, np.ceil(flat.min(axis=1) - 0.5), 0).clip(0, size).astype(np.intp)
    stop = np.where(bounded, np.floor(flat.max(axis=1) + 0.5), size).clip(0, size).astype(np.intp)
    area = (stop - first).prod(axis=1)

    image = np.full(width * height, -np.inf, np.float32)
    for batch in batches(area, _PIXELS_AT_ONCE):
        triangle, row = expand_runs(np.where(area[batch], stop[batch, 1] - first[batch, 1], 0))
        triangle += batch.start
        row += first[triangle, 1]
        left, right = _spans(edges[triangle], row + 0.5, width)
        span, column = expand_runs(np.maximum(right - left, 0))
        column += left[span]
        plane = planes[triangle]
        value = plane[span, 0] * (column + 0.5) + (plane[:, 1] * (row + 0.5) + plane[:, 2])[span]
        np.maximum.at(image, row[span] * width + column, value.astype(np.float32))
    return image.reshape(height, width)


def _spans(edges: Array, y: Array, width: int) -> tuple[Array, Array]:
    """The columns of each row where all three edge functions are positive."""
    slope = np.where(edges[..., 0] == 0, 1e-30, edges[..., 0])
    # The small allowance closes cracks between triangles that share an edge.
    crossing = -(edges[..., 1] * y[:, None] + edges[..., 2] + 1e-9) / slope
    left = np.ceil(np.where(slope > 0, crossing, 0).max(axis=1) - 0.5)
    right = np.floor(np.where(slope < 0, crossing, width).min(axis=1) + 0.5)
    return left.clip(0, width).astype(np.intp), right.clip(0, width).astype(np.intp)


def triangle_depth(triangles: Array, camera: Camera) -> Array:
    """z-depth of world triangles (n, 3, 3) through the camera's lens; inf where there is none."""
    low, high = camera.view_bounds()
    scale = camera.size / (high - low)
    pinhole = np.array([[scale[0], 0, -scale[0] * low[0]], [0, scale[1], -scale[1] * low[1]], [0, 0, 1]])
    corners = camera.to_camera(triangles) @ pinhole.T
    inverse_depth = rasterise_highest(corners, np.ones(corners.shape[:2]), camera.size)
    if camera.distortion.any():
        at = ((camera.rays()[..., :2] - low) * scale).astype(np.intp).clip(0, np.array(camera.size) - 1)
        inverse_depth = inverse_depth[at[..., 1], at[..., 0]]
    with np.errstate(divide="ignore"):
        return 1 / np.maximum(inverse_depth, 0)
