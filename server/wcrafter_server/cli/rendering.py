"""The commands that put weather on one shot. None of them needs a server."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wcrafter_addon.core.protocol import DiffusionOptions, EngineName, FootageOptions, WeatherOptions

from ..base.console import progress_bar, say, warner
from .options import Overwrite, with_option_groups

_PUT_RIGHT_BY_ADJUST = {"level_unsure", "own_focal_length"}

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
    from wcrafter_addon.core.base.stage_clock import format_duration
    from wcrafter_addon.core.shot import is_shot

    from ..pipeline.spec import TakeSpec
    from ..pipeline.takes import run

    warn = warner()
    with progress_bar() as progress:
        manifest = run(
            TakeSpec(source, output, weather, reading, engine, look, layers, overwrite), progress, warn
        )
    warn(*manifest["warnings"])
    # Where the footage has cuts, a shot's notice is the cause of one that names its frames.
    codes = {notice["fields"].get("cause", notice)["code"] for notice in manifest["notices"]}
    if not is_shot(source) and codes & _PUT_RIGHT_BY_ADJUST:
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
    from wcrafter_addon.core.base.frames import format_frames, frames_within, parse_frames, parse_size
    from wcrafter_addon.core.pass_files import write_pass_images
    from wcrafter_addon.core.passes import simulate_passes
    from wcrafter_addon.core.presets import timeline_of
    from wcrafter_addon.core.shot import open_shot

    from ..pipeline.region_masks import with_region_masks

    pixels, opened = None if size is None else parse_size(size), open_shot(shot)
    frames = None if weather.frames is None else parse_frames(weather.frames)
    frames = frames_within(frames, opened.frames, "shot")
    timeline = with_region_masks(timeline_of(weather, opened.frames), frames, opened.size)
    simulated = simulate_passes(opened, timeline, frames)
    warner()(*simulated.timeline.warnings)
    with progress_bar() as progress:
        write_pass_images(simulated, output, pixels, progress, overwrite)
    print(f"Wrote the passes of frames {format_frames(simulated.frames)} to {output}.")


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
    from ..pipeline.spec import TakeSpec
    from ..pipeline.takes import run_anchors

    with progress_bar() as progress:
        made = run_anchors(TakeSpec(source, output, weather, reading, "diffusion", look), count, progress)
    warner()(*made.pop("warnings"))
    print(json.dumps(made, indent=1, ensure_ascii=False))
