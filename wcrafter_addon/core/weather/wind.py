"""The mean wind with its gusts, the same for the particles and the drifting haze."""

from fractions import Fraction

import numpy as np

from ..base.arrays import Array, smoothstep
from ..base.keyed_random import uniform
from .timeline import Timeline

GUST_SECONDS = 1.7
FULL_GUST_SWELL = 0.8  # of the mean speed
FULL_GUST_VEER = 0.4  # radians


def wind_velocity(timeline: Timeline, fps: Fraction, frame: int) -> Array:
    """m/s in the world."""
    return _velocities(timeline, fps, np.array([frame]))[:, 0]


def wind_travel(timeline: Timeline, fps: Fraction, frame: int) -> Array:
    """Metres that the air has moved since the timeline's first frame."""
    first = timeline.frames[0]
    between = np.arange(min(first, frame), max(first, frame)) + 1
    return np.sign(frame - first) * _velocities(timeline, fps, between).sum(axis=1) / float(fps)


def _velocities(timeline: Timeline, fps: Fraction, frames: Array) -> Array:
    elapsed = frames - timeline.frames[0]
    mean_speed, degrees, gusts = (
        timeline.values[name].take(elapsed, mode="clip") for name in ("wind_speed", "wind_direction", "gusts")
    )
    knot, along = np.divmod(elapsed / float(fps) / GUST_SECONDS, 1)
    before, after = (2 * uniform(~timeline.seed, knot.astype(np.int64) + step, 2) - 1 for step in (0, 1))
    swell, veer = gusts * (before + (after - before) * smoothstep(0, 1, along))
    speed = mean_speed * (1 + FULL_GUST_SWELL * swell)
    heading = np.radians(degrees + timeline.heading) + FULL_GUST_VEER * veer
    return np.stack([speed * np.cos(heading), speed * np.sin(heading), np.zeros_like(speed)])
