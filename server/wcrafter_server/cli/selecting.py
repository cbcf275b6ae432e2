"""`wcrafter select`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wcrafter_addon.core.base.errors import WCrafterError

from .options import Overwrite


def select(
    shot: Annotated[Path, Argument(metavar="SHOT", help="A shot, or footage.")],
    output: Annotated[Path, Option("--output", "-o", metavar="MATTE.####.png", help="The frames to write.")],
    at: Annotated[
        list[str], Option(metavar="X,Y", help="A pixel of the thing, from the top left. Repeatable.")
    ],
    off: Annotated[
        list[str] | None, Option("--not", metavar="X,Y", help="A pixel that is not. Repeatable.")
    ] = None,
    frame: Annotated[
        int | None, Option(metavar="N", help="The frame of those pixels, if not the first.")
    ] = None,
    frames: Annotated[str | None, Option(metavar="A-B", help="Follow it only through these frames.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow a thing through the shot, and write its matte for a region."""
    from wcrafter_addon.core.base.frames import format_frames
    from wcrafter_addon.core.protocol import WeatherOptions

    from ..base.console import progress_bar, say
    from ..pipeline.selection import write_selection
    from ..pipeline.sources import open_source
    from ..pipeline.spec import TakeSpec

    on, not_on = ([_pixel(text) for text in each or ()] for each in (at, off))
    source = open_source(TakeSpec(shot, output, WeatherOptions(frames=frames)))
    clicked = source.frames[0] if frame is None else frame
    with progress_bar() as progress:
        unseen = write_selection(source, output, clicked, on, not_on, overwrite, progress)
    if unseen:
        say(f"Warning: it is not seen in {len(unseen)} frames, from {unseen[0]} on. Their mattes are black.")
    print(f"Wrote {output}, frames {format_frames(source.frames)}.")


def _pixel(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise WCrafterError(f"Cannot read the pixel {text!r}. Write it as X,Y, such as 320,180.") from None
    return x, y
