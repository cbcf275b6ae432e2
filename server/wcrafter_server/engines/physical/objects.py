"""Snow on the artist's own objects, and their shade on the ground. Their shapes are known, not guessed."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, mix, resize, slopes
from .caps import DEEPEST_CAP_M
from .noise import NoiseUse, noise
from .scene import Scene

_CAP_PX = (0.002, 0.02)  # of the picture: its least and greatest thickness
_CAP_SHARE, _LAYERS = (
    0.45,
    (0.25, 0.5, 0.75, 1),
)  # of the deepest cap; and the heights at which it is looked for
_LUMP_M, _LUMPINESS, _ROUNDING = 0.07, 0.16, 0.0012  # the last is of the picture
_BARE_TO_CLOSED, _CAP_EDGE = (0.95, 0.3), 0.2  # how level a face must be, in the first snow and in deep snow
_LOW_M, _SHADES = (
    (0.25, 0),
    ((0.04, 1.6), (0.22, 1.3)),
)  # what shades the ground; how widely, in m, and how deeply
_LEVEL_OUTLINE, _HANGING = (0.55, 0.85), 0.8  # the cosine of its slope; and the light on a cap's own side
_FLATTEST_VIEW = 0.3


def with_objects_caps(scene: Scene, cover: Array, shade: Array) -> tuple[Array, Array]:
    """At the fine size: the snow aloft and its light, with the objects' own in place of the guessed."""
    objects = scene.frame.modelled
    if not objects or not objects.matte.any():
        return cover, shade
    matte, least_px, most_px = (
        resize(objects.matte, scene.fine),
        *(each * max(scene.fine) for each in _CAP_PX),
    )
    x, y = scene.fine_position
    lumps = noise(x, y, _LUMP_M, scene.seed, NoiseUse.OBJECTS)
    cap_px = resize(np.clip(_CAP_SHARE * DEEPEST_CAP_M / scene.pixel_m, least_px, most_px), scene.fine)
    cap_px *= scene.local_snow_depth * (1 + _LUMPINESS * lumps)
    # It hangs over the edge of each top, also of one that is above the eye and shows only as an outline.
    tops = resize(objects.upward, scene.fine) * matte
    tops = np.maximum(
        tops, scene.looking_down(matte, 1.0) * (1 - scene.looking_down(matte, -1.0)) * _is_level(matte)
    )
    heaped = np.max([tops, *(scene.looking_down(tops, -cap_px * layer) for layer in _LAYERS)], axis=0)
    needed = mix(*_BARE_TO_CLOSED, np.minimum(scene.local_snow_depth, 1)) + _LUMPINESS * lumps / 2
    cap = smoothstep(-_CAP_EDGE, _CAP_EDGE, blur(heaped, _ROUNDING) - needed)
    return mix(cover, cap, matte), mix(shade, mix(_HANGING, 1.0, blur(tops, 2 * _ROUNDING)), matte)


def _is_level(matte: Array) -> Array:
    """Of the outline."""
    down, across = slopes(blur(matte, 2 * _ROUNDING))
    return smoothstep(*_LEVEL_OUTLINE, down / (np.hypot(down, across) + 1e-6))


def objects_shade(scene: Scene) -> Array | float:
    """At the fine size: the share of the sky's light that reaches the ground beside the rendered objects."""
    objects = scene.frame.modelled
    if (
        not objects
        or not (low := resize(objects.rendered * smoothstep(*_LOW_M, objects.height_m), scene.coarse)).any()
    ):
        return 1.0
    metre, flat = (
        float(np.average(each, weights=low)) for each in (1 / scene.pixel_m / max(scene.fine), scene.dip)
    )
    hidden = sum(
        depth * blur(low, spread_m * metre, spread_m * metre * max(flat, _FLATTEST_VIEW))
        for spread_m, depth in _SHADES
    )
    return np.exp(-resize(np.asarray(hidden), scene.fine))
