"""Leads, straps and sticks, which SAM leaves out: thin dark things by a subject, not there before."""

from collections.abc import Sequence

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ..base.flow import look_up, pixel_centres
from .outlines import Box, Outline, in_window, longer_side, pixels_of, widened
from .spans import Moment
from .surfaces import Carried

_REACH = (0.9, 0.6)  # of the subject's size, from where nothing is its own to where anything may be
_THICKEST = 1 / 60  # of the picture's longer side
_DARKER = (0.1, 0.45)  # than the ground, from grain to a cord that fills the pixel
_SLIP_PX = 2  # a crack in the paving may seem to move this far
_BLACK_LEVELS = 20

Glimpse = tuple[Moment, Carried]  # another frame, and where this one's background is in it


def cords(outline: Outline, moment: Moment, others: Sequence[Glimpse], ground: Array) -> tuple[Box, Array]:
    """A window, and their matte in it. Only the ground is even enough to show them."""
    size, side_px = moment.size, longer_side(outline.tight_box)
    left, top, right, bottom = box = widened(outline.box, round(_REACH[0] * side_px), size)
    value = moment.value[top:bottom, left:right]
    thickest = np.ones((round(_THICKEST * max(size)) | 1,) * 2, np.uint8)
    behind = np.zeros_like(value)
    for other, (places, _) in others:
        shift = in_window(places - pixel_centres(places.shape[:2]), box, size) * (size[0] / places.shape[1])
        darkest = cv2.erode(other.value, np.ones((2 * _SLIP_PX + 1,) * 2, np.uint8))
        behind = np.maximum(behind, look_up(darkest, pixels_of(box) + shift))
    behind = np.minimum(behind, cv2.morphologyEx(value, cv2.MORPH_CLOSE, thickest)).astype(np.float32)
    distance_px = cv2.distanceTransform((outline.over(box) <= 0).astype(np.uint8), cv2.DIST_L2, 3)
    matte = smoothstep(*_DARKER, (behind - value) / (behind + _BLACK_LEVELS)) * smoothstep(
        *_REACH, distance_px / side_px
    )
    return box, matte * smoothstep(0.5, 0.9, in_window(ground, box, size))
