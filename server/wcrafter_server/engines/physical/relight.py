"""From sunlight to the light under cloud."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import blur, colour, luminance, median, mix, ramp, resize
from .scene import Scene
from .surfaces import Surfaces
from .survey import DAYLIGHT_UNDER_CLOUD

_WATER_FADING = 0.75


def sun_and_shade_gain(scene: Scene, surfaces: Surfaces) -> Array:
    """At the coarse size: the log gain that brings patches of sun and shade to the level around them."""
    # A median keeps a shadow's hard edge and drops thin detail, such as road paint, which must stay.
    tones = median(scene.coarse_tones, 0.004)
    level, warmth = 2 * np.log(luminance(tones) + 0.03), np.log((tones[0] + 0.05) / (tones[2] + 0.05))
    ground = surfaces.coarse_ground

    def excess(value: Array, weight: Array) -> Array:
        return value - blur(value * weight, 0.2) / blur(weight, 0.2)

    brighter = excess(level, 1.001 - scene.coarse_sky)
    on_things = -0.22 * np.maximum(brighter, 0) - 0.15 * np.clip(blur(brighter, 0.02), -2.5, 0)
    on_things *= 1 - scene.coarse_subjects

    # Sunlight is warm and shade is blue, which tells a shadow on the ground from a change of material.
    weight = (ground + 1e-3) * np.exp(0.45 * np.clip(brighter, -3, 1))
    brighter, warmer = np.clip(excess(level, weight), -3, 1.1), excess(warmth, weight)
    by_sun = ramp(-0.005, 0.03, warmer * np.tanh(3 * brighter)) * ramp(0.5, 0.25, np.abs(warmer))
    by_sun = np.maximum(by_sun, 0.55 * ramp(-0.8, -1.8, brighter) * surfaces.known)  # few grounds are so dark
    # Shade at the foot of a thing stays, as it does under cloud.
    in_the_open = np.maximum(ramp(0.45, 0.95, blur(ground, 0.006)), ramp(-0.3, 0.3, brighter))
    on_ground = -brighter * mix(0.2, 0.84, by_sun) * mix(0.4, 1.0, in_the_open)
    return mix(on_things, on_ground, ground)


def under_cloud(scene: Scene, log_gain: Array, picture: Array) -> None:
    """In place, evens out sun and shade by `log_gain`, takes their colours out, and dims what is left."""
    weather, light = scene.weather, scene.light
    strength = scene.gloom * light.daylight
    if strength == 0:
        return
    # A downpour is gloomy however light the place, and a camera opens up for one that is already dark.
    gloomy = float(
        np.clip((0.125 / (light.albedo + 1e-3)) ** 0.5, 0.62, 1.2) ** min(1, 1.25 * weather.severity)
    )
    dimming = float(mix(gloomy, 0.95, max(weather.snow, 0.7 * weather.fog)))
    warmth = float(np.clip(light.cast[0, 0, 0] / light.cast[2, 0, 0], 0.5, 8))
    balance: Array = DAYLIGHT_UNDER_CLOUD * colour(warmth**-0.1, 1, warmth**0.1)
    balance *= dimming / luminance(balance * light.cast)

    # Shade and far hills are blue from the clear sky, which has gone. Blue paint is far bluer.
    red, green, blue = scene.coarse_tones
    blueness = (blue - red) / (blue + 0.05)
    sky_lit = ramp(0.0, 0.15, blueness) * ramp(0.65, 0.4, blueness) * ramp(-0.03, 0.02, blue - green)
    fading = (
        0.02
        + 0.06 * weather.severity
        + 0.35 * weather.snow
        + 0.15 * weather.fog
        + 0.12 * np.log(max(warmth / 2, 1))
    )
    kept = 1 - strength * mix(float(fading), 0.68, blur(sky_lit, 0.002))

    # Open water has the sky's colour, whatever light is on the land.
    water = ramp(0.3, 0.7, scene.share("water")) * (1 - scene.coarse_subjects)
    kept *= 1 - _WATER_FADING * scene.gloom * water
    grey, kept = luminance(picture), resize(kept, scene.size)
    gain = np.exp(scene.guide.refine(strength * log_gain, scene.size))
    picture -= grey
    picture *= kept
    picture += grey
    picture *= gain
    balance = balance**strength
    picture *= mix(balance, luminance(balance), resize(water, scene.size)) if water.any() else balance
