"""A take: the frames that an engine renders from passes, with their manifest."""

import json
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from wcrafter_addon.core.baked import open_passes
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import refuse_existing
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.stage_clock import StageClock
from wcrafter_addon.core.passes import Passes, simulate_passes
from wcrafter_addon.core.presets import Preset
from wcrafter_addon.core.protocol import AnchorRequest, DiffusionOptions, EngineName, RenderRequest

from ..base.cache import leased, refuse_inside_cache
from ..base.staging import staged, was_cut_short
from ..engines.base import Rendered, Rendering
from ..engines.choice import check_engine, choose_engine, diffusion_engine, engine_named
from ..media import check_output, open_layers, open_output, output_files
from ..media.remembered import remembering
from .manifests import Manifest, make_manifest, manifest_path, plain, read_manifest, relocated
from .sources import Source, overlap, source_of

MAX_ANCHORS = 16

# Takes the footage's cache folder and gives the passes of each shot between its cuts.
# It may solve, so it is called only once all that can be checked has been.
PassesMaker = Callable[[Path, Progress], list[Passes]]


@dataclass(frozen=True)
class Take:
    output: Path
    engine: EngineName = "auto"
    look: DiffusionOptions = field(default_factory=DiffusionOptions)
    layers: Path | None = None
    overwrite: bool = False
    notes: dict[str, Any] = field(default_factory=dict)  # for the manifest


def simulated(source: Source, preset: Preset, seed: int) -> PassesMaker:
    timeline = preset.timeline(source.all_frames, seed)
    return lambda solves, progress: [
        simulate_passes(shot, timeline, overlap(shot.frames, source.frames))
        for shot in source.shots(solves, progress)
    ]


def render_take(request: RenderRequest, progress: Progress, job_id: str = "") -> Manifest:
    """Render finished passes."""
    passes, output = open_passes(Path(request.passes)), Path(request.output)
    with suppress(WCrafterError):
        manifest = read_manifest(manifest_path(output, passes.frames))
        if manifest.get("job") == job_id:  # the last server died as this very job ended
            return manifest
    layers = Path(request.layers) if request.layers else None
    notes = {"job": job_id} if job_id else {}
    take = Take(output, request.engine, request.look, layers, request.overwrite, notes)
    source = source_of(passes.shot, passes.frames, request.colour_space)
    return write_take(take, source, lambda *_: [passes], progress)


def write_take(take: Take, source: Source, make_passes: PassesMaker, progress: Progress) -> Manifest:
    footage, frames, began_at = source.footage, source.frames, time.monotonic()
    overwrite = _check(take, source)
    manifest_file, clock = manifest_path(take.output, frames), StageClock(progress)
    with ExitStack() as stack:
        cache = stack.enter_context(leased(footage.fingerprint))
        # The manifest arrives last, and so vouches for a whole take.
        folder = stack.enter_context(staged(manifest_file, overwrite))
        output = stack.enter_context(open_output(folder / take.output.name, footage, frames))
        layers = None
        if take.layers:
            layers_folder = stack.enter_context(staged(output_files(take.layers, frames)[-1], overwrite))
            layers = stack.enter_context(open_layers(layers_folder / take.layers.name, footage, frames))
        parts = make_passes(cache, clock)
        engine, reason = choose_engine(take.engine, take.look, [passes.shot for passes in parts])
        extras = folder / manifest_file.with_suffix(".files").name
        plate = remembering(footage) if engine == "physical" and len(frames) == 1 else footage
        renderings = _by_shot(
            Rendering(plate, parts[0], take.look, bool(layers), cache, extras, clock), parts
        )
        for frame in stack.enter_context(closing(_rendered(engine, renderings))):
            output.write(frame.number, frame.pixels, frame.alpha)
            if layers:
                layers.write(frame.number, frame.layers)
        clock("Finishing", 1)
        seconds = {**clock.seconds, "total": time.monotonic() - began_at}
        manifest = make_manifest(
            take.output,
            source,
            renderings,
            layers=take.layers and take.layers.absolute(),
            engine=engine,
            engine_reason=reason,
            seconds={stage: round(spent, 3) for stage, spent in seconds.items()},
            **take.notes,
        )
        if take.engine == "auto" and engine == "physical" and take.look != DiffusionOptions():
            manifest["warnings"].append(
                "The look's settings are for the diffusion engine, and were not used."
            )
        manifest = relocated(manifest, folder, manifest_file.parent)
        (folder / manifest_file.name).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    return manifest


def _check(take: Take, source: Source) -> bool:
    """Refuse what can be refused before any long work. Returns whether files may be replaced."""
    manifest_file = manifest_path(take.output, source.frames)
    overwrite = take.overwrite or was_cut_short(manifest_file)
    refuse_inside_cache(take.output)
    files = check_output(take.output, source.footage, source.frames, overwrite=overwrite)
    if take.layers:
        refuse_inside_cache(take.layers)
        layers = check_output(take.layers, source.footage, source.frames, overwrite=overwrite, layers=True)
        if layers[0].resolve() == files[0].resolve():
            raise WCrafterError(f"The frames and the layers cannot both be written to {take.layers}.")
    refuse_existing(manifest_file, overwrite)
    check_engine(take.engine, take.look)
    return overwrite


def _by_shot(whole: Rendering, parts: list[Passes]) -> list[Rendering]:
    if len(parts) == 1:
        return [whole]
    if whole.look.anchor:
        raise _not_across_cuts(parts)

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


def _rendered(engine: str, renderings: list[Rendering]) -> Generator[Rendered]:
    for rendering in renderings:
        yield from engine_named(engine).render(rendering)


def anchor_take(request: AnchorRequest, progress: Progress) -> dict[str, Any]:
    passes = open_passes(Path(request.passes))
    source = source_of(passes.shot, passes.frames, request.colour_space)
    return write_anchors(
        Path(request.folder), request.count, request.look, source, lambda *_: [passes], progress
    )


def write_anchors(
    folder: Path,
    count: int,
    look: DiffusionOptions,
    source: Source,
    make_passes: PassesMaker,
    progress: Progress,
) -> dict[str, Any]:
    refuse_inside_cache(folder)
    if not 1 <= count <= MAX_ANCHORS:
        raise WCrafterError(f"From 1 to {MAX_ANCHORS} anchors are made at a time, not {count}.")
    check_engine("diffusion", look, video=False)
    with leased(source.footage.fingerprint) as cache:
        parts = make_passes(cache, progress)
        if len(parts) > 1:
            raise _not_across_cuts(parts)
        rendering = Rendering(source.footage, parts[0], look, False, cache, folder, progress)
        return plain(diffusion_engine().make_anchors(rendering, folder, count))


def _not_across_cuts(parts: list[Passes]) -> WCrafterError:
    spans = ", ".join(format_frames(passes.frames) for passes in parts)
    return WCrafterError(
        f"An anchor is for one shot, and the footage has cuts. Give --frames one of: {spans}."
    )
