"""A batch's contact sheet: each shot over its takes, or an even sample of them where there are many."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.sequences import IMAGE_SUFFIXES

from ..media import Footage, open_footage
from ..media.contact_sheet import Row, contact_sheet, spread
from ..media.sequence import open_sequence
from .plan import BatchPlan, BatchTask

COLUMNS = 4
MAX_SHOTS = 12
MAX_VARIANTS = 6


def write_sheet(plan: BatchPlan, records: dict[str, dict[str, Any]], path: Path) -> None:
    """`records` are those of the takes that are there, by their titles."""
    shots = [done for tasks in plan.tasks if (done := [task for task in tasks if task.title in records])]
    rows = [row for tasks in _sample(shots, MAX_SHOTS) for row in _rows(tasks, records)]
    contact_sheet(path, rows, columns=COLUMNS, cell_width=400)


def _rows(tasks: list[BatchTask], records: dict[str, dict[str, Any]]) -> Iterator[Row]:
    first, name = records[tasks[0].title], tasks[0].item.name
    footage = open_footage(Path(first["footage"]), colour_space=first["colour_space"])
    tasks = _sample(tasks, COLUMNS - 1 if tasks[0].item.is_still else MAX_VARIANTS)
    samples = [[task.root / file for file in records[task.title]["samples"]] for task in tasks]
    if tasks[0].item.is_still:
        label = "  |  ".join([Path(name).name, *(task.variant for task in tasks)])
        yield Row(label, _as_footage([*footage.files, *(files[0] for files in samples)]))
        return
    yield Row(name, footage, parse_frames(first["range"]))
    for task, files in zip(tasks, samples, strict=True):
        yield Row(f"    {task.variant}", _as_footage(files))


def _as_footage(files: list[Path]) -> Footage:
    if files[0].suffix.lower() in IMAGE_SUFFIXES:
        return open_sequence(files[0], range(1, len(files) + 1), files, None)
    return open_footage(files[0])


def _sample(items: list[Any], count: int) -> list[Any]:
    return [items[index] for index in spread(range(len(items)), count)]
