"""The doctor: tries a model set, and writes one page about it that can be sent to the developers."""

import base64
import html
import platform
import tempfile
import traceback
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata, util
from pathlib import Path
from typing import Any

import psutil

from wcrafter_addon.core.base.errors import EXPECTED, Cancelled, WCrafterError, describe
from wcrafter_addon.core.base.home import home
from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.base.outputs import whole
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import DiffusionOptions

from ...base import hub
from . import availability, memory, trial
from .model_sets import load_model_set
from .survey import models_of, set_names

_PACKAGES = (
    "wcrafter",
    "numpy",
    "av",
    "pycolmap",
    *availability.PACKAGES,
    "depth-anything-3",
    "sageattention",
)


def examine(look: DiffusionOptions, progress: Progress) -> dict[str, Any]:
    """No hosted service is tried, so no key or address can come into the page. A failure is written too."""
    look = DiffusionOptions(
        models=look.models, quality=look.quality, describe=look.describe, exact=look.exact
    )
    folder, outcome, details, sheet = home() / "doctor", "not tried", "", b""
    lines: list[str] = []
    try:
        look = replace(look, models=availability.check(look).model_set.name)
        lines.append(f"Trying {look.models} at quality {look.quality}")
        outcome = "failed"
        with tempfile.TemporaryDirectory() as scratch:
            sheet = trial.run(look, Path(scratch), folder, lines, progress).read_bytes()
        outcome, verdict = (
            "ran",
            f"Every stage ran. {folder / 'take.mp4'} should show a street in heavy snow.",
        )
    except Cancelled:
        raise
    except Exception as error:
        details = "" if isinstance(error, EXPECTED) else traceback.format_exc()
        said = "The physical engine is ready. The diffusion engine was not tried"
        verdict = (
            WCrafterError(describe(error))
            .about(said if outcome == "not tried" else "The trial failed")
            .message
        )
    report = folder / "report.html"
    _write_page(report, [*machine(), *model_sets(), *lines, verdict, details], sheet)
    return {
        "outcome": outcome,
        "lines": lines,
        "verdict": Message.of(verdict).to_json(),
        "report": str(report),
    }


def _write_page(path: Path, lines: list[str], sheet: bytes) -> None:
    text = html.escape("\n".join(lines).replace(str(Path.home()), "~"))  # which holds the user's name
    picture = f'<img src="data:image/jpeg;base64,{base64.b64encode(sheet).decode()}">' if sheet else ""
    head = '<!doctype html><meta charset="utf-8"><title>WCrafter doctor</title>'
    with whole(path) as draft:
        draft.write_text(f'{head}<pre style="white-space: pre-wrap">{text}</pre>{picture}', encoding="utf-8")


def machine() -> Iterator[str]:
    yield f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield "Versions: " + ", ".join(f"{name} {_version(name)}" for name in _PACKAGES)
    if not util.find_spec("torch"):
        yield "GPU: unknown, since PyTorch is not installed"
    elif (found := memory.find_hardware()).gpu:
        old = "" if found.has_bfloat16 else ", without bfloat16"
        yield f"GPU: {found.gpu}, {found.gpu_free_gb:.1f} of {found.gpu_gb:.1f} GB free{old}"
    else:
        yield f"GPU: {availability.NO_GPU}"
    ram = psutil.virtual_memory()
    yield f"RAM: {ram.available / 1e9:.0f} of {ram.total / 1e9:.0f} GB free"
    for what, folder in (("the cache", home()), ("weights", hub.cache_folder())):
        yield f"Disk: {hub.free_bytes(folder) / 1e9:.0f} GB free for {what} in {folder}"


def model_sets() -> Iterator[str]:
    for each in map(load_model_set, set_names()):
        yield f"{each.name}: {each.description} ({each.gpu_gb:g} GB GPU, {each.ram_gb:g} GB of RAM)"
        for model in models_of(each):
            notes = [name for name in ("gated", "optional") if model[name]]
            about = ", ".join([f"about {model['gigabytes']:g} GB", model["licence"], *notes])
            state = "downloaded" if model["downloaded"] else "missing"
            yield f"  {model['role']:<10} {state:<11} {model['source']} ({about})"


def _version(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "not installed"
