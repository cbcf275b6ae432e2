"""Measures a control pass the way that the authors' was measured."""

import numpy as np
from scipy import ndimage

SIZE = (896, 504)
LIFTED = 2 / 255

# By kind: the share of pixels lifted at light, moderate and heavy; the peak lift; the stamps' aspect.
AUTHORS = {"snow": ((0.023, 0.057, 0.109), 21 / 255, 2.5), "rain": ((0.010, 0.027, 0.055), 10 / 255, 8)}
AUTHORS_WIDTH_PX = (2, 6)


def measure_signal(passes, frames):
    """The share of pixels lifted, the peak lift, and the median blob's width and aspect."""
    lifts = [
        passes.control(number, SIZE) - passes.control(number, SIZE, particles=False) for number in frames
    ]
    axes = np.concatenate([blob_axes(lift > LIFTED) for lift in lifts])
    share = np.mean([(lift > LIFTED).mean() for lift in lifts])
    peak = np.mean([lift.max() for lift in lifts])
    return share, peak, np.median(axes[:, 0]), np.median(axes[:, 1] / axes[:, 0])


def blob_axes(mask):
    """Width and length of the ellipse that has each blob's second moments."""
    labels, _ = ndimage.label(mask, np.ones((3, 3)))
    y, x = np.nonzero(labels)
    blob = labels[y, x] - 1

    def mean(values):
        return np.bincount(blob, values) / np.bincount(blob)

    x, y = x - mean(x)[blob], y - mean(y)[blob]
    moments = np.array([[mean(x * x), mean(x * y)], [mean(x * y), mean(y * y)]]).T + np.eye(2) / 12
    return 4 * np.sqrt(np.linalg.eigvalsh(moments))
