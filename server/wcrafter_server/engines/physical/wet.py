"""Wet surfaces: darker, and a mirror for the sky and for what stands on them."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within

from ...base.images import blur, ease, luminance, mix, pixel_grid, ramp, resize, sample
from .ripples import ripples
from .scene import Scene
from .sky import air_light, cloud_shade
from .snow import snow_depth
from .surfaces import Surfaces
from .terrain import Terrain

_MARCH = np.linspace(0.1, 0.99, 18) ** 2
_UPRIGHT_WETNESS = 0.35  # of the ground's


def wetness(scene: Scene) -> float:
    """Snow wets the ground too, where it melts."""
    weather = scene.weather
    return (
        ease(-0.1, 0.6, weather.accumulation) * ease(0, 0.1, weather.accumulation) * (1 - 0.35 * weather.snow)
    )


def soak(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, picture: Array, solid: Array, still: Array
) -> Array:
    """In place, wets what is `still` of a picture premultiplied by `solid`. Returns the shine's matte."""
    wet = wetness(scene) * surfaces.exposed
    # Water traps light in a rough surface, the more so the darker it is (Lekner and Dorf).
    albedo = np.minimum(blur(scene.brightness, 0.002) ** 2, 1)
    darkening = (0.55 - 0.32 * albedo) * wet
    kept = 1 - darkening * (
        _UPRIGHT_WETNESS * surfaces.land + 0.65 * surfaces.ground - 0.15 * surfaces.of("soil")
    )
    on_subjects = resize(1 - _UPRIGHT_WETNESS * darkening, scene.size) if scene.coarse_subjects.any() else 1.0
    wet *= ease(0.8, 0.55, snow_depth(scene))  # under deep snow there is no open water
    if not wet.any():
        picture *= mix(resize(kept, scene.size), on_subjects, scene.subjects)
        return wet
    paved = np.minimum(surfaces.of("paved") + 0.1 * surfaces.of("soil"), surfaces.ground) * ramp(
        0.045, 0.015, scene.roughness
    )
    film, puddle = (wet * each for each in _water(scene, surfaces, terrain, paved))
    # Above Fresnel's 2% from overhead, because a real sky is brighter than a picture can show it.
    grazing = 1 - np.clip(-scene.directions[2], 0, 1)
    fresnel = resize(0.06 + 0.78 * grazing**4.5, scene.fine)
    rough_share = scene.weather.reflections * fresnel * film * (1 - puddle)
    clear_share = scene.weather.reflections * (0.09 + 0.8 * fresnel) * puddle
    mirrored = _mirror(scene, surfaces, picture, solid)
    tilt, flecks = ripples(scene)
    shine = resize(blur(mirrored, 0.003, 0.016), scene.fine) * (rough_share * (1 + 0.5 * tilt))
    shine += resize(blur(mirrored, 0.002, 0.008), scene.fine) * (clear_share * (1 + tilt))

    # Near leaves and stones that tip towards the sky glint with it.
    glint = ramp(0.02, 0.16, scene.detail) * np.maximum(
        surfaces.of("foliage", "rock"), surfaces.ground - paved
    )
    glint *= resize(ramp(0.03, 0.005, scene.pixel_m) * (0.13 * scene.light.daylight), scene.fine)
    shine += air_light(scene) * (wet * (scene.weather.reflections * glint + 0.7 * flecks * surfaces.ground))

    kept = resize((kept - 0.22 * puddle) * (1 - rough_share - clear_share), scene.size)
    kept = mix(kept, on_subjects, scene.subjects)
    for plane, light in zip(picture, shine, strict=True):
        plane *= kept
        plane += resize(light, scene.size) * still
    return resize(np.maximum(film, puddle), scene.size) * still


def _water(scene: Scene, surfaces: Surfaces, terrain: Terrain, paved: Array) -> tuple[Array, Array]:
    """Where a film of water shines, and where it stands in puddles."""
    weather, driving = scene.weather, scene.layout.driving
    height, detail = terrain.height((0.85, 0.4, 0.12)), np.clip(scene.detail, -0.03, 0.03)
    grit = terrain.height((0, 0, 0.05, 0.07)) * (1 - 0.75 * driving)
    film = paved * np.clip(0.55 - 0.12 * height + grit + 4 * detail, 0.1, 0.9)

    water = weather.puddles * weather.accumulation * (1 - weather.snow)
    # Grass and stones stand out of the water until it is deep.
    height += 6 * detail + (surfaces.ground - paved) * (1 + 9 * scene.detail)
    puddle = ramp(0.35, -0.35, height - (2 * water - 2.1 - 0.3 * driving)) * ease(0, 0.3, water)
    return film, puddle * surfaces.ground * (1 - surfaces.from_afar)


def _mirror(scene: Scene, surfaces: Surfaces, picture: Array, solid: Array) -> Array:
    """What level water shows at each pixel, found by following its mirrored ray across the picture."""
    size = fit_within(scene.coarse, 320)
    camera = scene.camera.resized(size)
    directions = resize(scene.directions, size).copy()
    directions[2] = np.abs(directions[2])
    sky = air_light(scene) * cloud_shade(scene, directions) * 1.25

    seen = resize(picture, size) + air_light(scene) * (1 - resize(solid, size))
    # Lamps are clipped in the footage; their reflections show how bright they were.
    seen = seen * (1 + 3 * (1 - scene.light.daylight) * ramp(0.4, 1, luminance(seen)))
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
        hit = ramp(0.9, 1.05, behind) * ramp(1.5 / (1 - share), 1.15 / (1 - share), behind)
        hit *= sample(standing, x, y) * ramp(-0.15 * size[1], 0, y) * unblocked[low]
        mirrored[:, low] += sample(seen, x, y) * hit
        unblocked[low] -= hit
    return mirrored + sky * unblocked
