"""The photos that the recognition head is fitted and scored on. docs/recognition.md credits them.

The boxes on the landscapes, and all the horizons, are model-labelled. They are in percent of the picture.
"""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import CLASSES, FAR_M, SUBJECT_CLASSES

UNLABELLED, NO, YES = 0, 1, 2  # the classes too count from 1
SOME_THING = len(CLASSES) + 1  # a subject or an object: the set does not say which


@dataclass(frozen=True)
class Photo:
    collection: str  # coco, stanford or landscapes
    file: Path
    set_aside: bool

    def picture(self) -> Array:
        return cv2.imread(str(self.file), cv2.IMREAD_COLOR_RGB)

    def labels(self) -> Array:
        if self.collection == "landscapes":
            return self._boxed({box: label_of(row["class"]) for box, row in self._boxes().items()})
        labels = self._map("labels")
        things = self._map("foreground") > 0 if self.collection == "stanford" else labels == UNLABELLED
        return np.where(things, SOME_THING, labels).astype(np.uint8)

    def far(self) -> Array:
        if self.collection == "landscapes":
            metres = {box: int(row["metres"]) for box, row in self._boxes().items() if row["metres"]}
            return self._boxed({box: YES if m > FAR_M else NO for box, m in metres.items() if m != FAR_M})
        labels = self.labels()
        near = np.isin(labels, [SOME_THING, *map(label_of, ("paved", "structure", *SUBJECT_CLASSES))])
        # Stanford's rock is its class "mountain". Trees that tower over its streets are near.
        if self.collection == "stanford" and np.mean(labels == label_of("paved")) > 0.1:
            near |= labels == label_of("foliage")
        mountain = (labels == label_of("rock")) & (self.collection == "stanford")
        return (NO * near + YES * mountain).astype(np.uint8)

    def above_horizon(self) -> Array:
        labels = self.labels()
        rows, columns = np.indices(labels.shape) / np.array(labels.shape)[:, None, None]
        for row in _table("photo_horizons"):
            if row["photo"] == self.file.stem:
                horizon = np.interp(columns, (0, 1), (int(row["left"]) / 100, int(row["right"]) / 100))
                return np.where(rows < horizon, YES, NO).astype(np.uint8)
        below = np.isin(labels, [label_of("paved"), label_of("water")])
        return (NO * below + YES * (labels == label_of("sky"))).astype(np.uint8)

    def _map(self, folder: str) -> Array:
        return cv2.imread(str(self.file.parents[1] / folder / f"{self.file.stem}.png"), cv2.IMREAD_GRAYSCALE)

    def _boxes(self) -> dict[tuple[int, ...], dict[str, str]]:
        rows = (row for row in _table("landscape_boxes") if row["photo"] == self.file.stem)
        return {tuple(int(row[side]) for side in ("left", "top", "right", "bottom")): row for row in rows}

    def _boxed(self, values: dict[tuple[int, ...], int]) -> Array:
        labels = np.full(self.picture().shape[:2], UNLABELLED, np.uint8)
        for box, value in values.items():
            left, top, right, bottom = np.multiply(box, labels.shape[::-1] * 2) // 100
            labels[top:bottom, left:right] = value
        return labels


def photos_in(folder: Path) -> list[Photo]:
    """Every third of each collection is set aside: nothing is fitted or tuned on those."""
    places = {"coco": "coco/images", "stanford": "stanford/images", "landscapes": "landscapes"}
    return [
        Photo(collection, file, index % 3 == 2)
        for collection, place in places.items()
        for index, file in enumerate(sorted((folder / place).iterdir()))
    ]


def label_of(name: str) -> int:
    return CLASSES.index(name) + 1


@cache
def _table(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(f"{name}.csv").read_text("utf-8").splitlines()))
