"""`wcrafter score`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

_MODEL = "NAME|FOLDER|none"


def score(
    footage: Annotated[Path, Argument(metavar="FOOTAGE", help="The clear footage.")],
    take: Annotated[Path, Argument(metavar="TAKE", help="The same with weather, from any tool.")],
    weather: Annotated[
        Literal["rain", "snow", "fog"] | None,
        Option(help="What the take should show, if it has no manifest."),
    ] = None,
    texts: Annotated[
        tuple[str, str] | None, Option(metavar="BEFORE AFTER", help="Your own descriptions of the two.")
    ] = None,
    frames: Annotated[
        str | None, Option(metavar="A-B", help="The footage's frames that the take has.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="FILE.png", help="Write a before-and-after sheet.")] = None,
    clip: Annotated[str | None, Option(metavar=_MODEL, help="The CLIP-like model. Default: SigLIP.")] = None,
    vlm: Annotated[str | None, Option(metavar=_MODEL, help="The model that rates. Default: SmolVLM.")] = None,
    allow_download: Annotated[
        bool, Option("--allow-download", help="Fetch the default models (1.3 GB).")
    ] = False,
    samples: Annotated[
        int, Option(min=1, max=256, metavar="N", help="Frames that the CLIP-like model sees.")
    ] = 8,
    colour_space: Annotated[str | None, Option(metavar="NAME", help="The footage's colour space.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the sheet if it exists.")] = False,
) -> None:
    """Measure a take against its footage, and show them side by side."""
    from wcrafter_addon.core.base.errors import WCrafterError
    from wcrafter_addon.core.base.frames import format_frames, parse_frames
    from wcrafter_addon.core.base.outputs import refuse_inside_cache

    from ..base.console import progress_bar, say
    from ..engines.diffusion.vlm import load_vlm
    from ..media import check_output
    from ..media.contact_sheet import Row, contact_sheet
    from ..score.models import DEFAULT_CLIP, DEFAULT_VLM, ModelAbsent, loaded, model_folder
    from ..score.scoring import CLEAR_TEXT, WEATHER_TEXTS, line_up
    from ..score.similarity import Embedder

    pair = line_up(footage, take, parse_frames(frames) if frames else None, colour_space)
    if kind := weather or pair.weather:
        texts = texts or (CLEAR_TEXT, WEATHER_TEXTS[kind])
    if sheet:
        refuse_inside_cache(sheet)
        for each in (pair.footage, pair.take):
            check_output(sheet, each, each.frames[:1], overwrite=overwrite)
        rows = [
            Row(f"Before: {footage.name}", pair.footage, pair.frames),
            Row(f"After: {take.name}", pair.take),
        ]
        contact_sheet(sheet, rows)

    with progress_bar() as progress:

        def folder_of(named: str | None, default: str, measures: str) -> Path | None:
            """A model that was named must run. A default one that cannot is left out, saying why."""
            try:
                if named != "none" and not texts:
                    raise ModelAbsent("The take has no manifest, so say what it shows with --weather.")
                wanted = named or default
                return (
                    None if named == "none" else model_folder(wanted, bool(named) or allow_download, progress)
                )
            except ModelAbsent as error:
                if named:
                    raise WCrafterError(str(error)) from None
                say(f"No {measures}. {error}")
                return None

        clip_folder = folder_of(clip, DEFAULT_CLIP, "direction or similarity")
        vlm_folder = folder_of(vlm, DEFAULT_VLM, "rating")
        scores: dict[str, Any] = {"frames": format_frames(pair.frames)}
        if clip_folder and texts:
            progress("Comparing with the texts", 0)
            scores |= pair.similarity(loaded(Embedder, clip_folder), texts, samples)._asdict()
            scores |= {"clip": clip or DEFAULT_CLIP, "text_before": texts[0], "text_after": texts[1]}
        if vlm_folder and texts:
            progress("Rating", 0)
            scores |= {
                "rating": pair.rating(loaded(load_vlm, vlm_folder), texts[1]),
                "vlm": vlm or DEFAULT_VLM,
            }
        if flicker := pair.flicker(progress):
            scores |= {"flicker": flicker.take, "flicker_of_footage": flicker.footage}

    if as_json:
        print(json.dumps({"version": 1, **scores}, indent=1))
    else:
        for name, value in scores.items():
            print(f"{name.replace('_', ' '):20}{f'{value:.3f}' if isinstance(value, float) else value}")
