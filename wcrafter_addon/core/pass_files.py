"""The passes as image sequences, for other tools and for looking at."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from .base.arrays import Array, Size
from .base.errors import WCrafterError
from .base.outputs import refuse_existing, refuse_footage, refuse_inside_cache
from .base.png import write_png
from .base.progress import Progress, unreported
from .base.sequences import files_of_footage
from .passes import Passes, PassFrame

KINDS = ("control", "depth", "particles")
MAX_SIDE = 16_384


def write_pass_images(
    passes: Passes,
    folder: Path,
    size: Size | None = None,
    progress: Progress = unreported,
    overwrite: bool = False,
) -> None:
    """Other frames in the folder are left alone, so that a farm can fill it range by range."""
    _check(passes, folder, size, overwrite)
    # zlib runs outside the interpreter's lock, so one frame is compressed while the next is simulated.
    with ThreadPoolExecutor(2) as writers:
        writing: list[Future[None]] = []
        for done, number in enumerate(passes.frames):
            progress("Drawing passes", done / len(passes.frames))
            images = _images(passes.frame(number), size or passes.shot.size)
            for file in writing:
                file.result()
            writing = [
                writers.submit(write_png, *file, overwrite)
                for file in zip(_paths(folder, number), images, strict=True)
            ]
        for file in writing:
            file.result()


def _check(passes: Passes, folder: Path, size: Size | None, overwrite: bool) -> None:
    if size and not all(0 < side <= MAX_SIDE for side in size):
        raise WCrafterError(f"Passes are from 1 to {MAX_SIDE} pixels a side, not {size[0]}x{size[1]}.")
    footage = passes.shot.footage
    paths = [path for number in passes.frames for path in _paths(folder, number)]
    refuse_footage(paths, files_of_footage(footage))
    for kind in KINDS:
        refuse_inside_cache(folder / kind)
        if footage and (folder / kind).resolve() == footage.resolve():
            raise WCrafterError.coded("is_footage", path=folder / kind)
    for path in paths:
        refuse_existing(path, overwrite)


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
