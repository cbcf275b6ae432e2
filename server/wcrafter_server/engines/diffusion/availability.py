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
from .model_sets import OFFERED, PREFERENCE, ModelSet, Needed, load_model_set, needed_for

PACKAGES = ("torch", "diffusers", "transformers", "accelerate", "peft", "ftfy", "cache_dit", "gguf")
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
    if not look.allow_download and all(weights.missing(needed) for needed in candidates):
        return Message.coded("not_downloaded", models="its models")
    hardware = memory.find_hardware()
    if reason := lacks_gpu(hardware):
        return reason
    needed = choose(look, hardware)
    if look.models == "auto" and (reason := too_small_for(needed.model_set, hardware)):
        return reason
    if not look.allow_download and weights.missing(needed):
        return Message.coded("not_downloaded", models=f"the model set {needed.model_set.name}")
    return None


def lacks_gpu(hardware: memory.Hardware) -> str | None:
    if hardware.is_too_old:
        return f"the {hardware.gpu} is too old: the models need an RTX 20-series card or a later one"
    return None if hardware.gpu else NO_GPU


def too_small_for(models: ModelSet, hardware: memory.Hardware) -> str | None:
    if hardware.suits(models.gpu_gb, models.ram_gb):
        return None
    return f"{models.name} is meant for a GPU of {models.gpu_gb:g} GB and {models.ram_gb:g} GB of RAM"


def choose(look: DiffusionOptions, hardware: memory.Hardware, video: bool = True) -> Needed:
    """Of the sets that suit the machine: the first that is downloaded, one that is begun, or one on offer."""
    candidates = candidate_sets(look, video)
    suited = [each for each in candidates if not too_small_for(each.model_set, hardware)]
    suited = suited or [min(candidates, key=lambda each: each.model_set.gpu_gb)]
    if whole := next((each for each in suited if not weights.missing(each)), None):
        return whole
    if begun := [each for each in suited if weights.find(each.model_set.video)]:
        return min(begun, key=lambda each: sum(model.download_gb for model in weights.missing(each)))
    return next((each for each in suited if each.model_set.name in OFFERED), suited[0])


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
    weights.refuse_absent_files(absent)
    # The published models would take days on a CPU. A set of the user's own says what it needs.
    lack = lacks_gpu(hardware) if needed.model_set.gpu_gb > 0 and needed.roles else None
    if absent and (lack or not look.allow_download):
        flags = {" --quality draft": "draft" in needed.roles, " --describe": look.describe}
        raise WCrafterError.coded(
            "models_missing",
            offers="; ".join(map(weights.offer, absent)),
            arguments=shlex.quote(needed.model_set.name) + "".join(flag for flag in flags if flags[flag]),
            gpu=f" They need a GPU, and {lack}." if lack else "",
        )
    if lack:
        raise WCrafterError(f"The model set {needed.model_set.name} needs a GPU, and {lack}.")
    if "editor" in needed.hosted:
        hosted.kontext_key()
    return needed


def models_in_use(look: DiffusionOptions) -> object:
    """The settings and the revision of each model that a job would run. Missing weights have none."""
    require_extra()
    needed = choose(look, memory.find_hardware())
    found = {role: weights.find(model) for role, model in needed.models.items()}
    return needed.model_set.model_dump(), {role: each and each.revision for role, each in found.items()}


def ready_models(look: DiffusionOptions, progress: Progress, video: bool = True, token: str = "") -> Needed:
    needed = check(look, video)
    if absent := weights.missing(needed):
        weights.download(absent, progress, token)
    return needed


def candidate_sets(look: DiffusionOptions, video: bool = True) -> list[Needed]:
    if not 0 <= look.guide <= 1:
        raise WCrafterError(f"The guide must be from 0 to 1, not {look.guide:g}.")
    names = PREFERENCE if look.models == "auto" else (look.models,)
    return [needed_for(load_model_set(name), look, video) for name in names]
