"""The ground's small ups and downs, which decide where puddles stand and snow lies first."""

import numpy as np

from wcrafter_addon.core.arrays import Array

from .images import ramp, resize
from .noise import noise
from .scene import Scene

_OCTAVES = ((1.0, 0.62), (0.27, 0.52), (0.073, 0.42), (0.02, 0.36), (0.0055, 0.3))  # size and weight


def terrain(scene: Scene) -> tuple[Array, Array]:
    """Height and the light on its slopes, both of about unit variance, at the fine size."""
    x, y = scene.fine_position
    driving = float(np.linalg.norm(scene.layout.road))
    if driving > 0:
        # Traffic draws everything out along the road, which also keeps it from strobing as it rushes past.
        along_x, along_y = (float(each) / driving for each in scene.layout.road)
        x, y = x * along_y - y * along_x, (x * along_x + y * along_y) / (1 + 14 * driving)
    largest_m = 0.9 * scene.layout.typical_m**0.5 * max(1, scene.layout.typical_m / 40) ** 0.4
    small_x, small_y = resize(x, scene.coarse), resize(y, scene.coarse)
    steps = [np.hypot(np.gradient(small_x, axis=axis), np.gradient(small_y, axis=axis)) for axis in (0, 1)]
    footprint_m = np.maximum(*steps) * (scene.coarse[0] / scene.fine[0])

    height, relief = np.zeros_like(x), np.zeros_like(x)
    for octave, (size, weight) in enumerate(_OCTAVES):
        feature_m = largest_m * size
        resolved = ramp(0.7 * feature_m, 0.2 * feature_m, footprint_m)  # what is smaller would shimmer
        if resolved.any():
            resolved = resize(resolved, scene.fine)
            layer = noise(x, y, feature_m, scene.seed, octave)
            height += weight * resolved * layer
            beside = noise(x + 0.1 * feature_m, y + 0.12 * feature_m, feature_m, scene.seed, octave)
            relief += resolved * (layer - beside)
    return height, relief
