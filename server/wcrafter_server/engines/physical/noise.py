"""Noise that is a function of position in the world, so that it neither slides nor has seams."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import sample

_TILE = 512  # texels
_FEATURE = 12  # texels across a typical blob
_BAND_OCTAVES, _REDNESS = 1.1, 1.5  # the width of its spectrum, and the power by which that falls
_GOLDEN_ANGLE, _FIRST_TURN, _SHIFT = 2.39996, 0.3, 0.37  # each pattern lies another way, to hide the tiling


class NoiseUse(IntEnum):
    """Each use's first pattern. Its further octaves take the next ones."""

    TERRAIN = 0
    CLOUD = 6
    BANKS = 12
    CURTAINS = 15
    SPRAY = 16
    SHEETS = 17
    WISPS = 18
    OBJECTS = 24


@lru_cache(maxsize=4)
def _tile(seed: int, lit: bool) -> Array:
    """Two octaves of periodic noise with unit variance, and one more row and column for interpolation."""
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE)) * _FEATURE + 1e-9
    band = np.exp(-((np.log2(2 * frequency) / _BAND_OCTAVES) ** 2)) / frequency**_REDNESS
    white = dice(seed).standard_normal((_TILE, _TILE))
    tile = np.fft.irfft2(np.fft.rfft2(white) * band)
    if lit:
        tile = np.roll(tile, (1, 1), (0, 1)) - np.roll(tile, (-1, -1), (0, 1))
    return np.pad(tile / tile.std(), (0, 1), "wrap").astype(np.float32)


def dice(*keys: int) -> np.random.Generator:
    return np.random.default_rng([abs(key) for key in keys])


def curled_noise(
    x: Array, y: Array, octaves: Iterable[tuple[float, float, float]], seed: int, first: int
) -> Array:
    """A sum of octaves, each with its feature's size, its weight, and how far it bends those after it."""
    total = np.zeros_like(x)
    for pattern, (feature, weight, bend) in enumerate(octaves, first):
        form = noise(x, y, feature, seed, pattern)
        total += weight * form
        x, y = x + bend * form, y - bend * form
    return total


def noise(x: Array, y: Array, feature: float, seed: int, pattern: int, lit: bool = False) -> Array:
    """Unit-variance noise with blobs about `feature` across, or if `lit`, the light on its slopes."""
    angle = _GOLDEN_ANGLE * (pattern + _FIRST_TURN)
    cos, sin = (float(each(angle)) * _FEATURE / _TILE / feature for each in (np.cos, np.sin))
    u, v = cv2.addWeighted(x, cos, y, sin, _SHIFT * pattern), cv2.addWeighted(y, cos, x, -sin, 0)
    for turns in (u, v):
        turns -= np.floor(turns)
        turns *= _TILE
    return sample(_tile(seed, lit), u, v)
