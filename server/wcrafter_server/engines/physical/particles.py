"""Drops and flakes, lit by the scene that they fall through."""

import numpy as np

from wcrafter_addon.core.arrays import Array, fit_within, resize_nearest
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.picture_profile import picture_profile
from wcrafter_addon.core.stamps import draw_stamps

from .images import blur, luminance, mix, resize, size_of, to_pixels, to_planes
from .layers import Veil
from .survey import Light, measure_light

# As shares of the range out to which the shot's particles are drawn.
BANDS = {"particles_far": (0.2, np.inf), "particles_middle": (0.06, 0.2), "particles_near": (0, 0.06)}


def draw_particles(linear: Array, pass_frame: PassFrame) -> Array:
    """The frame's particles over a (height, width, 3) picture in linear light."""
    picture = to_planes(linear).copy()
    light = measure_light(resize(picture, fit_within(size_of(picture), 128)))
    for veil in particle_veils(picture, pass_frame, light).values():
        veil.cover(picture)
    return to_pixels(picture)


def particle_veils(picture: Array, frame: PassFrame, light: Light) -> dict[str, Veil]:
    """From far to near."""
    size = size_of(picture)
    lit = resize(_particle_light(picture, frame, light), size)
    range_m = frame.range_m
    allowed = 1 if frame.matte is None else 1 - resize(frame.matte, size)
    occluders = resize_nearest(frame.occluder_depth, size)
    depth = frame.particles.depth_m / range_m
    veils = {}
    for name, (near, far) in BANDS.items():
        band = frame.particles.select((depth >= near) & (depth < far))
        alpha = draw_stamps(picture_profile(band, size, frame.weather, range_m), size, occluders) * allowed
        veils[name] = Veil(lit * alpha, alpha)
    return veils


def _particle_light(picture: Array, frame: PassFrame, light: Light) -> Array:
    """A drop is a lens that shows the whole sky, and a flake is white. Both flare in front of a lamp."""
    small = resize(picture, fit_within(size_of(picture), 240))
    ambient = light.ambient * float(mix(0.72, 0.92, frame.weather.snow)) * (0.5 + 0.5 * light.daylight)
    return ambient + lamp_glow(small, light) * 9


def lamp_glow(picture: Array, light: Light) -> Array:
    """The light of what is brighter than any lit surface could be, spread as the air scatters it."""
    brightness = luminance(picture)
    excess = np.maximum(brightness - 1.5 * light.white, 0)
    lamps = np.maximum(picture, 0) * (excess / (np.abs(brightness) + 1e-6) / (1 + excess / 8))
    lamps *= 1 - 0.95 * light.daylight
    return 0.3 * blur(lamps, 0.012) + 0.35 * blur(lamps, 0.04) + 0.35 * blur(lamps, 0.12)
