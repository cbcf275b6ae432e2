"""The commands that put weather on one shot. None of them needs a server."""

import json
import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.protocol import DiffusionOptions, EngineName, FootageOptions

from ..base.console import progress_bar, say
from .options import Overwrite, WeatherOptions, with_option_groups

MAX_PASS_SIDE = 16384

FootageOrShot = Annotated[
    Path,
    Argument(metavar="FOOTAGE|SHOT", help="A movie, a still, a folder of frames, a #### pattern or a shot."),
]
Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]


@with_option_groups
def render(
    source: FootageOrShot,
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A movie, a #### pattern or a still.")
    ],
    engine: Annotated[
        EngineName, Option(help="auto takes diffusion where it can run, and says so.")
    ] = "auto",
    layers: Annotated[
        Path | None, Option(metavar="NAME.####.exr", help="Also write the compositor's layers.")
    ] = None,
    overwrite: Overwrite = False,
    *,
    weather: WeatherOptions,
    reading: FootageOptions,
    look: DiffusionOptions,
) -> None:
    """Put weather on footage or on a solved shot."""
    preset, frames = weather.load(), weather.frame_range()

    from wcrafter_addon.core.base.stage_clock import format_duration

    from ..pipeline.sources import open_source
    from ..pipeline.takes import Take, simulated, write_take

    opened = open_source(source, frames, reading)
    _warn(preset.missed_keys(opened.all_frames))
    take = Take(output, engine, look, layers, overwrite, {"preset": weather.preset, "set": weather.set or []})
    with progress_bar() as progress:
        manifest = write_take(take, opened, simulated(opened, preset, weather.seed), progress)
    _warn(manifest["warnings"])
    if not opened.given_shot and any("wcrafter adjust" in warning for warning in manifest["warnings"]):
        say("To adjust the solve, first make it a shot with `wcrafter solve`, and then render that shot.")
    print(f"Engine: {manifest['engine']} ({manifest['engine_reason'].rstrip('.')}).")
    print(f"Wrote {output}, frames {manifest['frames']}, in {format_duration(manifest['seconds']['total'])}.")


@with_option_groups
def passes(
    shot: Annotated[
        Path, Argument(metavar="SHOT", help="A shot from `wcrafter solve` or `wcrafter import`.")
    ],
    output: Folder,
    size: Annotated[str | None, Option(metavar="WxH", help="The passes' size, if not the footage's.")] = None,
    overwrite: Overwrite = False,
    *,
    weather: WeatherOptions,
) -> None:
    """Write a shot's control, depth and particle passes."""
    from wcrafter_addon.core.base.frames import format_frames, frames_within
    from wcrafter_addon.core.pass_files import write_pass_images
    from wcrafter_addon.core.passes import simulate_passes
    from wcrafter_addon.core.shot import open_shot

    pixels = None if size is None else _parse_size(size)
    opened = open_shot(shot)
    frames = frames_within(weather.frame_range(), opened.frames, "shot")
    preset = weather.load()
    _warn(preset.missed_keys(opened.frames))
    simulated = simulate_passes(opened, preset.timeline(opened.frames, weather.seed), frames)
    with progress_bar() as progress:
        write_pass_images(simulated, output, pixels, progress, overwrite)
    print(f"Wrote the passes of frames {format_frames(frames)} to {output}.")


@with_option_groups
def anchor(
    source: FootageOrShot,
    output: Folder,
    count: Annotated[int, Option(metavar="N", help="How many to choose from.")] = 1,
    *,
    weather: WeatherOptions,
    reading: FootageOptions,
    look: DiffusionOptions,
) -> None:
    """Make first frames to approve, for the diffusion engine."""
    preset, frames = weather.load(), weather.frame_range()

    from ..pipeline.sources import open_source
    from ..pipeline.takes import simulated, write_anchors

    opened = open_source(source, frames, reading)
    _warn(preset.missed_keys(opened.all_frames))
    with progress_bar() as progress:
        made = write_anchors(output, count, look, opened, simulated(opened, preset, weather.seed), progress)
    _warn(made.pop("warnings"))
    print(json.dumps(made, indent=1, ensure_ascii=False))


def _warn(warnings: list[str]) -> None:
    for warning in warnings:
        say(f"Warning: {warning}")


def _parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d+)\s*x\s*(\d+)\s*", text.lower())
    if not match or not all(0 < int(side) <= MAX_PASS_SIDE for side in match.groups()):
        raise WCrafterError(
            f"{text!r} is not a size. Write WxH, such as 832x480, up to {MAX_PASS_SIDE} a side."
        )
    return int(match[1]), int(match[2])
