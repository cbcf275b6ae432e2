"""Where the solver takes the sky to be."""

from collections.abc import Iterator

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, resize_nearest
from wcrafter_addon.core.shot.depth_maps import DepthMap, DepthMaps

from ..base.flow import colour_distance
from ..base.images import size_of
from .clip import Clip

_FEATURELESS_LEVELS = 4  # of 255, between neighbouring pixels
_LEAST_SHARE = 0.02  # of the picture
_BRIGHTER = 1.15  # than the rest of it


def sky_in(clip: Clip, index: int) -> Array:
    """Without classes, it is a bright expanse along the top of the picture with nothing in it to measure."""
    if clip.classes:
        return resize_nearest(clip.classes(index).stored["sky"], clip.size) > 127
    picture, near = clip.picture(index), np.ones((3, 3), np.uint8)
    soft = cv2.blur(picture, (3, 3))
    blank = colour_distance(cv2.dilate(soft, near), cv2.erode(soft, near)) < _FEATURELESS_LEVELS
    labels = cv2.connectedComponents(blank.astype(np.uint8), connectivity=4)[1]
    value, areas = picture.max(axis=2), np.bincount(labels.ravel())
    bright = np.bincount(labels.ravel(), value.ravel()) > _BRIGHTER * np.percentile(value, 25) * areas
    chosen = [label for label in np.unique(labels[0]) if label and label not in labels[-1]]
    sky = np.isin(
        labels, [label for label in chosen if bright[label] and areas[label] > _LEAST_SHARE * labels.size]
    )
    return cv2.dilate(sky.astype(np.uint8), near, iterations=2) > 0


def with_pictures(maps: DepthMaps, clip: Clip, find_sky: bool) -> DepthMaps:
    """Depth from elsewhere with the footage's colours and, if it has no sky of its own, the classes'."""

    def pictured() -> Iterator[DepthMap]:
        for index, one in enumerate(maps()):
            depth = one.depth
            if find_sky and clip.classes:
                depth = np.where(resize_nearest(sky_in(clip, index), size_of(depth)), np.inf, depth)
            yield DepthMap(depth, one.conf, clip.picture(index))

    return pictured
