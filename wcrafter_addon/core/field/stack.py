"""The operators that a stack can name, and how a script adds one."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..base.errors import WCrafterError
from .particles import Particles
from .stage import Step

Function = Callable[[Particles, Step], None]


@dataclass(frozen=True)
class Operator:
    function: Function
    description: str
    moves: bool  # runs on every step; otherwise only on the frame that is shown, and leaves no trace


OPERATORS: dict[str, Operator] = {}


def operator(function: Function) -> Function:
    """Let stacks name this function. It must treat each particle on its own and keep no state."""
    return _registered(function, moves=True)


def display_operator(function: Function) -> Function:
    """The same for a function that changes only what is shown, such as `fade`."""
    return _registered(function, moves=False)


def _registered(function: Function, moves: bool) -> Function:
    summary = (inspect.getdoc(function) or function.__name__).splitlines()[0]
    OPERATORS[function.__name__] = Operator(function, summary.rstrip("."), moves)
    return function


def are_built_in(names: Sequence[str]) -> bool:
    """False also where a script has given one of the usual names a function of its own."""
    return all(each.function.__module__ == f"{__package__}.operators" for each in operators_named(names))


def operators_named(names: Sequence[str]) -> list[Operator]:
    for name in names:
        if name not in OPERATORS:
            raise WCrafterError(
                f"The stack names {name!r}, which is no particle operator. They are: {', '.join(OPERATORS)}."
            )
    return [OPERATORS[name] for name in names]
