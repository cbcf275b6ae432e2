"""What the shot takes a frame for, as see-through pictures to lay over the footage."""

from dataclasses import dataclass, field

import numpy as np

from ..base.arrays import Array, resize_nearest
from ..base.class_names import CLASSES
from ..shot.subjects import subjects_in
from . import PassFrame

Colour = tuple[int, int, int]
_CLASS_COLOURS: dict[str, Colour] = {
    "sky": (120, 200, 255),
    "paved": (170, 110, 220),
    "soil": (215, 175, 70),
    "water": (20, 70, 255),
    "foliage": (40, 200, 70),
    "structure": (235, 235, 235),
    "rock": (140, 90, 50),
    "vehicle": (0, 230, 210),
    "person": (255, 50, 70),
    "animal": (255, 140, 0),
}
_NEAR_TO_FAR = np.array([(255, 60, 40), (255, 210, 50), (70, 210, 110), (50, 140, 255), (110, 60, 190)])
_DEPTH_PERCENTILES = (1, 98)
_MASK_COLOUR = (255, 120, 0)
_TINT, _LISTED_FROM = 0.5, 0.002  # an opacity; and a share of the picture


@dataclass(frozen=True, eq=False)
class Analysis:
    picture: Array  # uint8 RGBA
    key: list[tuple[str, Colour]] = field(default_factory=list)
    labels: list[tuple[str, float, float]] = field(default_factory=list)  # at shares of the picture


def classes_analysis(frame: PassFrame) -> Analysis:
    labels = frame.classes.labels()
    shares = np.bincount(labels.ravel(), minlength=len(CLASSES)) / labels.size
    colours = np.array([_CLASS_COLOURS[name] for name in CLASSES])
    key = [
        (name, _CLASS_COLOURS[name])
        for name, share in zip(CLASSES, shares, strict=True)
        if share > _LISTED_FROM
    ]
    return Analysis(_tinted(colours[labels], _TINT), key, _subject_labels(frame))


def depth_analysis(frame: PassFrame) -> Analysis:
    """The sky is left clear."""
    depth = resize_nearest(frame.geometry.depth, frame.classes.size)
    solid = np.isfinite(depth)
    near_m, far_m = np.percentile(depth[solid], _DEPTH_PERCENTILES) if solid.any() else (1, 1)
    stops_m = np.geomspace(near_m, max(far_m, 2 * near_m), len(_NEAR_TO_FAR))
    colours = np.dstack([np.interp(np.log(depth), np.log(stops_m), each) for each in _NEAR_TO_FAR.T])
    key = [
        (_metres(stop), tuple(colour)) for stop, colour in zip(stops_m, _NEAR_TO_FAR.tolist(), strict=True)
    ]
    return Analysis(_tinted(colours, _TINT * solid), key, _subject_labels(frame))


def mask_analysis(frame: PassFrame) -> Analysis:
    """Of the frame's last region."""
    mask = frame.regions[-1][1] if frame.regions else np.zeros((1, 1))
    return Analysis(_tinted(np.broadcast_to(_MASK_COLOUR, (*mask.shape, 3)), _TINT * mask))


def _tinted(colours: Array, opacity: Array | float) -> Array:
    return np.dstack([colours, np.broadcast_to(opacity * 255, colours.shape[:2])]).round().astype(np.uint8)


def _metres(distance_m: float) -> str:
    return f"{distance_m:.{int(distance_m < 10)}f} m"


def _subject_labels(frame: PassFrame) -> list[tuple[str, float, float]]:
    if not frame.passes.shot.is_recognised:
        return []
    (width, height), labels = frame.shots_classes.size, []
    for subject in subjects_in(frame.shots_classes, frame.geometry, frame.camera):
        rows, columns = np.nonzero(subject.matte > 0.5)
        text = f"Subject {subject.id}: {_metres(subject.distance_m)}"
        labels.append((text, float(columns.mean()) / width, float(rows[0]) / height))
    return labels
