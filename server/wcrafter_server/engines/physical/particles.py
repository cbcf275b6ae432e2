"""Drops and flakes, lit by the scene that they fall through."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size, fit_within
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.passes.lamps import scattered
from wcrafter_addon.core.passes.picture_profile import picture_profile
from wcrafter_addon.core.passes.projection import ProjectedParticles
from wcrafter_addon.core.passes.stamps import Profile, Stamps
from wcrafter_addon.core.weather.controls import Weather

from ...base.images import blur, luminance, mix, resize, size_of, to_pixels, to_planes
from .layers import Veil
from .light import Light, lamps_in, measure_light

# As shares of the range out to which the shot's particles are drawn.
BANDS = {"particles_far": (0.2, np.inf), "particles_middle": (0.06, 0.2), "particles_near": (0, 0.06)}
ALL_AT_ONCE = {"particles": (0, np.inf)}  # the bands share their light, so this is the same as stacking them
# Pairs are for a drop and for a flake.
_LUMINANCE = (0.95, 0.99)  # over white's
_IN_SHADE, _OUT_OF_IT, _BRIGHTEST = (0.05, 0.3), 1.55, 1.08  # of that; the second by the tones around them
_IN_THE_DARK = 0.12  # the share that reaches one far from any lamp
_IN_LIT_PLACES = (1.1, 3.6)  # what the light around them adds to that
_LIGHT_PX, _SURROUND = 240, 0.06  # the second is of the picture
_BY_LAMPS = 5.0  # they scatter forwards, so a lamp behind them lights them far more than it does a wall
_LIT_SURFACE, _GLOW_LIMIT = 1.5, 8  # the brightest over white; and the most that one pixel adds
_BRIGHTEST_LIT = 3.0  # linear: the most that the artist's lamps add to one
_HALOS = ((0.01, 0.35), (0.035, 0.35), (0.1, 0.3))  # a glow's radii, as shares of the picture, and weights


def draw_particles(linear: Array, pass_frame: PassFrame) -> Array:
    """The frame's particles over a (height, width, 3) picture in linear light."""
    picture = to_planes(linear)
    light = measure_light(picture, pass_frame.classes.sky).at(picture, pass_frame.weather)
    particle_veils(picture, pass_frame, light, ALL_AT_ONCE, np.inf)["particles"].cover(picture)
    return to_pixels(picture)


def particle_veils(
    picture: Array, frame: PassFrame, light: Light, bands: Mapping[str, tuple[float, float]], near_m: float
) -> dict[str, Veil]:
    """`near_m` is how far off the scene's near things are."""
    lit = _particle_light(picture, frame, light)
    # A drop never dims the lamp behind it.
    unlit, veils = 1 - lamps_in(picture, light) if light.night else None, {}
    for name, band in bands.items():
        profile = partial(_band_profile, band, near_m)
        alpha = frame.particle_alpha(size_of(picture), profile)
        veils[name] = Veil(
            lit, alpha if unlit is None else alpha * unlit, _by_lamps(frame, size_of(picture), profile)
        )
    return veils


def _by_lamps(frame: PassFrame, size: Size, profile: Profile) -> Array | None:
    """The light that the artist's lamps add: each channel is the same stamps, as strong as they are lit."""
    if frame.obstacles.lamps is None:
        return None
    stamps, camera = profile(frame.particles, size, frame.weather, frame.range_m), frame.camera.resized(size)
    points = camera.rays(stamps.centre_px) * stamps.depth_m[:, None] @ camera.rotation + camera.position
    shares = -np.expm1(scattered(frame.obstacles.lamps, points, camera.position) / -_BRIGHTEST_LIT)
    lit = (replace(stamps, peak=stamps.peak * share) for share in shares.T)
    return _BRIGHTEST_LIT * np.array([frame.stamps_alpha(each, size) for each in lit])


def _band_profile(
    band: tuple[float, float],
    near_m: float,
    particles: ProjectedParticles,
    size: Size,
    weather: Weather,
    range_m: float,
) -> Stamps:
    depth = particles.depth_m / range_m
    in_band = particles.select((depth >= band[0]) & (depth < band[1]))
    return picture_profile(in_band, size, weather, range_m, near_m)


def _particle_light(picture: Array, frame: PassFrame, light: Light) -> Array:
    """A drop is a lens that shows the whole sky, and a flake is white. Both flare in front of a lamp."""
    small, snow = resize(picture, fit_within(size_of(picture), _LIGHT_PX)), frame.weather.snow
    ambient = light.ambient(frame.weather) * float(mix(*_LUMINANCE, snow))
    # Those in front of a dark place are likely to be in its shade.
    surround = blur(np.sqrt(np.clip(luminance(small) / light.white, 0, 1)), _SURROUND)
    by_day = np.minimum(float(mix(*_IN_SHADE, snow)) + _OUT_OF_IT * surround, _BRIGHTEST)
    by_night = _IN_THE_DARK + float(mix(*_IN_LIT_PLACES, snow)) * surround**2
    return ambient * mix(by_day, by_night, light.night) + lamp_glow(small, light) * _BY_LAMPS


def lamp_glow(picture: Array, light: Light) -> Array:
    """The light of what is brighter than any lit surface could be, spread as the air scatters it."""
    peak = picture.max(axis=0)
    excess = np.maximum(peak - _LIT_SURFACE * light.white, 0)
    lamps = np.maximum(picture, 0) * (
        excess / (np.abs(peak) + 1e-6) / (1 + excess / _GLOW_LIMIT) * light.night
    )
    return sum((weight * blur(lamps, radius) for radius, weight in _HALOS), np.zeros_like(lamps))
