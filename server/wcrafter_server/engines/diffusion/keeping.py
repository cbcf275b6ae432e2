"""What keeps the footage's own pixels in a generated frame, and takes only its light and its air.

Pictures are (height, width, 3) in linear light, and mattes are at their size.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within
from wcrafter_addon.core.shot.classes import Classes

from ...base.pictures import picture_size, softened

KEPT_SUBJECTS = ("person", "animal")  # a vehicle has no face to lose, and should get its cap of snow
_LIGHT_SIDE = 96  # the light is measured at this size, where a flake is far smaller than the blur
_LIGHT_REACH = 1 / 24  # of the picture's longer side
_SUBJECT_REACH = 0.4  # of a subject's size, so that nothing of a redrawn face is as broad as the light
_SETTLED_RIM = 0.03  # of a subject's size: how far down from its top the generated snow may lie
_THICKEST_AIR = 0.05  # as the share of the contrast that is left
_FAR_VOTE = 0.01  # the say of the whole picture, where there is nothing to go by nearby


@dataclass(frozen=True)
class Seen:
    """How the weather changes the sight of a surface that it leaves as it is. Smooth, at any size."""

    light: Array  # a gain for each colour
    clearness: Array  # the share of that which comes through the air
    veil: Array  # the air's own light

    def of(self, surface: Array, relight: Array | float = 1, haze: Array | float = 1) -> Array:
        """Under so many times the change of light, and through so many times the air."""
        light, clearness, veil = self._at(picture_size(surface))
        through = clearness**haze
        return surface * light**relight * through + veil * (1 - through) / np.maximum(1 - clearness, 1e-6)

    def undone(self, picture: Array) -> Array:
        light, clearness, veil = self._at(picture_size(picture))
        return (picture - veil) / (light * clearness)

    def _at(self, size: Size) -> tuple[Array, Array, Array]:
        light, clearness, veil = (cv2.resize(each, size) for each in vars(self).values())
        return light, clearness[..., None], veil


def seen_around(plate: Array, weathered: Array, witness: Array, reach: float = _LIGHT_REACH) -> Seen:
    """From the pixels of `witness`. Means and spreads are compared, which do not care what has moved."""
    size = picture_size(plate)
    small = fit_within(size, _LIGHT_SIDE)
    weight, old, new = (
        cv2.resize(each, small, interpolation=cv2.INTER_AREA)
        for each in (witness, witness[..., None] * plate.clip(0), witness[..., None] * weathered.clip(0))
    )
    if not weight.any():
        return Seen(np.ones_like(old), np.ones_like(weight), np.zeros_like(old))
    weight = weight[..., None]
    old, new = old / (weight + 1e-9), new / (weight + 1e-9)

    def pooled(values: Array) -> Array:
        return softened(values, reach * _LIGHT_SIDE) + _FAR_VOTE * values.mean(axis=(0, 1))

    def around(values: Array) -> Array:
        return pooled(weight * values) / pooled(weight * np.ones_like(values))

    old_mean, new_mean = around(old), around(new)
    spreads = [
        (around(each**2) - mean**2).clip(0).sum(axis=2, keepdims=True)
        for each, mean in ((old, old_mean), (new, new_mean))
    ]
    gain = (new_mean + 1e-6) / (old_mean + 1e-6)
    # Air lowers the contrast; nothing that weather does raises it.
    blank = 1e-3 * (old_mean**2).sum(axis=2, keepdims=True) + 1e-12
    lit_spread = (spreads[0] + blank) * gain.mean(axis=2, keepdims=True) ** 2
    clearness = np.sqrt((spreads[1] + blank) / lit_spread).clip(_THICKEST_AIR, 1)
    return Seen(gain, clearness[..., 0], new_mean * (1 - clearness))


def keep_subjects(plate: Array, weathered: Array, classes: Classes, snow: float) -> tuple[Array, Array]:
    """The picture with the footage's people and animals in it, and their matte.

    `snow` is how much of what the model has laid along their tops stays there.
    """
    size, picture = picture_size(plate), weathered.copy()
    kept = np.zeros(size[::-1], np.float32)
    for number, kind in classes.subjects:
        if kind not in KEPT_SUBJECTS:
            continue
        whole = cv2.resize(classes.subject_matte(number).astype(np.float32), size)
        left, top, width, height = cv2.boundingRect((whole > 0).astype(np.uint8))
        if min(width, height) < 2:
            continue
        box = np.s_[top : top + height, left : left + width]
        matte, size_px = whole[box], float(np.sqrt(whole.sum()))
        rim_px = max(1, round(_SETTLED_RIM * size_px))
        # Its light is read away from its edges, where there may be snow or what is behind it.
        inside = cv2.erode(matte, np.ones((4 * rim_px + 1,) * 2, np.uint8), borderValue=0) + 1e-3 * matte
        own = seen_around(
            plate[box], weathered[box], inside, _SUBJECT_REACH * size_px / max(width, height)
        ).of(plate[box])
        under_itself = np.pad(whole, ((rim_px, 0), (0, 0)), "edge")[box]
        own += (weathered[box] - own).clip(0) * (snow * (1 - under_itself))[..., None]
        picture[box] += (own - weathered[box]) * matte[..., None]
        kept += whole
    return picture, kept.clip(0, 1)
