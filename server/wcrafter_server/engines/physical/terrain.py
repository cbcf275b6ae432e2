"""The ground's small ups and downs, which decide where puddles stand and snow lies first."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep
from wcrafter_addon.core.shot.classes import GROUND

from ...base.images import dot, resize, slopes, to_pixels
from .noise import noise
from .scene import Scene

_SHRINK = 0.27  # from each octave to the next
_MOTION_PX = 48
_LEAST_GROUND, _ABOVE_THE_GROUND = 0.1, 0.05


class Terrain:
    """Octaves of noise on the world's x and y, from drifts down to grains, at the fine size."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._made: dict[tuple[int, bool], Array] = {}

    def height(self, weights: Sequence[float]) -> Array:
        """The octaves, each of unit variance, summed with these weights."""
        return np.asarray(
            sum(weight * self._octave(index, False) for index, weight in enumerate(weights) if weight)
        )

    def relief(self, weights: Sequence[float]) -> Array:
        """The light on their slopes."""
        return np.asarray(
            sum(weight * self._octave(index, True) for index, weight in enumerate(weights) if weight)
        )

    @cached_property
    def _plan(self) -> Array:
        x, y = self._scene.fine_position
        driving = self._scene.layout.driving
        if driving == 0:
            return self._scene.fine_position
        # Traffic draws everything out along the road, which also keeps it from strobing as it rushes past.
        along_x, along_y = self._scene.layout.road.tolist()
        return np.stack([x * along_y - y * along_x, (x * along_x + y * along_y) / (1 + 24 * driving)])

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
        seen[..., 2] = np.maximum(seen[..., 2], 1e-3)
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
        if (index, lit) not in self._made:
            scene, typical_m = self._scene, self._scene.layout.typical_m
            feature_m = 0.9 * typical_m**0.5 * max(1, typical_m / 40) ** 0.4 * _SHRINK**index
            x, y = self._coarse_plan if index < 2 else self._plan
            pixel = scene.coarse[0] / x.shape[1]
            reach = np.maximum(pixel, self._smear_px / 2) if lit else pixel
            # What is finer than the pixels would shimmer.
            resolved = smoothstep(0.7, 0.2, self._step_m * (reach / feature_m)) * (
                1 - 0.16 * index * scene.layout.driving
            )
            low, layer = np.s_[int(self._first_row * len(x)) :], np.zeros(x.shape, np.float32)
            layer[low] = (
                noise(x[low], y[low], feature_m, scene.seed, index, lit)
                * resize(resolved, x.shape[::-1])[low]
            )
            self._made[index, lit] = resize(layer, scene.fine)
        return self._made[index, lit]
