"""A labelled photo as footage might show it: closer, tilted, at night, in haze or out of focus."""

import cv2
import numpy as np
from numpy.random import Generator

from wcrafter_addon.core.base.arrays import Array

from .labelled_photos import UNLABELLED, label_of


def varied(picture: Array, labels: Array, dice: Generator) -> tuple[Array, Array]:
    """`labels` has several channels, of which the first is the class."""
    picture, labels = _reframed(picture, labels, dice)
    light = dice.choice([_night, _dusk, _haze, _graded], p=[0.3, 0.2, 0.2, 0.3])  # type: ignore[arg-type]
    values = light(picture.astype(np.float32) / 255, labels[..., 0], dice)
    if dice.random() < 0.2:
        values = cv2.GaussianBlur(values, (0, 0), dice.uniform(1, 4))
    values = values + dice.normal(0, dice.uniform(0, 0.015), values.shape)
    return (values.clip(0, 1) * 255).round().astype(np.uint8), labels


def _reframed(picture: Array, labels: Array, dice: Generator) -> tuple[Array, Array]:
    """Close crops show one surface with no horizon, as a camera that looks down or up does."""
    height, width = labels.shape[:2]
    size = (512, 288) if dice.random() < 0.8 else (288, 512)
    zoom = max(size[0] / width, size[1] / height) * dice.choice([1, 1.2, 1.6, 2.5, 3.5])
    half = np.array(size) / zoom / 2
    centre = half + dice.random(2) * (np.array([width, height]) - 2 * half)
    warp = cv2.getRotationMatrix2D(centre.tolist(), dice.normal(0, 12) * (dice.random() < 0.4), zoom)
    warp[:, 2] += np.array(size) / 2 - centre
    picture = cv2.warpAffine(picture, warp, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    labels = cv2.warpAffine(labels, warp, size, flags=cv2.INTER_NEAREST, borderValue=UNLABELLED)
    return (picture[:, ::-1], labels[:, ::-1]) if dice.random() < 0.5 else (picture, labels)


def _sky(labels: Array) -> Array:
    return cv2.GaussianBlur((labels == label_of("sky")).astype(np.float32), (0, 0), 1.5)[..., None]


def _night(values: Array, labels: Array, dice: Generator) -> Array:
    """Pools of coloured lamplight under a dark sky."""
    lamps = np.exp(dice.normal(0, 0.6, (3, 4, 1)) + dice.normal(0, 0.2, (3, 4, 3))) * (1.15, 0.95, 0.75)
    light = cv2.resize(lamps.astype(np.float32), labels.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0)
    lit = values ** dice.uniform(1.2, 2) * light * dice.uniform(0.25, 0.7)
    return lit + (values * dice.uniform(0.02, 0.2) * dice.uniform(0.6, 1.2, 3) - lit) * _sky(labels)


def _dusk(values: Array, labels: Array, dice: Generator) -> Array:
    warmth = dice.uniform(-0.25, 0.55)
    return values ** dice.uniform(1.3, 2.6) * (1 + warmth / 2, 1 - abs(warmth) / 3, 1 - warmth)


def _haze(values: Array, labels: Array, dice: Generator) -> Array:
    thickness = np.linspace(dice.uniform(0.4, 0.8), dice.uniform(0, 0.4), len(values))[:, None, None]
    return values + (np.array([0.7, 0.78, 0.92]) ** dice.uniform(0.3, 1.3) - values) * thickness


def _graded(values: Array, labels: Array, dice: Generator) -> Array:
    grey = values.mean(axis=2, keepdims=True)
    return (grey + (values - grey) * dice.uniform(0, 1.5)) * np.exp(
        dice.normal(0.1, 0.25) + dice.normal(0, 0.08, 3)
    )
