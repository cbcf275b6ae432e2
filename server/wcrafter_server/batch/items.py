"""From a job file's entries to the single shots that they name, each with its label files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from wcrafter_addon.core.base.errors import EXPECTED, WCrafterError, describe
from wcrafter_addon.core.base.sequences import IMAGE_SUFFIXES, parse_pattern
from wcrafter_addon.core.shot import is_shot

from ..media import open_footage
from .job_file import ShotEntry

# By the name of a frame's file: each of its labels, and where that goes in a variant's folder.
Labels = dict[str, list[tuple[str, str]]]


@dataclass(frozen=True)
class Item:
    name: str  # unique in the batch; a movie of it is VARIANT/NAME.mp4
    source: str
    frames_folder: str  # in a variant's folder, for output that is image files
    labels: Labels = field(default_factory=dict)
    is_still: bool = False
    error: str = ""


def find_items(entry: ShotEntry, base: Path, output: Path) -> Iterator[Item]:
    """Paths are relative to `base`. What cannot be found is an item too, so that it is reported."""
    pattern = entry.footage or entry.stills or ""
    matches = [match for match in _matches(base, pattern) if not match[0].resolve().is_relative_to(output)]
    if not matches:
        cause = "is inside the batch's output" if _matches(base, pattern) else "matches nothing"
        yield Item(entry.name or _plain_name(pattern), pattern, "", error=f"{pattern} {cause}.")
    for source, wild in matches:
        label_folders = [absolute(base, _filled(text, wild)) for text in entry.labels or []]
        name = _name(entry, source, wild, label_folders)
        try:
            if entry.stills:
                yield from _stills(name, source, label_folders, output)
            else:
                yield _clip(name, source, label_folders)
        except EXPECTED as error:
            yield Item(name, str(source), "", error=describe(error))


def absolute(base: Path, text: str) -> Path:
    """Links stay as they are: a dataset of links keeps its own names."""
    return Path(os.path.normpath(base / Path(text).expanduser()))


def _matches(base: Path, pattern: str) -> list[tuple[Path, list[str]]]:
    """Each path that the pattern names, with the parts of it that `*` matched."""
    found: list[tuple[Path, list[str]]] = [(base, [])]
    for part in Path(pattern).expanduser().parts:
        if "*" not in part:
            found = [(absolute(path, part), wild) for path, wild in found]
            continue
        expression = re.compile(".*".join(map(re.escape, part.split("*"))), re.IGNORECASE)
        found = [
            (child, [*wild, child.name])
            for path, wild in found
            if path.is_dir()
            for child in sorted(path.iterdir())
            if expression.fullmatch(child.name) and not child.name.startswith(".")
        ]
    return [(path, wild) for path, wild in found if not wild or _folder_or_file(path).exists()]


def _filled(pattern: str, wild: list[str]) -> str:
    matched = iter(wild)
    return str(Path(*(next(matched, part) if "*" in part else part for part in Path(pattern).parts)))


def _folder_or_file(source: Path) -> Path:
    return source.parent if parse_pattern(source) and not source.exists() else source


def _plain_name(text: str) -> str:
    return (
        re.sub(r"[._ -]*([#*]+|%\d*d)", "", PurePosixPath(text).stem)
        or PurePosixPath(text).parent.name
        or "shot"
    )


def _name(entry: ShotEntry, source: Path, wild: list[str], label_folders: list[Path]) -> str:
    if wild:
        last = source.stem if source.is_file() and wild[-1] == source.name else wild[-1]
        return "/".join(filter(None, [entry.name, *wild[:-1], last]))
    if label_folders:
        return entry.name or _root(_folder_or_file(source), label_folders).name or "dataset"
    return entry.name or (source.name if source.is_dir() else _plain_name(source.as_posix()))


def _root(images: Path, label_folders: list[Path]) -> Path:
    """The folder whose layout the output repeats."""
    for folder in label_folders:
        if folder.anchor != images.anchor:
            raise WCrafterError(f"The labels {folder} must be on the same drive as their images.")
    return Path(os.path.commonpath([images, *label_folders]))


def _clip(name: str, source: Path, label_folders: list[Path]) -> Item:
    item = Item(name, str(source), name)
    if not label_folders:
        return item
    files = [] if source.suffix.lower() == ".blend" or is_shot(source) else open_footage(source).files
    if not files or files[0].suffix.lower() not in IMAGE_SUFFIXES:
        raise WCrafterError(f"Labels are matched to frames by file name, so {source} must be image files.")
    root, folder = _root(files[0].parent, label_folders), files[0].parent
    labels = _labels_of(files, label_folders, root, name)
    if not labels:
        raise _no_labels(folder, label_folders)
    return replace(item, frames_folder=_moved(folder, root, name), labels=labels)


def _stills(name: str, top: Path, label_folders: list[Path], output: Path) -> list[Item]:
    root, items = _root(top, label_folders), []
    for folder, subfolders, names in os.walk(top, followlinks=True):
        here = Path(folder)
        skipped = {output, *(labels.resolve() for labels in label_folders)}
        subfolders[:] = sorted(s for s in subfolders if s[0] != "." and (here / s).resolve() not in skipped)
        images = [here / n for n in sorted(names) if n[0] != "." and Path(n).suffix.lower() in IMAGE_SUFFIXES]
        beside = [labels / here.relative_to(top) for labels in label_folders]
        labels, moved = _labels_of(images, beside, root, name), _moved(here, root, name)
        for image in images:
            own = {image.name: labels[image.name]} if image.name in labels else {}
            items.append(Item(f"{moved}/{image.stem}", str(image), moved, own, is_still=True))
    if not items:
        raise WCrafterError(f"There are no images in a folder {top}.")
    if label_folders and not any(item.labels for item in items):
        raise _no_labels(top, label_folders)
    return items


def _labels_of(images: Sequence[Path], folders: list[Path], root: Path, name: str) -> Labels:
    """A label belongs to the image whose name is the longest beginning of its own."""
    owners = {_without_folder_tag(image): image.name for image in images}
    owners |= {image.stem: image.name for image in images}
    labels, image_set = defaultdict(list), set(images)
    for label in (file for folder in folders if folder.is_dir() for file in sorted(folder.iterdir())):
        ends = [match.start() for match in re.finditer(r"[._-]|$", label.name)]
        owner = next((owners[label.name[:end]] for end in reversed(ends) if label.name[:end] in owners), None)
        if owner and label not in image_set and label.is_file():
            labels[owner].append((str(label), _moved(label, root, name)))
    return dict(labels)


def _without_folder_tag(image: Path) -> str:
    """Cityscapes calls an image leftImg8bit/…/X_leftImg8bit.png, and its label X_gtFine_labelIds.png."""
    for folder in reversed(image.parent.parts):
        for tag in (f"_{folder}", f"_{folder.partition('_')[0]}"):
            if image.stem.endswith(tag):
                return image.stem.removesuffix(tag)
    return image.stem


def _moved(path: Path, root: Path, name: str) -> str:
    return (name / path.relative_to(root)).as_posix()


def _no_labels(images: Path, folders: list[Path]) -> WCrafterError:
    return WCrafterError(f"No file in {', '.join(map(str, folders))} is named after an image in {images}.")
