"""One task of a batch: render into a staging folder, then deliver the frames and their labels."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wcrafter_addon.core.base.errors import EXPECTED, WCrafterError, describe
from wcrafter_addon.core.base.files import read_document, write_document
from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.outputs import refuse_footage
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.base.sequences import IMAGE_SUFFIXES

from ..base.staging import kept_on_failure, refuse_busy
from ..media import open_footage
from ..media.contact_sheet import spread
from ..media.images import WRITTEN_TYPES
from ..media.movie_writer import MOVIE_FORMATS
from ..pipeline.checks import check_request
from ..pipeline.manifests import extras_folder, relocated
from ..pipeline.sources import BadSource, Source, of_the_source, open_source
from ..pipeline.takes import run
from ..recognise import is_wanted, obstacle
from .blend import check_blend, render_blend
from .plan import WORK, BatchPlan, BatchTask
from .runners import Outcome, failure
from .sheet import COLUMNS
from .signatures import signature_of

VERSION = 1
SET_ASIDE = "set-aside"


def outcome_of(task: dict[str, Any], progress: Progress) -> Outcome:
    """What a worker is called with."""
    try:
        record = run_task(BatchTask.from_json(task), progress)
    except BadSource as error:
        return failure("bad_shot", error.message)
    return {"state": "done", "result": {key: value for key, value in record.items() if key != "files"}}


def foreseen_failures(plan: BatchPlan) -> dict[str, str]:
    """By title, why takes would fail. Footage is opened, but nothing is solved, downloaded or written."""
    failures: dict[str, str] = {}
    obstacle_to = cache(lambda fetch: obstacle(fetch, unreported, dry_run=True))
    for tasks in plan.tasks:
        try:
            source = _open(tasks[0])
            lacks_classes = source and not (source.shot and source.shot.is_recognised)
            reading = tasks[0].spec.reading
            if lacks_classes and is_wanted(reading) and (cause := obstacle_to(reading.fetch)):
                raise WCrafterError.coded("would_not_match", cause=cause)
        except EXPECTED as error:
            failures |= {task.title: str(describe(error)) for task in tasks}
            continue
        for task in tasks:
            try:
                if source:
                    check_request(task.spec, source)
            except WCrafterError as error:
                failures[task.title] = str(error)
    return failures


@of_the_source()
def _open(task: BatchTask) -> Source | None:
    """None for a .blend file."""
    if task.item.error:
        raise WCrafterError(task.item.error)
    if task.is_blend:
        check_blend(task)
        return None
    source = open_source(task.spec)
    _check_labels(task, source)
    return source


def run_task(task: BatchTask, progress: Progress) -> dict[str, Any]:
    """Returns the take's record, with "kept" true if it was there already."""
    root, source = task.root, _open(task)
    signature, record_file = (
        signature_of(task, source, progress),
        root / WORK / "records" / f"{task.title}.json",
    )
    old = read_document(record_file, VERSION, "batch record") if record_file.exists() else {"files": {}}
    intact = {name for name, size in old["files"].items() if _size(root / name) == size}
    is_current = old.get("signature") == signature
    if is_current and intact == set(old["files"]):
        return {**old, "kept": True}
    kept = intact if is_current else set()
    _refuse_in_the_way(task, source, set(old["files"]) - kept)
    if source:
        planned = _destinations(task, source, _ending(task, source), source.frames)
        _refuse_in_the_way(task, source, {f"{task.variant}/{name}" for name in planned.values()} - kept)

    (root / WORK / "staging").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root / WORK / "staging") as folder:
        stem = "####" if _is_images(task, source) else "take"
        staged = Path(folder, "take", stem + _ending(task, source))
        manifest = (
            run(replace(task.spec, output=staged), progress)
            if source
            else render_blend(task, staged, progress)
        )
        files, record = _gather(task, source, staged, manifest)
        # Taken again, since the render may have fetched weights that had no revision yet.
        signature = signature_of(task, source, progress) if task.spec.look.allow_download else signature
        sizes = {name: _size(root / name if name in kept else file) for name, file in files.items()}
        record = {**record, "signature": signature, "files": sizes}
        with kept_on_failure({staged.parent: root / task.title}):
            _refuse_in_the_way(task, source, set(files) - kept)
            refuse_busy(root / name for name in {*files, *old["files"]} - kept)
            for name in set(old["files"]) - kept:
                (root / name).unlink(missing_ok=True)
            # The record goes first: after a kill, it tells a rerun which files are the batch's own.
            write_document(record_file, VERSION, record)
            for name, file in files.items():
                if name not in kept:
                    (root / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(file, root / name)
    return {**record, "kept": False}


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


def _gather(
    task: BatchTask, source: Source | None, staged: Path, manifest: dict[str, Any]
) -> tuple[dict[str, Path], dict[str, Any]]:
    """The staged files by their place in the output folder, and what the summary says of them."""
    root, frames = task.root, parse_frames(manifest["frames"])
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
    extras, extras_name = extras_folder(staged_manifest), f"manifests/{task.title}.files"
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
        "colour_space": manifest["footage_options"]["colour_space"],
        "frames": len(frames),
        "unlabelled": unlabelled,
        "manifest": manifest_name,
        "range": manifest["frames"],
        "samples": [placed[number] for number in spread(range(frames[0], max(placed) + 1), COLUMNS)],
    }


def _refuse_in_the_way(task: BatchTask, source: Source | None, names: Iterable[str]) -> None:
    labels = {Path(label).resolve() for labels in task.item.labels.values() for label, _ in labels}
    paths = list(filter(Path.exists, (task.root / name for name in sorted(names))))
    refuse_footage(paths, source.footage.files if source else ())
    for path in paths:
        if path.resolve() in labels:
            raise WCrafterError(f"{path} is a label of the footage, which is never overwritten.")
        if not task.overwrite:
            raise WCrafterError(
                f"{path} exists, and is not what this footage and these settings made with this WCrafter. "
                "Move it away, or pass --overwrite."
            )


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
