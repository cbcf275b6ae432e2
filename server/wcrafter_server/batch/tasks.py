"""One task of a batch: render into a staging folder, then deliver the frames and their labels."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document, write_document
from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.presets import load_preset, parse_settings
from wcrafter_addon.core.shot import INDEX

from ..base.cache import key_of
from ..media import open_footage
from ..media.contact_sheet import spread
from ..media.images import WRITTEN_TYPES
from ..media.movie_writer import MOVIE_FORMATS
from ..media.patterns import IMAGE_SUFFIXES
from ..pipeline.manifests import relocated
from ..pipeline.sources import Source, open_source
from ..pipeline.takes import Take, simulated, write_take
from .blend import render_blend
from .plan import WORK, BatchTask
from .sheet import COLUMNS

VERSION = 1
SET_ASIDE = "set-aside"
_NOT_OF_THE_RESULT = ("output", "item", "preset", "blender", "overwrite")
_TASK_READER = TypeAdapter(BatchTask)


class BadShot(WCrafterError):
    """The shot cannot be read or solved, so its other variants are not tried."""


@contextmanager
def _of_the_shot() -> Iterator[None]:
    try:
        yield
    except WCrafterError as error:
        raise BadShot(error) from None


def run_request(request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    record = run_task(_TASK_READER.validate_python(request), progress)
    return {key: value for key, value in record.items() if key != "files"}


def run_task(task: BatchTask, progress: Progress) -> dict[str, Any]:
    """Returns the take's record, with "kept" true if it was there already."""
    if task.item.error:
        raise BadShot(task.item.error)
    root = Path(task.output)
    frames = parse_frames(task.frames) if task.frames else None
    with _of_the_shot():
        source = None if task.is_blend else open_source(Path(task.item.source), frames, task.reading)
    signature, record_file = _signature(task, source), root / WORK / "records" / f"{task.title}.json"
    old = read_document(record_file, VERSION, "batch record") if record_file.exists() else {"files": {}}
    intact = {name for name, size in old["files"].items() if _size(root / name) == size}
    is_current = old.get("signature") == signature
    if is_current and intact == set(old["files"]):
        return {**old, "kept": True}
    kept = intact if is_current else set()
    _refuse_in_the_way(task, source, set(old["files"]) - kept)
    if source:
        with _of_the_shot():
            _check_labels(task, source)
        planned = _destinations(task, source, _ending(task, source), source.frames)
        _refuse_in_the_way(task, source, {f"{task.variant}/{name}" for name in planned.values()} - kept)

    (root / WORK / "staging").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root / WORK / "staging") as folder:
        stem = "####" if _is_images(task, source) else "take"
        staged = Path(folder, "take", stem + _ending(task, source))
        manifest = _render(task, source, staged, progress)
        files, record = _gather(task, source, staged, manifest)
        _refuse_in_the_way(task, source, set(files) - kept)
        for name in set(old["files"]) - kept:
            (root / name).unlink(missing_ok=True)
        # The record goes first: after a kill, it tells a rerun which files are the batch's own.
        sizes = {name: _size(root / name if name in kept else file) for name, file in files.items()}
        record = {**record, "signature": signature, "files": sizes}
        write_document(record_file, VERSION, record)
        for name, file in files.items():
            if name not in kept:
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, root / name)
    return {**record, "kept": False}


def _signature(task: BatchTask, source: Source | None) -> str:
    """Changes with anything that changes the take."""
    settings = {name: value for name, value in asdict(task).items() if name not in _NOT_OF_THE_RESULT}
    files = [Path(label) for labels in task.item.labels.values() for label, _ in labels]
    files += [Path(name) for name in (task.look.anchor, task.look.models) if Path(name).is_file()]
    if source is None or source.given_shot:
        files.append(
            source.given_shot.folder / INDEX if source and source.given_shot else Path(task.item.source)
        )
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    preset = task.preset and load_preset(task.preset)
    weather = preset and (preset.settings, preset.stack)
    return key_of(settings, weather, stamps, source and source.footage.fingerprint)


def _ending(task: BatchTask, source: Source | None) -> str:
    if task.format:
        return f".{task.format}"
    own = source.footage.files[0].suffix.lower() if source else ""
    if own in WRITTEN_TYPES or own in MOVIE_FORMATS:
        return own
    return ".png" if own in IMAGE_SUFFIXES else ".mp4"


def _is_images(task: BatchTask, source: Source | None) -> bool:
    return _ending(task, source) in IMAGE_SUFFIXES


def _frame_files(source: Source | None) -> dict[int, Path]:
    """Empty for a movie."""
    if not source or source.footage.files[0].suffix.lower() not in IMAGE_SUFFIXES:
        return {}
    return dict(zip(source.footage.frames, source.footage.files, strict=True))


def _destinations(task: BatchTask, source: Source | None, ending: str, frames: range) -> dict[int, str]:
    """Where each frame goes in the variant's folder. Frames that were files keep their names."""
    if ending not in IMAGE_SUFFIXES:
        return {frames[0]: f"{task.item.name}{ending}"}
    names = {
        number: file.name if file.suffix.lower() == ending else f"{file.stem}{ending}"
        for number, file in _frame_files(source).items()
    }
    stem = Path(task.item.name).name
    return {n: f"{task.item.frames_folder}/{names.get(n, f'{stem}.{n:04d}{ending}')}" for n in frames}


def _check_labels(task: BatchTask, source: Source) -> None:
    if task.item.labels and not _is_images(task, source):
        raise WCrafterError(f"Labels need frames as image files, not a .{task.format} movie.")
    for label, _ in (pair for labels in task.item.labels.values() for pair in labels):
        if Path(label).suffix.lower() in IMAGE_SUFFIXES:
            size = open_footage(Path(label)).size
            if size != source.footage.size:
                raise WCrafterError(
                    "The label {} is {}x{} but its frame is {}x{} when upright, so they do not align.".format(
                        label, *size, *source.footage.size
                    )
                )


def _render(task: BatchTask, source: Source | None, staged: Path, progress: Progress) -> dict[str, Any]:
    if source is None:
        return render_blend(task, staged, progress)
    preset = load_preset(task.preset or "").overridden(parse_settings(task.settings))
    take = Take(staged, task.engine, task.look, notes={"preset": task.preset, "set": task.settings})
    make_passes = simulated(source, preset, task.seed or 0)

    def solved_beside_the_output(_: Path, progress: Progress) -> list[Passes]:
        with _of_the_shot():
            return make_passes(Path(task.output, WORK, "shots"), progress)

    return write_take(take, source, solved_beside_the_output, progress)


def _gather(
    task: BatchTask, source: Source | None, staged: Path, manifest: dict[str, Any]
) -> tuple[dict[str, Path], dict[str, Any]]:
    """The staged files by their place in the output folder, and what the summary says of them."""
    root, frames = Path(task.output), parse_frames(manifest["frames"])
    shots, frame_files = (manifest, *manifest["after_cuts"]), _frame_files(source)
    drift = {number: moved for shot in shots for number, moved in shot["details"].get("drift", {}).items()}
    files: dict[str, Path] = {}
    placed, drifted, unlabelled = {}, {}, 0
    for number, name in _destinations(task, source, staged.suffix, frames).items():
        labels = task.item.labels.get(frame_files[number].name, []) if frame_files else []
        # The physical engine moves no pixel. A generated frame that was not measured cannot be trusted.
        moved = drift.get(str(number), float(manifest["engine"] != "physical"))
        folder = task.variant
        if labels and moved > task.max_drift:
            folder, drifted[name] = f"{SET_ASIDE}/{task.variant}", moved
        unlabelled += bool(task.item.labels and not labels)
        for label, place in labels:
            files[f"{folder}/{place}"] = Path(shutil.copyfile(label, staged.parent.parent / str(len(files))))
        placed[number] = f"{folder}/{name}"
        files[placed[number]] = staged.with_name(staged.name.replace("####", f"{number:04d}"))

    staged_manifest, manifest_name = Path(manifest["manifest"]), f"manifests/{task.title}.json"
    extras, extras_name = staged_manifest.with_suffix(".files"), f"manifests/{task.title}.files"
    files |= {
        f"{extras_name}/{f.relative_to(extras).as_posix()}": f for f in extras.rglob("*") if f.is_file()
    }
    first = root / placed[frames[0]]
    manifest = relocated(manifest, extras, root / extras_name) | {
        "output": str(first.parent if len(placed) > 1 else first),
        "manifest": str(root / manifest_name),
        "set_aside": drifted,
    }
    write_document(staged_manifest, manifest["version"], manifest)
    files[manifest_name] = staged_manifest

    return files, {
        **{key: manifest[key] for key in ("engine", "engine_reason", "warnings", "set_aside", "footage")},
        "frames": len(frames),
        "unlabelled": unlabelled,
        "manifest": manifest_name,
        "range": manifest["frames"],
        "samples": [placed[number] for number in spread(range(frames[0], max(placed) + 1), COLUMNS)],
    }


def _refuse_in_the_way(task: BatchTask, source: Source | None, names: Iterable[str]) -> None:
    labels = {Path(label).resolve() for labels in task.item.labels.values() for label, _ in labels}
    for path in filter(Path.exists, (Path(task.output, name) for name in sorted(names))):
        if path.resolve() in labels or (source and source.footage.holds(path)):
            raise WCrafterError(f"{path} is the footage or its label, which is never overwritten.")
        if not task.overwrite:
            raise WCrafterError(
                f"{path} exists, and is not what this footage and these settings made. "
                "Move it away, or pass --overwrite."
            )


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
