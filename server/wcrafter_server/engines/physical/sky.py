"""The footage's sky, cut out to the last leaf, and the cloud that takes its place."""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ...base.images import Spots, blur, colour, ease, fill, luminance, mix, resize, shrink
from .noise import noise
from .scene import Scene

_CLOUD_BASE_M = 600
_ALL_SKY = 0.998
_LAMP_OVER_WHITE = (1, 4)
# The horizon's luminance over white's, in the lightest fall and in the heaviest.
_RAIN_HORIZON, _SNOW_HORIZON, _FOG_HORIZON, _NIGHT_HORIZON = (0.8, 0.64), (0.76, 0.66), 0.64, 0.2
_THICK_CLOUD = colour(1.08, 1.0, 0.9)  # how fast each channel darkens: thick cloud is slate blue
_BRIGHTEST = 1.3  # over the horizon


@dataclass(frozen=True)
class Sky:
    share: Array  # of each pixel, at the picture's size
    cloud: Array  # coarse planes
    air: Array  # the same: the colour of haze, which is the cloud's where that is behind it


def cut_out_sky(scene: Scene) -> tuple[Sky, Array]:
    """The sky, and the picture with its light taken out, which is so premultiplied by 1 - share."""
    if not scene.coarse_sky.any():
        return Sky(np.zeros_like(scene.picture[0]), air_light(scene), air_light(scene)), scene.picture.copy()
    key = scene.guide.sharpened(scene.frame.classes.sky, scene.size)
    key = key * (1 - _lamps(scene, scene.tones)) if scene.light.night else key
    share = np.square(key)  # the matte is of the displayed picture, and this is of its light
    foreground = scene.picture * (key < _ALL_SKY)
    # Chroma is stored coarsely, so the sky's blue runs into the pixels beside it.
    spill = smoothstep(0.0, 0.25, blur(scene.coarse_sky, 0.003))
    fringe = Spots(((resize(spill, scene.size) > 0.01) | (key > 0)) & (key < _ALL_SKY))
    mixed: Array = fringe.of(scene.picture) - fringe.of(_clean_sky(scene) ** 2 * scene.white) * fringe.of(
        share
    )
    mixed = np.maximum(mixed, 0) * (1 - fringe.of(share))
    red, green, blue = mixed
    blue -= (blue - np.minimum(blue, np.maximum(green, 3 * red - 2 * green))) * fringe.of(spill)
    fringe.put(foreground, mix(mixed, luminance(mixed), smoothstep(0.05, 0.6, fringe.of(key))))
    cloud = _cloud(scene)
    return Sky(
        share, cloud, mix(air_light(scene), cloud, smoothstep(0, 0.5, blur(scene.coarse_sky, 0.02)))
    ), foreground


def put_in_sky(scene: Scene, sky: Sky, picture: Array) -> None:
    if scene.coarse_sky.any():
        for plane, cloud in zip(picture, sky.cloud * scene.gloom, strict=True):
            cv2.accumulateProduct(resize(cloud, scene.size), sky.share, plane)


def _lamps(scene: Scene, tones: Array) -> Array:
    """After dark, what outshines any lit surface is a lamp, and cloud does not put it out."""
    over_white = luminance(tones) ** 2 * (scene.white / scene.light.white)
    return smoothstep(*_LAMP_OVER_WHITE, over_white) * ease(1, 0.7, scene.light.daylight)


def _clean_sky(scene: Scene) -> Array:
    """The sky's tones, continued behind all that hides it."""
    sky = scene.coarse_sky * (1 - _lamps(scene, scene.coarse_tones))
    return fill(
        scene.coarse_tones, np.minimum(smoothstep(0.9, 1, shrink(sky, 0.002)) + 1e-4 * sky**4 + 1e-10, 1)
    )


def air_light(scene: Scene) -> Array:
    """(3, 1, 1): the colour of the horizon, and so of thick haze. Rain cloud is darker than snow cloud."""
    weather = scene.weather
    rain, snow = (mix(*ends, weather.severity) for ends in (_RAIN_HORIZON, _SNOW_HORIZON))
    by_day = float(mix(mix(rain, _FOG_HORIZON, weather.fog), snow, weather.snow))
    return scene.light.ambient(weather) * (
        weather.sky_brightness * float(mix(by_day, _NIGHT_HORIZON, scene.light.night))
    )


def cloud_shade(scene: Scene, directions: Array) -> Array:
    """The cloud's colour in unit `directions`, over the air light, which it meets at the horizon."""
    weather, seed = scene.weather, scene.seed
    rise = np.maximum(directions[2], 0)
    # A deck that curves down to the horizon, where its structure crowds together and is lost in haze.
    reach = _CLOUD_BASE_M / (rise + 0.2)
    x, y = (directions[axis] * reach - 3 * float(scene.wind_travel_m[axis]) for axis in (0, 1))
    masses = noise(x, y, 1100, seed, 1)
    billows = noise(x + 40 * masses, y - 30 * masses, 330, seed, 2)
    rags = noise(x + 14 * billows, y + 10 * billows, 100, seed, 3)
    thickness = 0.7 * masses + 0.42 * billows + 0.2 * rags + 0.08 * noise(x, y, 35, seed, 4)
    # Scud hangs under the deck, darker and with an edge.
    scud = smoothstep(0.2, 1.1, thickness + 0.2 * billows + 0.25 * rags)
    darkening = 0.4 * weather.severity * smoothstep(0, 0.5, rise) + 0.16 * thickness + 0.13 * scud - 0.17
    clarity = (1 - 0.6 * weather.snow) * (1 - 0.9 * ease(0, 0.9, weather.fog)) * weather.sky_contrast
    shade = np.exp(-_THICK_CLOUD * (darkening * clarity * smoothstep(0.0, 0.12, rise)))
    return np.minimum(shade, 1 + (_BRIGHTEST - 1) * np.tanh(np.maximum(shade - 1, 0) / (_BRIGHTEST - 1)))


def _cloud(scene: Scene) -> Array:
    """At the coarse size."""
    directions = resize(scene.directions, fit_within(scene.coarse, 320))
    return air_light(scene) * resize(cloud_shade(scene, directions), scene.coarse)
