"""The footage at the solver's size, decoded once and kept on disk so that memory stays flat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot.classes import Classes

from ..base.flow import flow_size
from ..media import Footage

WORKING_PIXELS = 640 * 360
_READING = Lock()


@dataclass(frozen=True)
class Clip:
    """Frames are indexed from 0. Pixels are square, whatever the footage's are."""

    spool: IO[bytes]
    size: Size
    count: int
    fps: float
    classes: Callable[[int], Classes] | None = None

    def picture(self, index: int) -> Array:
        """uint8 RGB."""
        picture = np.empty((self.size[1], self.size[0], 3), np.uint8)
        with _READING:
            self.spool.seek(index * picture.size)
            self.spool.readinto(picture)  # type: ignore[attr-defined]
        return picture

    def grey(self, index: int) -> Array:
        return cv2.cvtColor(self.picture(index), cv2.COLOR_RGB2GRAY)


@contextmanager
def spooled(footage: Footage, frames: range, folder: Path, progress: Progress) -> Iterator[Clip]:
    size = flow_size((footage.size[0] * footage.pixel_aspect, footage.size[1]), WORKING_PIXELS)
    with TemporaryFile(dir=folder) as spool:
        for index, picture in enumerate(footage.previews(size, frames)):
            progress("Reading the footage", index / len(frames))
            spool.write(picture.tobytes())
        yield Clip(spool, size, len(frames), float(footage.fps))
