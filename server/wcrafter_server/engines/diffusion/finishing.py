"""Carries a small generated frame's light and surfaces onto the footage's own pixels."""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.pictures import picture_size, resized, softened
from .alignment import Alignment, align, correlation

_NOISE = (0.5 / 255) ** 2
_MOST_GAIN = 1.5
_STRAY_PX = 2


@dataclass(frozen=True)
class Finished:
    picture: Array  # display RGB at the footage's size
    kept: Array  # at a smaller size: how much of the footage's fine detail is in it
    unchanged: (
        Array  # at that size: where the footage's own surface is seen in it, neither covered nor redrawn
    )
    shift_px: float  # in the footage's pixels: the mean slide of what matched
    matched: float  # the share of the footage's structure that was found in the generated frame
    drift: float  # the share of it that is, in `picture`, missing or more than 2 px from its place


class Finisher:
    """Takes a shot's frames in order. With `raw` it only scales them up, and measures."""

    def __init__(self, raw: bool = False) -> None:
        self._raw = raw
        self._alignment: Alignment | None = None

    def __call__(self, footage: Array, generated: Array) -> Finished:
        """Both are float32 display RGB."""
        full = picture_size(footage)
        small = min(full[0], generated.shape[1]), min(full[1], generated.shape[0])
        old, new = resized(footage, small), resized(generated, small)
        alignment = self._alignment = align(old, new, self._alignment)
        shift = cv2.magnitude(
            *(alignment.slide_px[..., axis] * (full[axis] / small[axis]) for axis in (0, 1))
        )
        found = in_place = alignment.matched * alignment.textured
        if self._raw:
            picture, kept, in_place = (
                resized(generated, full),
                np.zeros_like(shift),
                found * (shift < _STRAY_PX),
            )
        else:
            kept = _surviving_contrast(old, alignment.undo(new, small))
            # Only what is finer than the model's pixels is added, so its faint particles all survive.
            detail = footage - resized(old, full)
            gain = cv2.resize(kept, full, interpolation=cv2.INTER_LINEAR)
            picture = alignment.undo(new, full) + gain[..., None] * detail
        structure = max(float(alignment.textured.sum()), 1)
        return Finished(
            picture.clip(0, 1),
            kept,
            found,
            shift_px=float((shift * found).sum() / max(found.sum(), 1)),
            matched=float(found.sum() / structure),
            drift=float((alignment.textured - in_place).sum() / structure),
        )


def _surviving_contrast(old: Array, new: Array) -> Array:
    """The factor by which the footage's texture shows in the aligned frame: 0 under snow, less in haze."""
    old_band, new_band = (
        grey - softened(grey, 1) for grey in (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (old, new))
    )
    same = smoothstep(0.5, 0.8, correlation(old_band, new_band, 1.5, _NOISE))
    # The factor is fitted widely, from where the two agree, so that a flake leaves no soft halo.
    slope = softened(same * old_band * new_band, 4) / (softened(same * old_band**2, 4) + _NOISE / 4)
    expected = slope.clip(0, _MOST_GAIN) * old_band
    # Whether it holds is decided narrowly, so that the ground stops at the edge of the snow.
    misfit = softened((new_band - expected) ** 2, 1) / (softened(expected**2, 1.5) + _NOISE)
    return slope.clip(0, _MOST_GAIN) * smoothstep(0.8, 0.3, misfit) * smoothstep(0.1, 0.3, softened(same, 4))
