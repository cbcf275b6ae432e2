"""Follows a pipeline through its steps, closely enough to be cancelled inside one."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .host import before_each


@contextmanager
def following_steps(pipeline: Any, steps: int, report: Callable[[float], None]) -> Iterator[Callable]:
    """Yields the pipeline's `callback_on_step_end`. Each block and the VAE report as well."""
    done = 0.0

    def step_ended(_pipeline: Any, index: int, _timestep: Any, tensors: dict) -> dict:
        nonlocal done
        done = (index + 1) / steps
        report(done)
        return tensors

    blocks = [
        block for name, each in pipeline.transformer.named_children() if "blocks" in name for block in each
    ]
    with before_each([*blocks, pipeline.vae.encoder, pipeline.vae.decoder], lambda: report(done)):
        yield step_ended
