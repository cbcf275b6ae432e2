"""A frame's weather as layers, which give the result when stacked and which a compositor can regrade."""

from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.arrays import Array


@dataclass(frozen=True)
class Veil:
    """Something see-through in front of the scene."""

    light: Array  # planes, premultiplied
    alpha: Array

    def cover(self, picture: Array) -> None:
        picture *= 1 - self.alpha
        picture += self.light

    @property
    def rgba(self) -> Array:
        return np.dstack([*self.light, self.alpha])
