"""Contact sheets: labelled rows of frames from across a clip."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

from . import Footage, write_image

_GAP_PX = 4
_LABEL_PX = 24
_BACKGROUND = 24


class Row(NamedTuple):
    label: str
    footage: Footage | None  # None: the label alone, as for a shot that failed
    frames: range | None = None


def spread(frames: range, count: int) -> list[int]:
    """The middle frames of `count` equal parts, or every frame where there are no more."""
    count = min(count, len(frames))
    return [frames[(2 * part + 1) * len(frames) // (2 * count)] for part in range(count)]


def contact_sheet(path: Path, rows: Iterable[Row], *, columns: int = 4, cell_width: int = 480) -> None:
    """Rows of equal length show the same moments, so footage over its takes is a before and after."""
    strips = []
    for label, footage, frames in rows:
        cells = [] if footage is None else _cells(footage, frames or footage.frames, columns, cell_width)
        strips.append((label, np.hstack(cells) if cells else np.empty((0, 0, 3), np.uint8)))
    width = _GAP_PX + max([cell_width, *(strip.shape[1] for _, strip in strips)])
    height = _GAP_PX + sum(_LABEL_PX + len(strip) for _, strip in strips)
    sheet = np.full((height, width, 3), _BACKGROUND, np.uint8)
    top = 0
    for label, strip in strips:
        _print(sheet, label, (_GAP_PX, top + _LABEL_PX - 7), 0.5)
        top += _LABEL_PX
        sheet[top : top + len(strip), _GAP_PX : _GAP_PX + strip.shape[1]] = strip
        top += len(strip)
    write_image(path, sheet)


def _cells(footage: Footage, frames: range, columns: int, cell_width: int) -> list[Array]:
    aspect = footage.size[0] * footage.pixel_aspect / footage.size[1]
    size = max(1, round(cell_width * min(1, aspect))), max(1, round(cell_width / max(1, aspect)))
    numbers = spread(frames, columns)
    cells = []
    for number, picture in zip(numbers, footage.previews(size, numbers), strict=True):
        cell = np.pad(picture, ((0, 0), (0, _GAP_PX), (0, 0)), constant_values=_BACKGROUND)
        cell[-16:, : 8 * len(str(number)) + 7] = _BACKGROUND
        _print(cell, str(number), (3, size[1] - 4), 0.4)
        cells.append(cell)
    return cells


def _print(image: Array, text: str, origin: tuple[int, int], scale: float) -> None:
    # OpenCV's font has no accents.
    plain = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    ascii_ = plain.encode("ascii", "replace").decode()
    cv2.putText(image, ascii_, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, (235, 235, 235), 1, cv2.LINE_AA)
