"""Counts the colours in a region of a picture, to tell how usual each pixel's colour is there."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from .images import luminance, mix, sample

_BINS = 40
_STEPS = np.arange(_BINS)
_SPREAD = np.exp(-0.5 * (_STEPS[:, None] - _STEPS) ** 2).round(4).astype(np.float32)


class Palette:
    """Counts are dithered and look-ups interpolated, so that a slight change of colour never jumps a bin."""

    def __init__(self, tones: Array) -> None:
        red, green, blue = tones
        grey = luminance(tones)
        # Hue is taken relative to brightness, so that a material keeps it from sun to shade.
        warm, leafy = (red - blue) / (grey + 0.3), (green - (red + blue) / 2) / (grey + 0.3)
        place = np.clip(np.stack([0.8 * grey, 0.5 + 0.6 * warm, 0.5 + 0.9 * leafy]) * _BINS, 0, _BINS - 2)
        dither = np.random.default_rng(0).random(place.shape, np.float32)
        first, second, third = (place + dither).astype(np.int32)
        self._bins = ((first * _BINS + second) * _BINS + third).ravel()
        # The cube is looked up as an image with its slices one below another.
        slices, self._column = np.floor(place[0]), place[2]
        self._row, self._between = slices * _BINS + place[1], place[0] - slices

    def share_like(self, region: Array) -> Array:
        """For each pixel, the share of the picture that lies in `region` and has about its colour."""
        counts = (np.bincount(self._bins, region.ravel(), _BINS**3) / region.size).astype(np.float32)
        for _ in range(3):
            counts = np.einsum("ij,kj->ik", _SPREAD, counts.reshape(-1, _BINS), order="C")
        below, above = (
            sample(counts.reshape(-1, _BINS), self._column, self._row + rows) for rows in (0, _BINS)
        )
        return mix(below, above, self._between)
