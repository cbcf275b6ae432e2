"""Where the footage is in sun and in shade, and the gain that evens the two out."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, luminance, mean_around, median, mix, resize
from .scene import TONE_FLOOR, Scene
from .surfaces import Surfaces

# Radii, as shares of the picture: of road paint, a thing's foot, a wall's shaded side, and a whole area.
_THIN, _FOOT, _SIDE, _AREA = 0.004, 0.006, 0.02, 0.2
_SUN_TO_SHADE = (-3, 1.1)  # log levels around an area's mean; anything beyond is not the light's doing
_SUN_OFF_THINGS, _SHADE_OFF_THINGS = 0.2, 0.4  # the shares of each that walls and trees lose
_DARK_BY_NATURE = 0.55  # the share of that which trees and rocks are spared: they shade themselves
_SUN_OFF_SUBJECTS, _SUBJECT_SIDE = (0.08, 0.33), 0.06  # off paint and fur, which may be white, and off people
_LIGHTEST_SUBJECT = -0.9  # the log level of pale skin under cloud
_NOT_SKY = (-0.3, -0.1)  # of the log of red over blue: what is bright and bluer is sky between leaves
_LIT_GROUND_FIRST = 0.45  # ground is brought nearer to its sunlit level than to its shaded one
_WARMER_IN_SUN, _ANOTHER_MATERIAL = (-0.005, 0.03), (0.5, 0.25)  # of the log of red over blue
_CLEARLY_LIGHTER = 0.33  # in log level
_TOO_DARK_FOR_GROUND, _THEN_SHADE = (-0.8, -1.8), 0.55  # in log level, and how surely that is a shadow
_SHADOW_REMOVAL = (0.2, 1.0)  # of what may be a change of material, and of what is surely the sun's
_IN_THE_OPEN, _AT_A_FOOT = (0.45, 0.95), 0.4  # of the ground's share nearby; and the removal left there


def sun_and_shade_gain(scene: Scene, surfaces: Surfaces, unshaded: Array) -> Array:
    """At the coarse size: the log gain that brings patches of sun and shade to the level around them."""
    # A median keeps a shadow's hard edge and drops thin detail, such as road paint, which must stay.
    tones = median(scene.coarse_tones, _THIN) + TONE_FLOOR
    level, ground = 2 * np.log(luminance(tones)), surfaces.coarse_ground
    brighter = level - float(np.average(level, weights=1 - scene.coarse_sky + 1e-3))
    shade = np.clip(blur(brighter, _SIDE), _SUN_TO_SHADE[0], 0)
    shade *= 1 - _DARK_BY_NATURE * scene.share("foliage", "rock")
    warmth = np.log(tones[0] / tones[2])
    sun = np.maximum(brighter, 0) * smoothstep(*_NOT_SKY, warmth)
    gain = -_SUN_OFF_THINGS * sun - _SHADE_OFF_THINGS * shade
    if scene.coarse_subjects.any():
        usual = np.minimum(mean_around(level, scene.coarse_subjects, _SUBJECT_SIDE), _LIGHTEST_SUBJECT)
        sunlit = np.maximum(level - usual, 0)
        gain = mix(
            gain, -mix(*_SUN_OFF_SUBJECTS, scene.people) * np.minimum(sunlit, 1), scene.coarse_subjects
        )
    weight = ground * np.exp(_LIT_GROUND_FIRST * np.clip(brighter, *_SUN_TO_SHADE))
    on_ground = _on_ground(surfaces, level, warmth, weight)
    # Under a subject the ground is dark beneath cloud too.
    return mix(gain, np.minimum(on_ground, on_ground * resize(unshaded, scene.coarse) ** 2), ground)


def _on_ground(surfaces: Surfaces, level: Array, warmth: Array, weight: Array) -> Array:
    """Sunlight is warm and shade is blue, which tells a shadow from a change of material."""
    brighter = np.clip(level - mean_around(level, weight, _AREA), *_SUN_TO_SHADE)
    warmer = warmth - mean_around(warmth, weight, _AREA)
    by_sun = smoothstep(*_WARMER_IN_SUN, warmer * np.tanh(brighter / _CLEARLY_LIGHTER))
    by_sun *= smoothstep(*_ANOTHER_MATERIAL, np.abs(warmer))
    by_sun = np.maximum(by_sun, _THEN_SHADE * smoothstep(*_TOO_DARK_FOR_GROUND, brighter) * surfaces.known)
    # Shade at the foot of a thing stays, as it does under cloud.
    is_open = smoothstep(*_IN_THE_OPEN, blur(surfaces.coarse_ground, _FOOT))
    is_lit = smoothstep(-_CLEARLY_LIGHTER, _CLEARLY_LIGHTER, brighter)
    removal = mix(*_SHADOW_REMOVAL, by_sun) * mix(_AT_A_FOOT, 1.0, np.maximum(is_open, is_lit))
    return -brighter * removal
