"""Random numbers that are a function of their keys, so they need no state and no order."""

import numpy as np

from .arrays import Array

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(bits: Array) -> Array:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def uniform(seed: int, ids: Array, count: int) -> Array:
    """(count, n) float64 strictly between 0 and 1: `count` independent numbers for each integer id."""
    start = _mixed(np.array([seed % 2**64], np.uint64) + _GOLDEN)
    streams = _mixed(ids.astype(np.uint64) * _GOLDEN + start)
    bits = _mixed(streams + np.arange(1, count + 1, dtype=np.uint64)[:, None] * _GOLDEN)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) * 2.0**-52
