"""Smoothing that follows a picture's edges."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from scipy.linalg.lapack import sptsv

from wcrafter_addon.core.base.arrays import Array, Size

from .flow import colour_distance
from .images import Spots, cross, dot, each_plane, resize, size_of, window_of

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


class EdgeGuide:
    """Moves the edges of a rough, small map onto the edges of a picture (He's guided filter, in colour)."""

    def __init__(self, tones: Sequence[Array], radius: float, softness: float) -> None:
        """`tones` is the picture at rising sizes, fitted at the first. Edges under `softness` are ignored."""
        self._tones, self._small = {size_of(each): each for each in tones}, tones[0]
        self._mean_of = partial(each_plane, partial(cv2.blur, ksize=window_of(self._small, radius)))
        self._mean = self._mean_of(self._small)
        rows = [self._covariance_with(channel) for channel in self._small]
        for index, row in enumerate(rows):
            row[index] += softness**2
        adjugate = [cross(rows[1], rows[2]), cross(rows[2], rows[0]), cross(rows[0], rows[1])]
        self._inverse = np.stack(adjugate) / dot(rows[0], adjugate[0])

    def _covariance_with(self, field: Array) -> Array:
        return self._mean_of(self._small * field) - self._mean * self._mean_of(field)

    def sharpened(self, matte: Array, size: Size) -> Array:
        """A matte that is sharp at one size, with the detail that the picture has only at a larger."""
        if size_of(matte)[0] >= size[0] or matte.min() == matte.max():
            return resize(matte, size)
        tones, larger = self._tones[size], resize(matte, size)
        edge = Spots((larger > 0.01) & (larger < 0.99))
        if size_of(matte) not in self._tones:
            self._tones[size_of(matte)] = resize(tones, size_of(matte))
        detail = edge.of(tones) - edge.of(self._tones[size_of(matte)])
        slope = self._mean_of(self._slope(resize(matte, size_of(self._small))))
        edge.put(larger, np.clip(edge.of(larger) + dot(edge.of(slope), detail), 0, 1))
        return larger

    def _slope(self, field: Array) -> Array:
        return np.einsum("ij...,j...->i...", self._inverse, self._covariance_with(field))

    def refine(self, field: Array, size: Size) -> Array:
        """From the smallest of the picture's sizes to any of them."""
        tones = self._tones[size]
        slope = self._slope(field)
        offset = self._mean_of(field) - dot(slope, self._mean)
        fitted = dot(resize(self._mean_of(slope), size), tones)
        fitted += resize(self._mean_of(offset), size)
        return np.clip(fitted, field.min(), field.max(), out=fitted)
