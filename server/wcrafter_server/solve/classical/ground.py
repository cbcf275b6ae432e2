"""The ground under each part of a shot: a road rises and falls, and a long solve drifts."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.planes import Plane

from .travelling import Sparse

NEAREST_POINTS = 1200


def points_near(sparse: Sparse, frame: int) -> Array:
    return sparse.points[np.argsort(np.abs(sparse.frames - frame), kind="stable")[:NEAREST_POINTS]]


def local_grounds(ground: Plane, sparse: Sparse, cameras: Sequence[Camera]) -> list[Plane]:
    """One a frame, followed outwards from where the camera's height over `ground` is best borne out."""
    stops = np.linspace(0, len(cameras) - 1, len(cameras) // 5 + 2).astype(int)

    low = (
        sparse
        if sparse.on_ground is None
        else Sparse(sparse.points[sparse.on_ground], sparse.frames[sparse.on_ground])
    )
    most = NEAREST_POINTS * len(low.points) // len(sparse.points)

    def refitted(slope: Array, stop: int) -> tuple[Array, float]:
        """A plane is slope . (camera - point) = 1, so a point's error is a share of the camera's height."""
        drops = cameras[stop].position - points_near(low, stop)[:most]
        start, scale = slope, np.linalg.norm(slope)
        for tolerance in (0.15, 0.1, 0.07, 0.05, 0.05):
            weights = np.maximum(1 - ((drops @ slope - 1) / tolerance) ** 2, 0) ** 2
            weights /= 1 + (np.linalg.norm(drops, axis=1) * scale / 15) ** 2
            upward = np.outer(start, start) / scale**2
            hold = (1 * upward + 300 * (np.eye(3) - upward)) / scale**2
            slope = np.linalg.solve(drops.T * weights @ drops + hold, weights @ drops + hold @ start)
        return slope, weights.sum()

    heights = ground.height(np.array([cameras[stop].position for stop in stops]))
    fits = [
        refitted(ground.normal / max(height, 1e-9), stop) for stop, height in zip(stops, heights, strict=True)
    ]
    best = int(np.argmax([support for _, support in fits]))
    slopes = np.array([slope for slope, _ in fits])
    for row in [*range(best + 1, len(stops)), *range(best - 1, -1, -1)]:
        previous = row - 1 if row > best else row + 1
        climb = (cameras[stops[row]].position - cameras[stops[previous]].position) @ slopes[previous]
        followed, support = refitted(slopes[previous] / max(1 + climb, 0.1), stops[row])
        if support > 1.3 * fits[row][1] or heights[row] <= 0:
            slopes[row] = followed
    normals = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    positions = np.array([camera.position for camera in cameras])
    # What is smoothed is each plane's departure from `ground`, so that the camera's own bobbing is kept.
    departures = np.column_stack([normals, 1 / np.linalg.norm(slopes, axis=1) - heights])
    departures = gaussian_filter1d(departures, 1.5, axis=0, mode="nearest")
    departures = np.column_stack([np.interp(range(len(cameras)), stops, column) for column in departures.T])
    return [
        Plane(normal, float(ground.height(position) + extra - normal @ position))
        for normal, extra, position in zip(departures[:, :3], departures[:, 3], positions, strict=True)
    ]


def settled(local: Plane, ground: Plane, camera: Camera) -> Plane:
    """`ground` itself where `local` is within the solve's error of it, so that a level road lies at z = 0."""
    height = local.height(camera.position)
    gap = abs(ground.height(camera.position) - height) / abs(height) + 4 * np.linalg.norm(
        local.normal - ground.normal
    )
    share = float(np.clip(gap / 0.25 - 1, 0, 1))
    return Plane(
        ground.normal + share * (local.normal - ground.normal),
        ground.offset + share * (local.offset - ground.offset),
    )
