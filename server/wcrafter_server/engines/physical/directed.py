"""The regions' multipliers on light and air. Those on cover are read where it is laid."""

from dataclasses import replace

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import resize, size_of
from .layers import Veil
from .scene import Scene


def scale_change(before: Array, picture: Array, scale: Array) -> None:
    """In place, makes what has happened to the picture since `before` so many times as strong."""
    picture += np.maximum((picture - before) * (scale - 1), -np.abs(picture))


def scaled_haze(scene: Scene, haze: Veil) -> Veil:
    """As through so many times the air."""
    scale = scene.scale("haze", scene.size)
    if scale is None:
        return haze
    glow = None if haze.glow is None else haze.glow * resize(scale, size_of(haze.glow))
    return replace(haze, alpha=1 - (1 - haze.alpha.clip(0, 1)) ** scale, glow=glow)
