"""A job file as a list of tasks: one for each shot in each variant of the weather."""

import itertools
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import TypeAdapter

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.outputs import refuse_inside_cache
from wcrafter_addon.core.presets import checked_setting, load_preset, preset_names
from wcrafter_addon.core.protocol import (
    DEFAULT_PRESET,
    MAX_SEED,
    WeatherOptions,
)
from wcrafter_addon.core.weather.controls import SKY_IMAGE

from ..pipeline.spec import TakeSpec
from .items import Item, absolute, find_items
from .job_file import JobFile, ShotEntry, read_job_file

WORK = ".batch"  # in the output folder: the solved shots, a record of each take, and staging
MAX_VARIANTS = 10_000
MAX_TASKS = 2_000_000


@dataclass(frozen=True, slots=True)
class BatchTask:
    item: Item
    variant: str
    spec: TakeSpec  # its output is the batch's folder, until the take is staged
    format: str | None
    scene: str | None
    max_drift: float
    blender: str | None
    overwrite: bool
    imposed: tuple[str, ...] = ()  # of a .blend file's engine and look, what the job file replaces

    @property
    def root(self) -> Path:
        return self.spec.output

    def to_json(self) -> dict[str, Any]:
        return dict(_TASKS.dump_python(self, mode="json"))

    @staticmethod
    def from_json(content: dict[str, Any]) -> "BatchTask":
        return _TASKS.validate_python(content)

    @property
    def title(self) -> str:
        return f"{self.variant}/{self.item.name}"

    @property
    def is_blend(self) -> bool:
        return self.item.source.lower().endswith(".blend")


_TASKS = TypeAdapter(BatchTask)


@dataclass(frozen=True)
class BatchPlan:
    output: Path
    tasks: list[list[BatchTask]]  # by shot
    overwrite: bool

    @property
    def task_count(self) -> int:
        return sum(map(len, self.tasks))


def read_plan(path: Path, overwrite: bool = False, recognition: bool = True) -> BatchPlan:
    """A mistake in the file stops the batch here. A missing or bad shot does not: its tasks fail."""
    base = path.absolute().parent
    job = _with_absolute_paths(read_job_file(path), base)
    output = Path(job.output)
    refuse_inside_cache(output)
    try:
        variants = math.prod(len(axis or [None]) for axis in (job.presets, job.seeds, *job.sweep.values()))
        items = [(entry, item) for entry in job.shots for item in find_items(entry, base, output)]
        if variants > MAX_VARIANTS or variants * len(items) > MAX_TASKS:
            raise WCrafterError(
                f"{len(items):,} shots by {variants:,} variants are too many. "
                f"A batch takes up to {MAX_VARIANTS:,} variants and {MAX_TASKS:,} takes."
            )
        for preset in job.presets or []:
            load_preset(preset)
        for _, item in items:
            name = PureWindowsPath(item.name)
            if name.anchor or ".." in name.parts or not name.parts:
                raise WCrafterError(f"The name {item.name!r} leads out of the output folder.")
        _refuse_repeats((item.name for _, item in items), "shots", "Give one a `name`.")
        tasks = [_tasks(job, entry, item, base, overwrite, recognition) for entry, item in items]
        _refuse_repeats((task.variant for task in tasks[0]), "variants", "Is a value listed twice?")
    except WCrafterError as error:
        raise error.about(path) from None
    return BatchPlan(output, sorted(tasks, key=lambda shot: shot[0].is_blend), overwrite)


def _with_absolute_paths(job: JobFile, base: Path) -> JobFile:
    def file_or_name(text: str) -> str:
        return str(absolute(base, text)) if text and absolute(base, text).is_file() else text

    presets = job.presets and [name if name in preset_names() else file_or_name(name) for name in job.presets]
    anchor = job.look.anchor and str(absolute(base, job.look.anchor))
    changes = {
        "output": str(absolute(base, job.output).resolve()),
        "presets": presets,
        "look": replace(job.look, models=file_or_name(job.look.models), anchor=anchor),
        "blender": job.blender and file_or_name(job.blender),
    }
    return job.model_copy(update=changes)


def _tasks(
    job: JobFile, entry: ShotEntry, item: Item, base: Path, overwrite: bool, recognition: bool
) -> list[BatchTask]:
    if entry.frames:
        parse_frames(entry.frames)
    if SKY_IMAGE in job.sweep:
        raise WCrafterError(f"{SKY_IMAGE} cannot be swept. List a preset for each image.")
    output = Path(job.output)
    reading = entry.reading(job) if recognition else replace(entry.reading(job), recognition=False)
    solves = output / WORK / "shots"
    spec = TakeSpec(
        Path(item.source), output, None, reading, job.engine, job.look, solves=solves, in_batch=True
    )
    template = BatchTask(
        item, "", spec, entry.format or job.format, entry.scene, job.max_drift, job.blender, overwrite
    )
    if template.is_blend:
        template = replace(template, imposed=(*job.model_fields_set & {"engine"}, *job.look_names))
    presets: list[str | None] = [*(job.presets or ())] or [None if template.is_blend else DEFAULT_PRESET]
    seeds: list[int | None] = [*(job.seeds or ())] or [None if template.is_blend else 0]
    match = str(absolute(base, named)) if (named := entry.match or job.match) else None
    tasks = []
    for preset, seed, *values in itertools.product(presets, seeds, *job.sweep.values()):
        swept = dict(zip(job.sweep, values, strict=True))
        words = [Path(preset).stem if preset else "as-saved", *([] if seed is None else [f"seed={seed}"])]
        variant = "_".join(words + _assignments(swept, base)).replace(":", "@")
        if item.is_still and seed is not None:
            # With one seed, every image of a dataset would show a network the same flakes.
            seed = zlib.crc32(f"{seed} {item.name}".encode(errors="replace")) & MAX_SEED
        weather = WeatherOptions(
            preset,
            _assignments({**job.set, **entry.set, **swept}, base),
            seed,
            entry.frames,
            match,
            entry.heading,
        )
        tasks.append(replace(template, variant=variant, spec=replace(spec, weather=weather)))
    return tasks


def _assignments(values: Mapping[str, Any], base: Path) -> list[str]:
    texts = []
    for name, value in values.items():
        setting = checked_setting(name, value, base)
        if isinstance(setting, dict):
            texts.append(f"{name}={','.join(f'{frame}:{key:.15g}' for frame, key in setting.items())}")
        else:
            texts.append(f"{name}={setting if isinstance(setting, str) else format(setting, '.15g')}")
    return texts


def _refuse_repeats(names: Iterable[str], what: str, advice: str) -> None:
    """Case is ignored, as the disks of Windows and macOS ignore it."""
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise WCrafterError(f"{count} {what} would be written as {name!r}. {advice}")
