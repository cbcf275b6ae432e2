"""From clicks on one frame to a matte for every frame."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.outputs import refuse_inside_cache
from wcrafter_addon.core.base.progress import Progress

from ..base.edges import EdgeGuide
from ..base.images import resize, to_planes
from ..base.staging import staged
from ..media import check_output, write_image
from ..recognise import follow_clicks, obstacle
from .sources import Source

Pixel = tuple[float, float]
_EDGE_SIDE_PX, _EDGE_RADIUS, _EDGE_SOFTNESS = 960, 0.003, 0.03
_DOUBTFUL_ODDS, _SURE_ODDS = 3, (4, 8)


def write_selection(
    source: Source,
    output: Path,
    frame: int,
    on: Sequence[Pixel],
    off: Sequence[Pixel],
    overwrite: bool,
    progress: Progress,
) -> list[int]:
    """Pixels count from the top-left corner. Returns the frames in which the thing is not seen."""
    footage, frames, (width, height) = source.footage, source.frames, source.footage.size
    if frame not in frames:
        raise WCrafterError(f"Frame {frame} is not among the frames {format_frames(frames)}.")
    if outside := [(x, y) for x, y in (*on, *off) if not (0 <= x < width and 0 <= y < height)]:
        raise WCrafterError(
            f"{outside[0][0]:g},{outside[0][1]:g} is outside the picture, which is {width}x{height}."
        )
    if output.suffix.lower() not in (".png", ".tif", ".tiff", ".exr"):
        raise WCrafterError(
            f"A matte is written as PNG, TIFF or EXR frames, so {output} should look like name.####.png."
        )
    refuse_inside_cache(output)
    files, unseen = check_output(output, footage, frames, overwrite=overwrite), []
    if cause := obstacle(source.options.fetch, progress):
        raise WCrafterError.coded("cannot_recognise", cause=cause)
    clicks = [
        ((x + 0.5) / width, (y + 0.5) / height, points is on) for points in (on, off) for x, y in points
    ]
    with tempfile.TemporaryDirectory(prefix="wcrafter-") as work, staged(files[-1], overwrite) as folder:
        follow_clicks(footage, frames, frame, clicks, Path(work), progress)
        for number, file, picture in zip(frames, files, footage.previews(footage.size, frames), strict=True):
            progress("Writing the matte", frames.index(number) / len(frames))
            odds = np.load(Path(work, f"{number}.npy")).astype(np.float32)
            unseen += [number] * bool(odds.max() <= 0)
            write_image(folder / file.name, np.repeat(_matte(odds, picture)[..., None], 3, axis=2))
    return unseen


def _matte(odds: Array, picture: Array) -> Array:
    """The network's outline is coarse, so its edge is moved onto the picture's."""
    size, tones = (picture.shape[1], picture.shape[0]), to_planes(picture) / np.float32(255)
    small = fit_within(size, _EDGE_SIDE_PX)
    guide = EdgeGuide([resize(tones, small), tones], _EDGE_RADIUS, _EDGE_SOFTNESS)
    fitted = guide.refine(smoothstep(-_DOUBTFUL_ODDS, _DOUBTFUL_ODDS, cv2.resize(odds, small)), size)
    return np.maximum(smoothstep(0.15, 0.85, fitted), smoothstep(*_SURE_ODDS, cv2.resize(odds, size)))
