"""Quicker kernels for the video model on a GPU. They change its arithmetic slightly, so --exact has none."""

import os
import shutil
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from . import memory

COMPILED, SAGE = "compiled blocks", "SageAttention"
_SAGE_VERSION = "2.1.1"  # the first that diffusers takes


def speed_ups() -> tuple[str, ...]:
    """Those that this machine has."""
    hardware = memory.find_hardware()
    if hardware.gpu is None:
        return ()
    from diffusers.utils import is_sageattention_version
    from torch.utils._triton import has_triton

    # Triton builds its launcher with a C compiler, which only its Windows edition brings along.
    has_compiler = sys.platform == "win32" or any(map(shutil.which, (os.environ.get("CC", "gcc"), "clang")))
    present = {
        COMPILED: has_compiler and has_triton(),
        SAGE: hardware.has_bfloat16 and is_sageattention_version(">=", _SAGE_VERSION),
    }
    return tuple(name for name in present if present[name])


def compile_blocks(transformer: Any) -> None:
    """Only their forward functions, so that the hooks which offload and cancel stay outside.

    Blocks of a kind share their kernels. One that cannot be compiled runs as it is.
    """
    import torch

    torch._dynamo.config.suppress_errors = True
    for block in (*transformer.vace_blocks, *transformer.blocks):
        block.forward = torch.compile(block.forward, dynamic=False)


def attention(chosen: tuple[str, ...]) -> AbstractContextManager[Any]:
    from diffusers import attention_backend

    return attention_backend("sage") if SAGE in chosen else nullcontext()


def use_channels_last(vae: Any) -> None:
    """The layout that cuDNN works in, which otherwise copies into it and back at every layer."""
    import torch

    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for layer in vae.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.Conv3d):
            layer.to(memory_format=layouts[layer.weight.ndim])
