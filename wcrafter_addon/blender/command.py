"""`blender -b FILE.blend -c wcrafter render|passes|solve`: plain progress, and an honest exit code."""

import argparse
import sys
import traceback
from dataclasses import fields
from functools import partial
from typing import Any, Literal, NoReturn, get_args, get_origin

import bpy
from bpy.types import Scene

from ..core.base.children import unwind_on_sigterm, work_for_parent
from ..core.base.errors import EXPECTED, WCrafterError, describe
from ..core.base.frames import parse_size
from ..core.base.outputs import refuse_existing, refuse_footage, refuse_inside_cache
from ..core.base.progress import Progress
from ..core.base.sequences import files_of_footage, sequence_of
from ..core.base.stage_clock import progress_lines
from ..core.presets import parse_settings
from ..core.protocol import (
    DiffusionOptions,
    EngineName,
    FootageOptions,
    ReadingOptions,
    WeatherOptions,
    flag_of,
)
from . import api, jobs
from .scene import paths
from .scene.own_scene import tracked_clip
from .session import SESSION

_say = partial(print, flush=True)


class _Parser(argparse.ArgumentParser):
    """Options that are not given are left out, so that the scene's own settings hold."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(argument_default=argparse.SUPPRESS, **settings)

    def error(self, message: str) -> NoReturn:
        raise WCrafterError(f"{message}. See `{self.prog} --help`.")

    def add_options(self, *groups: type) -> None:
        for each in (each for group in groups for each in fields(group)):
            settings: dict[str, Any] = {"dest": each.name, "help": each.metadata["help"]}
            kind = next(iter(get_args(each.type)), each.type)  # without its None
            if each.type is bool:
                settings["action"] = "store_false" if each.default else "store_true"
            elif get_origin(each.type) is Literal:
                settings["choices"] = get_args(each.type)
            else:
                settings["metavar"] = each.metadata["metavar"]
                settings |= {"action": "append"} if get_origin(kind) is list else {"type": kind}
            self.add_argument(flag_of(each), **settings)


def main(arguments: list[str]) -> int:
    SESSION.sampling = True  # nobody looks at the live particles
    try:
        if arguments == ["child"]:  # of the window or of a batch
            work_for_parent(__package__)
            return 0
        unwind_on_sigterm()
        options = vars(_parser().parse_args(arguments))
        options.pop("run")(progress_lines(_say), **options)
    except SystemExit as ending:  # --help, or SIGTERM
        return int(ending.code or 0)
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        return 130
    except EXPECTED as error:
        print(f"Error: {describe(error)}", file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        SESSION.sampling = False
        jobs.shut_down()
    return 0


def render(progress: Progress, **options: Any) -> dict[str, Any]:
    """A batch calls this too, and takes the manifest."""
    manifest = api.render(progress=progress, **_for_the_api(**options))
    _say(f"Engine: {manifest['engine']} ({manifest['engine_reason']})")
    _tell(manifest["warnings"], manifest["output"])
    return manifest


def _passes(progress: Progress, output: str, **options: Any) -> None:
    _tell(api.render_passes(output, progress=progress, **_for_the_api(**options)), paths.resolved(output))


def _solve(
    progress: Progress,
    footage: str | None = None,
    output: str | None = None,
    scene: str | None = None,
    over_render: bool = False,
    save: str | None = None,
    **options: Any,
) -> None:
    chosen, blend = _scene_named(scene), paths.resolved(save) if save else None
    if blend:
        clip = tracked_clip(chosen)
        for each in filter(None, [footage, clip and clip.filepath]):
            refuse_footage([blend], files_of_footage(sequence_of(paths.resolved(each))))
        refuse_inside_cache(blend)
        refuse_existing(blend, options.get("overwrite", False))
    if footage:
        shot = api.solve(footage, output, chosen, progress, **options)
    else:
        shot = api.shot_from_scene(output, over_render, options.get("frames"), chosen, progress)
    _tell(shot.report.warnings, shot.folder)
    if blend:
        refuse_existing(blend, options.get("overwrite", False))  # it may have appeared during the solve
        blend.parent.mkdir(parents=True, exist_ok=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(blend))


def _for_the_api(
    scene: str | None = None, shot: str = "", set: list[str] | None = None, **rest: Any
) -> dict[str, Any]:
    """The arguments of `render` and `passes`, once the scene has the shot that they name."""
    chosen, settings = _scene_named(scene), parse_settings(set or [])
    if shot:
        api.open_shot(shot, chosen)
    return {**rest, "settings": settings, "scene": chosen}


def _tell(warnings: list[str], written: object) -> None:
    for warning in warnings:
        _say(f"Warning: {warning}")
    _say(f"Wrote {written}")


def _scene_named(name: str | None) -> Scene:
    if name and name not in bpy.data.scenes:
        raise WCrafterError(
            f"There is no scene named {name!r}. The file has: {', '.join(bpy.data.scenes.keys())}."
        )
    return bpy.data.scenes[name] if name else bpy.context.scene


def _parser() -> _Parser:
    shared = _Parser(add_help=False)
    shared.add_argument("--scene", help="The scene's name. By default, the one that the file opens on.")
    shared.add_argument(
        "--overwrite", action="store_true", help="Replace files that exist. Never the footage."
    )
    weather = _Parser(add_help=False, parents=[shared])
    weather.add_argument("--shot", help="Open this shot in the scene first, keeping the scene's weather.")
    weather.add_options(WeatherOptions)

    parser = _Parser(
        prog="blender -b FILE -c wcrafter", description="Weather on footage. FILE is not changed."
    )
    commands = parser.add_subparsers(required=True, metavar="render|passes|solve")
    take = commands.add_parser("render", parents=[weather], help="Render the scene's weather.")
    take.set_defaults(run=render)
    take.add_argument("-o", "--output", help="A movie or a #### pattern. By default, the next numbered take.")
    take.add_argument("--engine", choices=get_args(EngineName))
    take.add_argument("--layers", metavar="NAME.####.exr", help="Also write the compositor's layers.")
    take.add_options(ReadingOptions, DiffusionOptions)

    passes = commands.add_parser(
        "passes", parents=[weather], help="Write control, depth and particle images."
    )
    passes.set_defaults(run=_passes)
    passes.add_argument("-o", "--output", metavar="DIR", required=True)
    passes.add_argument("--size", type=parse_size, metavar="WxH")

    solve = commands.add_parser(
        "solve", parents=[shared], help="Make a shot of footage, or of the scene itself."
    )
    solve.set_defaults(run=_solve)
    solve.add_argument(
        "footage", nargs="?", default=None, help="Left out: the scene's own camera and geometry."
    )
    solve.add_argument("-o", "--output", metavar="SHOT", help="By default, a numbered folder beside FILE.")
    solve.add_argument("--frames", metavar="A-B", help="Solve only these frames.")
    solve.add_argument("--over-render", action="store_true", help="Use the scene's render, not its clip.")
    solve.add_argument("--save", metavar="NEW.blend", help="Save the scene, with the shot opened in it.")
    solve.add_options(FootageOptions)
    return parser
