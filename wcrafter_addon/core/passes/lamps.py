"""The light that the artist's lamps throw on falling particles."""

import numpy as np

from ..base.arrays import Array

# A lamp is a row of these. Its intensity is the irradiance that it gives at a metre, in linear RGB.
POSITION, AIM, INTENSITY, CONE, IS_SUN, IS_PANEL = slice(0, 3), slice(3, 6), slice(6, 9), slice(9, 11), 11, 12
ALL_ROUND = (-2.0, -1.0)  # a cone is the cosines from which its light begins, and at which it is full
_NEAREST_M = 0.15
_DIFFUSE, _FORWARDS, _FORWARD_SHARPNESS = 0.6, 3.0, 4  # drops and flakes shine most with the lamp behind them


def scattered(lamps: Array, points: Array, eye: Array) -> Array:
    """(n, 3): the linear light that particles at these world points send to the eye."""
    to_the_eye = eye - points
    to_the_eye /= np.linalg.norm(to_the_eye, axis=1, keepdims=True)
    light = np.zeros_like(points)
    for lamp in lamps:
        rays = np.broadcast_to(lamp[AIM], points.shape) if lamp[IS_SUN] else points - lamp[POSITION]
        metres = np.maximum(np.linalg.norm(rays, axis=1), _NEAREST_M)
        along, (outer, inner) = rays @ lamp[AIM] / metres, lamp[CONE]
        beam = (
            np.maximum(along, 0)
            if lamp[IS_PANEL]
            else ((along - outer) / max(inner - outer, 1e-4)).clip(0, 1)
        )
        onwards = np.maximum((rays * to_the_eye).sum(axis=1) / metres, 0)
        phase = (_DIFFUSE + _FORWARDS * onwards**_FORWARD_SHARPNESS) / np.pi
        light += (beam * phase / metres**2)[:, None] * lamp[INTENSITY]
    return light
