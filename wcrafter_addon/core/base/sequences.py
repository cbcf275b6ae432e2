"""Which files are a sequence's frames, and what their numbers are."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from .errors import WCrafterError

IMAGE_SUFFIXES = (
    *(".png", ".exr", ".jpg", ".jpeg", ".tif", ".tiff", ".dpx", ".webp", ".bmp", ".tga"),
    *(".heic", ".heif", ".hif", ".avif"),
)
MOVIE_SUFFIXES = (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mxf", ".mts", ".m2ts", ".mpg")

_PLACEHOLDER = re.compile(r"#+|%(\d*)d")
_DIGITS = re.compile(r"[0-9]+")
_VERSION = re.compile(r"(?<![a-z])(?:v|ver|version|rev)[._ -]?([0-9]{1,3})(?![0-9])", re.IGNORECASE)
_SIGNED = re.compile(r"(^|[._])-$")  # elsewhere a dash only parts the number from the name
# Numbers that typically lie further apart than this are time stamps or ids, not frames with gaps.
_MAX_FRAME_STEP = 10

Numbered = list[tuple[int, Path]]


@dataclass(frozen=True)
class Pattern:
    """A name such as shot.####.exr or shot.%04d.exr."""

    folder: Path
    before: str
    padding: int
    after: str

    def file(self, number: int) -> Path:
        return self.folder / f"{self.before}{number:0{self.padding}d}{self.after}"

    @property
    def path(self) -> Path:
        return self.folder / f"{self.before}{'#' * self.padding}{self.after}"


def parse_pattern(path: Path) -> Pattern | None:
    """The widest placeholder counts, or the last of equals, so that `take #2.####.png` works."""
    matches = list(_PLACEHOLDER.finditer(path.name))
    if not matches or path.suffix.lower() not in IMAGE_SUFFIXES:
        return None
    match = max(reversed(matches), key=lambda each: len(each[0]))
    padding = len(match[0]) if match[1] is None else int(match[1] or 1)
    return Pattern(path.parent, path.name[: match.start()], padding, path.name[match.end() :])


def frame_files(path: Path) -> dict[int, Path]:
    """By frame, of a folder or a pattern, gaps and all. Empty for a movie, a still or what is not there."""
    if path.is_dir():
        return dict(zip(*frames_of_folder(path), strict=True))
    pattern = None if path.is_file() else parse_pattern(path)
    return dict(sorted(_numbered(pattern))) if pattern and pattern.folder.is_dir() else {}


def files_of_footage(path: Path | None) -> list[Path]:
    """All that may belong to it, however broken its numbering is. This is for keeping them from harm."""
    if not path or path.is_file():
        return [path] if path else []
    if pattern := None if path.is_dir() else parse_pattern(path):
        return [file for _, file in _matching(pattern)] if pattern.folder.is_dir() else []
    return _images(path) if path.is_dir() else []


def sequence_of(file: Path) -> Path:
    """The pattern that one chosen frame stands for. Anything else, and a version, stands for itself."""
    if not file.is_file() or file.suffix.lower() not in IMAGE_SUFFIXES:
        return file
    versions = {match.start(1) for match in _VERSION.finditer(file.stem)}
    numbers = [digits for digits in _DIGITS.finditer(file.stem) if digits.start() not in versions]
    if not numbers:
        return file
    pattern = _around(file, numbers[-1])
    numbered = sorted(_numbered(pattern))
    if not _counts_up(numbered):
        return file
    return replace(pattern, padding=len(numbered[0][1].name) - len(pattern.before + pattern.after)).path


def footage_of_chosen(file: Path) -> Path:
    """The same for footage, where numbers with gaps are a camera's photographs."""
    files = frame_files(pattern := sequence_of(file))
    return pattern if files and len(files) == max(files) - min(files) + 1 else file


def frames_of_pattern(pattern: Pattern, path: Path) -> tuple[range, list[Path]]:
    if pattern.folder.is_dir() and (found := _numbered(pattern)):
        return _unbroken(found, path)
    raise WCrafterError(f"No files match {path}.")


def _numbered(pattern: Pattern) -> Numbered:
    found = _matching(pattern)
    for number, file in found:
        if number < 0:
            raise WCrafterError(
                f"{file} is frame {number}, and frames count from 0 or more. Number them again."
            )
    # Padding is only held against a file where it tells two sequences apart.
    padded = [(number, file) for number, file in found if file.stem == pattern.file(number).stem]
    repeats = len({number for number, _ in found}) < len(found)
    return padded if repeats and padded else found


def _matching(pattern: Pattern) -> Numbered:
    composed = partial(unicodedata.normalize, "NFC")  # Macs store an accent apart from its letter
    stem, suffix = composed(pattern.after).rsplit(".", 1)
    name = re.compile(f"{re.escape(composed(pattern.before))}(-?[0-9]+){re.escape(stem)}\\.(?i:{suffix})")
    return [
        (int(match[1]), file)
        for file in _images(pattern.folder)
        if (match := name.fullmatch(composed(file.name)))
    ]


def _around(file: Path, digits: re.Match[str]) -> Pattern:
    before = _SIGNED.sub(r"\1", file.name[: digits.start()])
    return Pattern(file.parent, before, len(digits[0]), file.name[digits.end() :])


def _counts_up(numbered: Numbered) -> bool:
    return len(numbered) > 1 and median_low(b[0] - a[0] for a, b in pairwise(numbered)) <= _MAX_FRAME_STEP


def frames_of_folder(folder: Path) -> tuple[range, list[Path]]:
    """The folder's one sequence, less strays. Names that are no sequence count from 1, in natural order."""
    images = _images(folder)
    if not images:
        raise WCrafterError(f"{folder} holds no frames ({', '.join(IMAGE_SUFFIXES)}).")
    if longest := _longest_sequence(images):
        members = {file for _, file in longest}
        _refuse_negative(*longest[0])
        rival = _longest_sequence([file for file in images if file not in members])
        if len(rival) > 2 or 2 * len(rival) > len(longest):
            raise WCrafterError(
                f"{folder} holds more than one sequence ({longest[0][1].name} and {rival[0][1].name}). "
                "Name one as a pattern, with #### for its frame number."
            )
        if not _are_ids(images, members):
            return _unbroken(longest, folder)
    if len(images) == 1 and (digits := _DIGITS.findall(images[0].stem)) and _is_frame(images[0], digits[-1]):
        return _unbroken([(int(digits[-1]), images[0])], folder)
    usual = Counter(map(_kind, images)).most_common(1)[0][0]
    files = sorted((file for file in images if _kind(file) == usual), key=_natural_order)
    return range(1, len(files) + 1), files


def _refuse_negative(number: int, file: Path) -> None:
    """Given one frame of the sequence."""
    for digits in _DIGITS.finditer(file.stem):
        if int(digits[0]) == number:
            _numbered(_around(file, digits))


def _is_frame(file: Path, digits: str) -> bool:
    return file.stem.endswith(digits) and len(digits) < 8


def _are_ids(images: list[Path], members: set[Path]) -> bool:
    """Whether a few names among many of the same kind only happen to count up."""
    kind = _kind(next(iter(members)))
    return 2 * len(members) < sum(_kind(file) == kind for file in images)


def _kind(file: Path) -> tuple[str, bool]:
    return file.suffix.lower(), bool(_DIGITS.search(file.stem))


def _natural_order(file: Path) -> tuple[str, str]:
    return _DIGITS.sub(lambda digits: digits[0].zfill(24), file.name), file.name


def _images(folder: Path) -> list[Path]:
    try:
        files = sorted(folder.iterdir())
    except OSError as error:
        raise WCrafterError(f"The folder {folder} cannot be read: {error.strerror}.") from None
    return [f for f in files if f.suffix.lower() in IMAGE_SUFFIXES and f.name[0] != "." and not f.is_dir()]


def _longest_sequence(images: list[Path]) -> Numbered:
    """Any number in a name may be the frame's: city_000012_000019_leftImg8bit.png has three."""
    groups: dict[tuple[str, str, str], Numbered] = defaultdict(list)
    for file in images:
        stem = file.stem
        for digits in reversed(list(_DIGITS.finditer(stem))):
            key = stem[: digits.start()], stem[digits.end() :], file.suffix.lower()
            groups[key].append((int(digits[0]), file))
    return max(filter(_counts_up, map(sorted, groups.values())), key=len, default=[])


def _unbroken(numbered: Numbered, path: Path) -> tuple[range, list[Path]]:
    numbered = sorted(numbered)
    for (number, file), (following, next_file) in pairwise(numbered):
        if following == number:
            raise WCrafterError(f"{path} has frame {number} twice: {file.name} and {next_file.name}.")
        if following > number + 1:
            lost = (
                f"frame {number + 1} is"
                if following == number + 2
                else f"frames {number + 1}-{following - 1} are"
            )
            raise WCrafterError(f"{path} has a gap: {lost} missing after {file.name}.")
    return range(numbered[0][0], numbered[-1][0] + 1), [file for _, file in numbered]


def mask_files(path: Path) -> Callable[[int], Path]:
    """Looks up a frame's file: in a sequence that is numbered like the shot, or else one still."""
    files = frame_files(sequence_of(path))
    if not files and not path.is_file():
        raise WCrafterError(f"There are no matte images at {path}.")

    def file_of(frame: int) -> Path:
        if files and frame not in files:
            raise WCrafterError(
                f"The matte {path} has no frame {frame}. Its files run from {min(files)} to {max(files)}, "
                "and must be numbered like the shot."
            )
        return files.get(frame, path)

    return file_of
