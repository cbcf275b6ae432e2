"""The ground's small ups and downs, which decide where puddles stand and snow lies first."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep
from wcrafter_addon.core.shot.classes import GROUND

from ...base.images import dot, resize, slopes, to_pixels
from .noise import NoiseUse, noise
from .scene import NEAREST_M, Scene

_DRIFT_M, _WIDE_VIEW_M, _WIDE_GROWTH = 0.9, 40, 0.4  # seen from 1 m; in wider views they grow faster
_FOREGROUND = 4  # times `near_m`: a vista behind it does not make its drifts larger
_SHRINK = 0.27  # from each octave to the next
_COARSE_OCTAVES = 2
_RESOLVED = (0.7, 0.2)  # a pixel's span over a feature's size: what is finer than the pixels would shimmer
_DRAWN_OUT, _WORN_SMOOTH = 9, 0.15  # by traffic: how many times, and the share lost by each finer octave
_MOTION_PX = 48
_LEAST_GROUND, _ABOVE_THE_GROUND = 0.1, 0.05


class Terrain:
    """Octaves of noise on the world's x and y, from drifts down to grains, at the fine size."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._made: dict[tuple[int, bool], Array] = {}

    def height(self, weights: Sequence[float]) -> Array:
        """The octaves, each of unit variance, summed with these weights."""
        return self._sum(weights, False)

    def relief(self, weights: Sequence[float]) -> Array:
        """The light on their slopes."""
        return self._sum(weights, True)

    def _sum(self, weights: Sequence[float], lit: bool) -> Array:
        total = np.zeros(self._scene.fine[::-1], np.float32)
        for index in np.flatnonzero(weights).tolist():
            if (index, lit) not in self._made:
                self._made[index, lit] = self._octave(index, lit)
            cv2.scaleAdd(self._made[index, lit], weights[index], total, dst=total)
        return total

    @cached_property
    def _plan(self) -> Array:
        """Traffic draws all out along the road, which also keeps it from strobing as it rushes past."""
        driving = self._scene.layout.driving
        if driving == 0:
            return self._scene.fine_position
        across, along = self._scene.road_position
        return np.stack([across, along / (1 + _DRAWN_OUT * driving)])

    @cached_property
    def _coarse_plan(self) -> Array:
        return resize(self._plan, self._scene.coarse)

    @cached_property
    def _step_m(self) -> Array:
        """How far the plan moves from one coarse pixel to the next."""
        down, across = slopes(self._coarse_plan)
        return np.sqrt(np.maximum(dot(down, down), dot(across, across)))

    @cached_property
    def _smear_px(self) -> Array:
        """At the coarse size: how far the camera's motion drags the ground while the shutter is open."""
        scene, shot = self._scene, self._scene.frame.passes.shot
        size, number = fit_within(scene.coarse, _MOTION_PX), scene.frame.number
        points = to_pixels(scene.eye + resize(scene.rays, size) / resize(scene.nearness, size))
        now, before = (
            shot.camera(max(each, shot.frames[0])).resized(scene.coarse) for each in (number, number - 1)
        )
        seen = before.to_camera(points)
        seen[..., 2] = np.maximum(seen[..., 2], NEAREST_M)
        moved = np.linalg.norm(before.to_pixels(seen) - now.project(points)[0], axis=-1)
        return resize(
            np.minimum(moved, max(scene.coarse)) * (scene.weather.shutter_angle / 360), scene.coarse
        )

    @cached_property
    def _first_row(self) -> float:
        """As a share of the picture's height. Nothing above it needs a terrain."""
        rows = (self._scene.share(*GROUND) * (1 - self._scene.coarse_sky) > _LEAST_GROUND).any(axis=1)
        return max(int(np.argmax(rows)) / len(rows) - _ABOVE_THE_GROUND, 0)

    def _octave(self, index: int, lit: bool) -> Array:
        scene, layout = self._scene, self._scene.layout
        view_m = min(layout.typical_m, _FOREGROUND * layout.near_m)
        drift_m = _DRIFT_M * view_m**0.5 * max(1, view_m / _WIDE_VIEW_M) ** _WIDE_GROWTH
        feature_m = drift_m * _SHRINK**index
        x, y = self._coarse_plan if index < _COARSE_OCTAVES else self._plan
        pixel = scene.coarse[0] / x.shape[1]
        reach = np.maximum(pixel, self._smear_px / 2 / (1 + _DRAWN_OUT * layout.driving)) if lit else pixel
        resolved = smoothstep(*_RESOLVED, self._step_m * (reach / feature_m))
        resolved *= 1 - _WORN_SMOOTH * index * layout.driving
        low, layer = np.s_[int(self._first_row * len(x)) :], np.zeros(x.shape, np.float32)
        layer[low] = noise(x[low], y[low], feature_m, scene.seed, NoiseUse.TERRAIN + index, lit)
        layer *= resize(resolved, x.shape[::-1])
        return resize(layer, scene.fine)
