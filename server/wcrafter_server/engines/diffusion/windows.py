"""Shots longer than the video model's window: overlapping windows, each pinned to the end of the last."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep

from ...base.pictures import picture_size, resized, to_floats

# How far a window may scale any direction of colour and still count as the same picture.
_LEAST_GAIN, _MOST_GAIN = 0.6, 1.6


@dataclass(frozen=True)
class Window:
    frames: range  # may run past the shot's end, to a length that the model takes
    pinned: int  # how many of the first frames are the window before's


def plan_windows(frames: range, longest: int, overlap: int) -> list[Window]:
    """As few as will do, and of one length: a short last window would give the model little to go on."""
    count = max(1, math.ceil((len(frames) - overlap) / (longest - overlap)))
    length = _whole_latents(math.ceil((len(frames) + (count - 1) * overlap) / count))
    starts = [frames[0] + index * (length - overlap) for index in range(count)]
    return [
        Window(
            range(start, start + _whole_latents(min(length, frames.stop - start))), overlap if index else 0
        )
        for index, start in enumerate(starts)
    ]


def _whole_latents(length: int) -> int:
    return length + (1 - length) % 4


def chain(
    frames: range, windows: list[Window], generate: Callable[[Window, Array | None], Array]
) -> Iterator[Array]:
    """One uint8 picture for each frame. `generate` takes a window and its pinned frames."""
    pinned = None
    for window, following in zip(windows, [*windows[1:], None], strict=True):
        pictures = generate(window, pinned)[: frames.stop - window.frames[0]]
        if pinned is not None:
            shares = smoothstep(-1, len(pinned), np.arange(len(pinned)))
            for old, new, share in zip(pinned, pictures, shares, strict=False):
                new[:] = cv2.addWeighted(old, 1 - share, new, share, 0)
        kept = len(pictures) - (following.pinned if following else 0)
        yield from pictures[:kept]
        pinned = pictures[kept:].copy()


def undo_drift(pinned: Array, pictures: Array) -> bool:
    """Regrades a window's float pictures, in place, so that its version of the pinned frames matches them.

    Both show the same moments, so a real change of light, such as a tunnel, is no part of what is measured.
    False, with nothing changed, if they are not the same pictures.
    """
    # Reduced, because the VAE softens fine detail, which is not a loss of contrast.
    size = fit_within(picture_size(pinned[0]), 64)
    old, new = (
        np.array([resized(each, size) for each in both], np.float64).reshape(-1, 3)
        for both in (to_floats(pinned), pictures[: len(pinned)])
    )
    unclipped = ((new > 0.01) & (new < 0.99)).all(axis=1)
    if unclipped.mean() > 0.1:
        old, new = old[unclipped], new[unclipped]
    covariance = np.cov(old.T, new.T)

    def drift(doubt: float) -> Array:
        """Fitted this way round and then inverted, or the model's noise would flatten every window."""
        return (covariance[3:, :3] + doubt * np.eye(3)) @ np.linalg.inv(
            covariance[:3, :3] + doubt * np.eye(3)
        )

    # Colours that vary less than the model's noise, as in the dark, say nothing and are left alone.
    noise = np.var(new - old @ drift(1e-9).T, axis=0).mean()
    matrix = drift(1e-9 + noise)
    gains = np.linalg.svd(matrix, compute_uv=False)
    unrelated = noise > max(0.5 * np.var(new, axis=0).mean(), (3 / 255) ** 2)
    if unrelated or gains.min() < _LEAST_GAIN or gains.max() > _MOST_GAIN:
        return False
    matrix = np.linalg.inv(matrix)
    correction = np.column_stack([matrix, old.mean(axis=0) - matrix @ new.mean(axis=0)])
    for picture in pictures:
        picture[:] = cv2.transform(picture, correction)
    return True
