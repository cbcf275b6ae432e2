"""Drops and flakes, lit by the scene that they fall through."""

from functools import partial

import numpy as np

from wcrafter_addon.core.arrays import Array, Size, fit_within
from wcrafter_addon.core.controls import Weather
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.picture_profile import picture_profile
from wcrafter_addon.core.projection import ProjectedParticles
from wcrafter_addon.core.stamps import Stamps

from .images import blur, luminance, mix, resize, size_of, to_pixels, to_planes
from .layers import Veil
from .survey import Light, measure_light

BANDS_M = {"particles_far": (8, np.inf), "particles_middle": (2.5, 8), "particles_near": (0, 2.5)}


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
    veils = {}
    for name, (near_m, far_m) in BANDS_M.items():
        alpha = frame.particle_alpha(size, partial(_band_profile, near_m, far_m))
        veils[name] = Veil(lit * alpha, alpha)
    return veils


def _band_profile(
    near_m: float, far_m: float, particles: ProjectedParticles, size: Size, weather: Weather
) -> Stamps:
    band = particles.select((particles.depth_m >= near_m) & (particles.depth_m < far_m))
    return picture_profile(band, size, weather)


def _particle_light(picture: Array, frame: PassFrame, light: Light) -> Array:
    """A drop is a lens that shows the whole sky, and a flake is white. Both flare in front of a lamp."""
    small = np.maximum(resize(picture, fit_within(size_of(picture), 240)), 0)
    ambient = light.ambient * float(mix(0.72, 0.92, frame.weather.snow))
    return ambient + lamp_glow(small, light) * 9


def lamp_glow(picture: Array, light: Light) -> Array:
    """The light of what is brighter than any lit surface could be, spread as the air scatters it."""
    brightness = luminance(picture)
    lamps = picture * (np.maximum(brightness - 1.5 * light.white, 0) / np.maximum(brightness, 1e-6))
    lamps *= 1 - 0.95 * light.daylight
    return 0.3 * blur(lamps, 0.012) + 0.35 * blur(lamps, 0.04) + 0.35 * blur(lamps, 0.12)
