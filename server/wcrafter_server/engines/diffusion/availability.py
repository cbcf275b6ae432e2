"""Whether the diffusion engine can run, and on which model set."""

import shlex
from importlib import metadata, util
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.shot.report import DepthSource

from ...media import read_image
from . import hosted, memory, weights
from .model_sets import PREFERENCE, Needed, load_model_set, needed_for

PACKAGES = ("torch", "diffusers", "transformers", "accelerate", "peft", "ftfy", "cache_dit")
NO_EXTRA = Message.coded("no_extra", extra="diffusion")
NO_GPU = "PyTorch finds no CUDA GPU"


def has_extra() -> bool:
    return all(util.find_spec(name) for name in PACKAGES)


def require_extra() -> None:
    if not has_extra():
        raise WCrafterError(NO_EXTRA).about("The diffusion engine cannot run")


def poor_depth(depth: DepthSource) -> str | None:
    """The video model knows the scene only from the depth, so it invents what the depth lacks."""
    if depth in ("da3", "import", "blender"):
        return None
    return (
        f"the classical solver's {depth} depth is too coarse for the video model, which "
        "needs it from Depth Anything 3, an import or a Blender scene"
    )


def unavailable(look: DiffusionOptions, depth: DepthSource) -> str | None:
    """Why the engine `auto` should not take diffusion. It imports torch only if all else is in place."""
    candidates = candidate_sets(look)
    if candidates[0].model_set.random_weights:
        return f"{look.models} has random weights, which run only with --engine diffusion"
    if not has_extra():
        return NO_EXTRA
    if metadata.version("torch").endswith("+cpu"):
        return NO_GPU
    if reason := poor_depth(depth):
        return reason
    if all(weights.missing(needed) for needed in candidates):
        return "its models are not downloaded (wcrafter models)"
    hardware = memory.find_hardware()
    if hardware.gpu is None:
        return NO_GPU
    needed = choose(look, hardware)
    chosen = needed.model_set
    if look.models == "auto" and not hardware.suits(chosen.gpu_gb, chosen.ram_gb):
        return f"its smallest models are meant for a {chosen.gpu_gb:g} GB GPU and {chosen.ram_gb:g} GB of RAM"
    return (
        f"the model set {chosen.name} is not downloaded (wcrafter models)"
        if weights.missing(needed)
        else None
    )


def choose(look: DiffusionOptions, hardware: memory.Hardware, video: bool = True) -> Needed:
    """Of the sets that suit the machine, the first that is downloaded, or else the first."""
    candidates = candidate_sets(look, video)
    suited = [each for each in candidates if hardware.suits(each.model_set.gpu_gb, each.model_set.ram_gb)]
    suited = suited or [min(candidates, key=lambda each: each.model_set.gpu_gb)]
    return next((each for each in suited if not weights.missing(each)), suited[0])


def check(look: DiffusionOptions, video: bool = True) -> Needed:
    """Raises what a job would, before any work is spent on it. Downloads nothing."""
    require_extra()
    if look.prompt_endpoint:
        hosted.check_endpoint(look.prompt_endpoint, look.prompt_model)
    if look.anchor and video:
        read_image(Path(look.anchor))
    hardware = memory.find_hardware()
    needed = choose(look, hardware, video)
    absent = weights.missing(needed)
    weights.refuse_absent_folders(absent)
    # The published models would take days on a CPU. A set of the user's own says what it needs.
    lacks_gpu = hardware.gpu is None and needed.model_set.gpu_gb > 0 and bool(needed.roles)
    if absent and (lacks_gpu or not look.allow_download):
        quality = " --quality draft" if "draft" in needed.roles else ""
        raise WCrafterError.coded(
            "models_missing",
            offers="; ".join(map(weights.offer, absent)),
            arguments=shlex.quote(needed.model_set.name) + quality,
            gpu=f" They need a GPU, and {NO_GPU}." if lacks_gpu else "",
        )
    if lacks_gpu:
        raise WCrafterError(f"The model set {needed.model_set.name} needs a GPU, and {NO_GPU}.")
    if "editor" in needed.hosted:
        hosted.kontext_key()
    return needed


def models_in_use(look: DiffusionOptions) -> object:
    """The settings and the revision of each model that a job would run. Missing weights have none."""
    require_extra()
    needed = choose(look, memory.find_hardware())
    found = {role: weights.find(model) for role, model in needed.models.items()}
    return needed.model_set.model_dump(), {role: each and each.revision for role, each in found.items()}


def ready_models(look: DiffusionOptions, progress: Progress, video: bool = True) -> Needed:
    needed = check(look, video)
    if absent := weights.missing(needed):
        weights.download(absent, progress)
    return needed


def candidate_sets(look: DiffusionOptions, video: bool = True) -> list[Needed]:
    names = PREFERENCE if look.models == "auto" else (look.models,)
    return [needed_for(load_model_set(name), look, video) for name in names]
