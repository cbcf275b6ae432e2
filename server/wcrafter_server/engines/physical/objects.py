"""Snow on the artist's own objects, and their shade on the ground. Their shapes are known, not guessed."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, grow, mix, resize, slopes
from .caps import DEEPEST_CAP_M
from .noise import NoiseUse, noise
from .scene import Scene

_CAP_PX = (0.002, 0.02)  # of the picture: its least and greatest thickness
_CAP_SHARE = 0.4  # of the deepest cap
_HEAPED, _HANGING_OVER = (0.25, 0.5, 0.75), 0.25  # shares of its thickness, above the top and below its edge
_LUMP_M, _LUMPINESS = 0.05, 0.14
_ROUNDING, _RIM = 0.0012, 0.008  # of the picture
_BARE_TO_CLOSED, _CAP_EDGE = (0.95, 0.35), 0.2  # how level a face must be, in the first snow and in deep snow
_LEVEL_OUTLINE = (0.55, 0.85)  # the cosine of its slope
_SIDE_LIGHT, _SINKING_M = 0.74, 0.035  # on a cap's own side; and into deep snow
_IN_A_SHADOW = 0.6  # of a caught one, since snow is lit from all round
_LOW_M = (0.25, 0)  # the part of an object that shades the ground
_SHADES, _FLATTEST_VIEW = ((0.04, 1.3), (0.22, 1.1)), 0.3  # how widely, in metres, and how deeply


def with_objects(scene: Scene, ground: Array, aloft: Array, shade: Array) -> tuple[Array, Array, Array]:
    """At the fine size: the ground, the snow aloft and its light, with the objects' own for the guessed."""
    objects = scene.frame.modelled
    if not objects or not objects.matte.any():
        return ground, aloft, shade
    matte, depth = resize(objects.matte, scene.fine), np.minimum(scene.local_snow_depth, 1, dtype=np.float32)
    x, y = scene.fine_position
    lumps = _LUMPINESS * noise(x, y, _LUMP_M, scene.seed, NoiseUse.OBJECTS)
    least_px, most_px = (each * max(scene.fine) for each in _CAP_PX)
    cap_px = resize(np.clip(_CAP_SHARE * DEEPEST_CAP_M / scene.pixel_m, least_px, most_px), scene.fine)
    cap_px = grow(cap_px * matte, _CAP_PX[1]) * depth * (1 + lumps)
    # A top that is above the eye shows only as an outline.
    outline = scene.looking_down(matte, 1.0) * (1 - scene.looking_down(matte, -1.0)) * _is_level(matte)
    tops = np.maximum(resize(objects.upward, scene.fine) * matte, outline)
    layers = [scene.looking_down(tops, cap_px * rise) for rise in (-_HANGING_OVER, 0, *_HEAPED)]
    needed = mix(*_BARE_TO_CLOSED, depth) + lumps / 2
    cap = smoothstep(-_CAP_EDGE, _CAP_EDGE, blur(np.max(layers, axis=0), _ROUNDING) - needed)
    light = mix(_SIDE_LIGHT, 1.0, blur(layers[-1], 2 * _ROUNDING)) * (1 + lumps / 4)
    sunk = smoothstep(
        _SINKING_M, _SINKING_M / 2, resize(objects.height_m, scene.fine) / (depth + 1e-3) + lumps / 20
    )
    # The classes are too coarse to follow an outline, so the ground is carried up to it.
    ground = mix(ground, grow(ground, _RIM), grow(matte, _RIM)) * (1 - np.maximum(matte * (1 - sunk), cap))
    own = np.maximum(matte, cap)
    return ground, mix(aloft, cap, own), mix(shade, light, own)


def on_shaped_subjects(scene: Scene, aloft: Array) -> Array | float:
    """At the fine size: the part of those caps that lies on a subject, such as a car with a box on it."""
    objects = scene.frame.modelled
    return aloft * resize(objects.matte - objects.rendered, scene.fine) if objects else 0.0


def _is_level(matte: Array) -> Array:
    """Of the outline."""
    down, across = slopes(blur(matte, 2 * _ROUNDING))
    return smoothstep(*_LEVEL_OUTLINE, down / (np.hypot(down, across) + 1e-6))


def objects_shade(scene: Scene) -> Array | float:
    """At the fine size: the share of the sky's light that reaches the ground beside the rendered objects."""
    objects = scene.frame.modelled
    if not objects:
        return 1.0
    light = 1 - _IN_A_SHADOW * resize(objects.shadow, scene.fine)
    if not (low := resize(objects.rendered * smoothstep(*_LOW_M, objects.height_m), scene.coarse)).any():
        return light
    metre, flat = (
        float(np.average(each, weights=low)) for each in (1 / scene.pixel_m / max(scene.fine), scene.dip)
    )
    hidden = sum(
        depth * blur(low, spread_m * metre, spread_m * metre * max(flat, _FLATTEST_VIEW))
        for spread_m, depth in _SHADES
    )
    return light * np.exp(-resize(np.asarray(hidden), scene.fine))
