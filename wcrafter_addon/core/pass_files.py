"""The passes as image sequences, for other tools and for looking at."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .base.arrays import Array, Size
from .base.files import refuse_existing
from .base.png import write_png
from .base.progress import Progress, unreported
from .passes import Passes, PassFrame

KINDS = ("control", "depth", "particles")


def write_pass_images(
    passes: Passes,
    folder: Path,
    size: Size | None = None,
    progress: Progress = unreported,
    overwrite: bool = False,
) -> None:
    """Other frames in the folder are left alone, so that a farm can fill it range by range."""
    for number in passes.frames:
        for path in _paths(folder, number):
            refuse_existing(path, overwrite)
    # zlib runs outside the interpreter's lock, so one frame is compressed while the next is simulated.
    with ThreadPoolExecutor(2) as writers:
        writing: list[Future[None]] = []
        for done, number in enumerate(passes.frames):
            progress("Drawing passes", done / len(passes.frames))
            images = _images(passes.frame(number), size or passes.shot.size)
            for file in writing:
                file.result()
            writing = [
                writers.submit(write_png, *file) for file in zip(_paths(folder, number), images, strict=True)
            ]
        for file in writing:
            file.result()


def _paths(folder: Path, number: int) -> list[Path]:
    return [folder / kind / f"{number:04d}.png" for kind in KINDS]


def _images(frame: PassFrame, size: Size) -> list[Array]:
    depth = frame.depth_image(size)
    particles = np.full((size[1], size[0], 4), 255, np.uint8)
    particles[..., 3] = frame.particle_alpha(size) * 255 + 0.5
    return [
        *((grey * 65535 + 0.5).astype(np.uint16) for grey in (frame.with_particles(depth), depth)),
        particles,
    ]
