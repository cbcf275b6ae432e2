"""The light on lying snow. A shade is 1 on level snow in the open; maps are at the fine size."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, colour, fill, luminance, mix, resize
from .light import colour_filter
from .scene import Scene
from .surfaces import Surfaces
from .terrain import Terrain

_ALBEDO = 0.84
_HOLLOW_HUE = colour(0.14, 0.05, -0.09)  # hollows are lit through more snow, which is faintly blue
_DRIFTS = (0.045, 0.045, 0.036, 0.03, 0.028)  # the weights of the terrain's octaves
_TUFTS = 0.035  # for each deviation of the buried texture
_FLOOR = 0.04  # added to tones before they are compared, so that noise in the blacks is no shape
_SHAPE_RANGE, _FAINTEST_SHAPE = (0.3, 1.1), 0.12  # as a ratio to its surround, and as the log of one
_SHAPE_RADIUS, _PATCH_RADIUS = 0.025, 0.2  # of the picture, as are the other radii
_BURIED_BY_ANY, _BURIED_BY_A_BLANKET, _BURIED_AT_NIGHT = 0.2, 0.65, 0.6
_SKY_HIDDEN = ((0.004, 0.22), (0.025, 0.2))  # by what stands within each radius
_ALOFT, _CLUMP_RELIEF, _TIP_RELIEF = 0.88, 0.05, 0.04
_CROWN_RADII, _CROWN_RANGE = (0.002, 0.06), (0.65, 1.1)
_PRINT_FLOOR, _PRINT_WALL, _PRINT_DEPTH = 0.3, 0.2, 0.002
_CRUMBLING = (0, 0, 0.08, 0.12, 0.14)
_POOL_RADII = (0.015, 0.008)
_OVER_THE_GROUND, _BRIGHTEST_POOL = 1.4, 2.0
_POOL_CONTRAST, _POOL_COLOUR, _POOL_GAIN = 0.55, 0.65, 1.3


def snow_colour(scene: Scene, surfaces: Surfaces, shade: Array) -> Array:
    """Linear planes."""
    hollowness = np.minimum(shade, 1) - 0.95
    return _light(scene, surfaces) * (shade + _HOLLOW_HUE * (shade * hollowness))


def shade_on_ground(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, blanket: Array, brightness: Array
) -> Array:
    """Its own drifts, the shapes that it has buried, and the sky that walls and hedges hide from it."""
    near = 1 - surfaces.from_afar
    shade: Array = 1 + terrain.relief(_DRIFTS) * mix(0.3, 1.0, near) * (1 - 0.8 * surfaces.defocus)
    shade += _TUFTS * (surfaces.tips * (1 - 0.7 * blanket) + surfaces.clumps * surfaces.of("soil") * near)
    shade *= _buried_shapes(scene, surfaces, blanket, brightness)
    standing = 1 - resize(surfaces.ground + surfaces.of("water"), scene.coarse).clip(0, 1)
    hidden = np.sum([share * blur(standing, radius) for radius, share in _SKY_HIDDEN], axis=0)
    return shade * resize(1 - hidden, scene.fine)


def _buried_shapes(scene: Scene, surfaces: Surfaces, blanket: Array, brightness: Array) -> Array:
    """The footage's own light and shade, which is slight under cloud and strong in sun."""
    local = blur(brightness, 0.0008) + _FLOOR
    ground = resize(surfaces.ground, scene.coarse) + 0.01
    on_ground = resize(local, scene.coarse) * ground
    nearby, usual = (blur(on_ground, each) / blur(ground, each) for each in (_SHAPE_RADIUS, _PATCH_RADIUS))
    shapes = np.log(np.clip(local / resize(nearby, scene.fine), *_SHAPE_RANGE))
    shapes *= smoothstep(0, _FAINTEST_SHAPE, np.abs(shapes))

    # Where depth is a guess, the picture's shading is all that is known of kerbs, ramps and steps.
    known = np.maximum(resize(surfaces.known, scene.fine), surfaces.of("soil"))
    buried = (_BURIED_BY_ANY + _BURIED_BY_A_BLANKET * blanket * known) * (1 - 0.65 * surfaces.from_afar)
    shown = 1 - _BURIED_AT_NIGHT * scene.light.night - buried * (scene.gloom * scene.light.daylight)
    patches = np.clip(nearby / usual, *_SHAPE_RANGE) ** (scene.light.daylight * (1.35 - scene.gloom))
    return np.exp(1.2 * shapes * shown) * resize(patches, scene.fine)


def shade_aloft(scene: Scene, surfaces: Surfaces) -> Array:
    """A clump is brightest on top, and those deep in a crown see less sky."""
    brightness = resize(scene.brightness, scene.coarse) + _FLOOR
    own, around = (blur(brightness, radius) for radius in _CROWN_RADII)
    relief = (_CLUMP_RELIEF * surfaces.clumps + _TIP_RELIEF * surfaces.tips) * (1 - surfaces.from_afar)
    return (_ALOFT + relief) * resize(np.clip(own / around, *_CROWN_RANGE), scene.fine)


def shade_in_marks(scene: Scene, terrain: Terrain, pressed: Array) -> Array:
    """A print is darker within, and darkest on its far wall, which faces the lens and not the sky."""
    pressed = smoothstep(0, 1, pressed * (1 + terrain.height(_CRUMBLING)))
    wall = pressed - scene.looking_down(pressed, -_PRINT_DEPTH * max(scene.fine))
    return 1 - _PRINT_FLOOR * pressed - _PRINT_WALL * np.maximum(wall, 0.3 * wall)


def _light(scene: Scene, surfaces: Surfaces) -> Array:
    """The cloud's by day. At night it lies in the lamps' pools, whose colours the footage shows."""
    light = scene.light
    ambient = light.ambient(scene.weather) * _ALBEDO
    if not light.night:
        return ambient
    lit = np.maximum(resize(scene.picture, scene.coarse), 0)
    lit /= np.maximum(
        luminance(lit) / (1.5 * scene.white), 1
    )  # a lamp's image is not the light on the ground
    pools = blur(fill(lit, mix(0.02, 1.0, surfaces.coarse_ground)), *_POOL_RADII) + 1e-6
    level = luminance(pools)
    # The ground's own colours exaggerate the pools, but snow is never darker than what it covers.
    strength = (level / (light.albedo * light.white)) ** _POOL_CONTRAST * (_POOL_GAIN * luminance(ambient))
    strength = np.maximum(strength, _OVER_THE_GROUND * scene.weather.ambient_light * level)
    by_night = mix(1.0, pools / level, _POOL_COLOUR) * np.minimum(strength, _BRIGHTEST_POOL * scene.white)
    return resize(mix(ambient, by_night * colour_filter(scene.weather), light.night), scene.fine)
