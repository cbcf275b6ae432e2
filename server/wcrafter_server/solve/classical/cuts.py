"""Where the tracks are all lost: at a cut, in a whip pan or in a flash."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within

from ...base.images import size_of
from ..clip import Clip

_FEW_SURVIVE = 0.25
_NEIGHBOURS = 3  # frames on each side
_CHANGED, _ABRUPT = 0.3, 1.8  # in a thumbnail's deviations; times the neighbours' change
_MATCHED_SIDE_PX, _DETAIL_PX = 96, (0.7, 3)
_LEAST_OVERLAP = 0.25  # of the picture
_SAME_PLACE = 0.5  # the correlation of detail
_LONGEST_WHIP_S = 0.5
_SMEARED = 2.5  # times as streaky as the frames before and after


def thumbnail(grey: Array) -> Array:
    small = cv2.resize(grey, (24, 16), interpolation=cv2.INTER_AREA).ravel().astype(np.float32)
    return (small - small.mean()) / (small.std() + 4)


def find_cuts(clip: Clip, survivals: Array, thumbnails: Array) -> list[int]:
    """A cut loses the tracks and changes the picture at once and for good."""
    steps = np.abs(np.diff(thumbnails, axis=0, prepend=thumbnails[:1])).mean(axis=1)
    cuts = []
    for index in np.flatnonzero(survivals < _FEW_SURVIVE)[1:].tolist():
        first, last = max(0, index - _NEIGHBOURS), index + _NEIGHBOURS
        lasting = np.abs(thumbnails[first:index, None] - thumbnails[index:last]).mean(axis=2).min()
        around = np.concatenate([steps[max(1, first) : index], steps[index + 1 : last + 1]])
        is_abrupt = lasting > max(_CHANGED, _ABRUPT * np.median(around) if len(around) else 0)
        if is_abrupt and steps[index] > _CHANGED and not _is_whip(clip, index):
            cuts.append(index)
    return cuts


def _is_whip(clip: Clip, index: int) -> bool:
    """The same place is seen shifted or, with an open shutter, the picture is smeared for a moment."""
    if _likeness(clip.grey(index - 1), clip.grey(index)) > _SAME_PLACE:
        return True
    reach = max(_NEIGHBOURS, round(_LONGEST_WHIP_S * clip.fps))

    def least(indices: range) -> float:
        return min(_streakiness(clip.grey(at)) for at in indices if 0 <= at < clip.count)

    sharp = max(least(range(index - reach, index)), least(range(index, index + reach)))
    return max(_streakiness(clip.grey(at)) for at in (index - 1, index)) > _SMEARED * sharp


def _streakiness(grey: Array) -> float:
    """The picture's detail in the direction that has most, over that in the one that has least."""
    slopes = np.stack([cv2.Sobel(grey, cv2.CV_32F, *order).ravel() for order in ((1, 0), (0, 1))])
    least, most = np.linalg.eigvalsh(slopes @ slopes.T / grey.size + np.eye(2))
    return float(most / least)


def _likeness(before: Array, after: Array) -> float:
    """The best correlation of their detail over all shifts that leave enough of them overlapping."""
    first, second = _detail(before), _detail(after)
    shape, whole = (2 * first.shape[0], 2 * first.shape[1]), np.ones_like(first)

    def sums(one: Array, other: Array) -> Array:
        return np.fft.irfft2(np.fft.rfft2(one, shape) * np.fft.rfft2(other, shape).conj(), shape)

    overlap = sums(whole, whole)
    energy = (sums(first**2, whole) + overlap) * (sums(whole, second**2) + overlap)
    enough = overlap > _LEAST_OVERLAP * first.size
    return float((sums(first, second)[enough] / np.sqrt(energy[enough])).max())


def _detail(grey: Array) -> Array:
    """Evened out, so that one strong edge such as a horizon does not make two places alike."""
    small = cv2.resize(grey, fit_within(size_of(grey), _MATCHED_SIDE_PX), interpolation=cv2.INTER_AREA)
    fine, coarse = (cv2.GaussianBlur(small.astype(np.float32), (0, 0), sigma) for sigma in _DETAIL_PX)
    detail = fine - coarse
    detail -= np.median(detail, axis=1, keepdims=True)
    return 8 * np.tanh(detail / 4)
