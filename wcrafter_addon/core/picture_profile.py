"""How particles look on film: as wide as they are, as long as the shutter makes them, and as faint."""

import numpy as np

from .arrays import Size
from .controls import Weather
from .projection import ProjectedParticles
from .stamps import Stamps, streaks_px

_PIXEL_SIGMA = 0.45
_RAIN_GAIN, _SNOW_GAIN = 14, 2  # true opacity is too faint, as each particle stands for many


def picture_profile(particles: ProjectedParticles, size: Size, weather: Weather) -> Stamps:
    direction, streak_px = streaks_px(particles, size)
    body = particles.diameter * size[0] * np.where(particles.is_splash, 3, 1) / 4
    across = np.sqrt(body**2 + (particles.blur * size[0] / 4) ** 2 + _PIXEL_SIGMA**2)
    along = np.sqrt(across**2 + streak_px**2 / 12)
    coverage = 2 * body**2 / (across * along)
    gain = np.where(particles.is_snow, _SNOW_GAIN, _RAIN_GAIN) * weather.particle_opacity
    peak = particles.fade * (1 - np.exp(-gain * coverage))
    return Stamps(
        particles.centre * np.array(size, np.float32), direction, along, across, peak, particles.depth_m
    )
