"""Snow on boughs, rocks, roofs, ledges and skylines, at the fine size."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, mean_around, mix, resize
from .scene import Scene
from .surfaces import Surfaces

DEEPEST_CAP_M = 0.14  # at full accumulation
_CAP_PX = (0.0016, 0.008)  # of the picture: its least and greatest thickness
_LUMPY_CAP, _UNDER_THE_SKY, _DEFOCUSED_CAP = 0.2, (0.1, 0.6), 0.6
_NO_FAR_RIDGE = (0.6, 0.3)  # of the shot's hint: there a cap would be a drawn line
_WIRE, _AMID_SKY = 0.003, (0.72, 0.5)  # of the picture, and of the sky within that
_SOFT_EDGE, _DEFOCUSED_EDGE, _FAR_EDGE = 0.9, 1.8, 0.8  # half the width of a clump's edge, in deviations
_EDGE_FROM_AFAR = 2.2
_LEAF_IN_A_PIXEL_M = (0.008, 0.03)
_CLUMPS, _TIPS, _OUTER_BOUGHS, _STANDING = 0.5, 0.75, 1.6, 1.8  # their weights in the relief
_UNRESOLVED = 0.6  # the share of the clumps that is lost in defocus, or from afar
_BOUGH_RADII, _BOUGH_RANGE = (0.003, 0.025), (-0.6, 0.35)  # of the picture, and of the log of their tones
_LAND_RADIUS, _OPEN_FROM_AFAR, _WOODS_TO_FIELDS = 0.25, 5, (0.35, 2.4)
_LAWN, _ON_A_LAWN = (0.022, 0.008), 1.3  # of the roughness that tells it from crowns; and its relief
_BUILT = (0.5, 0.2)  # of structure's share
_IN_SHADE = 0.7  # the least relief of what is dark from afar, and yet no wood
# How far full accumulation raises the snow line through the relief, and how far below it that starts.
_ON_LEAVES, _ON_SLOPES = (1.5, 1.3), (2.1, 1.55)
_NO_WALL, _LEDGE_LIES = (0, -0.42), (0, -0.5)  # of `upright`
_WINDOWS, _WHOLE_FACE, _BY_THE_WHOLE = 0.004, 0.025, 0.4  # two radii of the picture, and a share
_LEDGE_RADII, _LEDGE_STEP = (0.004, 0.0004), (0.07, 0.28)  # along and across; in log tones


def caught(scene: Scene, surfaces: Surfaces) -> Array:
    """Walls get none, but for their ledges."""
    afar, leaves = surfaces.from_afar, surfaces.of("foliage")
    # From afar and without depth, a town too small to be recognised is only lighter land.
    unbuilt = smoothstep(*_BUILT, scene.share("structure"))
    land = resize(surfaces.coarse_afar * (1 - surfaces.known) * unbuilt, scene.fine)
    # From afar, each pixel holds both white tops and dark sides.
    blended = np.maximum(afar, leaves * resize(smoothstep(*_LEAF_IN_A_PIXEL_M, scene.pixel_m), scene.fine))
    edge = (
        mix(_SOFT_EDGE, _DEFOCUSED_EDGE, surfaces.defocus)
        + _FAR_EDGE * (blended + afar)
        + _EDGE_FROM_AFAR * land
    )
    on_leaves, on_slopes = (rise * scene.local_snow_depth - start for rise, start in (_ON_LEAVES, _ON_SLOPES))
    cover = smoothstep(-1, 1, (_relief(scene, surfaces) + mix(on_slopes, on_leaves, leaves)) / edge)
    natural = np.minimum(leaves + surfaces.of("rock", "soil") + land, 1)
    if natural.min() < 1:
        built = np.maximum(cover * _roofs(scene, surfaces), _ledges(scene, surfaces))
        cover = mix(built, cover, natural)
    cover *= np.sqrt(cover)  # a thin cover over black is a grey film, and not snow
    # Wires and twigs hold too little to show, and white they would vanish against the cloud.
    stout = resize(smoothstep(*_AMID_SKY, blur(scene.coarse_sky, _WIRE)), scene.fine)
    return np.maximum(cover * surfaces.land, _skyline_caps(scene, surfaces)) * stout


def _relief(scene: Scene, surfaces: Surfaces) -> Array:
    """In deviations: how open to the sky each spot is, as the picture's own light tells it."""
    tones, seen = surfaces.coarse_log_tones, surfaces.coarse_seen
    bough, crown = (mean_around(tones, seen, radius) for radius in _BOUGH_RADII)
    broad = _OUTER_BOUGHS * np.clip(bough - crown, *_BOUGH_RANGE) - _STANDING * np.maximum(
        surfaces.upright, 0
    )
    if surfaces.from_afar.any():  # there it is fields that are light, and woods that are dark
        lighter = np.clip(_OPEN_FROM_AFAR * (tones - blur(tones, _LAND_RADIUS)), *_WOODS_TO_FIELDS)
        lighter = np.maximum(lighter, _IN_SHADE * (1 - scene.share("foliage")))
        is_lawn = smoothstep(*_LAWN, resize(scene.roughness, scene.coarse)) * surfaces.known
        broad = mix(broad, lighter + _ON_A_LAWN * is_lawn * scene.share("foliage"), surfaces.coarse_afar)
    clumps = surfaces.clumps * (1 - _UNRESOLVED * np.maximum(surfaces.defocus, surfaces.from_afar))
    return _CLUMPS * clumps + _TIPS * surfaces.tips + resize(broad, scene.fine)


def _roofs(scene: Scene, surfaces: Surfaces) -> Array:
    """They are told by the depth or, from the air, by lacking the upright lines of windows and corners."""
    lines = mix(blur(surfaces.upright, _WINDOWS), blur(surfaces.upright, _WHOLE_FACE), _BY_THE_WHOLE)
    from_the_air = surfaces.coarse_afar * smoothstep(*_NO_WALL, lines)
    return resize(np.maximum(surfaces.level, from_the_air), scene.fine)


def _ledges(scene: Scene, surfaces: Surfaces) -> Array:
    """Long level lines, with the shade of an overhang below."""
    step = surfaces.log_tones - scene.looking_down(surfaces.log_tones, _cap_px(scene))
    lines = smoothstep(*_LEDGE_STEP, blur(step * surfaces.seen, *_LEDGE_RADII))
    level = smoothstep(*_LEDGE_LIES, surfaces.upright) * (1 - surfaces.coarse_afar)
    return lines * resize(level * scene.snow_depth**0.5, scene.fine)


def _cap_px(scene: Scene) -> Array:
    least, most = (each * max(scene.fine) for each in _CAP_PX)
    return resize(np.clip(DEEPEST_CAP_M / scene.pixel_m, least, most) * scene.snow_depth, scene.fine)


def _skyline_caps(scene: Scene, surfaces: Surfaces) -> Array:
    """Whatever has the sky just above it carries a cap, which is thinner the steeper its outline."""
    sky = resize(scene.frame.classes.sky, scene.fine)
    if not sky.any():
        return sky
    above = scene.looking_down(sky, -_cap_px(scene) * (1 + _LUMPY_CAP * surfaces.clumps))
    holding = (1 - surfaces.of("water")) * (1 - _DEFOCUSED_CAP * surfaces.defocus)
    holding *= resize(smoothstep(*_NO_FAR_RIDGE, scene.far_land), scene.fine)
    return smoothstep(*_UNDER_THE_SKY, above - sky / 2) * holding
