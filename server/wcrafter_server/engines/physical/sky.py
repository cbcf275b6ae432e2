"""The footage's sky, cut out to the last leaf, and the cloud that takes its place."""

from dataclasses import dataclass

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within

from ...base.images import blur, ease, fill, luminance, mix, ramp, resize, shrink
from .noise import noise
from .scene import Scene

_CLOUD_BASE_M = 600
_LAMP_OVER_WHITE = (2, 4)


@dataclass(frozen=True)
class Sky:
    share: Array  # of each pixel, at the picture's size
    cloud: Array  # coarse, and over the whole picture, since it is also the colour of the haze


def cut_out_sky(scene: Scene) -> tuple[Sky, Array]:
    """The sky, and the picture with its light taken out, which is so premultiplied by 1 - share."""
    foreground, share = scene.picture.copy(), np.zeros_like(scene.picture[0])
    if scene.coarse_sky.any():
        key = scene.guide.sharpened(scene.frame.classes.sky, scene.size)
        key = key * (1 - _lamps(scene, scene.tones)) if scene.light.daylight < 1 else key
        clean = _clean_sky(scene)
        np.square(key, out=share)  # the matte is of the displayed picture, and this is of its light
        solid = 1 - share
        for plane, sky_tones in zip(foreground, clean, strict=True):
            plane -= resize(sky_tones**2 * scene.white, scene.size) * share
            plane *= solid * (plane > 0)
        # Chroma is stored coarsely, so the sky's blue runs into the pixels beside it.
        spill = resize(ramp(0.0, 0.25, blur(scene.coarse_sky, 0.003)), scene.size)
        red, green, blue = foreground
        blue -= (blue - np.minimum(blue, np.maximum(green, 3 * red - 2 * green))) * spill
        grey, fringe = luminance(foreground), ramp(0.05, 0.6, key)
        for plane in foreground:
            plane += (grey - plane) * fringe
    return Sky(share, _cloud(scene)), foreground


def _lamps(scene: Scene, tones: Array) -> Array:
    """After dark, what outshines any lit surface is a lamp, and cloud does not put it out."""
    over_white = luminance(tones) ** 2 * (scene.white / scene.light.white)
    return ramp(*_LAMP_OVER_WHITE, over_white) * ease(1, 0.7, scene.light.daylight)


def _clean_sky(scene: Scene) -> Array:
    """The sky's tones, continued behind all that hides it."""
    sky = scene.coarse_sky * (1 - _lamps(scene, scene.coarse_tones))
    return fill(scene.coarse_tones, np.minimum(ramp(0.9, 1, shrink(sky, 0.002)) + 1e-4 * sky**4 + 1e-10, 1))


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
