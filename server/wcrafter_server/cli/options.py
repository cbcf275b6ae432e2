"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Annotated, Any, get_type_hints

from typer import Option

from wcrafter_addon.core.protocol import flag_of

Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist. Never the footage.")]


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of the command's dataclass parameters as an option of its own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: given.annotation for name, given in parameters.items() if is_dataclass(given.annotation)
    }

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [given for name, given in parameters.items() if name not in groups]
    flat += [option for group in groups.values() for option in _options_of(group)]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {given.name: given.annotation for given in flat}
    return gathered


def _options_of(group: type) -> list[inspect.Parameter]:
    options, types = [], get_type_hints(group)
    for field in fields(group):
        about, is_on = field.metadata, field.default is True
        option = Option(
            f" /{flag_of(field)}" if is_on else flag_of(field),  # Typer's way to name only a switch's off
            metavar=about["metavar"],
            help=about["help"],
            show_default=bool(field.default) and not is_on,
            **about["limits"],
        )
        kind_of_value = types[field.name]
        annotation = Annotated[kind_of_value, option]  # type: ignore[valid-type]
        kind = inspect.Parameter.KEYWORD_ONLY
        options.append(inspect.Parameter(field.name, kind, default=field.default, annotation=annotation))
    return options
