"""The light on lying snow. A shade is 1 on level snow in the open; maps are at the fine size."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, colour, fill, luminance, mean_around, mix, resize
from .light import colour_filter
from .scene import Scene
from .surfaces import Surfaces
from .terrain import Terrain

# Radii are shares of the picture.
_ALBEDO = 0.78
_HOLLOW_HUE, _NEUTRAL_SHADE = (
    colour(0.14, 0.05, -0.09),
    0.95,
)  # hollows are lit through more snow, which is blue
# Weights of the terrain's octaves: in the drifts, in the crust, and in where there is a crust.
_DRIFTS, _CRUST, _CRUSTED = (0.05, 0.05, 0.03, 0.016, 0.014), (0, 0, 0.02, 0.035, 0.045), (0.4, 0.5, 0.4)
_FLAT_FROM_AFAR, _FLAT_IN_DEFOCUS = 0.7, 0.8
_TUFTS, _TIPS_BURIED = 0.04, 0.8  # for each deviation of the buried texture; and what a blanket hides of it
_SHAPE_RANGE, _FAINTEST_SHAPE, _SHAPE_GAIN = (-1.2, 0.1), 0.1, 1.4  # in log tones against their surround
_ROUNDED_OFF, _SHAPE_RADIUS, _PATCH_RADIUS = 0.006, 0.03, 0.2
_BURIED_BY_ANY, _BURIED_BY_A_BLANKET, _BURIED_AT_NIGHT, _SHOWN_FROM_AFAR = 0.1, 0.65, 0.6, 0.65
_PATCHES_UNDER_CLOUD, _DEEPEST_SHADE = 0.35, (-2, -0.8)  # the second is a log, in sun and under cloud
_SKY_HIDDEN = ((0.004, 0.22), (0.025, 0.2))  # by what stands within each radius
_ALOFT, _CLUMP_RELIEF, _TIP_RELIEF = 0.9, 0.05, 0.05
_CROWN_RADII, _CROWN_RANGE = (0.002, 0.06), (-0.35, 0.08)  # the second in log tones
_PRINT_FLOOR, _PRINT_WALL, _PRINT_LIP, _PRINT_DEPTH = 0.24, 0.25, 0.1, 0.002
_POOL_RADII, _OFF_THE_GROUND = (0.015, 0.008), 0.02
_OVER_THE_GROUND, _BRIGHTEST_POOL, _LAMP_IMAGE = 1.6, 2.0, 1.5  # the last two are over white
_POOL_CONTRAST, _POOL_COLOUR, _POOL_GAIN = 0.4, 0.55, 1.6


def snow_colour(scene: Scene, surfaces: Surfaces, shade: Array) -> Array:
    """Linear planes."""
    snow = _HOLLOW_HUE * (shade * (np.minimum(shade, 1) - _NEUTRAL_SHADE))
    snow += shade
    snow *= _light(scene, surfaces)
    return snow


def shade_on_ground(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, blanket: Array, log_gain: Array
) -> Array:
    """Its own drifts, the shapes that it has buried, and the sky that walls and hedges hide from it."""
    afar = surfaces.from_afar
    shade = terrain.relief(_DRIFTS) + terrain.relief(_CRUST) * smoothstep(0, 1, terrain.height(_CRUSTED))
    shade *= (1 - _FLAT_FROM_AFAR * afar) * (1 - _FLAT_IN_DEFOCUS * surfaces.defocus)
    tufts = surfaces.tips + surfaces.clumps * surfaces.of("soil") * (1 - afar)
    shade += 1 + _TUFTS * tufts * (1 - _TIPS_BURIED * blanket)
    standing = 1 - resize(surfaces.ground + surfaces.of("water") + afar, scene.coarse).clip(0, 1)
    hidden = np.sum([share * blur(standing, radius) for radius, share in _SKY_HIDDEN], axis=0)
    return shade * _buried_shapes(scene, surfaces, blanket, log_gain) * resize(1 - hidden, scene.fine)


def _buried_shapes(scene: Scene, surfaces: Surfaces, blanket: Array, log_gain: Array) -> Array:
    """The footage's own light and shade, which is slight under cloud and strong in sun."""
    clouded = scene.gloom * scene.light.daylight
    tones = surfaces.log_tones + resize(log_gain * (clouded / 2), scene.fine)
    small = resize(tones, scene.coarse)
    nearby, usual = (
        mean_around(small, surfaces.coarse_ground, each) for each in (_SHAPE_RADIUS, _PATCH_RADIUS)
    )
    # Where depth is a guess, the picture's shading is all that is known of kerbs, ramps and steps.
    known = np.maximum(resize(surfaces.known, scene.fine), surfaces.of("soil"))
    known = np.maximum(known, scene.layout.traffic)
    rounded = resize(mean_around(small, surfaces.coarse_ground, _ROUNDED_OFF), scene.fine)
    tones = mix(tones, rounded, blanket * known * (1 - surfaces.from_afar))
    shapes: Array = np.clip(tones - resize(nearby, scene.fine), *_SHAPE_RANGE)
    shapes *= smoothstep(0, _FAINTEST_SHAPE, np.abs(shapes))
    buried = (_BURIED_BY_ANY + _BURIED_BY_A_BLANKET * blanket * known) * (
        1 - _SHOWN_FROM_AFAR * surfaces.from_afar
    )
    shapes *= _SHAPE_GAIN * (1 - _BURIED_AT_NIGHT * scene.light.night - buried * clouded)
    patches = np.clip(nearby - usual, *_SHAPE_RANGE) * (
        scene.light.daylight * (1 + _PATCHES_UNDER_CLOUD - scene.gloom)
    )
    return np.exp(np.maximum(shapes + resize(patches, scene.fine), float(mix(*_DEEPEST_SHADE, clouded))))


def shade_aloft(scene: Scene, surfaces: Surfaces) -> Array:
    """A clump is brightest on top, and those deep in a crown see less sky."""
    tones, seen = surfaces.coarse_log_tones, surfaces.coarse_seen
    own, around = (mean_around(tones, seen, radius) for radius in _CROWN_RADII)
    relief = (_CLUMP_RELIEF * surfaces.clumps + _TIP_RELIEF * surfaces.tips) * (1 - surfaces.from_afar)
    return (_ALOFT + relief) * resize(np.exp(np.clip(own - around, *_CROWN_RANGE)), scene.fine)


def shade_in_marks(scene: Scene, pressed: Array) -> Array:
    """A print is darker within, darkest on its far wall, which faces the lens, and light on its near lip."""
    wall = pressed - scene.looking_down(pressed, -_PRINT_DEPTH * max(scene.fine))
    return 1 - _PRINT_FLOOR * pressed - np.maximum(_PRINT_WALL * wall, _PRINT_LIP * wall)


def _light(scene: Scene, surfaces: Surfaces) -> Array:
    """The cloud's by day. At night it lies in the lamps' pools, whose colours the footage shows."""
    light = scene.light
    ambient = light.ambient(scene.weather) * _ALBEDO
    if not light.night:
        return ambient
    lit = np.maximum(resize(scene.picture, scene.coarse), 0)
    lit /= np.maximum(luminance(lit) / (_LAMP_IMAGE * scene.white), 1)  # which is not the light on the ground
    pools = blur(fill(lit, mix(_OFF_THE_GROUND, 1.0, surfaces.coarse_ground)), *_POOL_RADII) + 1e-6
    level = luminance(pools)
    # The ground's own colours exaggerate the pools, but snow is never darker than what it covers.
    strength = (level / (light.albedo * light.white)) ** _POOL_CONTRAST * (_POOL_GAIN * luminance(ambient))
    strength = np.maximum(strength, _OVER_THE_GROUND * scene.weather.ambient_light * level)
    by_night = mix(1.0, pools / level, _POOL_COLOUR) * np.minimum(strength, _BRIGHTEST_POOL * scene.white)
    return resize(mix(ambient, by_night * colour_filter(scene.weather), light.night), scene.fine)
