"""`blender -b FILE.blend -c wcrafter render|passes|solve`: plain progress, and an honest exit code."""

import argparse
import re
import sys
import traceback
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import bpy
from bpy.types import Scene

from ..core.base.arrays import Size
from ..core.base.errors import WCrafterError
from ..core.base.files import refuse_existing
from ..core.base.progress import Progress
from ..core.base.stage_clock import progress_lines
from ..core.presets import Preset, parse_settings
from . import api, jobs, paths
from .child import carry_out
from .session import SESSION

_say = partial(print, flush=True)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise WCrafterError(f"{message}. See `{self.prog} --help`.")


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["child"]:
        carry_out(Path(arguments[1]))
        return 0
    SESSION.sampling = True  # nobody looks at the live particles
    try:
        options = _parser().parse_args(arguments)
        options.run(options, _scene_named(options.scene), progress_lines(_say))
    except SystemExit:  # --help
        return 0
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        return 130
    except (WCrafterError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except Exception:
        traceback.print_exc()
        return 1
    finally:
        SESSION.sampling = False
        jobs.shut_down()
    return 0


def _render(options: argparse.Namespace, scene: Scene, progress: Progress) -> None:
    look = {
        name: getattr(options, name) for name in ("models", "quality", "finish", "anchor", "allow_download")
    }
    manifest = api.render(
        options.output,
        engine=options.engine,
        layers=options.layers,
        **_weather(options, scene, progress),
        **{name: value for name, value in look.items() if value},
    )
    _say(f"Engine: {manifest['engine']} ({manifest['engine_reason']})")
    for warning in manifest["warnings"]:
        _say(f"Warning: {warning}")
    _say(f"Wrote {manifest['output']}")


def _passes(options: argparse.Namespace, scene: Scene, progress: Progress) -> None:
    api.render_passes(options.output, size=options.size, **_weather(options, scene, progress))
    _say(f"Wrote {paths.resolved(options.output)}")


def _solve(options: argparse.Namespace, scene: Scene, progress: Progress) -> None:
    blend = options.save and paths.resolved(options.save)
    if blend:
        refuse_existing(blend, options.overwrite)
    if options.footage:
        names = ("solver", "camera_height", "focal_mm", "frames", "overwrite")
        shot = api.solve(
            options.footage,
            options.output,
            scene,
            progress,
            **{name: getattr(options, name) for name in names},
        )
    else:
        shot = api.shot_from_scene(options.output, options.over_render, options.frames, scene, progress)
    for warning in shot.report.warnings:
        _say(f"Warning: {warning}")
    _say(f"Wrote {shot.folder}")
    if blend:
        blend.parent.mkdir(parents=True, exist_ok=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(blend))


def _weather(options: argparse.Namespace, scene: Scene, progress: Progress) -> dict[str, Any]:
    """The arguments that `render` and `passes` share, once the scene has the shot that they name."""
    settings = parse_settings(options.set)
    if options.shot:
        api.open_shot(options.shot, scene)
    shot = scene.wcrafter.shot
    if shot.path:
        for warning in Preset(settings).missed_keys(range(shot.first_frame, shot.last_frame + 1)):
            _say(f"Warning: {warning}")
    shared = {name: getattr(options, name) for name in ("frames", "preset", "seed", "overwrite")}
    return {**shared, "settings": settings, "scene": scene, "progress": progress}


def _scene_named(name: str | None) -> Scene:
    if name and name not in bpy.data.scenes:
        raise WCrafterError(
            f"There is no scene named {name!r}. The file has: {', '.join(bpy.data.scenes.keys())}."
        )
    return bpy.data.scenes[name] if name else bpy.context.scene


def _size(text: str) -> Size:
    match = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 896x504")
    return int(match[1]), int(match[2])


def _parser() -> _Parser:
    shared = _Parser(add_help=False)
    shared.add_argument("--scene", help="the scene's name; by default the one that the file opens on")
    shared.add_argument("--frames", metavar="A-B", help="by default the scene's range")
    shared.add_argument("--overwrite", action="store_true", help="replace files that exist")
    weather = _Parser(add_help=False, parents=[shared])
    weather.add_argument("--shot", help="open this shot in the scene first, keeping the scene's weather")
    weather.add_argument("--preset", metavar="NAME|FILE")
    weather.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="or KEY=1:0,48:12")
    weather.add_argument("--seed", type=int)

    parser = _Parser(
        prog="blender -b FILE -c wcrafter", description="Weather on footage. FILE is not changed."
    )
    commands = parser.add_subparsers(required=True, metavar="render|passes|solve")
    render = commands.add_parser("render", parents=[weather], help="render the scene's weather")
    render.set_defaults(run=_render)
    render.add_argument("-o", "--output", help="a movie or a #### pattern; by default the next numbered take")
    render.add_argument("--engine", choices=["auto", "physical", "diffusion"])
    render.add_argument("--models", metavar="NAME|FILE")
    render.add_argument("--quality", choices=["final", "draft"])
    render.add_argument("--finish", choices=["full", "look", "raw"])
    render.add_argument("--anchor", metavar="IMAGE", help="an approved or painted frame")
    render.add_argument("--layers", metavar="PATTERN", help="also write compositing layers, as name.####.exr")
    render.add_argument(
        "--allow-download", action="store_true", help="fetch missing models; needs --online-mode"
    )

    passes = commands.add_parser("passes", parents=[weather], help="write control, depth and particle images")
    passes.set_defaults(run=_passes)
    passes.add_argument("-o", "--output", metavar="DIR", required=True)
    passes.add_argument("--size", type=_size, metavar="WxH")

    solve = commands.add_parser(
        "solve", parents=[shared], help="make a shot of footage, or of the scene itself"
    )
    solve.set_defaults(run=_solve)
    solve.add_argument("footage", nargs="?", help="left out: the scene's own camera and geometry")
    solve.add_argument("-o", "--output", metavar="SHOT", help="by default a numbered folder beside FILE")
    solve.add_argument("--solver", choices=["auto", "da3", "classical"], default="auto")
    solve.add_argument("--camera-height", type=float, metavar="M")
    solve.add_argument("--focal-mm", type=float, metavar="MM", help="on a 36 mm wide sensor")
    solve.add_argument("--over-render", action="store_true", help="use the scene's render, not its clip")
    solve.add_argument("--save", metavar="NEW.blend", help="save the scene, with the shot opened in it")
    return parser
