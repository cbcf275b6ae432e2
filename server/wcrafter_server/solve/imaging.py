"""Edge-aware smoothing and optical flow."""

from functools import cache

import cv2
import numpy as np
from scipy.linalg.lapack import sptsv

from wcrafter_addon.core.base.arrays import Array

EDGE_LEVELS = 6.0  # of 255: a step this large cuts a link to a third
_SHADOWS_LIFTED = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.float32)


class EdgeSmoother:
    """Weighted least squares along rows and columns in turn (Min et al.'s fast global smoother)."""

    def __init__(self, picture: Array) -> None:
        colours = cv2.GaussianBlur(cv2.LUT(picture, _SHADOWS_LIFTED), (3, 3), 0.6)
        self._links = []
        for image in (colours, cv2.transpose(colours)):
            step = colour_distance(image, np.roll(image, -1, axis=1))
            links = np.exp(step * np.float32(-1 / EDGE_LEVELS)) + np.float32(1e-5)
            links[:, -1] = 0  # which lets all the rows be solved as one system
            self._links.append(links.ravel())

    def smooth(self, maps: list[Array], reach_px: float) -> list[Array]:
        for share in (1.0, 0.15):
            for links in self._links:
                beside = links * np.float32(-share * reach_px**2)
                stacked = np.array(maps, np.float32)
                diagonal = 1 - beside - np.roll(beside, 1)
                solved = sptsv(diagonal, beside[:-1], stacked.reshape(len(maps), -1).T, overwrite_b=True)[2]
                maps = [cv2.transpose(one) for one in solved.T.reshape(stacked.shape)]
        return maps

    def spread(self, values: Array, weights: Array, reach_px: float) -> Array:
        """The weighted mean of the values that can be reached without crossing an edge."""
        weights = weights + np.float32(1e-9)
        total, weight = self.smooth([values * weights, weights], reach_px)
        return total / weight


def colour_distance(first: Array, second: Array) -> Array:
    """The root mean square over three channels."""
    difference = cv2.absdiff(first, second).astype(np.float32, copy=False)
    return np.sqrt(cv2.transform(difference * difference, np.full((1, 3), 1 / 3, np.float32)))


@cache
def pixel_grid(shape: tuple[int, int]) -> Array:
    """(height, width, 2): each pixel's centre."""
    return np.dstack(np.meshgrid(*(np.arange(length, dtype=np.float32) + 0.5 for length in shape[::-1])))


def sample(image: Array, pixels: Array) -> Array:
    return cv2.remap(image, pixels - np.float32(0.5), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def inside(pixels: Array) -> Array:
    """Which pixels of a (height, width, 2) map fall within a picture of that size."""
    return cv2.inRange(pixels, (0, 0), (pixels.shape[1], pixels.shape[0])) > 0


def matches(source: Array, target: Array, fine: bool = False) -> Array:
    """Where each pixel of one RGB picture is in another."""
    finder = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setFinestScale(0 if fine else 1)
    finder.setPatchStride(4)
    finder.setGradientDescentIterations(12)
    finder.setVariationalRefinementIterations(2)
    first, second = (cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY) for picture in (source, target))
    return finder.calc(first, second, None) + pixel_grid(first.shape)


def blur(image: Array, side: int) -> Array:
    return cv2.blur(image, (side, side))


def disc(radius: int) -> Array:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
