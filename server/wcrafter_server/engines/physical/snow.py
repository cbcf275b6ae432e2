"""Snow that lies: how it covers the ground, and how it is lit."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.images import blur, colour, ease, fill, luminance, mix, ramp, resize
from .caps import DEEPEST_CAP_M, caught, skyline_caps, subject_caps
from .figures import Figure, contact_shade
from .scene import Scene
from .surfaces import Surfaces
from .terrain import Terrain
from .tracks import marks, road_in_use, ruts

_ALBEDO = 0.84
_PATCHES = (0.5, 0.48, 0.32, 0.2, 0.18)  # the terrain's octaves, in where snow lies first
_RELIEF = (0.045, 0.045, 0.036, 0.03, 0.028)  # and in its shading
_HOLLOW_HUE = colour(0.14, 0.05, -0.09)  # hollows are lit through more snow, which is faintly blue
_SLUSH = colour(0.27, 0.255, 0.24)  # over clean snow
_CHURNED = (0, 0.15, 0.25, 0.25, 0.2)
_CRUMBLING = (0, 0, 0.08, 0.12, 0.14)
_SLUSH_COVER = 0.88
_PRINT_SHADE, _PRINT_WALL = 0.3, 0.35
_UNDER_A_CLUMP = 0.3  # the shade that a clump casts on what is just below it
_THICKEST_BANK = 0.008  # of the picture
_LAMP_POOLS = (0.15, 1.8)  # the light on snow at night, over its mean


def snow_depth(scene: Scene) -> float:
    """From 0 to 1. Rain among the snow melts most of it."""
    return scene.weather.accumulation * scene.weather.snow**1.3


def lay_snow(
    scene: Scene,
    surfaces: Surfaces,
    terrain: Terrain,
    figures: list[Figure],
    log_gain: Array,
    picture: Array,
    solid: Array,
) -> Array:
    """In place, covers a picture that is premultiplied by `solid`. Returns the snow's matte."""
    depth, settled = snow_depth(scene), surfaces.exposed * ease(0, 0.2, snow_depth(scene))
    evened = scene.brightness * np.exp(
        resize(log_gain * (0.5 * scene.gloom * scene.light.daylight), scene.fine)
    )
    lying = _lying(scene, surfaces, terrain, evened)
    on_ground = ramp(-1.3, 1.3, lying + 0.62 * surfaces.tips)
    shade = _shade_on_ground(scene, surfaces, terrain, ramp(0.3, 2.6, lying), evened)
    road = slush = np.zeros_like(shade)
    if scene.layout.traffic * scene.weather.tracks > 0:
        road = road_in_use(scene, surfaces)
        on_ground, slush = _worn_by_traffic(scene, surfaces, terrain, road, on_ground)
    if scene.weather.tracks > 0 and (pressed := marks(scene)).any():
        shade *= _shade_in_marks(scene, terrain, pressed * (1 - 0.75 * road))
    shade *= contact_shade(scene, figures)

    ground = _banked(scene, surfaces, terrain)
    aloft = np.maximum(
        caught(scene, surfaces, depth) * surfaces.land,
        skyline_caps(scene, surfaces, depth) * (1 - surfaces.of("water", "person")),
    )
    aloft *= settled * (1 - ground)
    cover = aloft + on_ground * np.sqrt(on_ground) * ground * settled * surfaces.land
    shade = mix(_shade_aloft(scene, surfaces), shade, ground)
    overhung = np.maximum(scene.looking_down(aloft, -0.002 * max(scene.fine)) - aloft, 0)
    cover, overhung = _through_the_lens(surfaces, cover), overhung * (1 - surfaces.defocus)

    on_subjects = np.zeros_like(cover)
    if figures and scene.frame.passes.shot.is_recognised:
        on_subjects = subject_caps(scene, figures, depth) * settled
        shade, slush = mix(shade, 1.0, ramp(0, 0.3, on_subjects)), slush * (1 - ramp(0, 0.3, on_subjects))
    snow = _light_on_snow(scene, surfaces) * shade * (1 + _HOLLOW_HUE * (np.minimum(shade, 1) - 0.95))
    if slush.any():
        snow *= 1 + (_SLUSH - 1) * (slush * ground)

    alpha = resize(cover, scene.size)
    if scene.coarse_subjects.any():
        alpha = np.maximum(alpha * (1 - scene.subjects), resize(on_subjects, scene.size))
    if scene.light.night:
        alpha = alpha * (1 - scene.lamps)
    picture *= resize(1 - _UNDER_A_CLUMP * overhung * surfaces.seen, scene.size)
    for plane, light in zip(picture, snow, strict=True):
        change = resize(light, scene.size)
        change *= solid
        change -= plane
        change *= alpha
        plane += change
    return alpha * solid


def _lying(scene: Scene, surfaces: Surfaces, terrain: Terrain, brightness: Array) -> Array:
    """How well open ground is covered: half at 0, and wholly from about 1.5."""
    depth = snow_depth(scene)
    lying: Array = terrain.height(_PATCHES) * (1 - 0.7 * surfaces.from_afar)
    # Smooth ground has no texture of its own to break the patches up, so they get a grain.
    smooth = ramp(0.015, 0.005, scene.roughness) * (1 - scene.layout.driving)
    lying += smooth * (terrain.height((0, 0, 0.08, 0.22, 0.3)) - 0.4 * lying)
    lying += 3.6 * depth + 1.6 * depth**3 - 1.7 + 0.5 * surfaces.of("soil")
    # What is nearly black is under something, such as a car.
    beneath = ramp(0.7, 0.3, brightness / (blur(brightness, 0.03) + 0.01)) * ramp(0.3, 0.12, brightness)
    return lying - 3 * beneath


def _worn_by_traffic(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, road: Array, cover: Array
) -> tuple[Array, Array]:
    """The cover, and the share of it that is slush. Wheels bare a thin fall, and churn a deep one."""
    depth = snow_depth(scene)
    lumps = terrain.height(_CHURNED) + 0.2 * surfaces.tips
    worn = ramp(-0.7, 1.6, ruts(scene) + 2 * (0.85 - depth) + lumps)
    left = mix(1 - worn, 1 - (1 - _SLUSH_COVER) * worn, ease(0.4, 0.85, depth)) * ease(0.1, 0.5, depth)
    return mix(cover, left, road), road * mix(0.2, 1.0, worn)


def _shade_in_marks(scene: Scene, terrain: Terrain, pressed: Array) -> Array:
    """A print is darker within, and darkest on its far wall, which faces the lens and not the sky."""
    pressed = ramp(0, 1, pressed * (1 + terrain.height(_CRUMBLING)))
    wall = pressed - scene.looking_down(pressed, -0.002 * max(scene.fine))
    return 1 - _PRINT_SHADE * pressed - _PRINT_WALL * np.maximum(wall, 0.3 * wall)


def _banked(scene: Scene, surfaces: Surfaces, terrain: Terrain) -> Array:
    """The ground's matte, raised by the snow's depth against whatever stands on it."""
    bank_px = np.minimum(DEEPEST_CAP_M / scene.pixel_m, _THICKEST_BANK * max(scene.fine)) * snow_depth(scene)
    rise_px = resize(bank_px, scene.fine) * (1 + terrain.height((0, 0.3, 0.25))) * (1 - surfaces.from_afar)
    return np.maximum(surfaces.ground, scene.looking_down(surfaces.ground, rise_px))


def _through_the_lens(surfaces: Surfaces, cover: Array) -> Array:
    return mix(cover, blur(cover, 0.004), surfaces.defocus)


def _shade_on_ground(
    scene: Scene, surfaces: Surfaces, terrain: Terrain, blanket: Array, brightness: Array
) -> Array:
    """Its own drifts, the shapes that it has buried, and the sky that walls and hedges hide from it."""
    near, flat = 1 - surfaces.from_afar, scene.gloom * scene.light.daylight
    shade = 1 + terrain.relief(_RELIEF) * (0.3 + 0.7 * near) * (1 - 0.8 * surfaces.defocus)
    shade += 0.035 * (surfaces.tips * (1 - 0.7 * blanket) + surfaces.clumps * surfaces.of("soil") * near)

    local, ground = blur(brightness, 0.0008) + 0.04, surfaces.ground + 0.01
    nearby, usual = (blur(local * ground, radius) / blur(ground, radius) for radius in (0.025, 0.2))
    # Where depth is a guess, the picture's shading is all that is known of kerbs, ramps and steps.
    known = np.maximum(resize(surfaces.known, scene.fine), surfaces.of("soil"))
    buried = flat * (0.2 + 0.65 * blanket * known) * (0.35 + 0.65 * near) + 0.6 * scene.light.night
    shade *= np.exp(np.log(np.clip(local / nearby, 0.3, 1.1)) * 1.2 * (1 - buried))
    shade *= np.clip(nearby / usual, 0.3, 1.1) ** (scene.light.daylight * (1.35 - scene.gloom))
    open_sky = np.maximum(surfaces.ground, surfaces.of("water"))
    return shade * (0.58 + 0.22 * blur(open_sky, 0.004) + 0.2 * blur(open_sky, 0.025))


def _shade_aloft(scene: Scene, surfaces: Surfaces) -> Array:
    """A clump is brightest on top, and those deep in a crown see less sky."""
    lit = (blur(scene.brightness, 0.002) + 0.05) / (blur(scene.brightness, 0.08) + 0.05)
    return (0.88 + (0.05 * surfaces.clumps + 0.04 * surfaces.tips) * (1 - surfaces.from_afar)) * np.clip(
        lit, 0.5, 1.1
    )


def _light_on_snow(scene: Scene, surfaces: Surfaces) -> Array:
    """The cloud's by day. At night it lies in the lamps' pools, whose colours the footage shows."""
    ambient = scene.light.ambient(scene.weather) * _ALBEDO
    if not scene.light.night:
        return ambient
    lit = np.clip(resize(scene.picture, scene.coarse), 0, 2 * scene.light.white)
    pools = blur(fill(lit, 0.02 + 0.98 * surfaces.coarse_ground), 0.015, 0.008) + 1e-6
    level = luminance(pools)
    strength = np.clip((level / (scene.light.albedo * scene.light.white)) ** 0.55, *_LAMP_POOLS)
    by_night = mix(1.0, pools / level, 0.55) * strength * (1.3 * luminance(ambient))
    return resize(mix(ambient, by_night, scene.light.night), scene.fine)
