"""From clicks to an outline on their frame, and to a matte for every frame."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.outputs import refuse_inside_cache
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.sequences import mask_files
from wcrafter_addon.core.protocol import FootageOptions, SelectRequest, WeatherOptions

from ..base.edges import EdgeGuide
from ..base.images import resize, to_planes
from ..base.staging import staged
from ..media import check_output, write_image
from ..recognise import follow_outline, obstacle, outline_clicks
from .region_masks import read_mask
from .sources import Source, open_source
from .spec import TakeSpec

_EDGE_SIDE_PX, _EDGE_RADIUS, _EDGE_SOFTNESS = 960, 0.003, 0.03
_DOUBTFUL_ODDS, _SURE_ODDS = 3, (4, 8)
_EARLIER_SIZE, _EARLIER_ODDS = (256, 256), 10
_OUTLINE_SIDE_PX = 640


def select(request: SelectRequest, progress: Progress) -> dict[str, Any]:
    """With no output, only `outline`: closed lines in shares of the picture. Else `frames` and `unseen`."""
    reading = FootageOptions(colour_space=request.colour_space, fetch=request.fetch)
    source = open_source(TakeSpec(Path(request.shot), Path(), WeatherOptions(frames=request.frames), reading))
    clicked = _clicked_frames(request, source)
    earlier = mask_files(Path(request.correct)) if request.correct else None
    files = _files(request, source) if request.output else []
    # Each frame goes by the nearest one that was clicked on, now or before.
    keys = sorted({*clicked, *(request.keep if earlier else ())}, key=lambda key: (key not in clicked, key))
    governor = {number: min(keys, key=lambda key: abs(key - number)) for number in source.frames}
    kept = {number: earlier(number) for number, key in governor.items() if earlier and key not in clicked}
    if cause := obstacle(source.options.fetch, progress):
        raise WCrafterError.coded("cannot_recognise", cause=cause)
    with tempfile.TemporaryDirectory(prefix="wcrafter-") as folder:
        work = Path(folder)
        for frame in clicked if files else clicked[-1:]:
            _outline_frame(request, source, frame, earlier, work, progress)
        if not files:
            return {"outline": _lines(np.load(work / f"{clicked[-1]}.npy"))}
        with staged(files[-1], request.overwrite) as draft:
            for frame in clicked:
                span = [number for number, key in governor.items() if key == frame]
                follow_outline(source.footage, range(span[0], span[-1] + 1), frame, work, progress)
            unseen = _write(source, [draft / file.name for file in files], work, kept, progress)
    return {"frames": format_frames(source.frames), "unseen": unseen}


def _clicked_frames(request: SelectRequest, source: Source) -> list[int]:
    """That of the latest click is the last."""
    width, height = source.footage.size
    for frame, x, y, _ in request.clicks:
        if frame not in source.frames:
            raise WCrafterError(f"Frame {frame} is not among the frames {format_frames(source.frames)}.")
        if not (0 <= x < width and 0 <= y < height):
            raise WCrafterError(f"{x:g},{y:g} is outside the picture, which is {width}x{height}.")
    frames = list(dict.fromkeys(frame for frame, *_ in reversed(request.clicks)))[::-1]
    begun = {frame for frame, _, _, is_on in request.clicks if is_on or request.correct}
    if not frames or set(frames) - begun:
        raise WCrafterError("Give a pixel of the thing on each frame, before any that is not of it.")
    return frames


def _files(request: SelectRequest, source: Source) -> list[Path]:
    output = Path(request.output or "")
    if output.suffix.lower() not in (".png", ".tif", ".tiff", ".exr"):
        raise WCrafterError(
            f"A matte is written as PNG, TIFF or EXR frames, so {output} should look like name.####.png."
        )
    refuse_inside_cache(output)
    return check_output(output, source.footage, source.frames, overwrite=request.overwrite)


def _outline_frame(
    request: SelectRequest,
    source: Source,
    frame: int,
    earlier: Callable[[int], Path] | None,
    work: Path,
    progress: Progress,
) -> None:
    width, height = source.footage.size
    if earlier:
        inside = read_mask(earlier(frame), _EARLIER_SIZE) / np.float32(255)
        np.save(work / f"{frame}.npy", (2 * inside - 1) * _EARLIER_ODDS)
    clicks = [((x + 0.5) / width, (y + 0.5) / height, on) for at, x, y, on in request.clicks if at == frame]
    outline_clicks(source.footage, frame, clicks, work, progress)


def _lines(odds: Array) -> list[Any]:
    inside = cv2.resize(odds, (_OUTLINE_SIDE_PX,) * 2) > 0
    found = cv2.findContours(inside.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_KCOS)[0]
    return [((line[:, 0] + 0.5) / _OUTLINE_SIDE_PX).round(4).tolist() for line in found if len(line) > 2]


def _write(
    source: Source, files: list[Path], work: Path, kept: dict[int, Path], progress: Progress
) -> list[int]:
    """Returns the frames in which the thing is not seen."""
    footage, frames, unseen = source.footage, source.frames, []
    for number, file, picture in zip(frames, files, footage.previews(footage.size, frames), strict=True):
        progress("Writing the matte", frames.index(number) / len(frames))
        if number in kept:
            matte = read_mask(kept[number], footage.size) / np.float32(255)
        else:
            matte = _matte(np.load(work / f"{number}.npy"), picture)
        unseen += [number] * bool(matte.max() < 0.5)
        write_image(file, np.repeat(matte[..., None], 3, axis=2))
    return unseen


def _matte(odds: Array, picture: Array) -> Array:
    """The network's outline is coarse, so its edge is moved onto the picture's."""
    size, tones = (picture.shape[1], picture.shape[0]), to_planes(picture) / np.float32(255)
    small = fit_within(size, _EDGE_SIDE_PX)
    guide = EdgeGuide([resize(tones, small), tones], _EDGE_RADIUS, _EDGE_SOFTNESS)
    fitted = guide.refine(smoothstep(-_DOUBTFUL_ODDS, _DOUBTFUL_ODDS, cv2.resize(odds, small)), size)
    return np.maximum(smoothstep(0.15, 0.85, fitted), smoothstep(*_SURE_ODDS, cv2.resize(odds, size)))
