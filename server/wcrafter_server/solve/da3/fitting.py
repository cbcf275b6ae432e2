"""The network's depth against the tracks that stand still: the scale that fits it, and what is left."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.shot.camera import Camera

from ..classical.landmarks import locate
from ..classical.tracks import Tracks
from .prediction import Prediction

_FEWEST_TRACKS = 8
_KEY_TRAVEL = 1 / 16  # of the picture's longer side, between the frames that are compared
_FEWEST_SPANS = 6
_MOST_ERROR_PX, _LEAST_PARALLAX_PX = 0.7, 4.0  # of a track whose distance counts as measured


@dataclass(frozen=True, eq=False)
class DepthFit:
    scales: Array  # for each frame, from the network's depth to the cameras' unit
    mismatch: float  # the share by which the median track's depth still differs


@dataclass(frozen=True, eq=False)
class Probes:
    """The tracks, with the network's depth under each. It is nan on the sky."""

    tracks: Tracks
    depths: list[Array]
    keys: list[int]

    @classmethod
    def of(cls, prediction: Prediction, tracks: Tracks, size: Size) -> "Probes":
        depths = []
        for index, pixels in enumerate(tracks.pixels):
            depth = prediction.map_at(index).depth
            columns, rows = ((pixels / size).clip(0, 0.9999) * depth.shape[::-1]).astype(int).T
            under = depth[rows, columns].astype(float)
            depths.append(np.where(np.isfinite(under) & (under > 0), under, np.nan))
        return cls(
            tracks, depths, tracks.spaced(max(size) * _KEY_TRAVEL, max(1, len(depths) // _FEWEST_SPANS))
        )

    def slip_px(self, cameras: list[Camera], scales: Array) -> float | None:
        """How far the median track strays from a point that this depth pins under it. Cover slips as far."""
        slips = [np.empty(0)]
        for first, second in pairwise(self.keys):
            rows, later_rows = self.tracks.shared(first, second)
            seen = cameras[second].project(self._points(first, cameras[first], scales[first])[rows])[0]
            slips.append(np.linalg.norm(seen - self.tracks.pixels[second][later_rows], axis=1))
        known = np.concatenate(slips)
        known = known[np.isfinite(known)]
        return float(np.median(known)) if len(known) >= _FEWEST_TRACKS else None

    def fitted(self, cameras: list[Camera], has_parallax: bool) -> DepthFit:
        """Every frame is scaled to the same fixed points, so the network's flicker goes and nothing drifts.

        With parallax they are triangulated. Without, each stays where the frame that first saw it put it.
        """
        points = np.full((len(self.tracks.lifetimes), 3), np.nan)
        if has_parallax:
            marks = locate(self.tracks, {key: cameras[key] for key in self.keys})
            marks = marks.select((marks.error_px < _MOST_ERROR_PX) & (marks.parallax_px > _LEAST_PARALLAX_PX))
            points[marks.ids] = marks.points
        log_scales, misses, last = {}, [], 0.0
        for index, (camera, ids) in enumerate(zip(cameras, self.tracks.ids, strict=True)):
            ratios = camera.to_camera(points[ids])[:, 2] / self.depths[index]
            logs = np.log(ratios[ratios > 0])
            if len(logs) >= _FEWEST_TRACKS:
                last = log_scales[index] = float(np.median(logs))
                misses.append(np.median(np.abs(logs - last)))
            if not has_parallax:
                log_scales[index] = last
                fresh = np.isnan(points[ids, 0])
                points[ids[fresh]] = self._points(index, camera, np.exp(last))[fresh]
        known = log_scales or {0: 0.0}
        scales = np.exp(np.interp(np.arange(len(cameras)), list(known), list(known.values())))
        return DepthFit(scales, float(np.expm1(np.median(misses or 0))))

    def _points(self, index: int, camera: Camera, scale: float) -> Array:
        in_camera = camera.rays(self.tracks.pixels[index]) * (scale * self.depths[index])[:, None]
        return in_camera @ camera.rotation + camera.position
