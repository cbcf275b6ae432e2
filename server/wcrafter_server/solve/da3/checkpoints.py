"""Whether Depth Anything 3 can run here, and from which weights. Asking loads and fetches nothing."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.digests import file_digest, key_of
from wcrafter_addon.core.base.progress import Progress

from ...base.cache import remembered_digest
from ...base.hub import CHECKPOINT_FILES, download_checkpoints

VARIABLE = "WCRAFTER_DA3"
METRIC_VARIABLE = "WCRAFTER_DA3_METRIC"
BUDGET_VARIABLE = "WCRAFTER_DA3_MEMORY_GB"
# Only checkpoints that allow commercial use are taken without being named.
DEFAULTS = ("depth-anything/DA3-BASE", "depth-anything/DA3-SMALL")
METRIC_DEFAULTS = ("depth-anything/DA3METRIC-LARGE",)
FETCHED = (DEFAULTS[0], METRIC_DEFAULTS[0])
MODULES = ("depth_anything_3", "torch", "addict", "einops", "omegaconf")


def unavailable() -> str | None:
    """Why it cannot run."""
    if not all(find_spec(module) for module in MODULES):
        return "Depth Anything 3 is not installed (it takes the da3 extra and depth-anything-3==0.1.1)"
    if find_checkpoint():
        return None
    if named := os.environ.get(VARIABLE):
        return f"Depth Anything 3 has no weights at {named}, which {VARIABLE} names"
    return "Depth Anything 3 has no weights (get them with `wcrafter models depth`)"


def fetch_weights(progress: Progress) -> None:
    missing = [name for name in FETCHED if not folder_of(name)]
    download_checkpoints(dict.fromkeys(missing), "Depth Anything 3", progress)


def setup_in_use() -> dict[str, Any]:
    """The checkpoints with digests of their files, and the memory that decides the chunks."""
    found = () if unavailable() else (find_checkpoint(), find_checkpoint(METRIC_VARIABLE, METRIC_DEFAULTS))
    checkpoints = [{"name": name, "digest": _digest(folder)} for name, folder in filter(None, found)]
    return {"checkpoints": checkpoints, "memory_gb": os.environ.get(BUDGET_VARIABLE)}


def _digest(folder: Path) -> str:
    files = [folder / name for name in CHECKPOINT_FILES]
    return remembered_digest(files, "checkpoint", lambda: key_of(*map(file_digest, files)))


def find_checkpoint(
    variable: str = VARIABLE, defaults: tuple[str, ...] = DEFAULTS
) -> tuple[str, Path] | None:
    """The name and folder of the checkpoint in `variable`, or of the first default that is here."""
    for name in [os.environ[variable]] if os.environ.get(variable) else defaults:
        if folder := folder_of(name):
            return name, folder
    return None


def folder_of(name: str) -> Path | None:
    """`name` is a repository's, or a path."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        cached = try_to_load_from_cache(name, CHECKPOINT_FILES[0])
    except HFValidationError:
        cached = None
    folder = Path(cached).parent if isinstance(cached, str) else Path(name).expanduser()
    return folder if all((folder / file).is_file() for file in CHECKPOINT_FILES) else None
