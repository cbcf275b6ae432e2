"""Lays all the snow that has settled on the picture: on the ground, on things and on subjects."""

from concurrent.futures import Executor

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, colour, ease, grow, luminance, mix, resize
from .caps import DEEPEST_CAP_M, caught
from .figures import Figure
from .ground_snow import snow_on_ground
from .objects import on_shaped_subjects, with_objects
from .scene import Scene
from .snow_light import shade_aloft, snow_colour
from .subject_snow import ruffled, subject_caps, sunk
from .surfaces import Surfaces
from .terrain import Terrain

_FIRST_FLAKES = (0, 0.2)  # of the snow's depth
_BANK_LUMPS = (0, 0.3, 0.25)  # weights of the terrain's octaves
_SLUSH = colour(0.36, 0.335, 0.315)  # over clean snow
_OWN_LIGHT = (0.3, 0)  # of a subject's cap, under which the snow behind it is shaded as the ground is
_UNDER_A_CLUMP = 0.4  # the shade that a clump casts on what is just below it
_OVERHANG, _THICKEST_BANK, _DEFOCUS, _LAMP_HALO = 0.002, 0.008, 0.004, 0.006  # of the picture
_LAMP_CORE, _IN_ITS_HALO = (0.7, 0.9), (0.03, 0.25)  # linear luminance, and the share of that nearby
_GLARE, _IN_ITS_GLARE = 0.025, (0, 0.06)  # of the picture, and that share


def lay_snow(
    scene: Scene,
    surfaces: Surfaces,
    terrain: Terrain,
    figures: list[Figure],
    unshaded: Array | float,
    log_gain: Array,
    picture: Array,
    solid: Array,
    beside: Executor,
) -> Array:
    """In place, covers a picture that is premultiplied by `solid`. Returns the snow's matte."""
    catching = beside.submit(lambda: (caught(scene, surfaces), shade_aloft(scene, surfaces)))
    settled, ground = (
        surfaces.exposed * ease(*_FIRST_FLAKES, scene.snow_depth),
        _banked(scene, surfaces, terrain),
    )
    lying = snow_on_ground(scene, surfaces, terrain, log_gain)
    ground, aloft, in_boughs = with_objects(scene, ground, *catching.result())
    on_ground: Array = lying.cover * ground * settled * surfaces.land
    if scene.light.night:
        on_ground *= 1 - _glare(scene)
    aloft *= settled * (1 - ground)
    cover: Array = aloft + on_ground
    if surfaces.defocus.any():
        cover = mix(cover, blur(cover, _DEFOCUS), surfaces.defocus)
    shade, slush = mix(in_boughs, lying.shade * unshaded, ground), lying.slush * ground

    alpha = resize(cover, scene.size)
    if scene.coarse_subjects.any():
        scene.rims.despill(picture, cover, scene.white)
        alpha -= alpha * scene.subjects
    if figures and scene.frame.passes.shot.is_recognised:
        capped = np.maximum(subject_caps(scene, figures) * settled, on_shaped_subjects(scene, aloft))
        uncapped = smoothstep(*_OWN_LIGHT, capped)
        shade, slush = mix(1.0, shade, uncapped), slush * uncapped
        hidden = np.maximum(sunk(scene, figures), ruffled(scene, figures))
        on_them = resize(np.maximum(capped, on_ground * hidden), scene.size)
        cv2.accumulateProduct(on_them, 1 - alpha, alpha)
    if scene.light.night:
        alpha *= 1 - scene.lamps * resize(_shining_through(scene, ground), scene.size)

    snow = snow_colour(scene, surfaces, shade)
    if slush.any():
        snow *= 1 + (_SLUSH - 1) * slush
    under = resize(_under_clumps(scene, surfaces, aloft), scene.size)
    under -= under * alpha
    alpha *= solid
    for plane, light in zip(picture, snow, strict=True):
        plane *= under
        cv2.accumulateProduct(resize(light, scene.size), alpha, plane)
    return alpha


def _banked(scene: Scene, surfaces: Surfaces, terrain: Terrain) -> Array:
    """The ground's matte, raised by the snow's depth against whatever stands on it."""
    bank_px = np.minimum(DEEPEST_CAP_M / scene.pixel_m, _THICKEST_BANK * max(scene.fine)) * scene.snow_depth
    rise_px = resize(bank_px * (1 - surfaces.coarse_afar), scene.fine) * (1 + terrain.height(_BANK_LUMPS))
    return np.maximum(surfaces.ground, scene.looking_down(surfaces.ground, rise_px))


def _under_clumps(scene: Scene, surfaces: Surfaces, aloft: Array) -> Array:
    """The light that is left just below each."""
    overhung = np.maximum(scene.looking_down(aloft, -_OVERHANG * max(scene.fine)) - aloft, 0)
    return 1 - _UNDER_A_CLUMP * overhung * (1 - surfaces.defocus) * surfaces.seen


def _shining_through(scene: Scene, ground: Array) -> Array:
    """Snow covers the lamps' reflections on the ground, but not a low lamp with its halo."""
    return np.maximum(1 - ground, smoothstep(*_IN_ITS_HALO, blur(_lamp_cores(scene), _LAMP_HALO)))


def _glare(scene: Scene) -> Array:
    """It hides a vehicle's outline beside a headlamp, where snow on the ground would be laid on bodywork."""
    headlamps = resize(_lamp_cores(scene), scene.coarse) * grow(scene.coarse_subjects, _GLARE)
    return resize(smoothstep(*_IN_ITS_GLARE, blur(headlamps, _GLARE)) * scene.light.night, scene.fine)


def _lamp_cores(scene: Scene) -> Array:
    return smoothstep(*_LAMP_CORE, luminance(resize(scene.picture, scene.fine)))
