"""The large planes in a point cloud."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array

TRIALS = 1500
MOST_POINTS = 3000


@dataclass(frozen=True, eq=False)
class Plane:
    normal: Array  # unit, towards the cameras
    offset: float
    share: float = 0.0  # of the points, on it
    share_behind: float = 0.0

    def height(self, points: Array) -> Array:
        return points @ self.normal + self.offset


def nearest_viewpoints(points: Array, positions: Array) -> Array:
    positions = positions[:: len(positions) // 200 + 1]
    return positions[((positions**2).sum(axis=1) - 2 * points @ positions.T).argmin(axis=1)]


def large_planes(points: Array, positions: Array, rough_up: Array, most: int = 5) -> list[Plane]:
    """By RANSAC, largest first. Half the trials start low down, since a bare road has few points."""
    random = np.random.default_rng(0)
    points = random.permutation(points)[:MOST_POINTS].astype(np.float64)
    viewpoints = nearest_viewpoints(points, positions)
    ranges = np.linalg.norm(points - viewpoints, axis=1) + 1e-12
    lowness = np.clip((viewpoints - points) @ rough_up / ranges, 0.02, 0.4) ** 2

    def closeness(normals: Array, offsets: Array, rows: Array) -> Array:
        """Heights over the planes, in tolerances: the nearer of a share of the range and of the clearance."""
        clearance = np.abs(normals @ viewpoints[rows].T + offsets[:, None])
        return (normals @ points[rows].T + offsets[:, None]) / (
            np.minimum(0.05 * clearance, 0.012 * ranges[rows]) + 1e-12
        )

    planes: list[Plane] = []
    everything = free = np.arange(len(points))
    while len(planes) < most and len(free) >= 12:
        low = random.choice(free, (3, TRIALS // 2), p=lowness[free] / lowness[free].sum())
        first, second, third = points[np.hstack([low, random.choice(free, (3, TRIALS // 2))])]
        normals = np.cross(second - first, third - first)
        lengths = np.linalg.norm(normals, axis=1)
        if not lengths.any():
            break
        normals = normals[lengths > 0] / lengths[lengths > 0, None]
        offsets = -(normals * first[lengths > 0]).sum(axis=1)
        best = np.maximum(1 - closeness(normals, offsets, free[:1000]) ** 2, 0).sum(axis=1).argmax()
        normal, offset = normals[best], offsets[best]
        for _ in range(6):
            weights = np.maximum(1 - (closeness(normal[None], offset[None], free)[0] / 1.5) ** 2, 0) + 1e-12
            centre = np.average(points[free], axis=0, weights=weights)
            normal = np.linalg.eigh((points[free] - centre).T * weights @ (points[free] - centre))[1][:, 0]
            normal *= 1 if np.median((positions - centre) @ normal) > 0 else -1
            offset = -normal @ centre
        heights = closeness(normal[None], offset[None], everything)[0]
        share = np.count_nonzero(np.abs(heights[free]) < 1) / len(points)
        if share * len(points) < 12 or share < 0.02:
            break
        planes.append(Plane(normal, float(offset), share, float(np.mean(heights < -5))))
        free = free[np.abs(heights[free]) > 2]
    return planes
