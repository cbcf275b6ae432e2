"""The video model's control: inverse depth with a faint lift where particles are.

The numbers are set so that it looks like the signal that the paper's authors got good pictures from.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Size, resize_linear
from ..weather.controls import Weather
from .projection import ProjectedParticles
from .stamps import Stamps, streaks_px

RAIN_LIFT, SNOW_LIFT = 10 / 255, 21 / 255
_REFERENCE_AREA = 896 * 504
_LEAST_SIGMA_PX = 0.65


class _Shape(NamedTuple):
    """Pixels are Gaussian sigmas at the reference area."""

    typical_mm: Any
    size_power: Any  # how much a particle's own size counts
    farthest_px: Any  # a typical particle at the end of the field's range
    widest_px: Any
    opaque_px: Any  # smaller stamps are fainter
    longest_aspect: Any
    half_stretch_mm: Any  # the travel, while the shutter is open, that gives half of the longest aspect


_RAIN = _Shape(1.5, 0.05, 0.028, 3.5, 0.81, 11, 10)
_SNOW = _Shape(7, 0.3, 0.043, 11, 0.37, 3.5, 3.2)


def depth_pass(depth: Array, inverse_depth_range: tuple[float, float], size: Size) -> Array:
    """From 0 to 1; near is white."""
    black, white = inverse_depth_range
    return resize_linear(((1 / depth - black) / (white - black)).clip(0, 1), size)


def lifted(depth_image: Array, particle_alpha: Array, weather: Weather) -> Array:
    lift = weather.control_gain * (RAIN_LIFT + (SNOW_LIFT - RAIN_LIFT) * weather.snow)
    return np.minimum(depth_image + lift * particle_alpha, 1)


def control_profile(particles: ProjectedParticles, size: Size, weather: Weather, range_m: float) -> Stamps:
    """Wider and shorter than a physical streak, which would not survive the video model's encoder.

    Sizes follow depth as a share of the field's range, so every lens and scale of shot gives the same signal.
    """
    unit_px = (size[0] * size[1] / _REFERENCE_AREA) ** 0.5
    shape = _Shape(*np.where(particles.is_snow, _column(_SNOW), _column(_RAIN)))
    relative_size = (particles.diameter_mm / shape.typical_mm) ** shape.size_power
    body_px = shape.farthest_px * weather.particle_size * relative_size * range_m / particles.depth_m
    blur_px = body_px * np.minimum(particles.blur / particles.diameter / 8, 1)
    across_px = np.minimum(np.sqrt(body_px**2 + blur_px**2 + _LEAST_SIGMA_PX**2), shape.widest_px) * unit_px

    direction, streak_px = streaks_px(particles, size)
    travel_mm = streak_px / (particles.diameter * size[0]) * particles.diameter_mm * weather.particle_size
    aspect = 1 + (shape.longest_aspect - 1) * travel_mm / (travel_mm + shape.half_stretch_mm)
    brightness = (body_px / shape.opaque_px) ** 1.5
    return Stamps(
        centre_px=particles.centre * np.array(size, np.float32),
        direction=direction,
        sigma_along_px=across_px * aspect,
        sigma_across_px=across_px,
        peak=particles.fade * np.minimum(brightness, 1),
        depth_m=particles.depth_m,
    )


def _column(shape: _Shape) -> Array:
    return np.array(shape, np.float32)[:, None]
