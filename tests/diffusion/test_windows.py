"""Chained windows, with a stand-in for the model that knows the true frames and drifts as it is told."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.diffusion.stand_in import noise
from wcrafter_server.base.pictures import to_bytes
from wcrafter_server.engines.diffusion.windows import chain, plan_windows, undo_drift

LUMA = np.array([0.3, 0.59, 0.11])
DRIFTS = {
    "brighter": (np.eye(3), 9),
    "tinted": (np.diag([1.06, 1.0, 0.92]), (3, -2, 5)),
    "washed out": (0.9 * (0.85 * np.eye(3) + 0.15 * LUMA), 16),
}


@given(st.integers(1, 3000), st.integers(0, 1001))
def test_windows_cover_the_frames_in_lengths_that_the_model_takes(length, first):
    frames = range(first, first + length)
    windows = plan_windows(frames, 81, 13)
    fresh = [number for window in windows for number in window.frames[window.pinned :]]
    assert fresh[:length] == list(frames)
    assert len(fresh) < length + 4
    assert all(len(window.frames) % 4 == 1 and window.pinned < len(window.frames) <= 81 for window in windows)
    assert 81 + 68 * (len(windows) - 2) < length or len(windows) == 1


def pan(brightness):
    scenery = 125 + 22 * noise(np.random.default_rng(0), (96 + len(brightness), 54), 9, channels=3)
    return np.stack([scenery[:, index : index + 96] * each for index, each in enumerate(brightness)])


def chained(truth, spoil):
    frames, held = range(len(truth)), []

    def generate(window, pinned):
        pictures = truth[np.minimum(window.frames, frames[-1])]
        if pinned is not None:
            pictures[: len(pinned)] = pinned
            pictures = spoil(pictures)
        pictures = (pictures / 255).clip(0, 1).astype(np.float32)
        held.append(pinned is None or undo_drift(pinned, pictures))
        return to_bytes(pictures)

    return np.stack(list(chain(frames, plan_windows(frames, 81, 13), generate))), all(held)


@pytest.mark.parametrize("name", DRIFTS)
def test_drift_between_windows_is_removed(name):
    truth, (matrix, offset) = pan(np.ones(250)), DRIFTS[name]
    assert np.abs(truth @ matrix.T + offset - truth).mean() > 3
    result, held = chained(truth, lambda pictures: pictures @ matrix.T + offset)
    assert np.abs(result - truth).mean(axis=(1, 2)).max() < 1
    assert np.abs(result - np.rint(truth)).max() <= 1
    assert held


@pytest.mark.parametrize("entry", [40, 62, 90])  # before a seam, on it, and in the middle of a window
def test_a_tunnel_survives(entry):
    truth = pan(np.interp(range(250), [entry, entry + 8, 170, 185], [1, 0.15, 0.15, 1]))
    matrix, offset = DRIFTS["tinted"]
    result, _ = chained(truth, lambda pictures: pictures @ matrix.T + offset)
    assert np.abs(result - truth).mean(axis=(1, 2)).max() < 1


def test_a_soft_noisy_copy_of_the_pinned_frames_is_not_taken_for_drift():
    truth, random = pan(np.ones(250)), np.random.default_rng(1)

    def spoil(pictures):
        pictures[:13] += random.normal(0, 6, pictures[:13].shape)
        return pictures

    result, _ = chained(truth, spoil)
    assert np.abs(result - truth)[200:].mean(axis=(1, 2)).max() < 1


def test_what_differs_between_windows_is_spread_over_the_overlap():
    truth = np.repeat(pan([1]), 140, axis=0)
    result, _ = chained(truth, lambda pictures: np.roll(pictures, 1, axis=2))
    cut = np.abs(truth[0] - np.roll(truth[0], 1, axis=1)).mean()
    assert np.abs(np.diff(result.astype(float), axis=0)).mean(axis=(1, 2, 3)).max() < 0.2 * cut


def test_a_window_that_ignores_its_pinned_frames_is_reported_and_not_regraded():
    truth = pan(np.ones(100))
    result, held = chained(truth, lambda pictures: np.stack([cv2.flip(each, -1) for each in pictures]))
    assert not held
    assert np.array_equal(result[-1], np.rint(cv2.flip(truth[-1], -1)))
