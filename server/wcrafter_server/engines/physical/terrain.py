"""The ground's small ups and downs, which decide where puddles stand and snow lies first."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import dot, ramp, resize, slopes
from .noise import noise
from .scene import Scene

_SHRINK = 0.27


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
        along_x, along_y = (float(each) / driving for each in self._scene.layout.road)
        return np.stack([x * along_y - y * along_x, (x * along_x + y * along_y) / (1 + 24 * driving)])

    @cached_property
    def _coarse_plan(self) -> Array:
        return resize(self._plan, self._scene.coarse)

    @cached_property
    def _step_m(self) -> Array:
        """How far the plan moves from one coarse pixel to the next."""
        down, across = slopes(self._coarse_plan)
        return np.sqrt(np.maximum(dot(down, down), dot(across, across)))

    def _octave(self, index: int, lit: bool) -> Array:
        if (index, lit) not in self._made:
            scene, typical_m = self._scene, self._scene.layout.typical_m
            feature_m = 0.9 * typical_m**0.5 * max(1, typical_m / 40) ** 0.4 * _SHRINK**index
            x, y = self._coarse_plan if index < 2 else self._plan
            # What is finer than the pixels would shimmer.
            resolved = ramp(0.7, 0.2, self._step_m * (scene.coarse[0] / x.shape[1] / feature_m))
            layer = noise(x, y, feature_m, scene.seed, index, lit) * resize(resolved, x.shape[::-1])
            self._made[index, lit] = resize(layer * (1 - 0.16 * index * scene.layout.driving), scene.fine)
        return self._made[index, lit]
