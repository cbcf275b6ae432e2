"""`wcrafter models` and `wcrafter doctor`."""

import sys
from typing import Annotated, Literal

from typer import Argument, Exit, Option, confirm

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.protocol import DiffusionOptions

Quality = Annotated[Literal["final", "draft"], Option(help="draft also needs the distillation LoRA.")]


def models(
    name: Annotated[
        str | None, Argument(help="The model set to download: its name, a file, or auto.")
    ] = None,
    quality: Quality = "final",
    yes: Annotated[
        bool, Option("--yes", help="Agree to the sizes and licences without being asked.")
    ] = False,
) -> None:
    """List the diffusion engine's model sets, or download one."""
    from ..base.console import progress_bar
    from ..engines.diffusion import availability, memory, report, weights

    if name is None:
        print("\n".join([*report.model_sets(), "Download one with: wcrafter models NAME"]))
        return
    availability.require_extra()
    needed = availability.choose(DiffusionOptions(models=name, quality=quality), memory.find_hardware())
    absent = weights.missing(needed)
    weights.refuse_absent_folders(absent)
    if absent:
        print(
            "\n  ".join([f"The model set {needed.model_set.name} still needs:", *map(weights.offer, absent)])
        )
        if not (yes or (sys.stdin.isatty() and confirm("Download them, under these licences?"))):
            raise WCrafterError("Nothing was downloaded. To agree without being asked, pass --yes.")
        with progress_bar() as progress:
            weights.download(absent, progress)
    print(f"The model set {needed.model_set.name} is ready.")


def doctor(
    models: Annotated[str, Option(metavar="NAME|FILE", help="The model set to try.")] = "auto",
    quality: Quality = "final",
) -> None:
    """Report the GPU, versions, weights and disk. With the weights, run a short shot through every stage."""
    from ..base.console import progress_bar
    from ..engines.diffusion import availability, report, trial

    look = DiffusionOptions(models=models, quality=quality)
    print("\n".join([*report.machine(), *report.model_sets()]), flush=True)
    try:
        availability.check(look)
    except WCrafterError as error:
        print(f"The physical engine is ready. The diffusion engine was not tried. {error}")
        raise Exit(0 if models == "auto" else 1) from None
    with progress_bar() as progress:
        lines = trial.run(look, progress)
    print("\n".join(lines))
