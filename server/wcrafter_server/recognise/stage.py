"""The work of recognition's child process."""

from functools import cache
from pathlib import Path

import torch
from transformers.utils import logging

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import frame_file
from wcrafter_addon.core.shot.bars import Bars
from wcrafter_addon.core.shot.classes import write_classes

from ..base.flow import flow_size
from ..media.bars import without_bars
from .handover import Handed, reopened
from .recogniser import MATTE_PIXELS, Recogniser

_loaded = cache(Recogniser)


def write_all(progress: Progress, footage: Handed, frames: str, folder: str, bars: list[int]) -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    opened, numbers = without_bars(reopened(footage), Bars(*bars)), parse_frames(frames)
    size = flow_size((opened.size[0] * opened.pixel_aspect, opened.size[1]), MATTE_PIXELS)
    try:
        found = _loaded()(opened.previews(size, numbers), float(opened.fps))
        progress("Recognising", 0)
        for done, (number, classes) in enumerate(zip(numbers, found, strict=True), 1):
            write_classes(frame_file(Path(folder), number), classes)
            progress("Recognising", done / len(numbers))
    except torch.OutOfMemoryError:
        raise WCrafterError("Recognition ran out of GPU memory. Free the GPU, and run again.") from None
