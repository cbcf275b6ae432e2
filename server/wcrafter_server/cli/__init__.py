"""The `wcrafter` command. Its modules import their libraries only when they run, so that help is quick."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from wcrafter_addon.core.base.children import unwind_on_sigterm
from wcrafter_addon.core.base.errors import EXPECTED, describe
from wcrafter_addon.core.base.release import release

from ..base.console import say

# Each is `module:function`, in the order of the work.
COMMANDS = {
    "render": ".rendering:render",
    "solve": ".shots:solve",
    "import": ".shots:import_",
    "export": ".shots:export",
    "adjust": ".shots:adjust",
    "select": ".selecting:select",
    "passes": ".rendering:passes",
    "anchor": ".rendering:anchor",
    "batch": ".running:batch",
    "score": ".scoring:score",
    "serve": ".running:serve",
    "jobs": ".running:jobs",
    "cache": ".running:cache",
    "presets": ".listings:presets",
    "controls": ".listings:controls",
    "models": ".models:models",
    "doctor": ".models:doctor",
}


def _show_version(asked: bool) -> None:
    if asked:
        print(f"wcrafter {release()}")
        raise typer.Exit


def _wcrafter(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Controllable rain, snow and fog on filmed footage.

    \b
    wcrafter render clip.mp4 -o snow.mp4 --preset snow-heavy
    """


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    app = typer.Typer(
        callback=_wcrafter,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [name for name in arguments[:1] if name in COMMANDS] or COMMANDS:
        module, function = COMMANDS[name].split(":")
        app.command(name)(getattr(import_module(module, __name__), function))
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    unwind_on_sigterm()
    try:
        app(arguments, prog_name="wcrafter", windows_expand_args=False)
    except EXPECTED as error:
        say(f"Error: {describe(error)}")
        sys.exit(1)
