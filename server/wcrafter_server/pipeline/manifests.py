"""A take's manifest, which says how it was made. docs/commands.md lists its fields."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wcrafter_addon.core.base.files import read_document
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.base.sequences import parse_pattern
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.protocol import DEFAULT_PRESET, DiffusionOptions
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.weather.match import MANIFEST_VERSION

from ..engines.base import Rendering
from .matching import match_of
from .sources import Source
from .spec import TakeSpec

Manifest = dict[str, Any]


def manifest_path(output: Path, frames: range) -> Path:
    """Ranges of one pattern each have their own, so that the machines of a farm do not collide."""
    pattern = parse_pattern(output)
    name = f"{pattern.before}{frames[0]:04d}-{frames[-1]:04d}{pattern.after}" if pattern else output.name
    return output.absolute().parent / f"{name}.json"


def extras_folder(manifest_file: Path) -> Path:
    """For the engine's own files, such as the anchor."""
    return manifest_file.with_suffix(".files")


def read_manifest(path: Path) -> Manifest:
    return {"version": MANIFEST_VERSION, **read_document(path, MANIFEST_VERSION, "manifest")}


def make_manifest(
    spec: TakeSpec,
    source: Source,
    asked: Passes,
    renderings: Sequence[Rendering],
    engine: str,
    reason: str,
    seconds: dict[str, float],
) -> Manifest:
    """There is one rendering for each shot between the footage's cuts. `asked` is the first, unmatched."""
    first, output, weather = renderings[0], spec.output, spec.weather
    shots = [_of_the_shot(rendering, source.shot) for rendering in renderings]
    warnings: list[str] = [*first.passes.timeline.warnings]
    warnings += [
        each
        if len(renderings) == 1
        else Message.coded("about", subject=f"Frames {shot['frames']}", cause=Message.of(each))
        for shot, rendering in zip(shots, renderings, strict=True)
        for each in (*rendering.passes.shot.report.warnings, *rendering.warnings)
    ]
    if spec.engine == "auto" and engine == "physical" and spec.look != DiffusionOptions():
        warnings.append("The look's settings are for the diffusion engine, and were not used.")
    warnings, match = list(dict.fromkeys(warnings)), match_of(first.footage, asked)
    return plain(
        {
            "version": MANIFEST_VERSION,
            "wcrafter": release(),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "output": output.absolute(),
            "manifest": manifest_path(output, source.frames),
            "frames": format_frames(source.frames),
            "size": source.footage.size,
            "fps": source.footage.fps,
            "footage": source.footage.path.absolute(),
            "footage_options": asdict(source.options),
            "layers": spec.layers and spec.layers.absolute(),
            "engine": engine,
            "engine_reason": reason,
            "engine_notice": Message.of(reason).to_json(),
            "seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
            **({"preset": weather.preset or DEFAULT_PRESET, "set": weather.set or []} if weather else {}),
            **({"job": spec.job} if spec.job else {}),
            "seed": first.passes.timeline.seed,
            "look": _without_keys(first.look),
            "models": next(filter(None, (each.record.get("models") for each in renderings)), []),
            "warnings": warnings,
            "notices": [Message.of(warning).to_json() for warning in warnings],
            "shot": shots[0]["shot"],
            "details": shots[0]["details"],
            "after_cuts": shots[1:],
            "timeline": asked.timeline.to_json(),
            "match": match and vars(match),
        }
    )


def relocated(manifest: Manifest, old: Path, new: Path) -> Manifest:
    """The manifest once the files that it names have moved."""

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: moved(each) for name, each in value.items()}
        if isinstance(value, list):
            return [moved(each) for each in value]
        is_inside = isinstance(value, str) and Path(value).is_relative_to(old)
        return str(new / Path(value).relative_to(old)) if is_inside else value

    return dict(moved(manifest))


def plain(content: dict[str, Any]) -> dict[str, Any]:
    """As JSON holds it: paths and fractions as text, arrays as lists."""
    text = json.dumps(content, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    return dict(json.loads(text))


def _of_the_shot(rendering: Rendering, given: Shot | None) -> dict[str, Any]:
    used = rendering.passes.shot  # which may be a copy of the given one, with classes
    shot = given or used
    return {
        "frames": format_frames(rendering.passes.frames),
        "shot": {
            "folder": shot.folder,
            "identity": shot.identity,
            "made_by": shot.made_by,
            "recognition": used.made_by.get("recognition", {}) if used.is_recognised else None,
            "solver": shot.report.solver,
            "depth_source": shot.report.depth_source,
            "solver_to_world": shot.solver_to_world,
        },
        "details": {name: value for name, value in rendering.record.items() if name != "models"},
    }


def _without_keys(look: DiffusionOptions) -> dict[str, Any]:
    url = urlsplit(look.prompt_endpoint)
    keyless = url._replace(netloc=url.netloc.rpartition("@")[2], query="", fragment="")
    return {**asdict(look), "prompt_endpoint": keyless.geturl()}
