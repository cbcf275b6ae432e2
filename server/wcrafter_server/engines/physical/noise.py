"""Noise that is a function of position in the world, so that it neither slides nor has seams."""

from functools import lru_cache

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import sample

_TILE = 512  # texels
_FEATURE = 12  # texels across a typical blob
_GOLDEN_ANGLE = 2.39996


@lru_cache(maxsize=4)
def _tile(seed: int, lit: bool) -> Array:
    """Two octaves of periodic noise with unit variance, and one more row and column for interpolation."""
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE)) * _FEATURE + 1e-9
    band = np.exp(-((np.log2(frequency / 0.5) / 1.1) ** 2)) / frequency**1.5
    white = np.random.default_rng(seed % 2**32).standard_normal((_TILE, _TILE))
    tile = np.fft.irfft2(np.fft.rfft2(white) * band)
    if lit:
        tile = np.roll(tile, (1, 1), (0, 1)) - np.roll(tile, (-1, -1), (0, 1))
    return np.pad(tile / tile.std(), (0, 1), "wrap").astype(np.float32)


def noise(x: Array, y: Array, feature: float, seed: int, octave: int, lit: bool = False) -> Array:
    """Unit-variance noise with blobs about `feature` across, or if `lit`, the light on its slopes."""
    # Each octave is turned another way, which hides the tiling.
    angle = _GOLDEN_ANGLE * (octave + 0.3)
    cos, sin = (float(each(angle)) * _FEATURE / _TILE / feature for each in (np.cos, np.sin))
    u, v = x * cos + y * sin + 0.37 * octave, y * cos - x * sin
    for turns in (u, v):
        turns -= np.floor(turns)
        turns *= _TILE
    return sample(_tile(seed, lit), u, v)
