"""Wet surfaces: darker, and a mirror for the sky and for what stands on them."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ...base.images import blur, ease, mix, pixel_grid, resize, sample
from .cloud import air_light, cloud_shade
from .figures import Figure, contact_shade
from .scene import Scene
from .snow import snow_depth
from .surfaces import Surfaces
from .terrain import Terrain

_MARCH = np.linspace(0.1, 0.99, 18) ** 2
_DRY_SNOW = (0.8, 0.55)  # of its depth
_UPRIGHT_WETNESS, _SUBJECT_WETNESS = 0.36, 0.18  # of the ground's
_FRESNEL = (0.045, 0.8, 3.9)  # from overhead, the gain towards the horizon, and its power
_SKY_OVER_PICTURE = 1.3  # a real sky is brighter than a picture can show it
_LAMP_OVER_CLIPPED = 7
_FILM_BLUR, _PUDDLE_BLUR = (0.0025, 0.014), (0.0012, 0.004)  # across and down, as shares of the picture
_LAMP_STREAK = (0.003, 0.05)
_DARKENING = (0.58, 0.28)  # of black, and of white
_HOLLOWS, _GRIT = (0.85, 0.4, 0.12), (0, 0, 0.05, 0.09, 0.1)  # weights of the terrain's octaves
_FILM = 0.66  # the share of soaked paving that shines
_TOO_ROUGH, _GLINTING_DETAIL = (0.045, 0.015), (0.04, 0.2)  # of the scene's roughness and detail
_GLINT, _FLECK = 0.3, 0.8  # over the horizon's light


def wetness(scene: Scene) -> float:
    """Snow wets the ground too, where it melts, but deep snow is cold and dry."""
    weather = scene.weather
    soaked = ease(-0.1, 0.6, weather.accumulation) * ease(0, 0.1, weather.accumulation)
    return soaked * (1 - 0.35 * weather.snow) * ease(*_DRY_SNOW, snow_depth(scene))


def soak(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, figures: list[Figure], picture: Array, solid: Array
) -> Array:
    """In place, wets a picture that is premultiplied by `solid`. Returns the shine's matte."""
    wet = wetness(scene) * surfaces.exposed
    # Water traps light in a rough surface, the more so the darker it is (Lekner and Dorf).
    darkening = mix(*_DARKENING, np.minimum(blur(scene.brightness, 0.002) ** 2, 1)) * wet
    soaking = mix(_UPRIGHT_WETNESS * surfaces.land, 1 - 0.15 * surfaces.of("soil"), surfaces.ground)
    paved = np.minimum(surfaces.of("paved") + 0.1 * surfaces.of("soil"), surfaces.ground)
    paved *= smoothstep(*_TOO_ROUGH, scene.roughness)
    film, puddle = (wet * each for each in _water(scene, surfaces, terrain, paved))
    shine, mirroring = _shine(scene, surfaces, film, puddle, picture, solid)
    shine += air_light(scene) * (wet * _glints(scene, surfaces, paved))
    kept = (1 - darkening * soaking - 0.15 * puddle) * (1 - mirroring)
    if figures:
        shade = contact_shade(scene, figures)
        shine *= np.sqrt(shade)
        kept *= mix(1.0, shade, 0.5 * wet * surfaces.ground)

    kept, still = resize(kept, scene.size), solid
    if scene.coarse_subjects.any():
        kept = mix(kept, resize(1 - _SUBJECT_WETNESS * darkening, scene.size), scene.subjects)
        still = np.maximum(solid - scene.subjects, 0)
    if scene.light.night:
        kept = mix(kept, 1.0, scene.lamps)
    for plane, light in zip(picture, shine, strict=True):
        plane *= kept
        cv2.accumulateProduct(resize(light, scene.size), still, plane)
    return resize(np.maximum(film, puddle), scene.size) * still


def splash(scene: Scene, surfaces: Surfaces, picture: Array, wet: Array) -> None:
    """In place, adds the flecks where drops strike `wet` ground."""
    if wet.any() and surfaces.rings[1].any():
        flecks = resize(surfaces.rings[1], scene.size) * wet
        for plane, light in zip(picture, air_light(scene) * _FLECK, strict=True):
            plane += flecks * light


def _shine(
    scene: Scene, surfaces: Surfaces, film: Array, puddle: Array, picture: Array, solid: Array
) -> tuple[Array, Array]:
    """The light that the water mirrors, and the share of the ground's that it takes the place of."""
    overhead, gain, power = _FRESNEL
    fresnel = resize(overhead + gain * (1 - np.clip(-scene.directions[2], 0, 1)) ** power, scene.fine)
    rough = scene.weather.reflections * fresnel * film * (1 - puddle)
    clear = scene.weather.reflections * (0.04 + 0.85 * fresnel) * puddle
    mirrored, tilt = _mirror(scene, surfaces, picture, solid), surfaces.rings[0]
    in_film = blur(mirrored, *_FILM_BLUR)
    if scene.light.night:  # every facet that tips towards a lamp shows it, far up and down the road
        lamps = np.maximum(mirrored - scene.white, 0) * scene.light.night
        in_film += blur(lamps, *_LAMP_STREAK) - 0.6 * blur(lamps, *_FILM_BLUR)
    shine = resize(in_film, scene.fine) * (rough * (1 + 0.5 * tilt))
    shine += resize(blur(mirrored, *_PUDDLE_BLUR), scene.fine) * (clear * (1 + 0.8 * tilt))
    return shine, rough + clear


def _glints(scene: Scene, surfaces: Surfaces, paved: Array) -> Array:
    """Near leaves and stones that tip towards the sky shine with it."""
    uneven = np.maximum(surfaces.of("foliage", "rock"), surfaces.ground - paved)
    near = resize(smoothstep(0.03, 0.005, scene.pixel_m), scene.fine) * (1 - surfaces.from_afar)
    strength = _GLINT * scene.light.daylight * scene.weather.reflections
    return smoothstep(*_GLINTING_DETAIL, scene.detail) * uneven * near * strength


def _water(scene: Scene, surfaces: Surfaces, terrain: Terrain, paved: Array) -> tuple[Array, Array]:
    """Where a film of water shines, and where it stands in puddles."""
    weather, driving = scene.weather, scene.layout.driving
    height, detail = terrain.height(_HOLLOWS), np.clip(scene.detail, -0.03, 0.03)
    grit = terrain.height(_GRIT) * (1 - 0.75 * driving)
    film = paved * np.clip(_FILM - 0.1 * height + grit + 5 * detail, 0.1, 1)

    water = weather.puddles * weather.accumulation * (1 - weather.snow)
    # Grass and stones stand out of the water until it is deep.
    height += 6 * detail + (surfaces.ground - paved) * (1 + 9 * scene.detail)
    puddle = smoothstep(0.35, -0.35, height - (2 * water - 2.1 - 0.3 * driving)) * ease(0, 0.3, water)
    return film, puddle * surfaces.ground * (1 - surfaces.from_afar) * (1 - surfaces.defocus)


def _mirror(scene: Scene, surfaces: Surfaces, picture: Array, solid: Array) -> Array:
    """What level water shows at each pixel, found by following its mirrored ray across the picture."""
    size = fit_within(scene.coarse, 320)
    camera = scene.camera.resized(size)
    directions = resize(scene.directions, size).copy()
    directions[2] = np.abs(directions[2])
    sky = air_light(scene) * cloud_shade(scene, directions) * _SKY_OVER_PICTURE

    seen = resize(picture, size) + air_light(scene) * (1 - resize(solid, size))
    # Lamps are clipped in the footage; their reflections show how bright they were.
    seen = seen * (1 + _LAMP_OVER_CLIPPED * scene.light.night * smoothstep(0.6, 1, seen.max(axis=0)))
    nearness = resize(mix(scene.nearness, scene.subject_nearness, scene.coarse_subjects), size)
    standing = resize((1 - surfaces.coarse_ground) * (1 - scene.coarse_sky), size)

    # In the picture the ray runs straight to its vanishing point, while its nearness falls evenly to 0.
    ahead = np.einsum("ij,j...->i...", (camera.intrinsics @ camera.rotation).astype(np.float32), directions)
    columns, rows = pixel_grid(size)
    run_x, run_y = (
        ahead[axis] / np.maximum(ahead[2], 0.05) - 0.5 - start for axis, start in enumerate((columns, rows))
    )
    # Rays from the rows above the ground are wasted, and those that leave the picture find only sky.
    low = np.s_[max(0, int(np.argmax(resize(surfaces.coarse_ground, size).any(axis=1))) - 12) :]
    mirrored, unblocked = np.zeros_like(sky), np.ones_like(nearness)
    for share in map(float, _MARCH):
        x, y = columns[low] + run_x[low] * share, rows[low] + run_y[low] * share
        behind = sample(nearness, x, y) / (nearness[low] * (1 - share))
        hit = smoothstep(0.9, 1.05, behind) * smoothstep(1.5 / (1 - share), 1.15 / (1 - share), behind)
        hit *= sample(standing, x, y) * smoothstep(-0.15 * size[1], 0, y) * unblocked[low]
        mirrored[:, low] += sample(seen, x, y) * hit
        unblocked[low] -= hit
    if scene.light.night:  # lamps against the sky have no depth, and are met where the ray ends
        lamps = np.maximum(seen - scene.white, 0) * resize(scene.coarse_sky, size)
        sky += sample(lamps, columns + run_x, rows + run_y) * (
            smoothstep(-2, 0, rows + run_y) * scene.light.night
        )
    return mirrored + sky * unblocked
