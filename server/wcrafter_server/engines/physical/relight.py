"""From sunlight to the light under cloud."""

import cv2
import numpy as np

from wcrafter_addon.core.arrays import Array

from .images import blur, colour, luminance, mix, ramp, resize
from .scene import Scene


def under_cloud(scene: Scene, picture: Array) -> Array:
    """Evens out sun and shade, takes their colours out, and dims what is left."""
    weather, light = scene.weather, scene.light
    strength = scene.gloom * light.daylight
    if strength == 0:
        return picture
    dimming = float(mix(1.0 - 0.2 * weather.severity, 0.9, max(weather.snow, 0.6 * weather.fog)))
    warmth = float(np.clip(light.cast[0, 0, 0] / light.cast[2, 0, 0], 0.5, 8))
    balance = light.ambient / light.white * colour(warmth**-0.1, 1, warmth**0.1)
    balance *= dimming / luminance(balance * light.cast)
    picture = picture * np.exp(strength * scene.guide.refine(_evening(scene), scene.size))

    grey = luminance(picture)
    # Shade and far hills are blue from the clear sky, which has gone.
    red, green, blue = scene.coarse_tones
    sky_lit = (
        ramp(0.0, 0.08, blue - red)
        * ramp(0.55, 0.3, (blue - red) / (blue + 0.05))
        * ramp(-0.03, 0.02, blue - green)
    )
    fading = 0.22 + 0.2 * weather.severity + 0.15 * weather.snow
    kept = 1 - strength * mix(fading, 0.8, blur(sky_lit, 0.002))
    picture -= grey
    picture *= resize(kept, scene.size)
    picture += grey
    picture *= balance**strength
    return picture


def _evening(scene: Scene) -> Array:
    """The log gain that brings patches of sun and shade towards the level around them."""
    # A median keeps a shadow's hard edge and drops thin detail, such as road paint, which must stay.
    levels = np.clip(luminance(scene.coarse_tones) * 208, 0, 255).astype(np.uint8)
    patches = 2 * np.log(cv2.medianBlur(levels, 5).astype(np.float32) / 208 + 0.06)
    ground, solid = scene.level_ground, 1 - scene.rough_sky

    def around(weight: Array) -> Array:
        return blur(patches * weight, 0.15) / (blur(weight, 0.15) + 1e-6)

    excess = patches - around(solid + 1e-3)
    standing = -0.36 * np.maximum(excess, 0) - 0.12 * np.maximum(np.minimum(excess, 0), -1.5)
    level = -0.55 * np.clip(patches - around(ground + 1e-3), -2, 2)
    return mix(standing, level, ground)
