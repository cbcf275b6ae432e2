"""About how long the video model will take: its arithmetic, over the speed that this GPU is found to have."""

import time
from dataclasses import replace
from functools import cache

from wcrafter_addon.core.base.messages import Message
from wcrafter_addon.core.protocol import DiffusionOptions

from . import memory
from .availability import choose
from .model_sets import ModelSet
from .sampling import Sampling
from .windows import plan_windows

_FULL_WINDOW = (832, 480), 81  # which a set's forward_tflop is counted for
_ATTENTION_SHARE = 0.65  # of that; it grows with the square of the window
_VAE_TFLOP = 440  # to encode a full window and to decode one
# The shares of the card's speed at a plain product of matrices that each reaches.
_TRANSFORMER_EFFICIENCY = 0.68
_VAE_EFFICIENCY = {"float32": 0.09, "half": 0.15}
_LONG_S = 300


@cache
def card_tflop_a_second() -> float:
    import torch

    side, repeats = 4096, 20
    matrix = torch.randn(side, side, device="cuda", dtype=torch.float16)
    for _warmed in (False, True):
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(repeats):
            torch.mm(matrix, matrix)
        torch.cuda.synchronize()
    return repeats * 2 * side**3 / 1e12 / (time.perf_counter() - began)


def generating_seconds(models: ModelSet, look: DiffusionOptions, frames: int) -> float | None:
    """Without loading and compiling. None with no GPU, or where the set does not state its arithmetic."""
    video = models.video
    if not video.forward_tflop or memory.find_hardware().gpu is None:
        return None
    sampling, tflop = Sampling.of(models, look), 0.0
    vae_efficiency = _VAE_EFFICIENCY["half" if sampling.half_vae else "float32"]
    for window in plan_windows(range(frames), video.window, video.overlap):
        share = memory.video_tokens(video.size, len(window.frames)) / memory.video_tokens(*_FULL_WINDOW)
        forward = video.forward_tflop * share * (1 + _ATTENTION_SHARE * (share - 1))
        tflop += sampling.forwards * forward / _TRANSFORMER_EFFICIENCY + share * _VAE_TFLOP / vae_efficiency
    return tflop / card_tflop_a_second()


def warning_of(look: DiffusionOptions, frames: int) -> Message | None:
    models = choose(look, memory.find_hardware()).model_set
    seconds, draft = (
        generating_seconds(models, each, frames) for each in (look, replace(look, quality="draft"))
    )
    if not seconds or not draft or seconds < _LONG_S:
        return None
    instead = f" A draft would take {roughly(draft)}." if draft < seconds else ""
    return Message.coded("long_take", duration=roughly(seconds), draft=instead)


def roughly(seconds: float) -> str:
    minutes = max(1, round(seconds / 60))
    return f"about {minutes} min" if minutes < 90 else f"about {minutes / 60:.1f} h"
