"""What a new take replaces of earlier ones, whose records must not go on vouching for it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import reading, write_document
from wcrafter_addon.core.base.frames import format_frames, overlap, parse_frames
from wcrafter_addon.core.base.sequences import parse_pattern

from ..engines.base import EXTRA_FILES
from ..media import output_files
from .manifests import Manifest, extras_folder, manifest_path, read_manifest
from .spec import TakeSpec

_OF_A_RANGE = re.compile(r".*[0-9]{4}-[0-9]{4}.*\.json")


@dataclass(frozen=True)
class _Earlier:
    file: Path
    manifest: Manifest
    output: Path
    left: list[range]  # of its frames, once the new take is there
    is_touched: bool

    @property
    def extras(self) -> Path:
        return extras_folder(self.file.with_name(self.manifest.get("part_of", self.file.name)))


def stale_extras(spec: TakeSpec, frames: range) -> list[Path]:
    """The engine's files that no take would own any more. An anchor that this take is given stays."""
    earlier = list(_earlier(spec.output, frames))
    own = extras_folder(manifest_path(spec.output, frames))
    folders = {each.extras for each in earlier} - {each.extras for each in earlier if each.left} | {own}
    files = sorted(file for folder in folders for pattern in EXTRA_FILES for file in folder.glob(pattern))
    return [file for file in files if file.resolve() != Path(spec.look.anchor).resolve()]


def make_way(spec: TakeSpec, frames: range) -> None:
    """Cut each earlier manifest down to the frames that are still its take's."""
    for file in stale_extras(spec, frames):
        file.unlink(missing_ok=True)
        with suppress(OSError):  # it holds more
            for folder in file.parents[: len(file.relative_to(spec.output.absolute().parent).parts) - 1]:
                folder.rmdir()
    for earlier in [each for each in _earlier(spec.output, frames) if each.is_touched]:
        earlier.file.unlink(missing_ok=True)
        for part in earlier.left:
            if not (file := manifest_path(earlier.output, part)).exists():
                write_document(file, earlier.manifest["version"], _cut(earlier, part, file))


def _earlier(output: Path, frames: range) -> Iterator[_Earlier]:
    """A still, or another pattern, may name the same files as this one."""
    folder, names = output.absolute().parent, {file.name for file in output_files(output, frames)}
    for file in sorted(folder.glob("*.json")):
        if file.stem in names or _OF_A_RANGE.fullmatch(file.name):
            with suppress(WCrafterError), reading(file):  # not a manifest of ours
                manifest = read_manifest(file)
                theirs = folder / re.split(r"[/\\]", manifest["output"])[-1]  # the folder may have moved
                span, pattern = parse_frames(manifest["frames"]), parse_pattern(theirs)
                kept = [n for n in span if (pattern.file(n) if pattern else theirs).name not in names]
                runs = [[n for _, n in run] for _, run in groupby(enumerate(kept), lambda at: at[1] - at[0])]
                left = [range(run[0], run[-1] + 1) for run in runs]
                yield _Earlier(file, manifest, theirs, left, left != [span])


def _cut(earlier: _Earlier, frames: range, file: Path) -> Manifest:
    whole = earlier.manifest
    later = [(overlap(parse_frames(shot["frames"]), frames), shot) for shot in whole["after_cuts"]]
    shots = [shot | {"frames": format_frames(span)} for span, shot in later if span]
    begins_after_a_cut = shots and parse_frames(shots[0]["frames"])[0] == frames[0]
    first = shots.pop(0) if begins_after_a_cut else {}
    place = {"frames": format_frames(frames), "manifest": str(file), "after_cuts": shots}
    return {"part_of": earlier.file.name} | whole | first | place
