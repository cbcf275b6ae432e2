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
        list[str] | None, Option(metavar="X,Y", help="A pixel of the thing, from the top left. Repeatable.")
    ] = None,
    off: Annotated[
        list[str] | None, Option("--not", metavar="X,Y", help="A pixel that is not. Repeatable.")
    ] = None,
    frame: Annotated[
        int | None, Option(metavar="N", help="The frame of those pixels, if not the first.")
    ] = None,
    frames: Annotated[str | None, Option(metavar="A-B", help="Follow it only through these frames.")] = None,
    correct: Annotated[
        Path | None, Option(metavar="MATTE.####.png", help="An earlier matte, to add to or take from.")
    ] = None,
    keep: Annotated[
        list[int] | None,
        Option(metavar="N", help="A frame where that is right. Those nearer to it stay. Repeatable."),
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Follow a thing through the shot, and write its matte for a region."""
    from wcrafter_addon.core.protocol import SelectRequest, WeatherOptions

    from ..base.console import progress_bar, say
    from ..pipeline import selection
    from ..pipeline.sources import open_source
    from ..pipeline.spec import TakeSpec

    if keep and not correct:
        raise WCrafterError("--keep names frames of an earlier matte, so it needs --correct.")
    if frame is None:
        frame = open_source(TakeSpec(shot, output, WeatherOptions(frames=frames))).frames[0]
    clicks = [(frame, *_pixel(text), texts is at) for texts in (at, off) for text in texts or ()]
    earlier = str(correct) if correct else None
    request = SelectRequest(str(shot), clicks, str(output), frames, earlier, keep or [], overwrite)
    with progress_bar() as progress:
        made = selection.select(request, progress)
    if unseen := made["unseen"]:
        say(f"Warning: it is not seen in {len(unseen)} frames, from {unseen[0]} on. Their mattes are black.")
    print(f"Wrote {output}, frames {made['frames']}.")


def _pixel(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.split(","))
    except ValueError:
        raise WCrafterError(f"Cannot read the pixel {text!r}. Write it as X,Y, such as 320,180.") from None
    return x, y
