"""Shots longer than the video model's window: overlapping windows, each pinned to the end of the last."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.arrays import Array, fit_within, smoothstep

from .pictures import size_of, to_floats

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
    frames: range,
    windows: list[Window],
    generate: Callable[[Window, Array | None], Array],
    warn: Callable[[str], None],
) -> Iterator[Array]:
    """One uint8 picture for each frame. `generate` takes a window and its pinned frames."""
    pinned = None
    for window, following in zip(windows, [*windows[1:], None], strict=True):
        pictures = generate(window, pinned)[: frames.stop - window.frames[0]]
        if pinned is not None:
            correction = undo_drift(pinned, pictures[: len(pinned)])
            if correction is None:
                warn(f"The video model lost the frames pinned at {window.frames[0]}: expect a dissolve.")
            else:
                for picture in pictures:
                    picture[:] = cv2.transform(picture, correction)
            shares = smoothstep(-1, len(pinned), np.arange(len(pinned)))
            for old, new, share in zip(pinned, pictures, shares, strict=False):
                new[:] = cv2.addWeighted(old, 1 - share, new, share, 0)
        kept = len(pictures) - (following.pinned if following else 0)
        yield from pictures[:kept]
        pinned = pictures[kept:].copy()


def undo_drift(pinned: Array, regenerated: Array) -> Array | None:
    """The 3x4 colour matrix that takes a window's version of the pinned frames back to them.

    Both show the same moments, so a real change of light, such as a tunnel, is no part of what is measured.
    None if they are not the same pictures.
    """
    # Reduced, because the VAE softens fine detail, which is not a loss of contrast.
    size = fit_within(size_of(pinned[0]), 64)
    old, new = (
        np.concatenate([cv2.resize(to_floats(each), size, interpolation=cv2.INTER_AREA) for each in pictures])
        .reshape(-1, 3)
        .astype(np.float64)
        for pictures in (pinned, regenerated)
    )
    unclipped = ((new > 0.01) & (new < 0.99)).all(axis=1)
    if unclipped.mean() > 0.1:
        old, new = old[unclipped], new[unclipped]
    # The drift is fitted and then inverted: fitting its inverse would read the model's noise as a reason to
    # flatten every window. Directions of colour that the frames lack, as in the dark, are left alone.
    covariance = np.cov(old.T, new.T)
    doubt = np.eye(3) * (1e-7 + 0.1 * np.var(new - old, axis=0).mean() / len(old) ** 0.5)
    drift = (covariance[3:, :3] + doubt) @ np.linalg.inv(covariance[:3, :3] + doubt)
    gains = np.linalg.svd(drift, compute_uv=False)
    if gains.min() < _LEAST_GAIN or gains.max() > _MOST_GAIN:
        return None
    matrix = np.linalg.inv(drift)
    return np.column_stack([matrix, 255 * (old.mean(axis=0) - matrix @ new.mean(axis=0))])
