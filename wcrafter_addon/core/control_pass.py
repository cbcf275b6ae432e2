"""The video model's control: inverse depth with a faint lift where particles are.

The numbers are set so that it looks like the signal that the paper's authors got good pictures from.
"""

import numpy as np

from .arrays import Array, Size, resize_linear
from .controls import Weather
from .projection import ProjectedParticles
from .stamps import Stamps, streaks_px

RAIN_LIFT, SNOW_LIFT = 10 / 255, 21 / 255
_REFERENCE_AREA = 896 * 504


def depth_pass(depth: Array, inverse_depth_range: tuple[float, float], size: Size) -> Array:
    """From 0 to 1; near is white."""
    black, white = inverse_depth_range
    return resize_linear(((1 / depth - black) / (white - black)).clip(0, 1), size)


def lifted(depth_image: Array, particle_alpha: Array, weather: Weather) -> Array:
    lift = weather.control_gain * (RAIN_LIFT + (SNOW_LIFT - RAIN_LIFT) * weather.snow)
    return np.minimum(depth_image + lift * particle_alpha, 1)


def control_profile(particles: ProjectedParticles, size: Size, weather: Weather) -> Stamps:
    """Wider and shorter than a physical streak, which would not survive the video model's encoder."""
    snow = particles.is_snow

    def by_kind(rain_value: float, snow_value: float) -> Array:
        return np.where(snow, np.float32(snow_value), np.float32(rain_value))

    unit_px = (size[0] * size[1] / _REFERENCE_AREA) ** 0.5
    direction, streak_px = streaks_px(particles, size)
    # The size of a typical particle at this depth, varied a little by the particle's own.
    typical_mm = by_kind(1.5, 7)
    body_px = particles.diameter * size[0] * (typical_mm / particles.diameter_mm) ** 0.7 * by_kind(1.5, 0.3)
    blur_px = particles.blur * size[0] / 4
    least_px = by_kind(0.55, 0.55) * unit_px
    across = np.sqrt(body_px**2 + blur_px**2 + least_px**2)
    across = np.minimum(across, 12 * unit_px)
    longest = by_kind(10, 3.5)
    stretch = np.tanh(streak_px / (body_px * by_kind(45, 14)))
    peak = particles.fade * np.minimum(body_px / least_px * by_kind(0.55, 1.2), 1)
    return Stamps(
        centre_px=particles.centre * np.array(size, np.float32),
        direction=direction,
        sigma_along_px=across * (1 + (longest - 1) * stretch),
        sigma_across_px=across,
        peak=peak,
        depth_m=particles.depth_m,
    )
