"""Curl noise: the curl of a Perlin vector potential whose gradients turn with time.

Evaluating Perlin noise at each particle is ten times too slow, so the potential is fitted once with splines
on a staggered grid. The curl of such splines is again a spline, and has exactly no divergence.
"""

from functools import lru_cache

import numpy as np

from ..base.arrays import Array
from ..base.keyed_random import uniform

PERIOD = 4  # Perlin cells along each axis before the noise repeats
CURL_RMS = 1.15  # the typical length of the curl of Perlin noise with unit gradients
_KNOTS_A_CELL = 10
_KNOTS = PERIOD * _KNOTS_A_CELL
_SIDE = _KNOTS + 3  # with the knots that the last cell reads beyond the period
_STRIDES = (_SIDE * _SIDE, _SIDE, 1)
_BLOCK = 16384  # particles whose temporaries fit in the CPU's cache


def lattice_gradients(seed: int) -> Array:
    """Unit vectors indexed [phase, component of the potential, axis of the vector, x, y, z]."""
    height, turn = uniform(seed ^ 0x5EED, np.arange(2 * 3 * PERIOD**3), 2).reshape(2, 2, 3, *[PERIOD] * 3)
    z = 2 * height - 1
    radius = np.sqrt(1 - z * z)
    return np.stack([radius * np.cos(2 * np.pi * turn), radius * np.sin(2 * np.pi * turn), z], axis=2)


def curl_noise(seed: int, points: Array, turn: float) -> Array:
    """The curl at `points` (3, n), which are in Perlin cells. Its length is 1 on average.

    The potential is cos(turn) times one Perlin field plus sin(turn) times another.
    """
    first, second = _curl_splines(seed)
    splines = first * np.float32(np.cos(turn))
    splines += second * np.float32(np.sin(turn))
    curl = np.empty_like(points)
    for start in range(0, points.shape[1], _BLOCK):
        block = np.s_[:, start : start + _BLOCK]
        _evaluate(splines, points[block], curl[block])
    return curl


def _evaluate(splines: Array, points: Array, curl: Array) -> None:
    """Each component is a quadratic B-spline along its own axis and linear along the other two."""
    along = points * _KNOTS_A_CELL
    knot = np.floor(along)
    along -= knot
    knot -= np.floor(knot / _KNOTS) * _KNOTS
    index = ((knot[0] * _SIDE + knot[1]) * _SIDE + knot[2]).astype(np.intp)
    for axis in range(3):
        u, v = (axis + 1) % 3, (axis + 2) % 3
        planes = []
        for step in range(3):
            a, b, c, d = (
                splines[axis, step * _STRIDES[axis] + offset :].take(index, mode="clip")
                for offset in (0, _STRIDES[u], _STRIDES[v], _STRIDES[u] + _STRIDES[v])
            )
            planes.append(_mixed(_mixed(a, b, along[u]), _mixed(c, d, along[u]), along[v]))
        half = along[axis] * 0.5
        lower = _mixed(planes[0], planes[1].copy(), half + 0.5)
        curl[axis] = _mixed(lower, _mixed(planes[1], planes[2], half), along[axis])


def _mixed(start: Array, end: Array, share: Array) -> Array:
    """Linear interpolation that overwrites `end`."""
    end -= start
    end *= share
    end += start
    return end


@lru_cache(maxsize=4)
def _curl_splines(seed: int) -> Array:
    """Coefficients indexed [phase, component, knot]."""
    phases = []
    for gradients in lattice_gradients(seed):
        potential = [_potential_spline(gradients[axis], axis) for axis in range(3)]
        phases.append(
            [
                _slope(potential[(axis + 2) % 3], (axis + 1) % 3)
                - _slope(potential[(axis + 1) % 3], (axis + 2) % 3)
                for axis in range(3)
            ]
        )
    padded = np.pad(np.array(phases), [(0, 0)] * 2 + [(0, _SIDE - _KNOTS)] * 3, mode="wrap")
    return (padded.reshape(2, 3, -1) / CURL_RMS).astype(np.float32)


def _slope(spline: Array, axis: int) -> Array:
    return (np.roll(spline, -1, axis) - spline) * _KNOTS_A_CELL


def _potential_spline(gradients: Array, component: int) -> Array:
    """Linear along the component's own axis, and quadratic, with coefficients half a knot back, across it.

    Perlin noise is a sum of products of one weight an axis, so it is fitted one axis at a time.
    """
    weights = [_axis_weights(quadratic=axis != component) for axis in range(3)]
    return sum(  # type: ignore[return-value]
        np.einsum(
            "xi,yj,zk,ijk->xyz",
            *(weights[axis][int(axis == ramped)] for axis in range(3)),
            gradients[ramped],
            optimize=True,
        )
        for ramped in range(3)
    )


def _axis_weights(quadratic: bool) -> Array:
    """Spline coefficients of a lattice point's fade, and of its fade times the offset from it."""
    at = (np.arange(_KNOTS) - 0.5 * quadratic) / _KNOTS_A_CELL
    offset = (at[:, None] - np.arange(PERIOD) + PERIOD / 2) % PERIOD - PERIOD / 2
    t = np.clip(1 - np.abs(offset), 0, 1)
    fade = t**3 * (t * (6 * t - 15) + 10)
    samples = np.stack([fade, fade * offset])
    # A B-spline blurs its coefficients; sharpening them by its variance undoes that.
    variance = 1 / 4 if quadratic else 1 / 6
    return samples - variance / 2 * (np.roll(samples, 1, axis=1) - 2 * samples + np.roll(samples, -1, axis=1))
