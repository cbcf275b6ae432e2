"""Which engine renders a take, and why."""

import sys
from typing import TYPE_CHECKING

from wcrafter_addon.core.protocol import DiffusionOptions, EngineName
from wcrafter_addon.core.shot.report import DepthSource

if TYPE_CHECKING:
    from .base import Engine
    from .diffusion.engine import DiffusionEngine


def check_look(asked: EngineName, look: DiffusionOptions) -> None:
    """What is wrong on any machine, such as a misspelt model set."""
    if asked != "physical":
        from .diffusion.availability import candidate_sets

        candidate_sets(look)


def check_engine(asked: EngineName, look: DiffusionOptions, video: bool = True) -> None:
    """Missing weights are told of before the footage is solved, not after."""
    if asked == "diffusion":
        from .diffusion import check

        check(look, video)


def choose_engine(
    asked: EngineName, look: DiffusionOptions, depths: list[DepthSource], whole_shots: bool = True
) -> tuple[str, str]:
    """The engine's name and the reason. One that was asked for by name is never swapped for the other."""
    if asked != "auto":
        return asked, "it was asked for"
    from .diffusion import unavailable

    if obstacle := next(filter(None, (unavailable(look, depth) for depth in depths)), None):
        return "physical", obstacle
    if not whole_shots:
        return "physical", "this is part of a shot, and parts that are generated separately do not join"
    return "diffusion", "there are a GPU, the weights and depth good enough to steer it"


def long_take_warning(engine: str, look: DiffusionOptions, frames: int) -> str | None:
    if engine != "diffusion":
        return None
    from .diffusion.estimate import warning_of

    return warning_of(look, frames)


def may_hold_torch(asked: EngineName, look: DiffusionOptions) -> bool:
    """Whether this process will have loaded it by the end of a take. Choosing the engine may load it."""
    return choose_engine(asked, look, ["da3"])[0] == "diffusion" or "torch" in sys.modules


def engine_recipe(asked: EngineName, look: DiffusionOptions, depth: DepthSource, whole_shots: bool) -> object:
    """The engine and the weights that would render such a shot on this machine; for cache keys."""
    engine = choose_engine(asked, look, [depth], whole_shots)[0]
    if engine == "physical":
        return engine
    from .diffusion.availability import models_in_use

    return models_in_use(look)


def free_gpu() -> None:
    if "torch" in sys.modules:
        diffusion_engine().free_gpu()


def diffusion_engine() -> "DiffusionEngine":
    from .diffusion.engine import resident_engine

    return resident_engine()


def engine_named(name: str) -> "Engine":
    if name == "diffusion":
        return diffusion_engine()
    from .physical import PhysicalEngine

    return PhysicalEngine()
