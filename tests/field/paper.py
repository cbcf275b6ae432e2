"""The paper's equations, one particle and one pixel at a time, sharing no arithmetic with the product."""

import math
from itertools import product

import numpy as np


def perlin(gradients, point):
    """Perlin's noise. `gradients` is indexed [axis of the vector, x, y, z] and repeats."""
    cell = [math.floor(value) for value in point]
    total = 0.0
    for corner in product((0, 1), repeat=3):
        lattice = [c + step for c, step in zip(cell, corner, strict=True)]
        weight = 1.0
        for value, c, step in zip(point, cell, corner, strict=True):
            t = value - c
            fade = 6 * t**5 - 15 * t**4 + 10 * t**3
            weight *= fade if step else 1 - fade
        gradient = gradients[(slice(None), *(index % gradients.shape[1] for index in lattice))]
        total += weight * float(gradient @ (point - lattice))
    return total


def curl(gradients, point, h=1e-5):
    """Of the potential whose three components are Perlin noise with gradients[0], [1] and [2]."""

    def slope(component, axis):
        step = h * np.eye(3)[axis]
        return (perlin(gradients[component], point + step) - perlin(gradients[component], point - step)) / (
            2 * h
        )

    return np.array([slope(2, 1) - slope(1, 2), slope(0, 2) - slope(2, 0), slope(1, 0) - slope(0, 1)])


def euler_step(x, v, *, mass, g, d_g, alpha, d_w, beta, curl_at, dt):
    """m dv/dt = m g d_g + alpha d_w + beta curl(psi)."""
    force = mass * g * d_g + alpha * d_w + beta * curl_at(x)
    return x + v * dt, v + force / mass * dt


def alpha_image(size, stamps, scene_depth):
    """Each stamp is (centre, theta, sigma_x, sigma_y, gamma, opacity, depth), laid over the ones before."""
    v, u = np.mgrid[: size[1], : size[0]] + 0.5
    alpha = np.zeros(u.shape)
    for (cu, cv), theta, sigma_x, sigma_y, gamma, opacity, depth in stamps:
        x = (u - cu) * math.cos(theta) + (v - cv) * math.sin(theta)
        y = -(u - cu) * math.sin(theta) + (v - cv) * math.cos(theta)
        kernel = np.exp(-(x**2 / (2 * sigma_x**2) + y**2 / (2 * sigma_y**2)) * gamma)
        alpha += (1 - alpha) * opacity * kernel * (depth < scene_depth)
    return alpha
