"""Keeps loaded models between jobs, with one at a time on the GPU, and retries when memory runs out."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from wcrafter_addon.core.base.errors import WCrafterError

from . import memory
from .memory import Demand, MemoryPlan

Result = TypeVar("Result")
_SPARE_RAM_GB = 6  # for the frames, and for Blender


@dataclass(frozen=True)
class Part:
    """What is loaded and run by itself: the describer, a text encoder, or a transformer with its VAE."""

    name: str  # a loaded part of the same name and another identity is dropped
    identity: tuple
    demand: Demand
    load: Callable[[MemoryPlan], Any]  # a Vlm or a diffusers pipeline


@dataclass(frozen=True)
class _Loaded:
    part: Part
    model: Any
    plan: MemoryPlan

    def move(self, device: str) -> None:
        for name, module in _networks(self.model).items():
            if name == "vae" or not self.plan.offload:
                module.to(device)

    def put_away(self, device: str) -> None:
        """With what a run leaves on a pipeline, its scheduler and its layers, which `to` does not move."""
        import torch

        self.move(device)
        layers = (layer for network in _networks(self.model).values() for layer in network.modules())
        for holder in (self.model, getattr(self.model, "scheduler", self.model), *layers):
            for name, value in vars(holder).items():
                if isinstance(value, torch.Tensor):
                    vars(holder)[name] = value.to(device)
                elif isinstance(value, list):
                    value[:] = (each.to(device) if isinstance(each, torch.Tensor) else each for each in value)


def _networks(model: Any) -> dict[str, Any]:
    parts = model.components if hasattr(model, "components") else vars(model)
    return {name: part for name, part in parts.items() if hasattr(part, "parameters")}


class ModelHost:
    def __init__(self) -> None:
        self._loaded: dict[str, _Loaded] = {}  # the least recently used first
        self._on_gpu: str | None = None

    def run(
        self,
        part: Part,
        work: Callable[[Any], Result],
        warnings: list[str],
        before: Callable[[MemoryPlan], None] = lambda plan: None,
    ) -> tuple[Result, MemoryPlan]:
        """`before` is told each plan that is about to be tried."""
        import torch

        plan = None
        for plan in self._plans(part):
            before(plan)
            try:
                with torch.no_grad():
                    return work(self._ready(part, plan)), plan
            except torch.OutOfMemoryError:
                warnings.append(f"The {part.name} ran out of GPU memory ({plan}), so a leaner plan was used.")
            except BaseException:
                if plan.offload:  # Stopped halfway, its hooks have lost track of the blocks.
                    self._drop(part.name)
                raise
            self._drop(part.name)  # here, where the exception no longer holds its tensors
        if plan is None:
            raise _too_large(part)
        raise WCrafterError(
            f"The {part.name} ran out of GPU memory even on the leanest plan ({plan}). Close other programs "
            "that use the GPU, or use the model set lite. Finished work is kept."
        )

    def free_gpu(self) -> None:
        """What was on the GPU waits in RAM if there is room for it."""
        if self._on_gpu:
            loaded = self._loaded[self._on_gpu]
            needs_gb = 0 if loaded.plan.offload else loaded.part.demand.stored(loaded.plan)
            if memory.find_hardware().ram_free_gb > needs_gb + _SPARE_RAM_GB:
                loaded.put_away("cpu")
            else:
                del loaded, self._loaded[self._on_gpu]
            self._on_gpu = None
        _release()

    def _plans(self, part: Part) -> Iterator[MemoryPlan]:
        """The plan that the part is on the GPU with, which the free memory no longer tells, then the rest."""
        if part.name in self._loaded and self._loaded[part.name].part.identity != part.identity:
            self._drop(part.name)
        tried = None
        if self._on_gpu == part.name:
            tried = self._loaded[part.name].plan
            yield tried
        self.free_gpu()
        hardware = memory.find_hardware()
        waiting_gb = sum(each.part.demand.stored(each.plan) for each in self._loaded.values())
        plans = memory.plans_for(
            part.demand, replace(hardware, ram_free_gb=hardware.ram_free_gb + waiting_gb)
        )
        yield from (
            plan for plan in plans if not tried or part.demand.on_gpu(plan) < part.demand.on_gpu(tried)
        )

    def _ready(self, part: Part, plan: MemoryPlan) -> Any:
        if part.name in self._loaded and self._loaded[part.name].plan != plan:
            self._drop(part.name)
        if part.name not in self._loaded:
            while (
                self._loaded and memory.find_hardware().ram_free_gb < part.demand.in_ram(plan) + _SPARE_RAM_GB
            ):
                self._drop(next(iter(self._loaded)))
        loaded = self._loaded.pop(part.name, None) or _Loaded(part, _load(part, plan), plan)
        self._loaded[part.name] = loaded
        if plan.device != "cpu":
            self._on_gpu = part.name
            loaded.move(plan.device)
        return loaded.model

    def _drop(self, name: str) -> None:
        self._loaded.pop(name, None)
        if self._on_gpu == name:
            self._on_gpu = None
        _release()


def _too_large(part: Part) -> WCrafterError:
    hardware = memory.find_hardware()
    leanest = memory.all_plans(part.demand, hardware)[-1]
    return WCrafterError(
        f"The {part.name} needs at least {part.demand.on_gpu(leanest, 1):.1f} GB on the GPU and "
        f"{part.demand.in_ram(leanest):.1f} GB of RAM. The GPU has {hardware.gpu_free_gb:.1f} GB free, and "
        f"the machine has {hardware.ram_gb:.0f} GB. Close other programs, or use the model set lite."
    )


def silence_libraries() -> None:
    """Their bars and notes would break up ours."""
    import diffusers
    import transformers

    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()


def _load(part: Part, plan: MemoryPlan) -> Any:
    import torch

    silence_libraries()
    try:
        model = part.load(plan)
    except (torch.OutOfMemoryError, WCrafterError):
        raise
    except (OSError, ValueError, RuntimeError, KeyError) as error:
        raise WCrafterError(f"The {part.name} cannot be loaded: {str(error).splitlines()[0]}") from error
    if plan.fp8:
        model.transformer.enable_layerwise_casting(torch.float8_e4m3fn, getattr(torch, plan.dtype))
    if plan.offload and "transformer" not in _networks(model):
        from diffusers.hooks import apply_group_offloading

        for encoder in _networks(model).values():
            apply_group_offloading(encoder, torch.device(plan.device), offload_type="leaf_level")
    elif plan.offload:
        model.transformer.enable_group_offload(
            torch.device(plan.device),
            num_blocks_per_group=1,
            use_stream=plan.device == "cuda",  # fetches the next block while this one runs
            low_cpu_mem_usage=True,  # or it keeps a second, pinned copy of all the weights
        )
    if plan.tiled_vae:
        model.vae.enable_tiling()
    return model


def _release() -> None:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


@contextmanager
def before_each(modules: Iterable[Any], call: Callable[[], None]) -> Iterator[None]:
    """Calls back whenever one of the modules runs, so that a cancel need not wait for a whole step."""
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_pre_hook(lambda *_: call()))
        yield
