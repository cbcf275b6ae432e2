"""What the stages of one job share: the models, and a cache keyed by exactly each stage's inputs."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.digests import key_of
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_arrays, write_arrays
from wcrafter_addon.core.base.outputs import whole
from wcrafter_addon.core.base.release import release

from ..base import Rendering
from . import weights
from .host import ModelHost, Part, Result
from .memory import MemoryPlan
from .model_sets import ModelSet, Needed
from .peaks import peak_memory

Arrays = dict[str, Array]


@dataclass
class _Stage:
    name: str
    inputs: list[Any]
    cache: Path
    plan: MemoryPlan | None = None  # that computes it; None where a service does
    peaks: dict[str, float] = field(default_factory=dict)

    def entry(self, plan: MemoryPlan | None) -> Path:
        key = key_of(release(), self.inputs, plan.losses if plan else [])
        return self.cache / f"{self.name.replace(' ', '-')}-{key}.npz"

    def cached(self, plan: MemoryPlan | None) -> Arrays | None:
        with suppress(WCrafterError):  # missing or damaged
            result = read_arrays(self.entry(plan))
            self.entry(plan).touch()
            return result
        return None


class _ComputedBefore(Exception):
    """A stage turns out to need a lean plan, and has had that plan before."""


@dataclass
class DiffusionJob:
    rendering: Rendering
    needed: Needed
    host: ModelHost
    _running: list[_Stage] = field(default_factory=list)

    @property
    def models(self) -> ModelSet:
        return self.needed.model_set

    @cached_property
    def weights(self) -> dict[str, weights.Weights]:
        found = {role: weights.find(model) for role, model in self.needed.models.items()}
        return {role: each for role, each in found.items() if each}

    def identity(self, role: str) -> tuple[str, str]:
        return getattr(self.models, role).source, self.weights[role].revision

    def warn(self, line: str) -> None:
        if line not in self.rendering.warnings:
            self.rendering.warnings.append(line)

    def run(self, part: Part, work: Callable[[Any], Result]) -> Result:
        stage = self._running[-1]

        def unless_cached(plan: MemoryPlan) -> None:
            if plan.losses and (result := stage.cached(plan)):
                raise _ComputedBefore(result)

        with peak_memory() as stage.peaks:
            result, stage.plan = self.host.run(part, work, self.rendering.warnings, unless_cached)
        return result

    def stage(self, name: str, inputs: list[Any], compute: Callable[[], Arrays]) -> Arrays:
        """The stage's result, from the cache if it has had these inputs before. Either is recorded.

        What a lean memory plan made is used again only where that plan would be.
        """
        digests = [_digest(each) if isinstance(each, np.ndarray) else each for each in inputs]
        stage, began = _Stage(name, digests, self.rendering.cache), time.monotonic()
        result, cached = stage.cached(None), True
        if result is None:
            self._running.append(stage)
            try:
                result, cached = {**compute(), "plan": np.array(str(stage.plan or "hosted"))}, False
                with whole(stage.entry(stage.plan)) as draft:
                    write_arrays(draft, result)
            except _ComputedBefore as found:
                result = dict(found.args[0])
            finally:
                self._running.pop()
        seconds = round(time.monotonic() - began, 2)
        self.rendering.record.setdefault("stages", []).append(
            {
                "stage": name,
                "cached": cached,
                "seconds": seconds,
                "plan": str(result.pop("plan")),
                **stage.peaks,
            }
        )
        return result


def _digest(array: Array) -> list[Any]:
    return [array.shape, array.dtype.str, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()]
