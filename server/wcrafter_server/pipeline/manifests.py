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
from wcrafter_addon.core.protocol import DiffusionOptions

from .. import release
from ..engines.base import Rendering
from ..media.patterns import parse_pattern
from .sources import Source

VERSION = 1

Manifest = dict[str, Any]


def manifest_path(output: Path, frames: range) -> Path:
    """Ranges of one pattern each have their own, so that the machines of a farm do not collide."""
    pattern = parse_pattern(output)
    name = f"{pattern.before}{frames[0]:04d}-{frames[-1]:04d}{pattern.after}" if pattern else output.name
    return output.absolute().parent / f"{name}.json"


def read_manifest(path: Path) -> Manifest:
    return {"version": VERSION, **read_document(path, VERSION, "manifest")}


def make_manifest(output: Path, source: Source, renderings: Sequence[Rendering], **facts: Any) -> Manifest:
    """There is one rendering for each shot between the footage's cuts."""
    first = renderings[0]
    shots = [_of_the_shot(rendering) for rendering in renderings]
    warnings = [
        warning if len(renderings) == 1 else f"Frames {shot['frames']}: {warning}"
        for shot, rendering in zip(shots, renderings, strict=True)
        for warning in (*rendering.passes.shot.report.warnings, *rendering.warnings)
    ]
    return plain(
        {
            "version": VERSION,
            "wcrafter": release(),
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
            "output": output.absolute(),
            "manifest": manifest_path(output, source.frames),
            "frames": format_frames(source.frames),
            "size": source.footage.size,
            "fps": source.footage.fps,
            "footage": source.footage.path.absolute(),
            "footage_options": asdict(source.options),
            **facts,
            "seed": first.passes.timeline.seed,
            "look": _without_keys(first.look),
            "models": next(filter(None, (each.record.get("models") for each in renderings)), []),
            "warnings": list(dict.fromkeys(warnings)),
            "shot": shots[0]["shot"],
            "details": shots[0]["details"],
            "after_cuts": shots[1:],
            "timeline": first.passes.timeline.to_json(),
        }
    )


def relocated(manifest: Manifest, old: Path, new: Path) -> Manifest:
    """The manifest once the files that it names have moved."""
    before, after = (json.dumps(str(path))[1:-1] for path in (old, new))
    return dict(json.loads(json.dumps(manifest).replace(before, after)))


def plain(content: dict[str, Any]) -> dict[str, Any]:
    """As JSON holds it: paths and fractions as text, arrays as lists."""
    text = json.dumps(content, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    return dict(json.loads(text))


def _of_the_shot(rendering: Rendering) -> dict[str, Any]:
    shot = rendering.passes.shot
    return {
        "frames": format_frames(rendering.passes.frames),
        "shot": {
            "folder": shot.folder,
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
