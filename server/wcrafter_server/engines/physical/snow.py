"""Snow that lies: where it covers the ground, and how all of it is laid on the picture."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, colour, ease, luminance, mix, resize
from .caps import DEEPEST_CAP_M, caught, skyline_caps, subject_caps
from .figures import Figure, contact_shade
from .scene import Scene
from .snow_light import shade_aloft, shade_in_marks, shade_on_ground, snow_colour
from .surfaces import Surfaces
from .terrain import Terrain
from .tracks import marks, road_in_use, ruts

# Weights of the terrain's octaves: in where snow lies first, on smooth ground, in slush, and along a bank.
_PATCHES, _GRITS = (0.5, 0.48, 0.32, 0.2, 0.18), (0, 0, 0.08, 0.22, 0.3)
_CHURNED, _BANK_LUMPS = (0, 0.15, 0.25, 0.25, 0.2), (0, 0.3, 0.25)
_BARE_TO_COVERED, _COVERED_TO_BLANKET = (-1.3, 1.3), (0.3, 2.6)  # of `_lying`
_TIPS_FIRST, _SOIL_FIRST = 0.62, 0.5  # soil is colder than paving
_SMOOTH = (0.015, 0.005)  # of the scene's roughness
_DARKER_THAN_AROUND, _NEARLY_BLACK = (0.7, 0.3), (0.3, 0.12)
_SLUSH = colour(0.27, 0.255, 0.24)  # over clean snow
_SLUSH_COVER, _SLUSH_DEPTH, _RUT_WEAR = 0.88, (0.4, 0.85), (-0.7, 1.6)
_MARKS_LOST_IN_RUTS = 0.75
_UNDER_A_CLUMP = 0.3  # the shade that a clump casts on what is just below it
_OVERHANG, _THICKEST_BANK, _DEFOCUS, _LAMP_HALO = 0.002, 0.008, 0.004, 0.006  # of the picture
_LAMP_CORE = (0.7, 0.9)  # linear luminance


def snow_depth(scene: Scene) -> float:
    """From 0 to 1. Rain among the snow melts most of it."""
    return scene.weather.accumulation * scene.weather.snow**1.3


def lay_snow(
    scene: Scene,
    surfaces: Surfaces,
    terrain: Terrain,
    figures: list[Figure],
    log_gain: Array,
    picture: Array,
    solid: Array,
) -> Array:
    """In place, covers a picture that is premultiplied by `solid`. Returns the snow's matte."""
    depth = snow_depth(scene)
    settled, ground = surfaces.exposed * ease(0, 0.2, depth), _banked(scene, surfaces, terrain)
    cover, shade, slush = _on_ground(scene, surfaces, terrain, log_gain)
    if figures:
        shade *= contact_shade(scene, figures)
    aloft = np.maximum(caught(scene, surfaces, depth) * surfaces.land, skyline_caps(scene, surfaces, depth))
    aloft *= settled * (1 - ground)
    cover = aloft + cover * ground * settled * surfaces.land
    cover = mix(cover, blur(cover, _DEFOCUS), surfaces.defocus)
    shade, slush = mix(shade_aloft(scene, surfaces), shade, ground), slush * ground

    alpha = resize(cover, scene.size)
    if scene.coarse_subjects.any():
        alpha = alpha * (1 - scene.subjects)
    if figures and scene.frame.passes.shot.is_recognised:
        capped = subject_caps(scene, figures, depth) * settled
        uncapped = smoothstep(0.3, 0, capped)
        shade, slush = mix(1.0, shade, uncapped), slush * uncapped
        np.maximum(alpha, resize(capped, scene.size), out=alpha)
    if scene.light.night:
        alpha = alpha * (1 - scene.lamps * resize(_shining_through(scene, ground), scene.size))

    snow = snow_colour(scene, surfaces, shade)
    if slush.any():
        snow *= 1 + (_SLUSH - 1) * slush
    under = resize(_under_clumps(scene, surfaces, aloft), scene.size) * (1 - alpha)
    alpha = alpha * solid
    for plane, light in zip(picture, snow, strict=True):
        plane *= under
        cv2.accumulateProduct(resize(light, scene.size), alpha, plane)
    return alpha


def _on_ground(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, log_gain: Array
) -> tuple[Array, Array, Array]:
    """The cover, its shade, and the share of it that is slush."""
    evening = np.exp(log_gain * (0.5 * scene.gloom * scene.light.daylight))
    evened = scene.brightness * resize(evening, scene.fine)
    lying = _lying(scene, surfaces, terrain, evened)
    cover = smoothstep(*_BARE_TO_COVERED, lying + _TIPS_FIRST * surfaces.tips)
    shade = shade_on_ground(scene, surfaces, terrain, smoothstep(*_COVERED_TO_BLANKET, lying), evened)
    road = slush = np.zeros_like(shade)
    if scene.layout.traffic * scene.weather.tracks > 0:
        road = road_in_use(scene, surfaces)
        cover, slush = _worn_by_traffic(scene, surfaces, terrain, road, cover)
    if scene.weather.tracks > 0 and (pressed := marks(scene)).any():
        shade *= shade_in_marks(scene, terrain, pressed * (1 - _MARKS_LOST_IN_RUTS * road))
    return cover * np.sqrt(cover), shade, slush


def _lying(scene: Scene, surfaces: Surfaces, terrain: Terrain, brightness: Array) -> Array:
    """How well open ground is covered: half at 0, and wholly from about 1.5."""
    depth = snow_depth(scene)
    lying: Array = terrain.height(_PATCHES) * (1 - 0.7 * surfaces.from_afar)
    # Smooth ground has no texture of its own to break the patches up, so they get a grain.
    smooth = smoothstep(*_SMOOTH, scene.roughness) * (1 - scene.layout.driving)
    lying += smooth * (terrain.height(_GRITS) - 0.4 * lying)
    lying += 3.6 * depth + 1.6 * depth**3 - 1.7 + _SOIL_FIRST * surfaces.of("soil")
    # What is nearly black is under something, such as a car.
    darker = smoothstep(*_DARKER_THAN_AROUND, brightness / (blur(brightness, 0.03) + 0.01))
    return lying - 3 * darker * smoothstep(*_NEARLY_BLACK, brightness)


def _worn_by_traffic(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, road: Array, cover: Array
) -> tuple[Array, Array]:
    """The cover, and the share of it that is slush. Wheels bare a thin fall, and churn a deep one."""
    depth = snow_depth(scene)
    lumps = terrain.height(_CHURNED) + 0.2 * surfaces.tips
    worn = smoothstep(*_RUT_WEAR, ruts(scene) + 2 * (_SLUSH_DEPTH[1] - depth) + lumps)
    left = (1 - worn * (1 - _SLUSH_COVER * ease(*_SLUSH_DEPTH, depth))) * ease(0.1, 0.5, depth)
    return mix(cover, left, road), road * mix(0.2, 1.0, worn)


def _banked(scene: Scene, surfaces: Surfaces, terrain: Terrain) -> Array:
    """The ground's matte, raised by the snow's depth against whatever stands on it."""
    bank_px = np.minimum(DEEPEST_CAP_M / scene.pixel_m, _THICKEST_BANK * max(scene.fine)) * snow_depth(scene)
    rise_px = resize(bank_px, scene.fine) * (1 + terrain.height(_BANK_LUMPS)) * (1 - surfaces.from_afar)
    return np.maximum(surfaces.ground, scene.looking_down(surfaces.ground, rise_px))


def _under_clumps(scene: Scene, surfaces: Surfaces, aloft: Array) -> Array:
    """The light that is left just below each."""
    overhung = np.maximum(scene.looking_down(aloft, -_OVERHANG * max(scene.fine)) - aloft, 0)
    return 1 - _UNDER_A_CLUMP * overhung * (1 - surfaces.defocus) * surfaces.seen


def _shining_through(scene: Scene, ground: Array) -> Array:
    """Snow covers the lamps' reflections on the ground, but not a low lamp with its halo."""
    clipped = smoothstep(*_LAMP_CORE, luminance(resize(scene.picture, scene.fine)))
    return np.maximum(1 - ground, smoothstep(0.03, 0.25, blur(clipped, _LAMP_HALO)))
