"""The ground under each part of a shot: a road rises and falls, and a long solve drifts."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import unit
from wcrafter_addon.core.shot.planes import Plane

from .travelling import Sparse

NEAREST_POINTS = 1200
_STRETCHES, _FEWEST_GROUND_POINTS, _MOST_GROUND_POINTS = 5, 12, 250
_SEEN_WITHIN, _FEWEST_STEADY = 1.5, 3  # stretches
_STIFFNESS, _STIFFNESS_AMONG_ALL = 30, 300  # against tilting; more where points may be of any class
_NEAR_HEIGHTS = 20  # camera heights: farther ground says little of the ground under the camera
_GROUND_ROUGHNESS, _TILT_COST = 0.03, 5.0
_GROUND_BEND = 0.035  # how far ground may leave its plane, for each unit of distance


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

    stiffness = _STIFFNESS_AMONG_ALL if sparse.on_ground is None else _STIFFNESS

    def refitted(slope: Array, stop: int) -> tuple[Array, float]:
        """A plane is slope . (camera - point) = 1, so a point's error is a share of the camera's height."""
        drops = cameras[stop].position - points_near(low, stop)[:most]
        start, scale = slope, np.linalg.norm(slope)
        for tolerance in (0.15, 0.1, 0.07, 0.05, 0.05):
            weights = np.maximum(1 - ((drops @ slope - 1) / tolerance) ** 2, 0) ** 2
            weights /= 1 + (np.linalg.norm(drops, axis=1) * scale / 15) ** 2
            upward = np.outer(start, start) / scale**2
            hold = (1 * upward + stiffness * (np.eye(3) - upward)) / scale**2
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


def heights_over_ground(
    cameras: Sequence[Camera], sparse: Sparse, ground: Plane
) -> tuple[Array, Array, Array]:
    """The stretches at whose start it can be told, the heights, and their doubts as shares of them."""
    if sparse.on_ground is None:
        return np.empty(0), np.empty(0), np.empty(0)
    # Up as the camera has it, since a road climbs and banks, and a solve may bend.
    own_up = unit(np.mean([camera.rotation @ ground.normal for camera in cameras], axis=0))
    path = np.array([camera.position for camera in cameras])
    travelled = np.linalg.norm(np.diff(path, axis=0, prepend=path[:1]), axis=1).cumsum()
    stretches = travelled / (travelled[-1] or 1) * _STRETCHES
    seen_from = np.interp(sparse.frames, range(len(cameras)), stretches)
    found = []
    for stretch in range(_STRETCHES):
        camera = cameras[np.abs(stretches - stretch).argmin()]
        drops = (
            camera.position - sparse.points[sparse.on_ground & (np.abs(seen_from - stretch) <= _SEEN_WITHIN)]
        )
        if measured := _height_over(drops, camera.rotation.T @ own_up):
            found.append((stretch, *measured))
    return tuple(np.reshape(found, (-1, 3)).T)


def _height_over(drops: Array, up: Array) -> tuple[float, float] | None:
    """Over a plane that may tilt a little. `drops` lead from the ground's points to the camera."""
    # The nearest, since a track that slides along a painted line seems far off and deep down.
    drops = drops[np.argsort(np.linalg.norm(drops, axis=1), kind="stable")[:_MOST_GROUND_POINTS]]
    if len(drops):
        drops = drops[np.linalg.norm(drops, axis=1) < _NEAR_HEIGHTS * np.median(drops @ up)]
    if len(drops) < _FEWEST_GROUND_POINTS:
        return None
    below, height = drops @ up, np.median(drops @ up)
    across = (drops - np.outer(below, up)) / height
    doubts = np.hypot(_GROUND_ROUGHNESS, _GROUND_BEND * np.linalg.norm(across, axis=1))
    doubt = np.sort(doubts)[:_FEWEST_GROUND_POINTS].mean()
    terms, fit = np.column_stack([np.ones(len(below)), across]), np.array([height, 0, 0, 0])
    for _ in range(8):
        weights = (doubt / doubts) ** 2 / (1 + ((terms @ fit - below) / (_GROUND_ROUGHNESS * height)) ** 2)
        fit = np.linalg.solve(
            terms.T * weights @ terms + np.diag([0, *[_TILT_COST] * 3]), weights * below @ terms
        )
    return (float(fit[0]), float(doubt)) if fit[0] > 0 else None


def under_first_camera(ground: Plane, cameras: Sequence[Camera], sparse: Sparse) -> Plane:
    """The scale rests on the first camera's height, and a road may have left the plane of its whole there."""
    stretches, heights, doubts = heights_over_ground(cameras, sparse, ground)
    height = ground.height(cameras[0].position)
    own = heights[0] if 0 in stretches else height
    # The ground under the first camera is seldom seen, but what it passes over later is. While it keeps its
    # height, as on a car or a shoulder, that measures it better.
    for count in range(_FEWEST_STEADY, len(heights) + 1):
        steady = np.average(heights[:count], weights=doubts[:count] ** -2)
        if (np.abs(heights / steady - 1) < doubts + _GROUND_ROUGHNESS)[:count].all():
            own = steady
    if abs(own / height - 1) < _GROUND_ROUGHNESS:
        return ground
    return Plane(ground.normal, ground.offset + float(own - height))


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
