"""Anisotropic Gaussian stamps, drawn at sub-pixel positions and hidden pixel by pixel."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, Size, batches, expand_runs, resize_nearest
from ..weather.controls import Weather
from .projection import ProjectedParticles

_FAINTEST = 1 / 512  # a stamp is cut off where its alpha falls below this
_DEPTH_FADE = 0.01  # a particle fades over this share of its depth before it goes behind a surface
_RUN_LENGTHS = np.unique(np.ceil(1.3 ** np.arange(2, 40))).astype(np.intp)
_PIXELS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class Stamps:
    centre_px: Array  # (n, 2)
    direction: Array  # (n, 2) unit vectors along the long axis
    sigma_along_px: Array
    sigma_across_px: Array
    peak: Array  # alpha at the centre
    depth_m: Array


Profile = Callable[[ProjectedParticles, Size, Weather, float], Stamps]  # the last is the field's range, in m


def streaks_px(particles: ProjectedParticles, size: Size) -> tuple[Array, Array]:
    """Each streak's direction and length. One with no length points down."""
    streak = particles.streak * np.array(size, np.float32) + np.array([0, 1e-6], np.float32)
    length = np.hypot(*streak.T)
    return streak / length[:, None], length


def draw_stamps(stamps: Stamps, size: Size, occluder_depth: Array) -> Array:
    """The stamps' alpha, each over the others, where they are nearer than `occluder_depth` (of any size)."""
    log_clear = np.zeros(size[0] * size[1], np.float32)
    occluders = resize_nearest(occluder_depth, size).ravel()
    upright = np.abs(stamps.direction[:, 1]) >= np.abs(stamps.direction[:, 0])
    for long_axis, chosen in ((1, upright), (0, ~upright)):
        _draw(stamps, chosen & (stamps.peak > _FAINTEST), long_axis, size, occluders, log_clear)
    return (1 - np.exp(log_clear, out=log_clear)).reshape(size[1], size[0])


def _draw(
    stamps: Stamps, chosen: Array, long_axis: int, size: Size, occluders: Array, log_clear: Array
) -> None:
    """Cover each stamp with a sheared box: lines along `long_axis`, with a short run of pixels in each.

    A Gaussian is a Gaussian over the lines times one over the run, so a slanted streak costs only its area.
    """
    short_axis = 1 - long_axis
    centre, direction = stamps.centre_px[chosen].T - 0.5, stamps.direction[chosen].T
    along2, across2 = stamps.sigma_along_px[chosen] ** 2, stamps.sigma_across_px[chosen] ** 2
    peak = np.minimum(stamps.peak[chosen], 0.999)
    line_variance = along2 * direction[long_axis] ** 2 + across2 * direction[short_axis] ** 2
    run_variance = along2 * across2 / line_variance
    shear = (along2 - across2) * direction[0] * direction[1] / line_variance
    extent2 = 2 * np.log(peak / _FAINTEST)

    half_length = np.sqrt(extent2 * line_variance)
    first_line = np.ceil(centre[long_axis] - half_length).clip(0, size[long_axis]).astype(np.intp)
    lines = np.ceil(centre[long_axis] + half_length).clip(0, size[long_axis]).astype(np.intp) - first_line
    buckets = np.searchsorted(_RUN_LENGTHS[:-1], 2 * np.sqrt(extent2 * run_variance))
    columns = np.array(
        [
            first_line - centre[long_axis],
            centre[short_axis],
            shear,
            -0.5 / line_variance,
            -0.5 / run_variance,
            np.log(peak),
            1 / stamps.depth_m[chosen],
        ],
        np.float32,
    )
    for bucket in np.unique(buckets):
        members = np.flatnonzero(buckets == bucket)
        run = min(int(_RUN_LENGTHS[bucket]), size[short_axis])
        for batch in batches(lines[members] * run, _PIXELS_AT_ONCE):
            member, line = expand_runs(lines[members[batch]])
            stamp = members[batch][member]
            start, middle, slant, line_falloff, run_falloff, log_peak, nearness = columns.take(stamp, axis=1)
            offset = start + line.astype(np.float32)
            middle += slant * offset
            first = np.ceil(middle - run / 2).clip(0, size[short_axis] - run)

            strides = (1, size[0])
            pixel = (first_line[stamp] + line) * strides[long_axis] + first.astype(np.intp) * strides[
                short_axis
            ]
            pixel = pixel + np.arange(run)[:, None] * strides[short_axis]
            alpha = np.square(first - middle + np.arange(run, dtype=np.float32)[:, None])
            alpha *= run_falloff
            alpha += log_peak + line_falloff * offset * offset
            np.exp(np.maximum(alpha, -30, out=alpha), out=alpha)  # denormals are slow
            alpha *= ((occluders.take(pixel) * nearness - 1) / _DEPTH_FADE).clip(0, 1)
            np.add.at(log_clear, pixel.ravel(), np.log(1 - alpha).ravel())
