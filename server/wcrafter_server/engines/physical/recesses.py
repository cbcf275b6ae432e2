"""Dark recesses of buildings, such as a covered passage. Neither daylight nor weather reaches into them."""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ...base.images import blur, grow, resize, shrink, size_of

# Lengths are shares of the picture.
WIDEST_MOUTH = 0.33
_SMALL_PX, _RECESS, _BROAD, _EAVES, _CLUTTER, _SOFTNESS = 120, 0.06, 0.02, 0.012, 0.04, 0.003
_UNLIT_TONES, _DAYLIT_TONES, _DIM_TONES = (0.35, 0.18), (0.3, 0.55), (0.75, 0.5)
_AMONG_DARK_WALLS, _BETWEEN_THEM, _NO_SKY = (0.03, 0.2), (0.2, 0.6), (0.04, 0)  # of their shares nearby


@dataclass(frozen=True)
class Recesses:
    """Maps from 0 to 1, at the size of the tones that they were found in."""

    around: Array  # the recess and its mouth
    beyond: Array  # the daylit view through it
    covered: Array  # its own walls and floor


def find_recesses(tones: Array, structure: Array, sky: Array, telling: float) -> Recesses | None:
    """`telling` is from 0 to 1: how surely darkness means a roof."""
    size = size_of(tones)
    small = fit_within(size, _SMALL_PX)
    walls = smoothstep(*_UNLIT_TONES, resize(tones, small)) * resize(structure, small)
    enclosed = smoothstep(*_NO_SKY, blur(resize(sky, small), 2 * _RECESS)) * telling
    around = smoothstep(*_AMONG_DARK_WALLS, blur(walls, _RECESS)) * enclosed
    if not around.any():
        return None
    # Windows and arches are dark too, but only a broad darkness has a roof over it.
    between = _bridged(grow(shrink(walls, _BROAD), _BROAD + _EAVES), WIDEST_MOUTH)
    roofed = resize(smoothstep(*_BETWEEN_THEM, blur(between, _EAVES)) * enclosed, size)
    soft = blur(tones, _SOFTNESS)
    lit = _bridged(smoothstep(*_DAYLIT_TONES, soft), _CLUTTER)
    return Recesses(resize(around, size), roofed * lit, roofed * smoothstep(*_DIM_TONES, soft))


def row_of(image: Array, length: float) -> Array:
    """A level kernel for OpenCV's morphology."""
    return np.ones((1, round(length * size_of(image)[0]) | 1), np.uint8)


def _bridged(matte: Array, gap: float) -> Array:
    """Across the picture, but not out to its edges."""
    kernel = row_of(matte, gap)
    padded = np.pad(matte, ((0, 0), (kernel.size, kernel.size)))
    return cv2.morphologyEx(padded, cv2.MORPH_CLOSE, kernel)[:, kernel.size : -kernel.size]
