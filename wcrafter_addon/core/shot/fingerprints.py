"""What a shot remembers of its footage's content, so that it is never rendered over other pictures."""

from dataclasses import dataclass, field
from pathlib import Path

from ..base.digests import file_digest, sampled_digest
from ..base.files import read_document, reading, write_document
from ..base.sequences import IMAGE_SUFFIXES, frame_files

VERSION = 1


@dataclass(frozen=True)
class Fingerprints:
    """Of the stored bytes, which no decoder or processor changes. With neither, nothing is known."""

    frames: dict[int, str] = field(default_factory=dict)
    movie: str | None = None  # of the whole file, where Blender made the shot and could not find its frames


def fingerprints_without_decoder(footage: Path | None, frames: range) -> Fingerprints:
    if not footage:
        return Fingerprints()
    if footage.is_file() and footage.suffix.lower() not in IMAGE_SUFFIXES:
        return Fingerprints(movie=sampled_digest(footage))
    files = {1: footage} if footage.is_file() else frame_files(footage)
    return Fingerprints({number: file_digest(files[number]) for number in frames if number in files})


def read_fingerprints(file: Path) -> Fingerprints:
    if not file.exists():  # format 1
        return Fingerprints()
    content = read_document(file, VERSION, "list of fingerprints")
    with reading(file):
        return Fingerprints(
            {int(number): each for number, each in content["frames"].items()}, content["movie"]
        )


def write_fingerprints(file: Path, fingerprints: Fingerprints) -> None:
    write_document(file, VERSION, vars(fingerprints))
