"""Finds the models that score, and downloads one only when the user has named it or agreed."""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TypeVar

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress

from ..engines.diffusion import weights
from ..engines.diffusion.model_sets import Describer

DEFAULT_CLIP = "google/siglip-base-patch16-224"
DEFAULT_VLM = "HuggingFaceTB/SmolVLM-256M-Instruct"

Loaded = TypeVar("Loaded")


class ModelAbsent(WCrafterError):
    """The model could run once something is installed or downloaded."""


def model_folder(source: str, may_download: bool, progress: Progress) -> Path:
    if not (find_spec("torch") and find_spec("transformers")):
        raise ModelAbsent(f"{source} needs the score extra: pip install '.[score]' in WCrafter's folder.")
    local = Path(source).is_dir() or source.startswith((".", "/")) or source.count("/") != 1
    model = Describer(source=str(Path(source).absolute()) if local else source)
    if not weights.find(model):
        if local:
            raise WCrafterError(
                f"{source} is neither a folder of .safetensors weights nor OWNER/NAME on the Hub."
            )
        if not may_download:
            raise ModelAbsent(f"{source} is not downloaded. Pass --allow-download.")
        weights.download([model], progress)
    if found := weights.find(model):
        return found.folder
    raise WCrafterError(f"{source} has no .safetensors weights, and WCrafter does not load pickles.")


def loaded(load: Callable[[str, str], Loaded], folder: Path) -> Loaded:
    """Runs a loader on the best device, without transformers' chatter."""
    import torch
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        return load(str(folder), "cuda" if torch.cuda.is_available() else "cpu")
    except (OSError, ValueError, KeyError) as error:
        reason = str(error).splitlines()[0]
        raise WCrafterError(f"The model in {folder} cannot be used for this measure: {reason}") from None
