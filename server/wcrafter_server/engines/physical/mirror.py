"""What level water shows at each pixel, found by following its mirrored ray across the picture."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ...base.images import mix, pixel_grid, resize, sample
from .cloud import air_light, cloud_shade
from .scene import Scene
from .surfaces import Surfaces

_MIRROR_PX = 320
_MARCH = np.linspace(0.1, 0.99, 18) ** 2  # shares of the way to the ray's vanishing point
_SKY_OVER_PICTURE = 1.6  # a real sky is brighter than a picture can show it
_LAMP_OVER_CLIPPED, _NEARLY_CLIPPED = 7, (0.6, 1)
_LEAST_AHEAD = 0.05  # a ray that turns back towards the camera has no vanishing point
_MET, _PASSED_BEHIND = (0.9, 1.05), (1.5, 1.15)  # a thing's nearness over the ray's; and over its start's
_ABOVE_THE_GROUND, _ABOVE_THE_PICTURE = 0.07, 0.15  # of the picture's height


def mirrored(scene: Scene, surfaces: Surfaces, picture: Array, solid: Array) -> Array:
    """Small planes, from a picture that is premultiplied by `solid`."""
    size = fit_within(scene.coarse, _MIRROR_PX)
    ground, columns, rows = resize(surfaces.coarse_ground, size), *pixel_grid(size)
    seen = resize(picture, size) + air_light(scene) * (1 - resize(solid, size))
    # Lamps are clipped in the footage; their reflections show how bright they were.
    seen *= 1 + _LAMP_OVER_CLIPPED * scene.light.night * smoothstep(*_NEARLY_CLIPPED, seen.max(axis=0))
    nearness = resize(mix(scene.nearness, scene.subject_nearness, scene.coarse_subjects), size)
    standing = resize((1 - surfaces.coarse_ground) * (1 - scene.coarse_sky), size)

    first = max(0, int(np.argmax(ground.any(axis=1)) - _ABOVE_THE_GROUND * size[1]))
    directions, columns, rows = (
        resize(scene.directions, size)[:, first:].copy(),
        columns[first:],
        rows[first:],
    )
    directions[2] = np.abs(directions[2])
    # In the picture the ray runs straight to its vanishing point, while its nearness falls evenly to 0.
    camera = scene.camera.resized(size)
    ahead = np.einsum("ij,j...->i...", (camera.intrinsics @ camera.rotation).astype(np.float32), directions)
    end_x, end_y = ahead[:2] / np.maximum(ahead[2], _LEAST_AHEAD) - 0.5
    shown, unblocked = np.zeros_like(directions), np.ones_like(end_x)
    for share in _MARCH.tolist():
        x, y = mix(columns, end_x, share), mix(rows, end_y, share)
        nearer = sample(nearness, x, y) / nearness[first:]
        hit = smoothstep(*_MET, nearer / (1 - share)) * smoothstep(*_PASSED_BEHIND, nearer)
        hit *= sample(standing, x, y) * smoothstep(-_ABOVE_THE_PICTURE * size[1], 0, y) * unblocked
        shown += sample(seen, x, y) * hit
        unblocked -= hit
    sky = air_light(scene) * cloud_shade(scene, directions) * _SKY_OVER_PICTURE
    if scene.light.night:  # lamps against the sky have no depth, and are met where the ray ends
        lamps = np.maximum(seen - scene.white, 0) * resize(scene.coarse_sky, size)
        sky += sample(lamps, end_x, end_y) * (smoothstep(-2, 0, end_y) * scene.light.night)
    return np.pad(shown + sky * unblocked, ((0, 0), (first, 0), (0, 0)), "edge")
