"""Finds models' weights on the disk, and downloads them once the user has agreed."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document
from wcrafter_addon.core.base.progress import Progress

from ...base.hub import byte_counter, why_not_fetched
from .model_sets import ModelEntry, Needed


@dataclass(frozen=True)
class Weights:
    folder: Path
    revision: str  # changes when the weights do

    def gigabytes(self, *parts: str) -> float:
        """What these parts take in memory at 16 bits, whatever they are stored in."""
        from safetensors import SafetensorError, safe_open

        count = 0
        for file in (file for part in parts for file in self.folder.glob(f"{part}/*.safetensors")):
            try:
                with safe_open(file, "numpy") as tensors:
                    names = tensors.keys()
                    count += sum(math.prod(tensors.get_slice(name).get_shape()) for name in names)
            except SafetensorError:
                raise WCrafterError(
                    f"{file.resolve()} is damaged. Delete it, and download it again."
                ) from None
        return 2 * count / 1e9

    def config(self, file: str) -> dict[str, Any]:
        return read_document(self.folder / file, 1, "diffusers configuration")


def find(model: ModelEntry) -> Weights | None:
    """None unless every file is there. Never uses the network."""
    if model.is_local:
        folder = Path(model.source)
        files = sorted(file for pattern in model.files for file in folder.rglob(pattern))
        stamps = [(file.relative_to(folder), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        has_weights = any(file.suffix == ".safetensors" for file in files)
        return Weights(folder, f"local-{key_of(stamps)}") if has_weights else None

    from huggingface_hub import errors, snapshot_download

    try:
        folder = Path(snapshot_download(model.source, **_selection(model), local_files_only=True))
    except errors.LocalEntryNotFoundError:
        return None
    return Weights(folder, folder.name) if any(folder.rglob("*.safetensors")) else None


def missing(needed: Needed) -> list[ModelEntry]:
    return [model for model in needed.models.values() if find(model) is None]


def offer(model: ModelEntry) -> str:
    size = f"about {model.download_gb:g} GB" if model.download_gb else "size not stated"
    return f"{model.source} ({size}, {model.licence}{', gated' if model.gated else ''})"


def refuse_absent_folders(models: list[ModelEntry]) -> None:
    for model in models:
        if model.is_local:
            raise WCrafterError(f"The model set names {model.source}, which holds no .safetensors weights.")


def download(models: list[ModelEntry], progress: Progress) -> None:
    """Checks that all of them can be had before it spends an hour on the first."""
    from huggingface_hub import errors, hf_hub_download, snapshot_download

    silent = byte_counter(lambda done: None)
    try:
        files = []
        for model in models:
            progress("Asking the Hugging Face Hub", 0)
            listed = snapshot_download(model.source, **_selection(model), dry_run=True, tqdm_class=silent)
            files += [(model, file) for file in listed if file.will_download]
        total = sum(file.file_size for _, file in files)
        if total > (free := free_bytes(hub_folder())):
            raise WCrafterError(
                f"The models need {total / 1e9:.0f} GB, and {hub_folder()} has {free / 1e9:.0f} GB "
                "free. Make room, or set HF_HOME to a folder on another disk."
            )
        counter = byte_counter(lambda done: progress("Downloading models", min(done / max(total, 1), 1)))
        for model, file in files:
            hf_hub_download(model.source, file.filename, revision=file.commit_hash, tqdm_class=counter)
        for model in models:  # Fetches nothing more, but notes what makes each one complete.
            snapshot_download(model.source, **_selection(model), tqdm_class=silent)
            if find(model) is None:
                raise WCrafterError(
                    f"{model.source} has no .safetensors weights among {', '.join(model.files)}."
                )
    except (errors.HTTPError, errors.DryRunError, errors.LocalEntryNotFoundError) as error:
        raise WCrafterError(_why_refused(model, error)) from None


def hub_folder() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def _selection(model: ModelEntry) -> dict:
    return {"revision": model.revision, "allow_patterns": list(model.files)}


def _why_refused(model: ModelEntry, error: BaseException) -> str:
    from huggingface_hub import errors

    cause = error.__cause__ or error
    if isinstance(error, errors.GatedRepoError) or isinstance(cause, errors.GatedRepoError):
        return (
            f"{model.source} is gated. Sign in at https://huggingface.co/{model.source}, click "
            '"Agree and access repository", make a read token at https://huggingface.co/settings/tokens, '
            "and give it to `hf auth login` or set HF_TOKEN. The model set `open` needs no account."
        )
    return (
        f"{model.source} could not be downloaded: {why_not_fetched(error)}. Files that are finished are kept."
    )
