from dataclasses import replace

import numpy as np

from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset

STILL_AIR = {"wind_speed": 0.0, "turbulence": 0.0}


def timeline_of(shot, preset="rain-heavy", seed=0, stack=None, obstacles=None, **settings):
    timeline = load_preset(preset).overridden(settings).timeline(shot.frames, seed)
    timeline = replace(timeline, stack=stack or timeline.stack)
    return replace(timeline, obstacles=lambda frame: obstacles) if obstacles else timeline


def passes_of(shot, preset="rain-heavy", **settings):
    return simulate_passes(shot, timeline_of(shot, preset, **settings))


def in_picture(particles):
    return particles.select(((particles.centre >= 0) & (particles.centre < 1)).all(axis=1))


def in_both(first, second):
    """Indices, into each, of the particles that both hold."""
    return np.intersect1d(first.id, second.id, return_indices=True)[1:]


def quad(corner, first_side, second_side):
    a, u, v = (np.array(value, np.float32) for value in (corner, first_side, second_side))
    return np.array([[a, a + u, a + v], [a + u + v, a + v, a + u]])
