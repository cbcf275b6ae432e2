"""Running a TakeSpec: the frames that an engine renders from passes, with their manifest."""

import json
import time
from collections.abc import Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.base.stage_clock import StageClock
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.protocol import MAX_ANCHORS

from ..base.staging import staged
from ..engines.base import Rendered, Rendering
from ..engines.choice import check_engine, choose_engine, diffusion_engine, engine_named, long_take_warning
from ..media import Footage, open_layers, open_output, output_files
from ..media.bars import without_bars
from ..media.remembered import remembering
from .bars import of_the_picture, within_bars
from .checks import CheckedTake, Warn, check_outputs, check_request, refuse_cuts_for_an_anchor, unheard
from .earlier_takes import make_way
from .manifests import Manifest, extras_folder, make_manifest, manifest_path, plain, read_manifest, relocated
from .matching import matched, matched_look
from .sources import open_source
from .spec import TakeSpec


def run(spec: TakeSpec, progress: Progress = unreported, warn: Warn = unheard) -> Manifest:
    """Check the take and render it. `warn` hears of what is known before the long work."""
    source = open_source(spec)
    with suppress(WCrafterError):
        if (
            spec.job
            and (manifest := read_manifest(manifest_path(spec.output, source.frames))).get("job") == spec.job
        ):
            return manifest  # the last server died as this very job ended
    take = check_request(spec, source)
    overwrite = check_outputs(spec, source)
    check_engine(spec.engine, spec.look)
    for warning in take.timeline.warnings:
        warn(warning)
    return _write(take, overwrite, StageClock(progress), warn)


def run_anchors(spec: TakeSpec, count: int, progress: Progress = unreported) -> dict[str, Any]:
    """First frames to approve, in the folder `spec.output`."""
    take = check_request(replace(spec, engine="physical"), open_source(spec))  # they need no video model
    if not 1 <= count <= MAX_ANCHORS:
        raise WCrafterError(f"From 1 to {MAX_ANCHORS} anchors are made at a time, not {count}.")
    check_engine("diffusion", spec.look, video=False)
    with take.source.cache_group() as cache:
        parts = replace(take, spec=spec).passes(cache, progress, unheard)
        refuse_cuts_for_an_anchor(parts)
        footage, look = take.source.footage, matched_look(spec.look, parts[0])
        rendering = _directed(Rendering(footage, parts[0], look, False, cache, spec.output, progress))
        rendering.warnings.extend(take.timeline.warnings)
        return plain(diffusion_engine().make_anchors(rendering, spec.output, count))


def _write(take: CheckedTake, overwrite: bool, clock: StageClock, warn: Warn) -> Manifest:
    spec, footage, frames, began_at = take.spec, take.source.footage, take.source.frames, time.monotonic()
    manifest_file = manifest_path(spec.output, frames)
    with ExitStack() as stack:
        cache = stack.enter_context(take.source.cache_group())
        # The manifest arrives last, and so vouches for a whole take.
        folder = stack.enter_context(staged(manifest_file, overwrite, lambda: make_way(spec, frames)))
        output = stack.enter_context(open_output(folder / spec.output.name, footage, frames))
        layers = None
        if spec.layers:
            layers_folder = stack.enter_context(staged(output_files(spec.layers, frames)[-1], overwrite))
            layers = stack.enter_context(open_layers(layers_folder / spec.layers.name, footage, frames))
        parts = take.passes(cache, clock, warn)
        depths = [each.shot.report.depth_source for each in parts]
        whole_shots = all(each.frames == each.shot.frames for each in parts)
        engine, reason = choose_engine(spec.engine, spec.look, depths, whole_shots)
        if warning := long_take_warning(engine, spec.look, len(frames)):
            warn(warning)
        extras = folder / extras_folder(manifest_file).name
        plate = remembering(footage) if engine == "physical" and len(frames) == 1 else footage
        look = spec.look if engine == "physical" else matched_look(spec.look, parts[0])
        whole = Rendering(plate, parts[0], look, bool(layers), cache, extras, clock)
        renderings = [_directed(each) for each in _by_shot(whole, parts)]
        for frame in stack.enter_context(closing(_rendered(engine, renderings, plate))):
            output.write(frame.number, frame.pixels, frame.alpha)
            if layers:
                layers.write(frame.number, frame.layers)
        clock("Finishing", 1)
        seconds = {**clock.seconds, "total": time.monotonic() - began_at}
        manifest = make_manifest(
            spec, take.source, of_the_picture(parts[0]), renderings, engine, reason, seconds
        )
        manifest = relocated(manifest, folder, manifest_file.parent)
        (folder / manifest_file.name).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    return manifest


def _by_shot(whole: Rendering, parts: list[Passes]) -> list[Rendering]:
    if len(parts) == 1:
        return [whole]
    if whole.look.anchor:
        refuse_cuts_for_an_anchor(parts)

    def of(passes: Passes) -> Rendering:
        span = format_frames(passes.frames)
        return replace(
            whole,
            passes=passes,
            extras=whole.extras / span,
            progress=lambda stage, done: whole.progress(f"{stage} {span}", done),
            record={},
            warnings=[],
        )

    return [of(passes) for passes in parts]


def _directed(rendering: Rendering) -> Rendering:
    """As an engine is to have it: without bars, and matched."""
    footage = without_bars(rendering.footage, rendering.passes.shot.bars)
    return replace(rendering, footage=footage, passes=matched(footage, of_the_picture(rendering.passes)))


def _rendered(engine: str, renderings: list[Rendering], plate: Footage) -> Generator[Rendered]:
    for rendering in renderings:
        pictures, bars = engine_named(engine).render(rendering), rendering.footage.bars
        yield from within_bars(pictures, plate, rendering.passes.frames, bars) if bars else pictures
