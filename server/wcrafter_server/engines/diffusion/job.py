"""What the stages of one job share: the models, and a cache keyed by exactly each stage's inputs."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_arrays, whole, write_arrays

from ...base.cache import key_of
from ..base import Rendering
from . import weights
from .host import ModelHost, Part, Result
from .model_sets import ModelSet, Needed

CACHE_VERSION = 1

Arrays = dict[str, Array]


@dataclass
class DiffusionJob:
    rendering: Rendering
    needed: Needed
    host: ModelHost
    _plans: list[str] = field(default_factory=list)  # of the stages that are running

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
        result, plan = self.host.run(part, work, self.rendering.warnings)
        self._plans[-1] = str(plan)
        return result

    def stage(self, name: str, inputs: list[Any], compute: Callable[[], Arrays]) -> Arrays:
        """The stage's result, from the cache if it has had these inputs before. Either is recorded."""
        key = key_of(
            CACHE_VERSION, [_digest(each) if isinstance(each, np.ndarray) else each for each in inputs]
        )
        entry = self.rendering.cache / f"{name.replace(' ', '-')}-{key}.npz"
        began, result = time.monotonic(), None
        with suppress(WCrafterError):  # missing or damaged
            result = read_arrays(entry)
            entry.touch()
        cached = result is not None
        if result is None:
            self._plans.append("hosted")
            result = {**compute(), "plan": np.array(self._plans.pop())}
            with whole(entry) as draft:
                write_arrays(draft, result)
        seconds = round(time.monotonic() - began, 2)
        self.rendering.record.setdefault("stages", []).append(
            {"stage": name, "cached": cached, "seconds": seconds, "plan": str(result.pop("plan"))}
        )
        return result


def _digest(array: Array) -> list[Any]:
    return [array.shape, array.dtype.str, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()]
