"""A frame's weather as layers, which give the result when stacked and which a compositor can regrade."""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import resize, size_of, to_pixels


@dataclass(frozen=True)
class Veil:
    """Something see-through in front of the scene."""

    colour: Array  # smooth planes of any size
    alpha: Array
    glow: Array | None = None  # smooth planes of any size: light that it adds without hiding anything
    grain: Array | None = None  # one plane, added to all three

    def cover(self, picture: Array) -> None:
        size = size_of(picture)
        for index, plane in enumerate(picture):
            change = resize(self.colour[index], size) - plane
            cv2.accumulateProduct(change, self.alpha, plane)
            if self.glow is not None:
                plane += resize(self.glow[index], size)

    @property
    def rgba(self) -> Array:
        """Premultiplied pixels."""
        light = np.zeros((3, *self.alpha.shape), np.float32)
        self.cover(light)
        return to_pixels([*(light if self.grain is None else light + self.grain), self.alpha])


class Changes:
    """What each stage adds to a picture that they all change in place."""

    def __init__(self, picture: Array, is_recorded: bool) -> None:
        self.picture = picture
        self.layers: dict[str, Array] = {}
        self._before = picture.copy() if is_recorded else None

    def note(self, stage: str) -> None:
        if self._before is not None:
            self.layers[stage] = to_pixels(self.picture - self._before)
            self._before = self.picture.copy()
