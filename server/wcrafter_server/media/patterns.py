"""Which files are a sequence's frames, and what their numbers are."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median_low

from wcrafter_addon.core.base.errors import WCrafterError

IMAGE_SUFFIXES = (".png", ".exr", ".jpg", ".jpeg", ".tif", ".tiff", ".dpx", ".webp", ".bmp")

_PLACEHOLDER = re.compile(r"#+|%(\d*)d")
_DIGITS = re.compile(r"[0-9]+")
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


def parse_pattern(path: Path) -> Pattern | None:
    """The widest placeholder counts, or the last of equals, so that `take #2.####.png` works."""
    matches = list(_PLACEHOLDER.finditer(path.name))
    if not matches or path.suffix.lower() not in IMAGE_SUFFIXES:
        return None
    match = max(reversed(matches), key=lambda each: len(each[0]))
    padding = len(match[0]) if match[1] is None else int(match[1] or 1)
    return Pattern(path.parent, path.name[: match.start()], padding, path.name[match.end() :])


def frames_of_pattern(pattern: Pattern, path: Path) -> tuple[range, list[Path]]:
    composed = partial(unicodedata.normalize, "NFC")  # Macs store an accent apart from its letter
    stem, suffix = composed(pattern.after).rsplit(".", 1)
    name = re.compile(f"{re.escape(composed(pattern.before))}([0-9]+){re.escape(stem)}\\.(?i:{suffix})")
    found = [
        (int(match[1]), file)
        for file in _images(pattern.folder)
        if (match := name.fullmatch(composed(file.name)))
    ]
    if not found:
        raise WCrafterError(f"No files match {path}.")
    # Padding is only held against a file where it tells two sequences apart.
    padded = [(number, file) for number, file in found if file.stem == pattern.file(number).stem]
    repeats = len({number for number, _ in found}) < len(found)
    return _unbroken(padded if repeats and padded else found, path)


def frames_of_folder(folder: Path) -> tuple[range, list[Path]]:
    """The folder's one sequence, less strays. Names that are no sequence count from 1, in natural order."""
    images = _images(folder)
    if not images:
        raise WCrafterError(f"{folder} holds no frames ({', '.join(IMAGE_SUFFIXES)}).")
    if longest := _longest_sequence(images):
        members = {file for _, file in longest}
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
    sequences = [
        group
        for group in map(sorted, groups.values())
        if len(group) > 1 and median_low(b[0] - a[0] for a, b in pairwise(group)) <= _MAX_FRAME_STEP
    ]
    return max(sequences, key=len, default=[])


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
