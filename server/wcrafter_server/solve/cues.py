"""What the pictures say of gravity: straight edges, and where the sky is."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.levelling import Lines, unit

from .clip import Clip
from .sky import likely_sky

PICTURES = 10
SHORTEST_SHARE = 0.03  # of the picture's mean side
MOST_PER_PICTURE = 300


def gravity_cues(clip: Clip, cameras: Sequence[Camera]) -> tuple[Lines, Array]:
    """The edges, and directions (n, 3) towards the sky, in the solver's axes."""
    indices = np.unique(np.linspace(0, clip.count - 1, PICTURES).astype(int)).tolist()
    views = [(clip.picture(index), cameras[index].resized(clip.size)) for index in indices]
    skyward = [camera.rays()[likely_sky(picture)][::50] @ camera.rotation for picture, camera in views]
    return _straight_edges(views), unit(np.concatenate(skyward))


def _straight_edges(views: Iterable[tuple[Array, Camera]]) -> Lines:
    normals, middles, lengths = [], [], []
    for picture, camera in views:
        size = np.array(picture.shape[1::-1])
        found = cv2.createLineSegmentDetector().detect(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))[0]
        ends = np.empty((0, 2, 2)) if found is None else found.reshape(-1, 2, 2) + 0.5
        length = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        # A frame's own border is straight and upright, whatever the camera does.
        inner = (np.abs(ends.mean(axis=1) - size / 2) < size / 2 - 4).all(axis=1)
        rows = np.flatnonzero(inner & (length > SHORTEST_SHARE * np.sqrt(size.prod())))
        rows = rows[np.argsort(-length[rows])[:MOST_PER_PICTURE]]
        rays = unit(camera.rays(ends[rows]) @ camera.rotation)
        normals.append(unit(np.cross(rays[:, 0], rays[:, 1])))
        middles.append(unit(rays.sum(axis=1)))
        lengths.append(length[rows])
    return Lines(np.concatenate(normals), np.concatenate(middles), np.concatenate(lengths), len(lengths))
