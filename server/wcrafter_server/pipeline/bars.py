"""An engine is given the picture alone. Passes, masks and takes are of the whole frame, bars and all."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.passes.projection import ProjectedParticles
from wcrafter_addon.core.shot.bars import Bars
from wcrafter_addon.core.weather.timeline import Obstacles

from ..engines.base import Rendered
from ..media import Footage

_ROWS_AXES = {"matte": 0, "region_masks": 1, "cg_picture": 0}  # of the obstacles that are pictures


def of_the_picture(passes: Passes) -> Passes:
    shot, bars = passes.shot, passes.shot.bars
    if not bars:
        return passes
    scale = np.array(shot.size, np.float32) / np.array(shot.picture.size, np.float32)
    corner = np.array([bars.left, bars.top], np.float32) / np.array(shot.size, np.float32)

    def particles(number: int) -> ProjectedParticles:
        whole = passes.particles(number)
        return replace(
            whole,
            centre=(whole.centre - corner) * scale,
            streak=whole.streak * scale,
            diameter=whole.diameter * scale[0],
            blur=whole.blur * scale[0],
        )

    def obstacles(number: int) -> Obstacles:
        whole = passes.timeline.obstacles(number)
        pictures = {name: image for name in _ROWS_AXES if (image := getattr(whole, name)) is not None}
        cropped = {
            name: bars.crop_map(image, shot.size, _ROWS_AXES[name]) for name, image in pictures.items()
        }
        return replace(whole, **cropped)

    return Passes(shot.picture, replace(passes.timeline, obstacles=obstacles), passes.frames, particles)


def within_bars(
    pictures: Iterable[Rendered], footage: Footage, frames: range, bars: Bars
) -> Iterator[Rendered]:
    """The bars are the footage's own, and are in no layer but the plate."""
    for picture, (number, pixels, alpha) in zip(pictures, footage.read(frames), strict=True):
        layers = {name: _padded(layer, bars) for name, layer in picture.layers.items()}
        if "plate" in layers:
            layers["plate"] = footage.colour.to_linear(pixels).copy()
            layers["plate"][bars.inside] = picture.layers["plate"]
        pixels = pixels.copy()
        pixels[bars.inside] = picture.pixels
        if alpha is not None:
            alpha = alpha.copy()
            alpha[bars.inside] = picture.alpha
        yield Rendered(number, pixels, alpha, layers)


def _padded(layer: Array, bars: Bars) -> Array:
    return np.pad(layer, [(bars.top, bars.bottom), (bars.left, bars.right), (0, 0)][: layer.ndim])
