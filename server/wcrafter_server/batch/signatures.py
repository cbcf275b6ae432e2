"""What tells a rerun whether a take that is there is the one that the job file asks for."""

from dataclasses import replace
from pathlib import Path

from wcrafter_addon.core.base.digests import file_digest, key_of
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.base.sequences import frame_files, sequence_of
from wcrafter_addon.core.presets import Preset, load_preset, parse_settings
from wcrafter_addon.core.shot.report import DepthSource
from wcrafter_addon.core.weather.controls import SKY_IMAGE
from wcrafter_addon.core.weather.match import read_match

from ..base.cache import remembered_digest
from ..engines.choice import engine_recipe
from ..pipeline.solves import source_key
from ..pipeline.sources import Source
from ..solve import chosen_solver
from .plan import BatchTask


def signature_of(task: BatchTask, source: Source | None, progress: Progress) -> str:
    """Changes with anything that changes the take, but not with where its files lie. None is a .blend."""
    spec, weather = task.spec, task.spec.weather
    assert weather
    preset = weather.preset and load_preset(weather.preset)
    labels = [label for labels in task.item.labels.values() for label, _ in labels]
    sky_image = (preset or Preset()).overridden(parse_settings(weather.set or [])).sky_image
    assignments = weather.set and [each for each in weather.set if not each.startswith(f"{SKY_IMAGE}=")]
    files = map(
        Path, [*labels, sky_image, spec.look.anchor, spec.look.models, "" if source else task.item.source]
    )
    regions = preset.regions if preset else ()
    drawn = [Path(region.mask) for region in regions if region.is_drawn]
    masks = [file for path in drawn for file in frame_files(sequence_of(path)).values() or [path]]
    return key_of(
        release(),
        source and source_key(source, progress),
        [_digest(file) for file in (*files, *masks) if file.is_file()],
        [replace(region, mask="" if region.is_drawn else region.mask).to_json() for region in regions],
        preset
        and ({name: each for name, each in preset.settings.items() if name != SKY_IMAGE}, preset.stack),
        vars(replace(weather, preset=None, set=assignments, match=None)),
        weather.match and vars(read_match(Path(weather.match))),
        vars(replace(spec.reading, fetch=True)),
        vars(replace(spec.look, anchor="", models=Path(spec.look.models).name)),
        engine_recipe(
            spec.engine, spec.look, _depth_source(source), not source or source.frames == source.all_frames
        ),
        (task.format, task.scene, task.max_drift, sorted(task.imposed), task.imposed and spec.engine),
    )


def _digest(file: Path) -> str:
    return remembered_digest([file], "whole", lambda: file_digest(file))


def _depth_source(source: Source | None) -> DepthSource:
    """As far as it decides the engine."""
    if source is None:
        return "blender"
    if source.shot:
        return source.shot.report.depth_source
    return "da3" if chosen_solver(source.options.solver) == "da3" else "measured"
