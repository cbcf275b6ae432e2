"""A take: the frames that an engine renders from passes, with the manifest that says how they were made."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wcrafter_addon.core.errors import WCrafterError
from wcrafter_addon.core.files import read_document, refuse_existing
from wcrafter_addon.core.frames import format_frames
from wcrafter_addon.core.passes import Passes, open_passes, simulate_passes
from wcrafter_addon.core.presets import Preset
from wcrafter_addon.core.progress import Progress
from wcrafter_addon.core.protocol import AnchorRequest, EngineName, Look, RenderRequest
from wcrafter_addon.core.stages import StageClock

from . import release
from .cache import leased, refuse_inside_cache
from .engines.base import Rendering
from .engines.choice import check_engine, choose_engine, engine_named
from .media import check_output, open_layers, open_output, output_files
from .media.patterns import parse_pattern
from .sources import Source, source_of
from .staging import staged, was_cut_short

VERSION = 1
MAX_ANCHORS = 16

# Given the footage's cache folder. It is called only once the output has been checked, as it may solve.
PassesMaker = Callable[[Path, Progress], Passes]


@dataclass(frozen=True)
class Take:
    output: Path
    engine: EngineName = "auto"
    look: Look = field(default_factory=Look)
    layers: Path | None = None
    overwrite: bool = False
    notes: dict[str, Any] = field(default_factory=dict)  # for the manifest


def manifest_path(output: Path, frames: range) -> Path:
    """Ranges of one pattern each have their own, so that the machines of a farm do not collide."""
    pattern = parse_pattern(output)
    name = f"{pattern.before}{frames[0]:04d}-{frames[-1]:04d}{pattern.after}" if pattern else output.name
    return output.absolute().parent / f"{name}.json"


def simulated(source: Source, preset: Preset, seed: int) -> PassesMaker:
    def make_passes(cache: Path, progress: Progress) -> Passes:
        shot = source.shot(cache, progress)
        return simulate_passes(shot, preset.timeline(shot.frames, seed), source.frames)

    return make_passes


def render_take(request: RenderRequest, progress: Progress, job_id: str = "") -> dict[str, Any]:
    """Render finished passes, and return the manifest."""
    passes = open_passes(Path(request.passes))
    output = Path(request.output)
    with suppress(WCrafterError):
        manifest = read_document(manifest_path(output, passes.frames), VERSION, "manifest")
        if job_id and manifest.get("job") == job_id:  # the last server died as this very job ended
            return {"version": VERSION, **manifest}
    layers = Path(request.layers) if request.layers else None
    notes = {"job": job_id} if job_id else {}
    take = Take(output, request.engine, request.look, layers, request.overwrite, notes)
    return write_take(
        take, source_of(passes.shot, passes.frames, request.colour_space), lambda *_: passes, progress
    )


def write_take(take: Take, source: Source, make_passes: PassesMaker, progress: Progress) -> dict[str, Any]:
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
        passes = make_passes(cache, clock)
        engine, reason = choose_engine(take.engine, take.look, passes.shot)
        extras = folder / manifest_file.with_suffix(".files").name
        rendering = Rendering(footage, passes, take.look, bool(layers), cache, extras, clock)
        with closing(engine_named(engine).render(rendering)) as rendered:
            for frame in rendered:
                output.write(frame.number, frame.pixels, frame.alpha)
                if layers:
                    layers.write(frame.number, frame.layers)
        clock("Finishing", 1)
        manifest = relocated(_manifest(take, source, rendering, engine, reason), folder, manifest_file.parent)
        seconds = {**clock.seconds, "total": time.monotonic() - began_at}
        manifest["seconds"] = {stage: round(spent, 3) for stage, spent in seconds.items()}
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


def anchor_take(request: AnchorRequest, progress: Progress) -> dict[str, Any]:
    passes = open_passes(Path(request.passes))
    source = source_of(passes.shot, passes.frames, request.colour_space)
    return write_anchors(
        Path(request.folder), request.count, request.look, source, lambda *_: passes, progress
    )


def write_anchors(
    folder: Path, count: int, look: Look, source: Source, make_passes: PassesMaker, progress: Progress
) -> dict[str, Any]:
    refuse_inside_cache(folder)
    if not 1 <= count <= MAX_ANCHORS:
        raise WCrafterError(f"From 1 to {MAX_ANCHORS} anchors are made at a time, not {count}.")
    check_engine("diffusion", look, video=False)
    with leased(source.footage.fingerprint) as cache:
        rendering = Rendering(
            source.footage, make_passes(cache, progress), look, False, cache, folder, progress
        )
        anchors = engine_named("diffusion").make_anchors(rendering, folder, count)
    return _plain(anchors)


def relocated(manifest: dict[str, Any], old: Path, new: Path) -> dict[str, Any]:
    """The manifest once the files that it names have moved."""
    before, after = (json.dumps(str(path))[1:-1] for path in (old, new))
    return dict(json.loads(json.dumps(manifest).replace(before, after)))


def _manifest(take: Take, source: Source, rendering: Rendering, engine: str, reason: str) -> dict[str, Any]:
    shot, details = rendering.passes.shot, dict(rendering.record)
    warnings = [*shot.report.warnings, *rendering.warnings]
    if take.engine == "auto" and engine == "physical" and take.look != Look():
        warnings.append("The look's settings are for the diffusion engine, so this take did not use them.")
    endpoint = urlsplit(take.look.prompt_endpoint)
    keyless = endpoint._replace(netloc=endpoint.netloc.rpartition("@")[2], query="", fragment="").geturl()
    return _plain(
        {
            "version": VERSION,
            "wcrafter": release(),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "output": take.output.absolute(),
            "layers": take.layers and take.layers.absolute(),
            "manifest": manifest_path(take.output, source.frames),
            "frames": format_frames(source.frames),
            "size": source.footage.size,
            "fps": source.footage.fps,
            "footage": source.footage.path.absolute(),
            "footage_options": asdict(source.options),
            "shot": {
                "folder": shot.folder,
                "solver": shot.report.solver,
                "depth_source": shot.report.depth_source,
                "solver_to_world": shot.solver_to_world,
            },
            "engine": engine,
            "engine_reason": reason,
            "seed": rendering.passes.timeline.seed,
            **take.notes,
            "look": {**asdict(take.look), "prompt_endpoint": keyless},
            "models": details.pop("models", []),
            "details": details,
            "warnings": list(dict.fromkeys(warnings)),
            "timeline": rendering.passes.timeline.to_json(),
        }
    )


def _plain(content: dict[str, Any]) -> dict[str, Any]:
    """As JSON holds it: paths and fractions as text, arrays as lists."""
    text = json.dumps(
        content, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )
    return dict(json.loads(text))
