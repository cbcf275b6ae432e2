"""From what a user names to the footage that it means."""

from fractions import Fraction
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.sequences import (
    IMAGE_SUFFIXES,
    frames_of_folder,
    frames_of_pattern,
    parse_pattern,
)

from .colour import named_colour
from .footage import Footage
from .movie import open_movie
from .sequence import open_sequence
from .timecodes import exact_rate


def open_footage(
    path: Path, *, fps: float | Fraction | None = None, colour_space: str | None = None
) -> Footage:
    """A movie, a still, a folder of frames or a #### pattern.

    `fps` is the rate it was filmed at. A take of a movie plays at the movie's own rate regardless.
    """
    path = Path(path)
    colour = named_colour(colour_space) if colour_space else None
    footage: Footage
    if path.is_dir():
        footage = open_sequence(path, *frames_of_folder(path), colour)
    elif path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES:
        footage = open_sequence(path, range(1, 2), [path], colour)
    elif path.is_file():
        footage = open_movie(path, colour)
    elif pattern := parse_pattern(path):
        footage = open_sequence(path, *frames_of_pattern(pattern, path), colour)
    else:
        raise WCrafterError(f"There is no footage at {path}.")
    footage.named_space = colour_space or None
    if fps is not None and float(fps) != float(footage.fps):
        footage.fps = exact_rate(fps)
    return footage
