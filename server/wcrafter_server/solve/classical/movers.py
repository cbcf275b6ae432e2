"""From scattered signs of motion to the silhouettes of moving things, and from those to their depth."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, maximum_filter1d, uniform_filter1d

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ..imaging import blur, disc
from .views import View

SMALLEST_MOVER = 2e-4  # of the picture
COLOUR_BINS = 10


def among_like_colours(picture: Array, values: Array, weights: Array, cell_px: int = 24) -> Array:
    """The weighted mean over nearby pixels of about the same colour (a bilateral grid).

    It fills a dark flank that matches itself from frame to frame, and trims the halo on the ground around it.
    """
    luma, red, blue = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
    rows, columns = np.indices(luma.shape, sparse=True)
    shape = (luma.shape[0] // cell_px + 1, luma.shape[1] // cell_px + 1, *[COLOUR_BINS] * 3)
    chroma = (
        np.clip((part.astype(np.int16) - 128) // 9 + COLOUR_BINS // 2, 0, COLOUR_BINS - 1)
        for part in (red, blue)
    )
    bins = np.ravel_multi_index((rows // cell_px, columns // cell_px, luma // 26, *chroma), shape).ravel()
    total, weight = (
        gaussian_filter(
            np.bincount(bins, one.ravel(), np.prod(shape)).astype(np.float32).reshape(shape),
            (1.2, 1.2, 0.45, 0.4, 0.4),
            truncate=2.5,
        ).ravel()[bins]
        for one in (values * weights, weights)
    )
    return (total / (weight + 0.02)).reshape(luma.shape)


def shaded_ground(picture: Array, ground: Array) -> Array:
    """From 0 to 1: pixels with the hue of a coloured ground, however dark, as in a mover's own shadow.

    Grey says nothing, since a grey car on a grey road has the road's hue.
    """
    hue, saturation, value = cv2.split(cv2.cvtColor(blur(picture, 5), cv2.COLOR_RGB2HSV))
    vivid = (saturation > 75) & (value > 50)
    share = np.bincount(hue[vivid] // 6, ground[vivid], 30) / (ground.sum() + 1)
    typical = smoothstep(0.1, 0.2, maximum_filter1d(share, 5, mode="wrap")).astype(np.float32)
    return typical[hue // 6] * ((saturation > 25) & (value > 35))


def silhouettes(belief: Array) -> Array:
    """Regions that are somewhere sure, out to where they are likely, without specks or small holes."""
    likely = cv2.morphologyEx((belief > 0.35).astype(np.uint8), cv2.MORPH_CLOSE, disc(2))
    mask = np.zeros_like(likely)
    for outline in cv2.findContours(likely, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        box = np.s_[top : top + height, left : left + width]
        area = cv2.contourArea(outline)
        if area > SMALLEST_MOVER * mask.size and belief[box].max() > 0.55:
            if area < 1.5 * likely[box].sum():
                cv2.drawContours(mask, [outline], -1, 1, cv2.FILLED)
            else:  # a ring of movers round still ground
                mask[box] |= likely[box]
    return mask > 0


def stood_up(nearness: Array, moving: Array, floor: Array, view: View) -> Array:
    """Moving things get the depth of the ground at their feet, and a rounded front."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(moving.astype(np.uint8))
    inset_px = blur(cv2.distanceTransform(moving.astype(np.uint8), cv2.DIST_L2, 3), 5)
    nearness = nearness.copy()
    for label in range(1, count):
        left, top, width, height, _ = boxes[label]
        box = np.s_[top : top + height, left : left + width]
        body, inset = labels[box] == label, inset_px[box]
        # Neighbours in one silhouette keep their own feet; an arm or an ear takes the nearest foot's.
        feet = maximum_filter1d((floor[box] * body).max(axis=0), height + 1, mode="nearest")
        feet = uniform_filter1d(feet, height // 2 + 1, mode="nearest")
        feet = np.maximum(feet, np.median(nearness[box][body]))  # never behind what it hides
        bulge_px = np.sqrt(np.maximum(inset * (2 * inset[body].max() - inset), 0))
        standing = feet * (1 + bulge_px / float(view.camera.intrinsics[0, 0]))
        nearness[box][body] = np.maximum(standing, floor[box])[body]
    return nearness
