"""Snow that lies: where it settles, and how it is shaded."""

import numpy as np

from wcrafter_addon.core.arrays import Array

from .images import blur, ease, mix, ramp, resize, sample
from .scene import Scene
from .terrain import terrain


def snow_depth(scene: Scene) -> float:
    """From 0 to 1. Rain among the snow melts most of it."""
    return scene.weather.accumulation * scene.weather.snow**1.3


def lay_snow(scene: Scene, picture: Array, solid: Array) -> tuple[Array, Array]:
    """The picture, which is premultiplied by `solid`, with snow on it; and the snow's matte."""
    depth = snow_depth(scene)
    patches, relief = terrain(scene)
    brightness = scene.brightness
    ground = scene.ground

    # Snow catches first on what sticks out and so is lit: the tips of grass, the tops of leaves and stones.
    surround = blur(brightness, 0.004)
    detail = brightness - surround
    roughness = np.sqrt(blur(detail * detail, 0.008))
    standing_out = detail / (roughness + 0.012)
    rough = ramp(0.008, 0.04, roughness)

    lying = (5.2 * depth - 2.35) + mix(0.8, 0.45, rough) * patches + mix(0.3, 0.85, rough) * standing_out
    lying += 0.5 * scene.greenery * (1 - depth)
    hollow = ramp(0.75, 0.3, brightness / (blur(brightness, 0.03) + 0.01)) * ramp(0.25, 0.1, brightness)
    lying -= 3 * hollow
    on_ground = ramp(-1.3, 1.3, lying)

    tops = _tops(scene) / (roughness + 0.02)
    foliage = scene.greenery * ramp(0.006, 0.02, roughness)
    slope = resize(ramp(0.15, 0.7, blur(scene.upward, 0.004)), scene.fine)
    catching = np.maximum(foliage, slope)
    caught = mix(0.75 * tops + 0.2 * standing_out - 1.75, 0.45 * tops + 0.65 * standing_out - 1.3, catching)
    on_things = ramp(-0.6, 1.1, caught + 1.35 * depth + 0.2 * patches) * 0.8

    cover = mix(on_things, on_ground, ground) * scene.still * resize(scene.exposed, scene.fine)
    cover *= ease(0, 0.2, depth)

    shade = 1 + 0.045 * relief + 0.035 * rough * np.clip(standing_out, -2, 2)
    shade *= _light_on_snow(scene)
    cover = resize(cover, scene.size)
    snow = scene.light.ambient * resize(shade, scene.size)
    snow[0] *= resize(np.minimum(shade / 0.72, 1) ** 0.12, scene.size)
    snow *= solid
    snow -= picture
    snow *= cover
    return picture + snow, cover * solid


def _tops(scene: Scene) -> Array:
    """Positive where a surface is lighter than what lies just below it, as ledges and boughs are."""
    down = -scene.camera.rotation[:2, 2]
    down = down / max(float(np.linalg.norm(down)), 0.5) * max(scene.fine) * 0.002
    columns, rows = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in scene.fine))
    soft = blur(scene.brightness, 0.0007)
    return soft - sample(soft, columns + float(down[0]), rows + float(down[1]))


def _light_on_snow(scene: Scene) -> Array:
    """The footage's own light and shade, which is slight under cloud, and strong in sun or under lamps."""
    flat = scene.gloom * scene.light.daylight
    local = blur(scene.brightness, float(mix(0.002, 0.004, flat))) + 0.03
    ground = scene.ground + 1e-3
    usual = blur(local * ground, 0.2) / blur(ground, 0.2)
    shading = np.clip(local / usual, 0.3, float(mix(2.5, 1.1, scene.light.daylight))) ** float(
        mix(1.2, 0.3, flat)
    )
    open_sky = mix(0.85, 0.8 + 0.2 * blur(scene.ground, 0.012), 1.0)
    return 0.74 * shading * open_sky
