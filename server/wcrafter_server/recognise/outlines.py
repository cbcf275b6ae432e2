"""A subject's outline at one frame, kept as log odds in a window so that a crowd costs little."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size

from ..base.flow import look_up
from .spans import Hop

SURE = 6.0  # odds are clipped here, and are as sure of "no" outside the window
_MARGIN_PX = 4
DOUBT = 1.0  # in log odds

Box = tuple[int, int, int, int]  # left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Outline:
    box: Box
    odds: Array

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.odds > 0))

    @property
    def tight_box(self) -> Box:
        left, top, width, height = cv2.boundingRect((self.odds > 0).astype(np.uint8))
        left, top = left + self.box[0], top + self.box[1]
        return left, top, left + width, top + height

    @property
    def firmness(self) -> float:
        """From 0 to 1. It is low where the picture shows no edge, and the odds fall off slowly."""
        return np.count_nonzero(self.odds > DOUBT) / max(np.count_nonzero(self.odds > -DOUBT), 1)

    def over(self, box: Box) -> Array:
        """The odds in another window."""
        shift = np.array([[1, 0, self.box[0] - box[0]], [0, 1, self.box[1] - box[1]]], np.float32)
        size = box[2] - box[0], box[3] - box[1]
        return cv2.warpAffine(self.odds, shift, size, flags=cv2.INTER_NEAREST, borderValue=-SURE)

    def trimmed(self, size: Size) -> "Outline":
        box = widened(self.tight_box, _MARGIN_PX, size)
        return Outline(box, self.over(box).clip(-SURE, SURE))

    def shared_area(self, other: "Outline") -> int:
        return int(np.count_nonzero((self.odds > 0) & (other.over(self.box) > 0)))

    def overlap(self, other: "Outline") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared / max(self.area + other.area - shared, 1)

    def faded(self, share: float) -> "Outline":
        return replace(self, odds=np.minimum(self.odds, np.float32(SURE * (1 - 2 * share))))

    def mean_of(self, small: Array, size: Size) -> float:
        """Of a map of any size over a picture of `size`, inside the outline."""
        return float(in_window(small, self.box, size)[self.odds > 0].sum() / max(self.area, 1))

    def carried(self, step: Hop) -> "Outline":
        """Where the flow takes it."""
        size = step.arrival.size
        scale = np.float32(size[0] / step.shift.shape[1])
        around = widened(self.box, max(size) // 16, size)
        reach = np.abs(step.shift[window_in(step.shift, around, size)]).max() * scale
        box = widened(self.box, int(reach) + 1, size)
        places = (
            pixels_of(box) + in_window(step.shift, box, size) * scale - np.array(self.box[:2], np.float32)
        )
        return Outline(box, look_up(self.odds, places, -SURE)).trimmed(size)


def widened(box: Box, margin_px: int, size: Size) -> Box:
    left, top = max(box[0] - margin_px, 0), max(box[1] - margin_px, 0)
    return left, top, min(box[2] + margin_px, size[0]), min(box[3] + margin_px, size[1])


def joined(one: Box, other: Box) -> Box:
    return min(one[0], other[0]), min(one[1], other[1]), max(one[2], other[2]), max(one[3], other[3])


def longer_side(box: Box) -> int:
    return max(box[2] - box[0], box[3] - box[1])


def window_in(image: Array, box: Box, size: Size) -> tuple[slice, slice]:
    """The part of an image of any size that covers a box of a picture of `size`."""
    left, top, right, bottom = np.array(box) * np.tile(np.divide(image.shape[1::-1], size), 2)
    return np.s_[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))]


def in_window(small: Array, box: Box, size: Size) -> Array:
    """A map of any size over a picture of `size`, at each of the box's pixels."""
    return look_up(small, pixels_of(box) * np.divide(small.shape[1::-1], size, dtype=np.float32))


def pixels_of(box: Box) -> Array:
    columns, rows = (np.arange(box[axis], box[axis + 2], dtype=np.float32) + 0.5 for axis in (0, 1))
    return np.dstack(np.meshgrid(columns, rows))
