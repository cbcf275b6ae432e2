"""What this machine can run, what each model set still needs, and how long it would take."""

from dataclasses import replace
from typing import Any

from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.presets import model_set_files
from wcrafter_addon.core.protocol import DiffusionOptions

from ...base import hub
from . import availability, memory, weights
from .estimate import generating_seconds, roughly
from .model_sets import OFFERED, ModelSet, load_model_set, needed_for


def set_names() -> list[str]:
    return list(dict.fromkeys([*reversed(OFFERED), *model_set_files()]))


def models_of(model_set: ModelSet) -> list[dict[str, Any]]:
    """All that its drafts and its finals may run."""
    look = DiffusionOptions(quality="draft" if model_set.draft else "final", describe=True)
    return [
        {
            "role": role,
            "source": entry.source,
            "licence": entry.licence,
            "gated": entry.gated,
            "gigabytes": entry.download_gb,
            "optional": getattr(entry, "optional", False),
            "downloaded": weights.is_there(entry),
            "begun": not entry.is_local and hub.is_begun(entry.source),
        }
        for role, model in needed_for(model_set, look).models.items()
        for entry in model.entries
    ]


def survey(look: DiffusionOptions, frames: int) -> dict[str, Any]:
    """docs/http-api.md describes it."""
    hardware = memory.find_hardware()
    chosen = availability.choose(look, hardware).model_set.name

    def about(model_set: ModelSet) -> dict[str, Any]:
        lack = availability.lacks_gpu(hardware) if model_set.gpu_gb else None
        seconds = {
            quality: generating_seconds(model_set, replace(look, quality=quality), frames)
            for quality in ("draft", "final")
            if quality == "final" or model_set.draft
        }
        return {
            "name": model_set.name,
            "description": model_set.description,
            "unfit": lack or availability.too_small_for(model_set, hardware),
            "models": models_of(model_set),
            "times": {quality: each and roughly(each) for quality, each in seconds.items()},
        }

    return {
        "gpu": hardware.gpu,
        "gpu_gb": hardware.gpu_gb,
        "ram_gb": hardware.ram_gb,
        "obstacle": None if availability.has_extra() else Message.of(availability.NO_EXTRA).to_json(),
        "chosen": chosen,
        "frames": frames,
        "sets": [about(load_model_set(name)) for name in dict.fromkeys([*set_names(), chosen])],
    }
