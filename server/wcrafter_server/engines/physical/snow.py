"""Snow that lies: where it settles, and how it is shaded."""

import numpy as np

from wcrafter_addon.core.arrays import Array

from .images import blur, colour, ease, mix, ramp, resize, sample
from .regions import Regions
from .scene import Scene
from .terrain import Terrain


def snow_depth(scene: Scene) -> float:
    """From 0 to 1. Rain among the snow melts most of it."""
    return scene.weather.accumulation * scene.weather.snow**1.3


def lay_snow(
    scene: Scene, regions: Regions, terrain: Terrain, picture: Array, solid: Array
) -> tuple[Array, Array]:
    """The picture, which is premultiplied by `solid`, with snow on it; and the snow's matte."""
    depth, brightness = snow_depth(scene), scene.brightness
    patches = terrain.height((0.55, 0.45, 0.36, 0.32, 0.3))

    # Snow catches first on what sticks out and so is lit: the tips of grass, the tops of leaves and stones.
    # Faint detail is the footage's grain, which must not move it.
    detail = blur(brightness, 0.0006) - blur(brightness, 0.005)
    roughness = blur(np.abs(detail), 0.008)
    rough = ramp(0.006, 0.025, roughness)
    standing_out = np.clip(detail / (roughness + 0.012), -2.5, 2.5) * ramp(0.002, 0.014, roughness)

    lying = (4.3 * depth - 1.85) + mix(0.75, 0.45, rough) * patches + 0.85 * standing_out
    smooth = (1 - rough) * (1 - regions.greenery)
    lying += 0.3 * regions.greenery - 1.1 * depth * scene.layout.driving * smooth
    lying -= 3 * ramp(0.7, 0.3, brightness / (blur(brightness, 0.03) + 0.01)) * ramp(0.3, 0.12, brightness)
    on_ground = ramp(-1.5, 1.5, lying)

    tops = np.clip(_tops(scene) / (roughness + 0.02), -2, 2)
    slope = resize(ramp(0.2, 0.8, blur(regions.upward, 0.004)), scene.fine)
    catching = np.maximum(regions.greenery, 0.8 * slope)
    caught = mix(0.7 * tops + 0.15 * standing_out - 1.7, 0.35 * tops + 0.6 * standing_out - 1.2, catching)
    on_things = ramp(-0.8, 1.4, caught + 1.3 * depth) * 0.85 * regions.still

    cover = mix(on_things, on_ground, regions.ground) ** 1.5 * regions.exposed * ease(0, 0.2, depth)

    shade = 1 + terrain.relief((0.035, 0.03, 0.022, 0.018, 0.018)) + 0.05 * standing_out
    shade *= _light_on_snow(scene, regions)
    # Its hollows are lit through more snow, which is faintly blue.
    snow = scene.light.ambient * shade * (1 + colour(0.16, 0.05, -0.1) * (np.minimum(shade, 1) - 0.8))
    cover = resize(cover, scene.size)
    snow = resize(snow, scene.size)
    snow *= solid
    snow -= picture
    snow *= cover
    snow += picture
    return snow, cover * solid


def _tops(scene: Scene) -> Array:
    """Positive where a surface is lighter than what lies just below it, as ledges and boughs are."""
    down = -scene.camera.rotation[:2, 2]
    down = down / max(float(np.linalg.norm(down)), 0.5) * max(scene.fine) * 0.002
    columns, rows = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in scene.fine))
    soft = blur(scene.brightness, 0.0007)
    return soft - sample(soft, columns + float(down[0]), rows + float(down[1]))


def _light_on_snow(scene: Scene, regions: Regions) -> Array:
    """The footage's own light and shade, which is slight under cloud, and strong in sun or under lamps."""
    flat = scene.gloom * scene.light.daylight
    local, ground = blur(scene.brightness, 0.001) + 0.04, regions.ground + 1e-3
    nearby, usual = (blur(local * ground, radius) / blur(ground, radius) for radius in (0.025, 0.2))
    form = np.clip(local / nearby, 0.3, 1.15) ** float(mix(1.2, 0.75, flat))
    pools = np.clip(nearby / usual, 0.3, float(mix(2.5, 1.1, scene.light.daylight))) ** float(
        mix(1.2, 0.2, flat)
    )
    open_sky = 0.74 + 0.26 * blur(regions.ground + resize(scene.rough_sky, scene.fine), 0.012)
    return 0.74 * form * pools * open_sky
