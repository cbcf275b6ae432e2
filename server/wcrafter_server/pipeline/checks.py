"""All that is refused or warned of before any long work, whichever interface asked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames, overlap
from wcrafter_addon.core.base.outputs import refuse_existing, refuse_footage, refuse_inside_cache
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.field.stack import operators_named
from wcrafter_addon.core.passes import Passes, simulate_passes
from wcrafter_addon.core.presets import timeline_of
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.weather.timeline import Timeline

from ..base.staging import was_cut_short
from ..engines.choice import check_look, may_hold_torch
from ..media import check_output
from ..media.sky_image import open_sky_image
from .classes import as_asked, settle_recognition
from .earlier_takes import stale_extras
from .manifests import manifest_path
from .region_masks import with_region_masks
from .solves import shots_of
from .sources import Source
from .spec import TakeSpec

Warn = Callable[[str], None]


def unheard(warning: str) -> None:
    """The Warn of callers who read the manifest instead."""


@dataclass(frozen=True)
class CheckedTake:
    spec: TakeSpec
    source: Source
    timeline: Timeline

    def passes(self, cache: Path, progress: Progress, warn: Warn) -> list[Passes]:
        """Of each shot between the footage's cuts. This may solve, and recognise."""
        source, lacks = settle_recognition(self.spec, self.source, progress)
        apart = not source.shot and may_hold_torch(self.spec.engine, self.spec.look)
        parts = (
            [source.passes]
            if source.passes
            else [
                simulate_passes(shot, self.timeline, overlap(shot.frames, source.frames))
                for shot in shots_of(source, self.spec.solves or cache, progress, warn, apart)
            ]
        )
        # The particles stay those of the shot as it was given, as they must for passes that Blender baked.
        parts = [replace(each, shot=as_asked(each.shot, source, lacks, cache, progress)) for each in parts]
        _refuse_unknown_subjects(self.timeline, [each.shot for each in parts])
        return parts


def _refuse_unknown_subjects(timeline: Timeline, shots: list[Shot]) -> None:
    for wanted in filter(None, (region.subject for region in timeline.regions)):
        found = (shot.classes(frame) for shot in shots for frame in shot.frames)
        if not any(wanted in dict(classes.subjects) for classes in found if classes):
            raise WCrafterError(
                f"A region is of subject {wanted}, which the shot does not have. Blender's Analysis view "
                "shows the subjects' numbers. Without recognition there are none."
            )


def check_request(spec: TakeSpec, source: Source) -> CheckedTake:
    """What would be wrong on any machine and with any output."""
    refuse_inside_cache(spec.output)
    check_look(spec.engine, spec.look)
    if source.passes:
        timeline = source.passes.timeline
    else:
        assert spec.weather
        timeline = timeline_of(spec.weather, source.all_frames)
        operators_named(timeline.stack)
        timeline = with_region_masks(timeline, source.frames, source.footage.size)
    open_sky_image(timeline.sky_image)
    return CheckedTake(spec, source, timeline)


def check_outputs(spec: TakeSpec, source: Source) -> bool:
    """Returns whether files may be replaced."""
    manifest_file = manifest_path(spec.output, source.frames)
    overwrite = spec.overwrite or was_cut_short(manifest_file)
    files = check_output(spec.output, source.footage, source.frames, overwrite=overwrite)
    if spec.layers:
        refuse_inside_cache(spec.layers)
        layers = check_output(spec.layers, source.footage, source.frames, overwrite=overwrite, layers=True)
        if layers[0].resolve() == files[0].resolve():
            raise WCrafterError(f"The frames and the layers cannot both be written to {spec.layers}.")
    beside = [manifest_file, *stale_extras(spec, source.frames)]
    refuse_footage(beside, source.footage.files)
    for file in beside:
        refuse_existing(file, overwrite)
    return overwrite


def refuse_cuts_for_an_anchor(parts: list[Passes]) -> None:
    if len(parts) > 1:
        spans = ", ".join(format_frames(passes.frames) for passes in parts)
        raise WCrafterError(
            f"An anchor is for one shot, and the footage has cuts. Give --frames one of: {spans}."
        )
