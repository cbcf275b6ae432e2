"""The lines of `wcrafter doctor` and `wcrafter models`. They work without the diffusion extra."""

import platform
from collections.abc import Iterator
from importlib import metadata, util

import psutil

from wcrafter_addon.core.base.home import home
from wcrafter_addon.core.presets import model_set_files
from wcrafter_addon.core.protocol import DiffusionOptions

from . import availability, memory, weights
from .model_sets import PREFERENCE, load_model_set, needed_for

_PACKAGES = ("wcrafter", "numpy", "av", "pycolmap", *availability.PACKAGES, "depth-anything-3")


def machine() -> Iterator[str]:
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield "Versions: " + ", ".join(f"{name} {_version(name)}" for name in _PACKAGES)
    if not util.find_spec("torch"):
        yield "GPU: unknown, since PyTorch is not installed"
    elif (found := memory.find_hardware()).gpu:
        yield f"GPU: {found.gpu}, {found.gpu_free_gb:.1f} of {found.gpu_gb:.1f} GB free"
    else:
        yield f"GPU: {availability.NO_GPU}"
    ram = psutil.virtual_memory()
    yield f"RAM: {ram.available / 1e9:.0f} of {ram.total / 1e9:.0f} GB free"
    yield f"Disk: {weights.free_bytes(home()) / 1e9:.0f} GB free for the cache in {home()}"
    if availability.has_extra():
        hub = weights.hub_folder()
        yield f"Disk: {weights.free_bytes(hub) / 1e9:.0f} GB free for weights in {hub}"


def model_sets() -> Iterator[str]:
    for name in dict.fromkeys([*PREFERENCE, *model_set_files()]):
        chosen = load_model_set(name)
        yield f"{name}: {chosen.description} ({chosen.gpu_gb:g} GB GPU, {chosen.ram_gb:g} GB of RAM)"
        look = DiffusionOptions(quality="draft" if chosen.draft else "final")
        for role, model in needed_for(chosen, look).models.items():
            state = "downloaded" if availability.has_extra() and weights.find(model) else "missing"
            yield f"  {role:<10} {state:<11} {weights.offer(model)}"


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"
