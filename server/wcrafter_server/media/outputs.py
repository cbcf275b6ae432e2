"""Where a take goes: a movie, a #### pattern or one still, and the compositor's layers."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import av
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import frames_within
from wcrafter_addon.core.base.outputs import refuse_existing, refuse_footage, whole
from wcrafter_addon.core.base.sequences import parse_pattern

from .exr import for_layers, over_plate, plate_attributes, slate_attributes, write_exr
from .footage import Footage
from .images import WRITTEN_TYPES, Image, image_keeps_colour, save_image
from .movie_writer import MOVIE_FORMATS, MovieWriter, movie_keeps_colour
from .pixels import as_float, as_integers, join_alpha
from .sequence import Sequence
from .timecodes import Slate

WriteFrame = Callable[[int, Array, Array | None], None]


def output_files(path: Path, frames: range) -> list[Path]:
    """The movie, or each frame's file."""
    suffix = path.suffix.lower()
    if suffix in MOVIE_FORMATS:
        return [path]
    if suffix not in WRITTEN_TYPES:
        raise WCrafterError(
            f"{path} is not a kind of output. Name a movie (.mp4, .mkv, or .mov for ProRes) "
            "or frames (name.####.png, .exr, .dpx, .tif or .jpg)."
        )
    if pattern := parse_pattern(path):
        return [pattern.file(number) for number in frames]
    if len(frames) > 1:
        example = path.with_name(f"{path.stem}.####{path.suffix}")
        raise WCrafterError(f"{path} holds one picture, not {len(frames)} frames. Name a pattern: {example}")
    return [path]


def check_output(
    path: Path, footage: Footage, frames: range, *, overwrite: bool = False, layers: bool = False
) -> list[Path]:
    """Raise now whatever opening the output would, before any work is spent on it. Returns its files."""
    if layers and path.suffix.lower() != ".exr":
        raise WCrafterError(f"Layers are written as EXR, so {path} should look like name.####.exr.")
    files = output_files(path, frames_within(frames, footage.frames, "footage"))
    try:
        # A name that leads through `..` means one folder by its text, and may mean another through links.
        folders = dict.fromkeys([Path(os.path.normpath(path.parent)), path.parent.resolve()])
        places = [folder / each.name for folder in folders for each in files]
        refuse_footage(places, footage.files)
        for file in places:
            if file.is_dir():
                raise WCrafterError(f"{file} is a folder. Choose another name.")
            refuse_existing(file, overwrite)
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
    except OSError as error:
        raise WCrafterError(f"{path} cannot be written: {error.strerror}.") from None
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise WCrafterError(f"{path} cannot be written: {nearest} is not a folder that you can write in.")
    if path.suffix.lower() in WRITTEN_TYPES and path.parent.resolve() == footage.path.resolve():
        raise WCrafterError(f"{path} would mix new frames into the footage's folder. Choose another folder.")
    return files


@dataclass
class Output:
    footage: Footage
    left: Iterator[int]
    store: WriteFrame
    holds_floats: bool
    keeps_tags: bool

    def write(self, number: int, pixels: Array, alpha: Array | None = None) -> None:
        """Takes the frames in order, encoded like the footage's."""
        if number != next(self.left, None) or pixels.shape != (*self.footage.size[::-1], 3):
            raise ValueError(f"Frame {number}, of shape {pixels.shape}, is out of order or the wrong size.")
        alpha = None if alpha is None else as_float(alpha)
        pixels = _converted(as_float(pixels), alpha, self.footage, self.holds_floats)
        if self.footage.colour.needs_tags and not (self.holds_floats or self.keeps_tags):
            pixels = self.footage.colour.to_display(pixels)
        self.store(number, pixels, alpha)


@contextmanager
def open_output(path: Path, footage: Footage, frames: range, *, overwrite: bool = False) -> Iterator[Output]:
    """A movie appears once its last frame is in. A pattern's frames appear one by one, each whole."""
    files = check_output(path, footage, frames, overwrite=overwrite)
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        if suffix in MOVIE_FORMATS:
            stack.enter_context(_explained(path))
            writer = MovieWriter(stack.enter_context(whole(path, overwrite)), footage, frames)
            output = Output(
                footage, iter(frames), stack.enter_context(writer).write, False, movie_keeps_colour(footage)
            )
        else:
            store = partial(_write_frame, footage, dict(zip(frames, files, strict=True)))
            holds_floats = _sample_type(suffix, footage).startswith("float")
            output = Output(
                footage, iter(frames), store, holds_floats, image_keeps_colour(suffix, footage.chunks)
            )
        yield output
        if (missing := next(output.left, None)) is not None:
            raise ValueError(f"{path} was closed before frame {missing} was written.")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except av.FFmpegError as error:
        raise WCrafterError(
            f"{path.name} cannot be made from this footage or its sound ({error.strerror}). "
            "Try .mov, or frames."
        ) from None


def _sample_type(suffix: str, footage: Footage) -> str:
    """The footage's own type where the format has it, and otherwise the format's deepest."""
    types = WRITTEN_TYPES[suffix]
    return footage.sample_type if footage.sample_type in types else types[-1]


def _converted(pixels: Array, alpha: Array | None, footage: Footage, to_float: bool) -> Array:
    """Float files hold linear light multiplied by alpha; integer files hold encoded values that are not."""
    if footage.sample_type.startswith("float") == to_float:
        return pixels
    if to_float:
        linear = footage.colour.to_linear(pixels)
        return linear if alpha is None else linear * alpha[..., None]
    if alpha is not None:
        pixels = pixels / np.where(alpha > 0, alpha, 1)[..., None]
    return footage.colour.to_display(pixels) if footage.colour.is_linear else pixels


def _write_frame(
    footage: Footage, files: dict[int, Path], number: int, pixels: Array, alpha: Array | None
) -> None:
    suffix = files[number].suffix.lower()
    sample_type = _sample_type(suffix, footage)
    values = join_alpha(pixels, alpha)
    samples = (
        values.astype(sample_type) if sample_type.startswith("float") else as_integers(values, sample_type)
    )
    attributes = {"pixelAspectRatio": footage.pixel_aspect}
    if suffix == ".exr" and (plate := _exr_plate(footage, number)):
        samples, attributes = over_plate(samples, plate)
    header = footage.dpx_header if isinstance(footage, Sequence) else b""
    save_image(
        files[number], Image(samples, attributes, footage.chunks, _stored_slate(footage, number), header)
    )


def _exr_plate(footage: Footage, number: int) -> Path | None:
    file = footage.files[number - footage.frames.start] if isinstance(footage, Sequence) else None
    return file if file and file.suffix.lower() == ".exr" else None


def _stored_slate(footage: Footage, number: int) -> Slate:
    slate = footage.slate(number)
    return replace(slate, timecode=slate.timecode and slate.timecode.as_stored(slate.rate or footage.fps))


@dataclass
class LayerFiles:
    footage: Footage
    files: dict[int, Path]

    def write(self, number: int, layers: Mapping[str, Array]) -> None:
        """Each layer has the footage's size and 1, 3 or 4 channels."""
        floats = {name: layer.astype(_precision(name, layer), copy=False) for name, layer in layers.items()}
        plate = _exr_plate(self.footage, number)
        own = (
            for_layers(plate_attributes(plate)) if plate else {"pixelAspectRatio": self.footage.pixel_aspect}
        )
        write_exr(self.files[number], floats, slate_attributes(_stored_slate(self.footage, number)) | own)


def _precision(name: str, layer: Array) -> type[np.floating]:
    """Half floats hold light and mattes to 1 part in 2,000, which is too coarse for depth."""
    fits = name != "depth" and np.abs(layer).max() < np.finfo(np.float16).max
    return np.float16 if fits else np.float32


@contextmanager
def open_layers(
    pattern: Path, footage: Footage, frames: range, *, overwrite: bool = False
) -> Iterator[LayerFiles]:
    files = check_output(pattern, footage, frames, overwrite=overwrite, layers=True)
    yield LayerFiles(footage, dict(zip(frames, files, strict=True)))
