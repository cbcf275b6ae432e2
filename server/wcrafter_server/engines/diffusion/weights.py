"""Finds models' weights on the disk, and downloads them once the user has agreed."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document
from wcrafter_addon.core.base.progress import Progress

from ...base import hub
from .model_sets import WEIGHT_SUFFIXES, ModelEntry, Needed, SingleFile

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Weights:
    folder: Path
    revision: str  # changes when the weights do
    replaced: dict[str, Path] = field(default_factory=dict)  # a pipeline's parts that are files of their own

    def files(self, part: str) -> list[Path]:
        """Not the variants that may lie beside them, such as model.fp16.safetensors."""
        if part in self.replaced:
            return [self.replaced[part]]
        return sorted(file for file in self.folder.glob(f"{part}/*.safetensors") if "." not in file.stem)

    def is_packed(self, part: str) -> bool:
        """A GGUF transformer stays as it is stored."""
        return part == "transformer" and any(map(is_gguf, self.files(part)))

    def gigabytes(self, *parts: str) -> float:
        """What these parts take in memory: at 16 bits however they are stored, unless they stay packed."""
        sizes = (
            file.stat().st_size
            if self.is_packed(part)
            else 2 * sum(map(math.prod, tensor_shapes(file).values()))
            for part in parts
            for file in self.files(part)
        )
        return sum(sizes) / 1e9

    def config(self, file: str) -> dict[str, Any]:
        return read_document(self.folder / file, 1, "diffusers configuration")


def is_gguf(file: Path) -> bool:
    return file.suffix == ".gguf"


def tensor_shapes(file: Path) -> Shapes:
    return _read_shapes(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=32)  # A GGUF's header holds a vocabulary, which takes seconds to read.
def _read_shapes(file: Path, _modified: int) -> Shapes:
    from safetensors import SafetensorError, safe_open

    try:
        if is_gguf(file):
            from gguf import GGUFReader

            return {each.name: tuple(each.shape[::-1].tolist()) for each in GGUFReader(file).tensors}
        with safe_open(file, "numpy", backend="pread") as tensors:
            return {name: tuple(tensors.get_slice(name).get_shape()) for name in tensors.offset_keys()}
    except (SafetensorError, ValueError, IndexError):
        raise WCrafterError(f"{file.resolve()} is damaged. Delete it, and download it again.") from None


def find(model: ModelEntry) -> Weights | None:
    """None unless every file is there, those of the parts that it replaces too. Never uses the network."""
    own, parts = _find_own(model), {name: _find_own(part) for name, part in model.parts.items()}
    found = {name: each for name, each in parts.items() if each}
    if not own or len(found) < len(parts):
        return None
    files = {name: each.folder / model.parts[name].files[0] for name, each in found.items()}
    revisions = [own.revision, *(f"{files[name].name}@{each.revision}" for name, each in found.items())]
    return Weights(own.folder, " + ".join(revisions), files)


def _find_own(model: ModelEntry) -> Weights | None:
    folder = Path(model.source) if model.is_local else hub.snapshot(_selection(model))
    if folder is None:
        return None
    if isinstance(model, SingleFile) and (folder / model.files[0]).is_file():
        files = [folder / model.files[0]]
    else:
        files = sorted(file for pattern in model.files for file in folder.rglob(pattern))
    if not any(file.suffix in WEIGHT_SUFFIXES or (model.parts and file.suffix == ".json") for file in files):
        return None
    stamps = [(file.relative_to(folder), file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return Weights(folder, f"local-{key_of(stamps)}" if model.is_local else folder.name)


def missing(needed: Needed) -> list[ModelEntry]:
    return [entry for model in needed.models.values() for entry in model.entries if not is_there(entry)]


def is_there(entry: ModelEntry) -> bool:
    """Its own files, whatever becomes of the parts that it replaces."""
    return _find_own(entry) is not None


def offer(model: ModelEntry) -> str:
    size = f"about {model.download_gb:g} GB" if model.download_gb else "size not stated"
    return f"{model.source} ({size}, {model.licence}{', gated' if model.gated else ''})"


def refuse_absent_files(models: list[ModelEntry]) -> None:
    for model in filter(lambda model: model.is_local, models):
        if isinstance(model, SingleFile):
            raise WCrafterError(
                f"The model set names {Path(model.source, *model.files)}, which is not there."
            )
        raise WCrafterError(f"The model set names {model.source}, which holds no .safetensors weights.")


def download(models: list[ModelEntry], progress: Progress, token: str = "") -> None:
    hub.download([_selection(model) for model in models], "models", progress, token)
    for model in models:
        if not is_there(model):
            raise WCrafterError(f"{model.source} has no weights among {', '.join(model.files)}.")


def _selection(model: ModelEntry) -> hub.Selection:
    left_out = tuple(f"{part}/*.safetensors" for part in model.parts)
    return hub.Selection(model.source, model.revision, model.files, left_out)
