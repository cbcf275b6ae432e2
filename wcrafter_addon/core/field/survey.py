"""What holds for a whole shot: its range of depth, how far particles are drawn, and its surfaces.

All of it comes from fixed frames of the shot, so it is the same whichever frames are rendered.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.arrays import Array, resize_nearest
from ..shot import Geometry, Shot
from ..shot.camera import Camera
from .surfaces import HeightMap, height_map, level_triangles

_SAMPLE_SIZE = (96, 160)  # floors and ceilings are seen edge-on, so rows matter more than columns
_NEAREST_RANGE_M, _FARTHEST_RANGE_M = 3.0, 40.0
_MOST_SAMPLES = 40
_REMEMBERED = 4


@dataclass(frozen=True, eq=False)
class Survey:
    samples: list[tuple[Camera, Geometry]]

    @cached_property
    def _depths(self) -> Array:
        return np.concatenate([geometry.depth.ravel() for _, geometry in self.samples])

    @cached_property
    def inverse_depth_range(self) -> tuple[float, float]:
        """Black and white of the depth passes: the paper's percentiles, over the shot instead of a frame."""
        black, white = np.percentile(1 / self._depths, [2, 98]).tolist()
        return black, max(white, 1.25 * black, 1e-6)  # a flat wall has no range of its own to stretch

    @cached_property
    def range_m(self) -> float:
        """How far particles are drawn one by one: less in a close-up, more through a long lens."""
        camera = self.samples[0][0]
        magnification = max(1.0, float(camera.intrinsics[0, 0]) / max(camera.size))
        backdrop = np.percentile(np.minimum(self._depths, 1e4), 80)
        return float(np.clip(2 * backdrop, _NEAREST_RANGE_M, _FARTHEST_RANGE_M * magnification))

    @cached_property
    def surfaces(self) -> HeightMap:
        """The top of what the footage shows near the camera's path: ground, steps, bonnets and roofs."""
        seen = [level_triangles(camera, geometry, 1.2 * self.range_m) for camera, geometry in self.samples]
        tops = height_map(np.concatenate(seen), self.range_m / 300)
        return replace(tops, heights=np.maximum(tops.heights, self._floor_z()))

    def _floor_z(self) -> float:
        """Where particles end if no surface was seen: the ground, or lower where the view goes lower."""
        heights = np.concatenate(
            [
                camera.unproject(np.where(geometry.sky, 0, geometry.depth))[~geometry.sky, 2]
                for camera, geometry in self.samples
            ]
        )
        floor_z = min(0.0, float(np.percentile(heights, 1))) if len(heights) else np.inf
        return floor_z if floor_z < min(camera.position[2] for camera, _ in self.samples) else -np.inf


_surveys: dict[str, Survey] = {}


def survey(shot: Shot) -> Survey:
    """Remembered, because the viewport makes a new field after every change of a key."""
    shot = shot.picture
    key = shot.identity
    if key not in _surveys:
        if len(_surveys) == _REMEMBERED:
            del _surveys[next(iter(_surveys))]
        _surveys[key] = Survey([_sample(shot, frame) for frame in _sampled_frames(shot)])
    return _surveys[key]


def _sampled_frames(shot: Shot) -> list[int]:
    """A few, and more the farther the camera travels."""
    travel_m = np.linalg.norm(np.diff([camera.position for camera in shot.cameras], axis=0), axis=1).sum()
    count = int(np.clip(travel_m / 15, 6, _MOST_SAMPLES))
    return np.unique(np.linspace(shot.frames[0], shot.frames[-1], count).round().astype(int)).tolist()


def _sample(shot: Shot, frame: int) -> tuple[Camera, Geometry]:
    full = shot.geometry(frame)
    size = min(full.size[0], _SAMPLE_SIZE[0]), min(full.size[1], _SAMPLE_SIZE[1])
    maps = (resize_nearest(image, size) for image in (full.depth, full.confidence, full.moving))
    return shot.camera(frame).resized(size), Geometry(*maps)
