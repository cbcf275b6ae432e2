"""`wcrafter models` and `wcrafter doctor`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Literal

from typer import Argument, Exit, Option, confirm

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.protocol import DiffusionOptions

Quality = Annotated[Literal["final", "draft"], Option(help="draft also needs the distillation LoRA.")]


def models(
    name: Annotated[
        str | None,
        Argument(help="What to download: recognition, depth, or a model set's name, its file or auto."),
    ] = None,
    quality: Quality = "final",
    yes: Annotated[
        bool, Option("--yes", help="Agree to the sizes and licences without being asked.")
    ] = False,
) -> None:
    """List the weights of recognition, Depth Anything 3 and the diffusion engine, or download some."""
    from ..base.console import progress_bar, say
    from ..engines.diffusion import availability, memory, report, weights
    from ..recognise import weights as recognition
    from ..solve.da3 import checkpoints as depth

    if name is None:
        print(
            "\n".join([*_solver_weights(), *report.model_sets(), "Download one with: wcrafter models NAME"])
        )
        return
    if fetch := {"recognition": recognition.fetch_weights, "depth": depth.fetch_weights}.get(name):
        with progress_bar() as progress:
            fetch(progress)
        print(f"The {name} weights are downloaded.")
        if name == "depth" and (cause := depth.unavailable()):
            say(f"Warning: {cause}.")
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
    print("\n".join([*report.machine(), *_solver_weights(), *report.model_sets()]), flush=True)
    try:
        availability.check(look)
    except WCrafterError as error:
        print(f"The physical engine is ready. The diffusion engine was not tried. {error}")
        raise Exit(0 if models == "auto" else 1) from None
    with progress_bar() as progress:
        lines = trial.run(look, progress)
    print("\n".join(lines))


def _solver_weights() -> Iterator[str]:
    from wcrafter_addon.core.base.progress import unreported

    from ..recognise import obstacle
    from ..recognise.weights import CHECKPOINTS
    from ..solve.da3.checkpoints import FETCHED, folder_of, unavailable

    def row(folder: object, source: str) -> str:
        return f"  {'downloaded' if folder else 'missing':<11} {source}"

    cause = obstacle(False, unreported)
    is_blocked = cause and cause.code != "no_weights"  # which the rows show
    yield "recognition: What each pixel is" + (f" (it cannot run: {cause})" if is_blocked else "")
    yield from (row(each.folder, f"{each.name} ({each.megabytes} MB, Apache-2.0)") for each in CHECKPOINTS)
    yield f"depth: {unavailable() or 'Depth Anything 3, which finds depth without parallax'}"
    yield from (row(folder_of(name), f"{name} (Apache-2.0)") for name in FETCHED)
