"""Ropes, straps and poles before far land. Depth and mattes miss them, and its haze would erase them."""

from functools import lru_cache

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur
from .recesses import row_of

_SOFTNESS_PX = 0.6
_SIDE_PX, _ROWS = 2, 64  # a line is compared with what is this far aside, over this many rows: a power of two
_STEEP_ENOUGH = 0.75  # across for each step down. Land seen at a slant is all level lines
_STRONGEST_SPOT, _STEPS = 0.04, 4000  # in tones: bright roofs in a row are no line; and to a tone
_AROUND, _GRAIN = 0.012, 0.003  # of the picture, and in tones
_STANDS_OUT = (0.9, 2.2)  # a line's mean contrast, over that of the texture around it
_OWN_CONTRAST = (-0.014, 0.03)  # in tones: where it has none, a line is bridged only faintly
_THICKEST = 0.012  # of the picture
_DARKER, _BLACKER_THAN_AIR = (0.12, 0.25), (0.45, 0.3)  # in tones; the first than what is beside it


def find_strands(tones: Array, far_land: Array) -> Array:
    """Their matte. The footage's own air leaves far land no blacks and no long, sharp lines."""
    strands, rows = np.zeros_like(tones), np.flatnonzero(far_land.any(axis=1))
    band = np.s_[rows[0] : rows[-1] + 1]
    tones = tones[band]
    beside = cv2.morphologyEx(tones, cv2.MORPH_CLOSE, row_of(tones, _THICKEST))
    straps = smoothstep(*_DARKER, beside - tones) * smoothstep(*_BLACKER_THAN_AIR, tones)
    straps *= smoothstep(*_BLACKER_THAN_AIR[::-1], blur(tones, _AROUND))
    strands[band] = cv2.GaussianBlur(np.maximum(_lines(tones), straps), (0, 0), _SOFTNESS_PX)
    return strands * far_land


def _lines(tones: Array) -> Array:
    """What is thin, straight and steep, and all along lighter or darker than both its sides."""
    padded = np.pad(tones, ((0, 0), (_SIDE_PX, _SIDE_PX)), "edge")
    sides = padded[:, : -2 * _SIDE_PX], padded[:, 2 * _SIDE_PX :]
    thin = tones - np.clip(tones, np.minimum(*sides), np.maximum(*sides))
    np.clip(thin, -_STRONGEST_SPOT, _STRONGEST_SPOT, out=thin)
    along, contrast = _strongest_sum((thin * _STEPS).astype(np.int16)), np.abs(thin)
    lines = smoothstep(*_STANDS_OUT, along / (blur(contrast, _AROUND) + _GRAIN) / (_STEPS * _ROWS))
    return lines * smoothstep(*_OWN_CONTRAST, contrast)


def _strongest_sum(thin: Array) -> Array:
    """Over the steep lines through each pixel. Each is the sum of two of half its length (Brady's method)."""
    height, width = thin.shape
    stride = width + _ROWS
    padded = np.pad(thin, ((_ROWS // 2, _ROWS // 2 + 1), (_ROWS // 2,) * 2)).ravel()

    @lru_cache(
        maxsize=_ROWS.bit_length()
    )  # leans are asked for in order, so the latest of each length serves
    def summed(rows: int, lean: int) -> Array:
        if rows == 1:
            return padded
        half = int(lean / 2)
        halves, step = summed(rows // 2, half), rows // 2 * stride + lean - half
        return halves[:-step] + halves[step:]

    best, widest = np.zeros(height * stride, np.int16), int(_ROWS * _STEEP_ENOUGH)
    for lean in range(-widest, widest + 1):
        start = _ROWS // 2 - int(lean / 2)
        np.maximum(best, np.abs(summed(_ROWS, lean)[start : start + len(best)]), out=best)
    summed.cache_clear()
    return best.reshape(height, stride)[:, :width]
