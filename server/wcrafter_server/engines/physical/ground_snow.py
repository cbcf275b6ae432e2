"""Snow on the ground: how far it hides it, and what feet and wheels have made of it. At the fine size."""

from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep
from wcrafter_addon.core.shot.classes import GROUND

from ...base.images import blur, mean_around, median, mix, resize
from .ruts import road_in_use, ruts
from .scene import TONE_FLOOR, Scene
from .snow_light import shade_in_marks, shade_on_ground
from .surfaces import Surfaces
from .terrain import Terrain
from .tracks import marks

# Weights of the terrain's octaves: in the log of the snow's thickness, on rough and on smooth ground;
# in the depth of slush; and along the edge of a track.
_PATCHES, _DUSTING = (0.36, 0.3, 0.2, 0.14, 0.12), (0.3, 0.18, 0.15, 0.18, 0.28)
_CHURNED, _CRUMBS = (0.14, 0.14, 0.16, 0.2, 0.2), (0, 0, 0.15, 0.25, 0.25)
# The log thickness at no depth, and its rise to the full depth. At 0 the ground is two-thirds hidden.
_THINNEST, _THICKENING = -2.9, 5.7
_CLODS = (0, 0, 0.02, 0.045, 0.05)  # the same in the light on a churned road
_TIPS_FIRST, _SOIL_FIRST, _EVEN_FROM_AFAR = 0.62, 0.35, 0.7  # soil is colder than paving
_TALL_TUFTS = 0.55  # the log thickness that rough soil takes from the deepest snow
_BLANKET = (0.3, 2.2)  # of the log thickness
_SMOOTH = (0.015, 0.005)  # of the scene's roughness
_DARKER_THAN_AROUND, _NEARLY_BLACK, _AROUND, _CREVICE = (0.75, 0.4), (0.3, 0.12), 0.03, 0.002
_IN_THE_OPEN = (0.6, 0.97)  # of the ground's share nearby
_UNDER_SOMETHING = 5  # the log thickness that is lost there
_PRESSED_THIN, _WORN_THIN = 1.0, (4.6, 0.7)  # the same: wheels bare a thin fall, and only churn a deep one
_SLUSH_ANYWHERE, _SLUSH_IN_RUTS, _SLUSH_IN_MARKS = 0.2, 0.85, 0.2
_TRODDEN, _SPECKS = 0.3, (0.02, 0.12)  # the share of far streets that is bare; and of the scene's detail
_GRIMY, _ASPHALT = 0.55, (0.4, 0.28)  # how much darker a far road's slush is, so pale cars show; its tones
_CAR_ROOFS = (0.3, 0.08)  # of the scene's detail: they keep their snow
_VERGE, _ROAD = (0.07, 0.02), 0.01  # of green's tone less blue's; and of the picture
_MARKS_LOST_IN_RUTS, _MARK_EDGE = 0.6, (0.05, 1.05)


@dataclass(frozen=True)
class GroundSnow:
    cover: Array
    shade: Array
    slush: Array  # the share of it that is


def snow_on_ground(scene: Scene, surfaces: Surfaces, terrain: Terrain, log_gain: Array) -> GroundSnow:
    lying = _log_thickness(scene, surfaces, terrain, log_gain)
    shade = shade_on_ground(scene, surfaces, terrain, smoothstep(*_BLANKET, lying), log_gain)
    road = slush = np.zeros_like(shade)
    if scene.layout.traffic * scene.weather.tracks > 0:
        road, lumps = road_in_use(scene, surfaces), terrain.height(_CHURNED)
        worn = np.clip(ruts(scene, terrain.height(_CRUMBS)) * (1 + lumps), 0, 1)
        lying -= road * worn * float(mix(*_WORN_THIN, scene.snow_depth))
        shade *= 1 + road * terrain.relief(_CLODS) * (1 - worn)
        slush = road * np.clip(_SLUSH_ANYWHERE * (1 + 2 * lumps) + _SLUSH_IN_RUTS * worn, 0, 1)
    if scene.weather.tracks > 0 and (pressed := marks(scene)).any():
        frayed = smoothstep(*_MARK_EDGE, pressed * (1 + terrain.height(_CRUMBS)))
        pressed = frayed * (1 - _MARKS_LOST_IN_RUTS * scene.layout.road.has_lanes * road)
        shade *= shade_in_marks(scene, pressed)
        pressed *= np.clip(1 + terrain.height(_CHURNED), 0, 2)
        lying -= _PRESSED_THIN * pressed
        slush = np.maximum(slush, _SLUSH_IN_MARKS * pressed)
    # Flakes land at random, so what stays bare falls off exponentially with the thickness.
    cover = 1 - np.exp(-np.exp(lying + _TIPS_FIRST * surfaces.tips))
    if surfaces.coarse_afar.any():  # there, dark specks on the paving are the people and cars that tread it
        streets = surfaces.from_afar * surfaces.of("paved") * smoothstep(*_CAR_ROOFS, scene.detail)
        driven = _dark_and_grey(scene)
        cover *= 1 - streets * mix(_TRODDEN * (1 - driven), 1.0, smoothstep(*_SPECKS, -scene.detail))
        driven *= streets
        shade, slush = shade * (1 - _GRIMY * driven), np.maximum(slush, driven)
    return GroundSnow(cover, shade, slush)


def _dark_and_grey(scene: Scene) -> Array:
    """Asphalt, as against pale squares and green verges."""
    _, green, blue = median(scene.coarse_tones, _ROAD)
    return resize(smoothstep(*_ASPHALT, green) * smoothstep(*_VERGE, green - blue), scene.fine)


def _log_thickness(scene: Scene, surfaces: Surfaces, terrain: Terrain, log_gain: Array) -> Array:
    """Rough ground gathers patches, and smooth ground an even, gritty dusting."""
    smooth = smoothstep(*_SMOOTH, scene.roughness)
    lying = mix(terrain.height(_PATCHES), terrain.height(_DUSTING), smooth)
    lying *= 1 - _EVEN_FROM_AFAR * surfaces.from_afar
    lying += _THINNEST + _THICKENING * scene.local_snow_depth + _SOIL_FIRST * surfaces.of("soil")
    lying -= _TALL_TUFTS * scene.snow_depth**3 * surfaces.of("soil") * (1 - smooth) * (1 - surfaces.from_afar)
    return lying - resize(_kept_off(scene, surfaces, log_gain), scene.fine)


def _kept_off(scene: Scene, surfaces: Surfaces, log_gain: Array) -> Array:
    """Coarse. What is nearly black is under something, and what is dark at an edge is a wall's foot."""
    tones = blur(resize(scene.brightness, scene.coarse), _CREVICE)
    tones *= np.exp(log_gain * (scene.gloom * scene.light.daylight / 2))
    ground = smoothstep(*_IN_THE_OPEN, blur(scene.share(*GROUND), _AROUND / 2))
    darker = (tones + TONE_FLOOR) / (
        mean_around(tones, ground * surfaces.coarse_ground, _AROUND) + TONE_FLOOR
    )
    hidden = smoothstep(*_DARKER_THAN_AROUND, darker) * np.maximum(
        smoothstep(*_NEARLY_BLACK, tones), 1 - ground
    )
    return _UNDER_SOMETHING * hidden * (1 - surfaces.coarse_afar)
