"""Girders, wires, bare branches and people, drawn over a labelled photo.

The sets label what is thin as the sky behind it, and seldom show a person in front of far land.
"""

import cv2
import numpy as np
from numpy.random import Generator

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import GROUND

from .labelled_photos import NO, UNLABELLED, label_of

CutOut = tuple[Array, Array]  # a picture, and the mask of the people in it


def overlaid(picture: Array, labels: Array, people: list[CutOut], dice: Generator) -> tuple[Array, Array]:
    """`labels` has the class first, and then whether it is far."""
    picture, labels = picture.copy(), labels.copy()

    def lay(paint: Array, mask: Array, name: str) -> None:
        alpha = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.6)[..., None]
        picture[:] = picture + (paint.astype(np.float32) - picture) * alpha
        labels[mask > 0, :2] = label_of(name), NO

    if dice.random() < 0.75:
        ground = np.isin(labels[..., 0], [label_of(name) for name in GROUND])
        lay(*_girders(picture.shape, dice), "structure")
        labels[ground & (labels[..., 0] == label_of("structure")), 0] = UNLABELLED  # too like road paint
    if dice.random() < 0.3:
        lay(*_branches(picture.shape, dice), "foliage")
    if dice.random() < 0.5:
        lay(*_placed(people[dice.integers(len(people))], picture.shape, dice), "person")
    return picture, labels


def _girders(shape: tuple[int, ...], dice: Generator) -> tuple[Array, Array]:
    """Pairs of rails, straight or curved, with bracing between them; and a few wires."""
    paint, mask = np.zeros(shape, np.uint8), np.zeros(shape[:2], np.uint8)
    size, along = np.array(shape[1::-1]), np.linspace(0, 1, 25)[:, None]

    def stroke(points: Array, colour: Array, width: int) -> None:
        line = [points.round().astype(np.int32)]
        cv2.polylines(mask, line, False, 1, width)
        cv2.polylines(paint, line, False, (0.5 * colour).tolist(), width + 4)
        cv2.polylines(paint, [line[0] - width // 4], False, colour.tolist(), max(1, width // 2), cv2.LINE_AA)

    for _ in range(dice.integers(1, 5)):
        colour = 255 * dice.random(3) ** 1.5 if dice.random() < 0.6 else np.full(3, 255 * dice.random())
        start, end = dice.uniform(-0.3, 1.3, (2, 2)) * size
        bend = dice.normal(0, 0.2, 2) * size * (dice.random() < 0.5)
        rail, width = (
            start + (end - start) * along + bend * along * (1 - along) * 2,
            int(dice.integers(2, 10)),
        )
        stroke(rail, colour, width)
        if dice.random() < 0.6:
            other, step = rail + dice.normal(0, 18, 2), int(dice.integers(1, 4))
            stroke(other, colour, width)
            stroke(
                np.where((np.arange(25) // step % 2)[:, None], rail, other)[::step],
                colour,
                max(1, width // 2),
            )
    for _ in range(dice.integers(0, 4)):
        stroke(dice.uniform(-0.3, 1.3, (2, 2)) * size, np.full(3, 255 * dice.random() ** 2), 1)
    return paint, mask


def _branches(shape: tuple[int, ...], dice: Generator) -> tuple[Array, Array]:
    mask = np.zeros(shape[:2], np.uint8)

    def sprout(start: Array, angle: float, width: float) -> None:
        end = start + dice.uniform(15, 50) * np.array([np.cos(angle), np.sin(angle)])
        cv2.line(mask, start.astype(int).tolist(), end.astype(int).tolist(), 1, round(width))
        for thinning in (0.82, 0.55):
            if width * thinning > 0.7:
                sprout(end, angle + dice.normal(0, 1.1 - thinning), width * thinning)

    side = dice.integers(2)
    sprout(np.array([side * shape[1], dice.uniform(0, 0.7) * shape[0]]), np.pi * side, dice.uniform(4, 10))
    bark = np.array([1, 0.85, 0.7]) * dice.uniform(15, 100) * dice.uniform(0.7, 1.3, (*shape[:2], 1))
    return bark, mask


def _placed(cut_out: CutOut, shape: tuple[int, ...], dice: Generator) -> tuple[Array, Array]:
    rows, columns = np.nonzero(cut_out[1])
    scale = dice.uniform(0.3, 0.9) * shape[0] / (np.ptp(rows) + 1)
    shift = dice.uniform(0.25, 0.75, 2) * shape[1::-1] - scale * np.array([columns.mean(), rows.mean()])
    warp = np.column_stack([np.eye(2) * scale, shift])
    paint, mask = (cv2.warpAffine(part, warp, shape[1::-1]) for part in cut_out)
    return paint, mask
