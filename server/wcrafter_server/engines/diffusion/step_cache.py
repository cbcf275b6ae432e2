"""Skips most of the transformer on steps that change little.

With cache-dit, because diffusers' own caches add VACE's hints twice on a skipped step.
"""

import os
from functools import partial
from typing import Any

THRESHOLD = 0.08  # the relative change in the first block's output under which the rest are skipped
WARMUP_STEPS = 8


def enable_step_cache(transformer: Any) -> None:
    """It replaces the blocks' forward functions, so it must come before the offloading hooks wrap them."""
    os.environ.setdefault("CACHE_DIT_LOG_LEVEL", "error")  # or it fills stdout
    import cache_dit

    cache_dit.enable_cache(transformer, cache_config=_config())
    layers = transformer.config.vace_layers
    for index, block in enumerate(transformer.blocks):
        block.register_forward_pre_hook(partial(_own_hint_last, sum(layer >= index for layer in layers)))


def empty_step_cache(transformer: Any) -> None:
    import cache_dit

    cache_dit.refresh_context(transformer, cache_config=_config())


def _config() -> Any:
    from cache_dit import DBCacheConfig

    return DBCacheConfig(
        Fn_compute_blocks=1,
        Bn_compute_blocks=0,
        residual_diff_threshold=THRESHOLD,
        max_warmup_steps=WARMUP_STEPS,
        max_continuous_cached_steps=2,
        enable_separate_cfg=True,
    )


def _own_hint_last(hints_left: int, _block: Any, arguments: tuple) -> tuple:
    """cache-dit's blocks pop hints off one list. Offloading copies it, so all would take the first."""
    return (*arguments[:-1], arguments[-1][:hints_left])
