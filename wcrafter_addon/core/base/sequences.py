"""Which file holds which frame, for Blender, which wants a sequence's first file rather than a pattern."""

import re
from pathlib import Path

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".exr", ".tif", ".tiff", ".dpx", ".bmp", ".tga", ".webp")
MOVIE_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mxf", ".mts", ".mpg")
_NUMBERED = re.compile(r"(.*?)(\d+|#+)(\D*)")


def sequence_files(path: Path) -> dict[int, Path]:
    """By frame, of a folder, a #### pattern or any one of the frames. Empty for a movie or a lone still."""
    folder = path if path.is_dir() else path.parent
    sequences: dict[tuple[str, ...], dict[int, Path]] = {}
    for file in folder.glob("*"):
        match = _NUMBERED.fullmatch(file.stem)
        if match and match[2].isdigit() and file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != ".":
            sequences.setdefault((match[1], match[3], file.suffix.lower()), {})[int(match[2])] = file
    if path.is_dir():
        return max(sequences.values(), key=len, default={})
    match = re.fullmatch(r"(.*?)(#+)(.*)", path.stem) or _NUMBERED.fullmatch(path.stem)
    files = sequences.get((match[1], match[3], path.suffix.lower()), {}) if match else {}
    return files if len(files) > 1 or not path.is_file() else {}


def sequence_pattern(file: Path) -> Path:
    """The #### pattern that one frame of a sequence stands for. Anything else stands for itself."""
    match = _NUMBERED.fullmatch(file.stem)
    files = sequence_files(file)
    if not match or not file.is_file() or not files or len(files) != max(files) - min(files) + 1:
        return file
    digits = len(files[min(files)].stem) - len(match[1]) - len(match[3])
    return file.with_stem(f"{match[1]}{'#' * digits}{match[3]}")
