"""`wcrafter models` and `wcrafter doctor`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Literal

from typer import Argument, Exit, Option, confirm

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.protocol import DiffusionOptions

Quality = Annotated[Literal["final", "draft"], Option(help="draft also needs the distillation LoRA.")]
Describe = Annotated[bool, Option("--describe", help="With the describer, where the set leaves it optional.")]


def models(
    name: Annotated[
        str | None,
        Argument(help="What to download: recognition, depth, or a model set's name, its file or auto."),
    ] = None,
    quality: Quality = "final",
    describe: Describe = False,
    yes: Annotated[
        bool, Option("--yes", help="Agree to the sizes and licences without being asked.")
    ] = False,
) -> None:
    """List the weights of recognition, Depth Anything 3 and the diffusion engine, or download some."""
    from ..base.console import progress_bar, say
    from ..engines.diffusion import availability, memory, weights
    from ..engines.diffusion.doctor import model_sets
    from ..recognise import weights as recognition
    from ..solve.da3 import checkpoints as depth

    if name is None:
        print("\n".join([*_solver_weights(), *model_sets(), "Download one with: wcrafter models NAME"]))
        return
    if fetch := {"recognition": recognition.fetch_weights, "depth": depth.fetch_weights}.get(name):
        with progress_bar() as progress:
            fetch(progress)
        print(f"The {name} weights are downloaded.")
        if name == "depth" and (cause := depth.unavailable()):
            say(f"Warning: {cause}.")
        return
    availability.require_extra()
    hardware = memory.find_hardware()
    needed = availability.choose(DiffusionOptions(models=name, quality=quality, describe=describe), hardware)
    absent = weights.missing(needed)
    if absent and hardware.is_too_old:
        raise WCrafterError(f"Nothing was downloaded, since {availability.lacks_gpu(hardware)}.")
    weights.refuse_absent_files(absent)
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
    describe: Describe = False,
) -> None:
    """Report the GPU, versions, weights and disk. With the weights, run a short shot through every stage."""
    from ..base.console import progress_bar
    from ..engines.diffusion.doctor import examine, machine, model_sets

    print("\n".join([*machine(), *_solver_weights(), *model_sets()]), flush=True)
    with progress_bar() as progress:
        found = examine(DiffusionOptions(models=models, quality=quality, describe=describe), progress)
    print(
        "\n".join([*found["lines"], found["verdict"]["text"], f"The report to send us is {found['report']}."])
    )
    if found["outcome"] != "ran":
        raise Exit(int(found["outcome"] == "failed" or models != "auto"))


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
