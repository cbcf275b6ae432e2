"""The footage's sky, cut out to the last leaf, and the cloud that takes its place."""

from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within

from .images import blur, dot, ease, fill, grow, luminance, median, mix, ramp, resize, shrink, slopes
from .noise import noise
from .scene import Scene

_CLOUD_BASE_M = 600
_GRAIN = 0.045  # in tones: the sky may differ from its surround by this much


@dataclass(frozen=True)
class Sky:
    share: Array  # of each pixel, at the picture's size
    cloud: Array  # coarse, and over the whole picture, since it is also the colour of the haze


def cut_out_sky(scene: Scene) -> tuple[Sky, Array]:
    """The sky, and the picture with its light taken out, which is so premultiplied by 1 - share."""
    foreground, share = scene.picture.copy(), np.zeros_like(scene.picture[0])
    if shrink(scene.rough_sky, 0.002).max() >= 1:
        mask, clean = _clean_sky(scene)
        key = _key(scene, mask, clean)
        np.square(key, out=share)
        solid = 1 - share
        for plane, sky_tones in zip(foreground, clean, strict=True):
            plane -= resize(sky_tones**2 * scene.white, scene.size) * share
            plane *= solid * (plane > 0)
        # Chroma is stored coarsely, so the sky's blue runs into the pixels beside it.
        spill = resize(ramp(0.0, 0.25, blur(resize(key, scene.coarse), 0.003)), scene.size)
        red, green, blue = foreground
        blue -= (blue - np.minimum(blue, np.maximum(green, 3 * red - 2 * green))) * spill
        grey, fringe = luminance(foreground), ramp(0.05, 0.6, key)
        for plane in foreground:
            plane += (grey - plane) * fringe
    return Sky(share, _cloud(scene)), foreground


def _key(scene: Scene, mask: Array, clean: Array) -> Array:
    """Keys on the sky's own local colour near the rough mask, which also opens the gaps in trees."""
    offset = scene.tones - resize(clean, scene.size)
    contrast = np.sqrt(dot(offset, offset))
    # Clouds differ from clear sky in all but blue. So well inside the mask, by day, only what takes blue
    # away is solid.
    inside = resize(blur(shrink(mask, 0.003), 0.002) * scene.light.daylight, scene.size)
    down, across = slopes(clean[0])
    billowing = resize(blur(np.minimum(np.abs(down) + np.abs(across), 0.03), 0.003), scene.size)
    contrast += (np.minimum(contrast, -1.5 * offset[2] - 4 * billowing) - contrast) * inside
    solid_contrast = np.clip(0.9 * blur(grow(resize(contrast, scene.coarse), 0.006), 0.004), 0.16, 0.75)
    key = 1 - (contrast - _GRAIN) / resize(solid_contrast - _GRAIN, scene.size)
    np.clip(key, 0, 1, out=key)
    # Gaps are believed near the mask, and farther from it only if the sky is too blue to be a wall.
    near, far = (ramp(0.02, 0.25, blur(mask, radius)) for radius in (0.004, 0.08))
    far *= ramp(0.05, 0.16, clean[2] - clean[0]) * ramp(-0.005, 0.015, scene.directions[2])
    key *= resize(np.maximum(near, far * (1 - scene.trust**2) * (1 - scene.rough_moving)), scene.size)
    return key


def _clean_sky(scene: Scene) -> tuple[Array, Array]:
    """The mask with the clouds that it missed, and the sky's tones continued behind all that hides it."""
    tones = median(scene.coarse_tones, 0.004)
    red, green, blue = tones
    known = scene.rough_sky + 1e-6
    bright = blue / (blur(blue * known, 0.04) / blur(known, 0.04) + 1e-3)
    pale = ramp(0.86, 0.94, bright) * ramp(-0.05, -0.02, blue - np.maximum(red, green))
    enclosed = shrink(grow(scene.rough_sky, 0.025), 0.025)
    distant = ramp(0.25, 0.15, scene.nearness * scene.layout.far_m) * grow(scene.rough_sky, 0.04)
    missed = pale * np.maximum(enclosed, distant) * (1 - ramp(0.5, 0.9, scene.trust))
    mask = np.maximum(scene.rough_sky, missed)
    unobstructed = ramp(0.7, 0.85, blue / (shrink(grow(blue, 0.015), 0.015) + 1e-3))
    lamp = ramp(2, 4, luminance(tones) ** 2 * (scene.white / scene.light.white)) * ease(
        1, 0.7, scene.light.daylight
    )
    core = shrink(ramp(0.5, 0.9, mask) * unobstructed * (1 - lamp), 0.003)
    return mask, fill(tones, np.maximum(core, 1e-4 * scene.rough_sky * (1 - lamp)))


def air_light(scene: Scene) -> Array:
    """(3, 1, 1): the colour of the horizon, and so of thick haze. Rain cloud is darker than snow cloud."""
    weather = scene.weather
    rain = 0.76 - 0.47 * weather.severity
    snow = 0.64 - 0.12 * weather.severity
    by_day = float(mix(mix(rain, 0.6, weather.fog), snow, weather.snow))
    return scene.light.ambient(weather) * float(mix(0.4, by_day, scene.light.daylight))


def cloud_shade(scene: Scene, directions: Array) -> Array:
    """The cloud's brightness in unit `directions`, over the air light, which it meets at the horizon."""
    weather = scene.weather
    rise = np.maximum(directions[2], 0)
    # A deck that curves down to the horizon, where its structure crowds together and is lost in haze.
    reach = _CLOUD_BASE_M / (rise + 0.16)
    x, y = (directions[axis] * reach - 2 * float(scene.wind_travel_m[axis]) for axis in (0, 1))
    billows = noise(x, y, 900, scene.seed, 1)
    wisps = noise(x + 45 * billows, y - 30 * billows, 260, scene.seed, 2)
    structure = 0.8 * billows + 0.36 * wisps + 0.12 * noise(x, y, 80, scene.seed, 3)
    softness = (1 - 0.55 * weather.snow) * (1 - 0.9 * ease(0, 0.9, weather.fog))
    darkening = (0.1 + 0.55 * weather.severity) * ramp(-0.1, 0.45, rise) - 0.2 * structure
    return np.exp(-softness * darkening * ramp(0.0, 0.16, rise))


def _cloud(scene: Scene) -> Array:
    """At the coarse size."""
    directions = resize(scene.directions, fit_within(scene.coarse, 320))
    return air_light(scene) * resize(cloud_shade(scene, directions), scene.coarse)
