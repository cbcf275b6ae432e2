"""Wet surfaces: darker, and a mirror for the sky and for what stands on them."""

from concurrent.futures import Executor

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, ease, grow, mix, resize, shrink
from .cloud import air_light
from .figures import Figure, walkers_images
from .mirror import mirrored
from .ruts import road_in_use, ruts
from .scene import TONE_FLOOR, Scene
from .surfaces import Surfaces
from .terrain import Terrain

_FIRST_DROPS, _SOAKING = (0, 0.1), (-0.1, 0.6)  # of the accumulation
_SNOW_WETS_LESS, _DRY_SNOW = 0.1, (0.8, 0.55)  # the second is of its depth
_UPRIGHT_WETNESS, _SUBJECT_WETNESS, _CLOTH_WETNESS, _SOIL_DRAINS = 0.35, 0.6, 0.7, 0.2  # of the paving's
_DARKENING, _ALBEDO_RADIUS = (0.6, 0.5), 0.002  # of black, and of white
_HIGHLIGHTS = (0.9, 0.55)  # tones: on walls and subjects they shine when wet, and do not darken
_PAINT_DETAIL = (0.04, 0.16)  # road paint is not porous, and keeps its brightness
_HALO = 0.004  # of the picture
_UNDER_A_PUDDLE, _CONTACT_SHADE = 0.15, 0.5
_IN_AN_IMAGE = (0.75, 0.7)  # what a walker takes from the shine, and from a sheen too broad to be drawn
_FRESNEL = (0.03, 0.73, 2.6)  # from overhead, the gain towards the horizon, and its power
_PUDDLE_MIRROR = (0.03, 0.85)  # at any angle, and its share of that
_FILM_BLUR, _PUDDLE_BLUR = (0.0035, 0.02), (0.0012, 0.004)  # across and down, as shares of the picture
_BEATEN_BY_RAIN = 0.65  # how near a downpour brings a puddle's blur to the film's
_LAMP_STREAK, _INTO_THE_STREAK = (0.003, 0.05), 0.6
_RINGS_IN_FILM, _RINGS_IN_PUDDLES = 0.5, 0.8
_HOLLOWS, _GRIT = (0.7, 0.55, 0.25), (0.0, 0.06, 0.08, 0.11, 0.13)  # weights of the terrain's octaves
_FILM, _THINNEST_FILM, _SHINING_SOIL = 0.7, 0.1, 0.1  # the share of soaked ground that shines
_SMOOTHED_AT_SPEED = 0.65
_DRAINED, _WIPED_BY_TYRES = 0.1, 0.4  # the film lost for each deviation of height, and in a rut
_OWN_GRAIN, _GRAIN_SHINE, _GRAIN_HEIGHT = 0.03, 5, 6  # the most of the scene's detail, and its effects
_TUFT_HEIGHT, _DRY_LEVEL, _FILLING, _SHORE, _CAMBER = 9, -2.3, 2, 0.4, 0.5  # in deviations of height
_DRAINING_STONES = 12  # the same, for each unit of roughness over tones
_FIRST_PUDDLES = (0, 0.3)
_TOO_ROUGH, _GLINTING_TIPS = (0.08, 0.03), (0, 3)  # of roughness over tones, and in deviations
_GLINT, _GLINTING_PIXEL_M = 0.23, (0.03, 0.005)  # the first is over the horizon's light


def wetness(scene: Scene) -> float:
    """Snow wets the ground too, where it melts, but deep snow is cold and dry."""
    weather = scene.weather
    soaked = ease(*_SOAKING, weather.accumulation) * ease(*_FIRST_DROPS, weather.accumulation)
    return soaked * (1 - _SNOW_WETS_LESS * weather.snow) * ease(*_DRY_SNOW, scene.snow_depth)


def soak(
    scene: Scene,
    surfaces: Surfaces,
    terrain: Terrain,
    figures: list[Figure],
    unshaded: Array | float,
    picture: Array,
    solid: Array,
    beside: Executor,
) -> Array:
    """In place, wets a picture that is premultiplied by `solid`. Returns the shine's matte."""
    mirroring = beside.submit(mirrored, scene, surfaces, picture, solid)
    wet, soil = (
        np.minimum(wetness(scene) * scene.cover_scale, 1, dtype=np.float32) * surfaces.exposed,
        surfaces.of("soil"),
    )
    # Water traps light in a rough surface, the more so the darker it is (Lekner and Dorf).
    tones = blur(scene.brightness, _ALBEDO_RADIUS)
    darkening = mix(*_DARKENING, np.minimum(tones**2, 1)) * wet
    porous = smoothstep(*_HIGHLIGHTS, tones)
    soaking = mix(_UPRIGHT_WETNESS * surfaces.land * porous, 1 - _SOIL_DRAINS * soil, surfaces.ground)
    paved = np.minimum(surfaces.of("paved") + _SHINING_SOIL * soil, surfaces.ground)
    # On a road in use, what looks rough is paint.
    rough = scene.roughness / (tones + TONE_FLOOR) * (scene.light.daylight * (1 - scene.layout.traffic))
    paved *= smoothstep(*_TOO_ROUGH, rough)
    film, puddle = (wet * each for each in _water(scene, surfaces, terrain, paved, rough))
    shine, mirror = _shine(scene, surfaces, film, puddle, mirroring.result())
    shine += air_light(scene) * (wet * _glints(scene, surfaces, paved))
    kept = (1 - darkening * soaking - _UNDER_A_PUDDLE * puddle) * (1 - mirror)
    # A camera's sharpening draws such a line round whatever stands on the ground.
    in_the_open = resize(shrink(surfaces.coarse_ground, _HALO), scene.fine)
    kept = mix(kept, 1 - mirror / 2, smoothstep(*_PAINT_DETAIL, scene.detail) * paved * in_the_open)
    if figures:
        images = walkers_images(scene, figures)
        shine *= unshaded * (1 - _IN_AN_IMAGE[0] * images)
        kept *= (
            mix(1.0, unshaded, _CONTACT_SHADE * wet * surfaces.ground)
            - _IN_AN_IMAGE[1] * images * np.sqrt(mirror) * unshaded
        )

    kept, still = resize(kept, scene.size), np.maximum(solid - scene.subjects, 0)
    if scene.coarse_subjects.any():  # cloth and hair drink the rain however pale they are, and paint sheds it
        soft = np.maximum(scene.people, scene.rims.limbs)  # a thin limb holds some pale ground, which is wet
        drenched = resize(grow(soft, _HALO) * (1 - scene.weather.snow), scene.fine)
        scene.on_subjects(kept, 1 - darkening * mix(_SUBJECT_WETNESS * porous, _CLOTH_WETNESS, drenched))
    if scene.light.night:
        kept = mix(kept, 1.0, scene.lamps)
    for plane, light in zip(picture, shine, strict=True):
        plane *= kept
        cv2.accumulateProduct(resize(light, scene.size), still, plane)
    return resize(np.maximum(film, puddle), scene.size) * still


def _shine(scene: Scene, surfaces: Surfaces, film: Array, puddle: Array, image: Array) -> tuple[Array, Array]:
    """The light that the water mirrors, and the share of the ground's that it takes the place of."""
    (overhead, gain, power), weather, tilt = _FRESNEL, scene.weather, surfaces.rings
    fresnel = resize(overhead + gain * (1 - scene.dip) ** power, scene.fine)
    rough = weather.reflections * fresnel * film * (1 - puddle)
    clear = weather.reflections * (_PUDDLE_MIRROR[0] + _PUDDLE_MIRROR[1] * fresnel) * puddle
    in_film = blur(image, *_FILM_BLUR)
    if scene.light.night:  # every facet that tips towards a lamp shows it, far up and down the road
        lamps = np.maximum(image - scene.white, 0) * scene.light.night
        in_film += blur(lamps, *_LAMP_STREAK) - _INTO_THE_STREAK * blur(lamps, *_FILM_BLUR)
    in_puddles = mix(blur(image, *_PUDDLE_BLUR), in_film, _BEATEN_BY_RAIN * weather.severity)
    shine = np.zeros((3, *tilt.shape), np.float32)
    for shown, share, rings in ((in_film, rough, _RINGS_IN_FILM), (in_puddles, clear, _RINGS_IN_PUDDLES)):
        rung = share * (1 + rings * tilt)
        for plane, small in zip(shine, shown, strict=True):
            cv2.accumulateProduct(resize(small, scene.fine), rung, plane)
    return shine, rough + clear


def _glints(scene: Scene, surfaces: Surfaces, paved: Array) -> Array:
    """Near leaves and stones that tip towards the sky shine with it."""
    uneven = np.maximum(surfaces.of("foliage", "rock"), surfaces.ground - paved)
    near = resize(smoothstep(*_GLINTING_PIXEL_M, scene.pixel_m), scene.fine) * (1 - surfaces.from_afar)
    strength = _GLINT * scene.light.daylight * scene.weather.reflections
    return smoothstep(*_GLINTING_TIPS, surfaces.tips) * uneven * near * strength


def _water(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, paved: Array, rough: Array
) -> tuple[Array, Array]:
    """Where a film of water shines, and where it stands in puddles."""
    weather, grain = scene.weather, np.clip(scene.detail, -_OWN_GRAIN, _OWN_GRAIN)
    height, grit = (
        terrain.height(_HOLLOWS),
        terrain.height(_GRIT) * (1 - _SMOOTHED_AT_SPEED * scene.layout.driving),
    )
    film = _FILM - _DRAINED * height + grit + _GRAIN_SHINE * grain
    if scene.layout.traffic * weather.tracks > 0:
        film *= 1 - _WIPED_BY_TYRES * road_in_use(scene, surfaces) * ruts(scene, grit)

    water = weather.puddles * weather.accumulation * (1 - weather.snow)
    # Grass and stones stand out of the water until it is deep, and a road is built to shed it.
    height += _GRAIN_HEIGHT * grain + (surfaces.ground - paved) * (1 + _TUFT_HEIGHT * scene.detail)
    height += _DRAINING_STONES * rough
    level = _DRY_LEVEL + _FILLING * water * scene.cover_scale - _CAMBER * scene.layout.traffic
    puddle = smoothstep(_SHORE, -_SHORE, height - level) * ease(*_FIRST_PUDDLES, water)
    puddle *= surfaces.ground * (1 - surfaces.from_afar) * (1 - surfaces.defocus)
    return paved * np.clip(film, _THINNEST_FILM, 1), puddle
