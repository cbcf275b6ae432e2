"""A frame's weather as layers, which give the result when stacked and which a compositor can regrade."""

from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import blend, resize, size_of, to_pixels

_BITS, _COARSEST_STEP, _DARKEST = 8, 2**-10, 1e-4  # the first are of each pixel's level
_FINER_ALPHA, _FINER_LIGHT = 4, 2  # the haze's steps, in one of the other layers'
_LEAST_CLEAR = 1e-3
_MATTE_LEVELS = 256


@dataclass(frozen=True)
class Veil:
    """Something see-through in front of the scene."""

    colour: Array  # smooth planes of any size
    alpha: Array
    glow: Array | None = None  # smooth planes of any size: light that it adds without hiding anything

    def cover(self, picture: Array) -> None:
        size = size_of(picture)
        for index, plane in enumerate(picture):
            blend(plane, self.colour[index], self.alpha)
            if self.glow is not None:
                plane += resize(self.glow[index], size)

    @property
    def rgba(self) -> Array:
        """Premultiplied pixels."""
        light = np.zeros((3, *self.alpha.shape), np.float32)
        self.cover(light)
        return to_pixels([*light, self.alpha])


class Changes:
    """A picture that the stages all change in place, and what it was after each."""

    def __init__(self, picture: Array, is_recorded: bool) -> None:
        self.picture, self._is_recorded = picture, is_recorded
        self.stages = {"cut out": picture.copy()} if is_recorded else {}

    def note(self, stage: str) -> None:
        if self._is_recorded:
            self.stages[stage] = self.picture.copy()


def colour_layers(plate: Array, changes: Changes, haze: Veil, falling: dict[str, Veil]) -> dict[str, Array]:
    """Once `changes.picture` is finished. Digits that no pixel of it shows would be a third of the file."""
    level = np.maximum(np.minimum(plate, changes.picture).max(axis=0), _DARKEST)
    step = np.minimum(np.ldexp(np.float32(1), np.frexp(level)[1] - _BITS), _COARSEST_STEP)[..., None]

    def rounded(pixels: Array, finer: int = 1) -> Array:
        return np.rint(pixels * finer / step) * (step / finer)

    # Each stage is the difference of two rounded totals, so that the parts add up to `surface` exactly.
    layers = {"plate": to_pixels(plate)}
    before = cut_out = rounded(to_pixels(changes.stages.pop("cut out") - plate))
    for stage in list(changes.stages):
        total = rounded(to_pixels(changes.stages.pop(stage) - plate))
        layers[stage], before = total - before, total
    layers["sky"] += cut_out
    particles = {name: rounded(veil.rgba) for name, veil in falling.items()}

    # The haze's light is whatever makes the stack give the take: its own, the grain, and what rounding lost.
    hazed, alpha = to_pixels(changes.picture), rounded(haze.alpha[..., None], _FINER_ALPHA)
    for over in reversed(particles.values()):
        hazed = (hazed - over[..., :3]) / np.maximum(1 - over[..., 3:], _LEAST_CLEAR)
    light = rounded(hazed - (layers["plate"] + before) * (1 - alpha), _FINER_LIGHT)
    return layers | {"surface": before, "haze": np.dstack([light, alpha])} | particles


def matte_layer(matte: Array) -> Array:
    return np.rint(matte * _MATTE_LEVELS) / _MATTE_LEVELS
