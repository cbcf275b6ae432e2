"""From sunlight to the light under cloud."""

import cv2
import numpy as np

from wcrafter_addon.core.arrays import Array

from .images import blur, colour, luminance, mix, ramp, resize
from .regions import Regions
from .scene import Scene


def under_cloud(scene: Scene, regions: Regions, picture: Array) -> Array:
    """Evens out sun and shade, takes their colours out, and dims what is left."""
    weather, light = scene.weather, scene.light
    strength = scene.gloom * light.daylight
    if strength == 0:
        return picture
    dimming = float(mix(1.05 - 0.15 * weather.severity, 0.95, max(weather.snow, 0.6 * weather.fog)))
    warmth = float(np.clip(light.cast[0, 0, 0] / light.cast[2, 0, 0], 0.5, 8))
    balance = light.ambient / light.white * colour(warmth**-0.1, 1, warmth**0.1)
    balance *= dimming / luminance(balance * light.cast)
    picture = picture * np.exp(strength * scene.guide.refine(_evening(scene, regions), scene.size))

    grey = luminance(picture)
    # Shade and far hills are blue from the clear sky, which has gone.
    red, green, blue = scene.coarse_tones
    sky_lit = (
        ramp(0.0, 0.08, blue - red)
        * ramp(0.55, 0.3, (blue - red) / (blue + 0.05))
        * ramp(-0.03, 0.02, blue - green)
    )
    fading = 0.1 + 0.16 * weather.severity + 0.2 * weather.snow
    kept = 1 - strength * mix(fading, 0.7, blur(sky_lit, 0.002))
    picture -= grey
    picture *= resize(kept, scene.size)
    picture += grey
    picture *= balance**strength
    return picture


def _evening(scene: Scene, regions: Regions) -> Array:
    """The log gain that brings patches of sun and shade towards the level around them."""
    # A median keeps a shadow's hard edge and drops thin detail, such as road paint, which must stay.
    levels = np.clip(luminance(scene.coarse_tones) * 208, 0, 255).astype(np.uint8)
    patches = 2 * np.log(cv2.medianBlur(levels, 5).astype(np.float32) / 208 + 0.06)
    ground, solid = regions.coarse_ground, 1 - scene.rough_sky

    def around(weight: Array) -> Array:
        return blur(patches * weight, 0.15) / (blur(weight, 0.15) + 1e-6)

    excess = patches - around(solid + 1e-3)
    standing = -0.25 * np.maximum(excess, 0) * (1 - 0.6 * regions.coarse_moving)

    # On the ground, what is both darker and bluer than the sunlit part is in its shadow.
    red, _, blue = blur(scene.coarse_tones, 0.002)
    warmth = np.log((red + 0.05) / (blue + 0.05))
    sunlit = (ground + 1e-3) * np.exp(np.minimum(excess, 0.7))
    darker = around(sunlit) - patches
    bluer = blur(warmth * sunlit, 0.15) / (blur(sunlit, 0.15) + 1e-6) - warmth
    shadow = ramp(0.0, 0.07, bluer) * ramp(0.25, 0.7, darker) * ramp(3.0, 2.0, darker)
    level = np.maximum(darker, 0) * mix(0.15, 0.72, shadow) + 0.3 * np.minimum(darker, 0) - 0.12
    return mix(standing, level, ground)
