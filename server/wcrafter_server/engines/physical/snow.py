"""Snow that lies: where it settles, and how it is shaded."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import blur, colour, ease, luminance, mix, pixel_grid, ramp, resize, sample, slopes
from .scene import Scene
from .surfaces import Surfaces
from .terrain import Terrain

_SLUSH_COVER, _SLUSH_DARKENING = 0.9, 0.3


def snow_depth(scene: Scene) -> float:
    """From 0 to 1. Rain among the snow melts most of it."""
    return scene.weather.accumulation * scene.weather.snow**1.3


def lay_snow(
    scene: Scene,
    surfaces: Surfaces,
    terrain: Terrain,
    log_gain: Array,
    picture: Array,
    solid: Array,
    still: Array,
) -> Array:
    """In place, covers what is `still` of a picture premultiplied by `solid`. Returns the snow's matte."""
    depth = snow_depth(scene)
    # Snow catches first on what sticks out and so is lit: the tips of grass, the tops of leaves and stones.
    # Faint detail is the footage's grain, which must not move it.
    standing_out = np.clip(scene.detail / (scene.roughness + 0.014), -2.5, 2.5) * ramp(
        0.002, 0.016, scene.roughness
    )
    evenness = scene.guide.refine(log_gain * (0.5 * scene.light.daylight), scene.fine)
    lying = _lying(scene, surfaces, terrain, scene.brightness * np.exp(evenness))
    on_ground = ramp(-1.5, 1.5, lying + 0.62 * standing_out)
    # Under a heavy fall, what traffic wears through is slush and not bare road.
    slush = _trodden(scene, surfaces) * (1 - on_ground) * ease(0.5, 0.85, depth)
    on_ground += _SLUSH_COVER * slush
    cover = mix(_caught(scene, surfaces, standing_out), on_ground, surfaces.ground)
    cover *= np.sqrt(cover) * surfaces.exposed * surfaces.land * ease(0, 0.2, depth)

    cover *= 1 - ramp(0.9, 1.15, scene.brightness) * (1 - scene.light.daylight)  # lamps shine through

    # From afar, the crowns of a wood or the roofs of a town never close into one sheet.
    cover *= 1 - 0.5 * surfaces.from_afar * ramp(0.2, -1.2, standing_out)

    blanket = ramp(0.3, 2.6, lying) * surfaces.ground
    shade = 1 + terrain.relief((0.04, 0.034, 0.024, 0.02, 0.016)) * surfaces.ground * (
        1 - 0.7 * surfaces.from_afar
    )
    shade += 0.05 * standing_out * (1 - 0.85 * blanket * (1 - surfaces.from_afar))
    shade *= 1 - (0.2 * _trodden(scene, surfaces) + _SLUSH_DARKENING * slush) * surfaces.ground
    shade *= _light_on_snow(scene, surfaces, blanket, scene.brightness * np.exp(scene.gloom * evenness))
    # Its hollows are lit through more snow, which is faintly blue.
    snow = (
        scene.light.ambient(scene.weather)
        * shade
        * (1 + colour(0.16, 0.05, -0.1) * (np.minimum(shade, 1) - 0.85))
    )
    alpha = resize(cover, scene.size)
    if scene.size != scene.fine:  # its ragged edges take their sharpness from the full picture
        finest = luminance(scene.tones) - resize(scene.brightness, scene.size)
        alpha += finest * resize(16 * cover * (1 - cover) * ramp(0.003, 0.018, scene.roughness), scene.size)
        np.clip(alpha, 0, 1, out=alpha)
    alpha *= still / np.maximum(solid, 1e-4)
    for plane, light in zip(picture, snow, strict=True):
        change = resize(light, scene.size)
        change *= solid
        change -= plane
        change *= alpha
        plane += change
    return alpha * solid


def _trodden(scene: Scene, surfaces: Surfaces) -> Array:
    """The road under a camera that drives, where traffic thins the snow and greys it."""
    return scene.layout.driving * ramp(0.025, 0.006, scene.roughness) * surfaces.of("paved")


def _lying(scene: Scene, surfaces: Surfaces, terrain: Terrain, brightness: Array) -> Array:
    """How well open ground is covered: half at 0, and wholly from about 1.5."""
    depth = snow_depth(scene)
    lying: Array = terrain.height((0.5, 0.48, 0.32, 0.2, 0.18)) * (1 - 0.7 * surfaces.from_afar)
    # Smooth ground has no texture of its own to break the patches up, so they get a grain.
    smooth = ramp(0.015, 0.005, scene.roughness) * (1 - scene.layout.driving)
    lying += smooth * (terrain.height((0, 0, 0.08, 0.22, 0.3)) - 0.4 * lying)
    lying += 3.6 * depth + 1.6 * depth**3 - 1.7
    lying += 0.5 * surfaces.of("soil") - 2.3 * depth**2 * _trodden(scene, surfaces)
    # What is nearly black is under something, such as a car.
    return lying - 3 * ramp(0.7, 0.3, brightness / (blur(brightness, 0.03) + 0.01)) * ramp(
        0.3, 0.12, brightness
    )


def _caught(scene: Scene, surfaces: Surfaces, standing_out: Array) -> Array:
    """The cover on everything but open ground: foliage, rocks and roofs. Walls get none."""
    depth, soft = snow_depth(scene), blur(scene.brightness, 0.0007)
    # Boughs and stones are lighter on top than just below.
    tops = np.clip((soft - _looking_down(scene, soft, 0.002)) / (scene.roughness + 0.02), -2, 2)
    hollows = ramp(0.85, 0.45, soft / (blur(soft, 0.02) + 0.02))
    on_slopes = 0.45 * tops + 0.45 * standing_out + 2.8 * depth - 1.1 - 1.5 * hollows
    on_leaves = 0.35 * tops + 0.6 * standing_out + (1.45 + 0.6 * surfaces.from_afar) * depth - 1.25
    on_rocks = on_slopes - 0.9 * (1 - surfaces.from_afar)
    # Windows, arches and corners give walls upright edges, which roofs lack.
    walls = ramp(0.018, 0.055, blur(np.abs(slopes(soft)[1]), 0.0025) * (max(scene.fine) / 640))
    believed = np.maximum(resize(scene.trust**2, scene.fine), surfaces.from_afar)
    roofs = resize(ramp(0.3, 0.85, blur(surfaces.upward, 0.004)), scene.fine) * believed * (1 - 0.85 * walls)
    leaves, rocks = (resize(scene.share(name), scene.fine) for name in ("foliage", "rock"))
    natural = surfaces.of("foliage", "rock", "soil")
    caught = mix(on_slopes, mix(on_leaves, on_rocks, rocks / (leaves + rocks + 1e-3)), natural)
    return 0.9 * ramp(-0.8, 1.4, caught) * np.maximum(natural, roofs)


def _looking_down(scene: Scene, image: Array, distance: float) -> Array:
    """What lies `distance` below each pixel, as gravity goes."""
    down = -scene.camera.rotation[:2, 2]
    down *= max(scene.fine) * distance / max(float(np.linalg.norm(down)), 0.5)
    columns, rows = pixel_grid(scene.fine)
    return sample(image, columns + float(down[0]), rows + float(down[1]))


def _light_on_snow(scene: Scene, surfaces: Surfaces, blanket: Array, brightness: Array) -> Array:
    """The footage's own light and shade, which is slight under cloud, and strong in sun or under lamps."""
    flat = scene.gloom * scene.light.daylight
    local, ground = blur(brightness, 0.0008) + 0.04, surfaces.ground + 0.01
    nearby, usual = (blur(local * ground, radius) / blur(ground, radius) for radius in (0.025, 0.2))
    # Where depth is a guess, the picture's shading is all that is known of kerbs, ramps and steps.
    known = resize(surfaces.known, scene.fine)
    buried = flat * (0.45 + 0.45 * blanket * np.maximum(known, surfaces.of("soil")))
    buried *= 1 - 0.65 * surfaces.from_afar
    form = np.exp(np.log(np.clip(local / nearby, 0.3, 1.12)) * 1.2 * (1 - buried))
    form *= 1 + surfaces.from_afar * np.clip((brightness + 0.04) / local - 1, -0.3, 0.3) * 1.6
    brightest, contrast = 2.5 - 1.4 * scene.light.daylight, 1.2 - flat + 0.35 * flat * surfaces.from_afar
    pools = np.exp(np.log(np.clip(nearby / usual, 0.3, brightest)) * contrast)
    open_sky = 0.8 + 0.2 * blur(surfaces.ground + resize(scene.coarse_sky, scene.fine), 0.012)
    return 0.8 * form * pools * open_sky
