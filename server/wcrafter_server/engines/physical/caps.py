"""Snow on what is not open ground: boughs, rocks, roofs, skylines, cars, hair and shoulders."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, mix, resize, slopes
from .figures import Figure
from .scene import Scene
from .surfaces import Surfaces

DEEPEST_CAP_M = 0.14  # at full accumulation
_CAP_PX = (0.0012, 0.008)  # of the picture: its least and greatest thickness on still things
_SOFT_EDGE, _DEFOCUSED_EDGE = 0.8, 1.8  # half the width of a clump's edge, in deviations of the relief
_CLUMPS, _TIPS = 0.62, 0.55  # their weights in that relief
# How far full accumulation raises the snow line through the relief, and how far below it that starts.
_ON_LEAVES, _ON_SLOPES = (1.4, 1.25), (2.0, 1.55)
_THICKEST_ON_NATURE = 0.96
_OPEN_FROM_AFAR = 5  # deviations of relief for each unit of log brightness
_FACING_UP = (0.3, 0.85)
_UPRIGHT_EDGES = (0.025, 0.075)  # the mean sideways slope of log tones, from a roof's to a wall's
_BETWEEN_WINDOWS = 0.006  # of the picture: this far from such edges is still wall
_ROOF_M = 0.09  # how much of a vehicle's roof is seen from beside it
_NOT_BLOWN_OFF = 0.6
_DUSTING_M = 0.012  # it fades out within twice this, which is above the brow of a head that is tipped back
_FLAKE_M, _GRIT_PATCH_M = 0.003, 0.025
_OVERHEAD = (0.35, 0.7)  # the sine of the dip from which a vehicle shows mostly its top
_GLASS = (0.2, 0.45)  # tones under which its top is a window, which is warm and stays clear


def caught(scene: Scene, surfaces: Surfaces, depth: float) -> Array:
    """The cover on foliage, rocks and roofs, at the fine size. Walls get none."""
    afar, edge = surfaces.from_afar, mix(_SOFT_EDGE, _DEFOCUSED_EDGE, surfaces.defocus)
    relief = _CLUMPS * surfaces.clumps + _TIPS * surfaces.tips
    if afar.any():  # there it is fields and roofs that are light, and woods and streets that are dark
        lighter = np.log((scene.brightness + 0.05) / (blur(scene.brightness, 0.25) + 0.05))
        relief = mix(relief, 0.5 * relief + np.clip(_OPEN_FROM_AFAR * lighter, -0.6, 2), afar)
    # From afar, each pixel holds both white tops and dark sides.
    relief, edge = relief + 0.2 * depth * afar, edge + 0.65 * afar
    on_leaves, on_slopes = (
        smoothstep(-1, 1, (relief + (rise * depth - start)) / edge)
        for rise, start in (_ON_LEAVES, _ON_SLOPES)
    )
    leaves, rocks = surfaces.of("foliage"), surfaces.of("rock", "soil")
    natural = np.minimum(leaves + rocks, 1)
    on_nature = mix(on_leaves, on_slopes, rocks / (leaves + rocks + 1e-3) * 0.7)
    cover = np.maximum(
        _THICKEST_ON_NATURE * on_nature * natural, on_slopes * _roofs(scene, surfaces) * (1 - natural)
    )
    return cover * np.sqrt(cover)  # a thin cover over black is a grey film, and not snow


def _roofs(scene: Scene, surfaces: Surfaces) -> Array:
    """Windows, arches and corners give walls upright edges, which roofs lack."""
    sideways = np.abs(slopes(np.log(blur(scene.brightness, 0.0007) + 0.05))[1])  # as strong in shade
    walls = smoothstep(*_UPRIGHT_EDGES, blur(sideways, _BETWEEN_WINDOWS) * (max(scene.fine) / 640))
    level = resize(smoothstep(*_FACING_UP, blur(surfaces.upward, 0.004)) * scene.trust**2, scene.fine)
    return np.maximum(level, 0.9 * surfaces.from_afar) * (1 - walls)


def skyline_caps(scene: Scene, surfaces: Surfaces, depth: float) -> Array:
    """Whatever has the sky just above it carries a cap, which is thinner the steeper its outline."""
    sky = resize(scene.frame.classes.sky, scene.fine)
    if not sky.any():
        return sky
    least, most = (each * max(scene.fine) for each in _CAP_PX)
    thickness_px = resize(np.clip(DEEPEST_CAP_M / scene.pixel_m, least, most) * depth, scene.fine)
    above = scene.looking_down(sky, -thickness_px * (1 + 0.2 * surfaces.clumps))
    holding = resize(smoothstep(0.5, 0.2, scene.share("water", "person", "animal")), scene.fine)
    return smoothstep(0.1, 0.6, above - sky * 0.5) * (1 - 0.6 * surfaces.defocus) * holding


def subject_caps(scene: Scene, figures: list[Figure], depth: float) -> Array:
    """It is found from each outline and the subject's own texture, and so moves with it."""
    cover = np.zeros(scene.fine[::-1], np.float32)
    for figure in figures:
        if figure.kind == "vehicle":
            cap = _on_vehicle(figure, scene.brightness[figure.window], depth)
        elif figure.kind == "person":
            cap = _on_person(figure, scene.brightness[figure.window], depth)
        else:
            continue
        np.maximum(cover[figure.window], cap, out=cover[figure.window])
    return cover


def _facing_up(figure: Figure, reach_m: float) -> Array:
    """1 at a level top edge of the outline, falling inwards and along steep edges."""
    soft = figure.spread(figure.matte, reach_m, reach_m / 2)
    return figure.moved(soft, -reach_m) - figure.moved(soft, reach_m)


def _on_vehicle(figure: Figure, brightness: Array, depth: float) -> Array:
    thickness_m = DEEPEST_CAP_M * depth * _NOT_BLOWN_OFF
    body = figure.spread(figure.matte, 0.05, 0.02)
    heaped = smoothstep(0.35, 0.65, figure.moved(body, -thickness_m) - figure.moved(body, _ROOF_M * depth))
    heaped *= smoothstep(0.3, 0.6, _facing_up(figure, 0.12))
    overhead = smoothstep(*_OVERHEAD, np.array([figure.dip], np.float32))
    top = (
        smoothstep(0.8, 0.98, figure.spread(figure.matte, 0.1, 0.1)) * smoothstep(*_GLASS, brightness) * depth
    )
    return mix(heaped, top, overhead)


def _on_person(figure: Figure, brightness: Array, depth: float) -> Array:
    tops = smoothstep(0.3, 0.85, _facing_up(figure, _DUSTING_M)) * figure.matte
    grit = brightness - figure.spread(brightness, _FLAKE_M, _FLAKE_M)
    grit /= figure.spread(np.abs(grit), _GRIT_PATCH_M, _GRIT_PATCH_M) + 0.01
    return 0.9 * depth * np.sqrt(tops) * smoothstep(-0.8, 0.8, grit + 1.6 * tops - 1.2)
