"""`wcrafter solve`, `import`, `export` and `adjust`. Imports are lazy so that help is quick."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.protocol import FootageOptions, SolveRequest

from .options import Overwrite, with_option_groups

if TYPE_CHECKING:
    from wcrafter_addon.core.shot import Shot

ShotFolder = Annotated[Path, Argument(metavar="SHOT", help="A shot's folder.")]
NewShot = Annotated[Path, Option("--output", "-o", metavar="SHOT", help="The folder to write.")]
CameraHeight = Annotated[
    float | None, Option(metavar="M", help="The first camera's height over the ground, which sets the scale.")
]
FocalLength = Annotated[float | None, Option(metavar="MM", help="The focal length, on a 36 mm wide sensor.")]
Rate = Annotated[float | None, Option(metavar="N", help="The frame rate, where the source has none.")]
ColourSpace = Annotated[
    str | None, Option(metavar="NAME", help="The footage's colour space, where its tags do not say.")
]


@with_option_groups
def solve(
    footage: Annotated[
        Path, Argument(help="A movie, a still, a folder of frames or a name.####.exr pattern.")
    ],
    output: NewShot,
    frames: Annotated[str | None, Option(metavar="A-B", help="Solve only these frames.")] = None,
    overwrite: Overwrite = False,
    *,
    reading: FootageOptions,
) -> None:
    """Find the cameras, depth and gravity of footage."""
    from ..base.console import progress_bar
    from ..solve import solve_shot

    request = SolveRequest(str(footage), str(output), frames, overwrite, **vars(reading))
    with progress_bar() as progress:
        shot = solve_shot(request, progress)
    _describe(shot)


def import_(
    source: Annotated[Path, Argument(help="Depth Anything 3's .npz, or the folder of a COLMAP model.")],
    output: NewShot,
    footage: Annotated[Path | None, Option(help="The footage that was reconstructed.")] = None,
    depth: Annotated[
        Path | None,
        Option(help="For COLMAP: a folder or #### pattern of depth maps (EXR, PNG or TIFF)."),
    ] = None,
    camera_height: CameraHeight = None,
    metric: Annotated[bool, Option("--metric", help="The source is in metres.")] = False,
    fps: Rate = None,
    colour_space: ColourSpace = None,
    overwrite: Overwrite = False,
    no_recognition: Annotated[bool, Option("--no-recognition", help="Store no classes in the shot.")] = False,
) -> None:
    """Make a shot from another tool's reconstruction."""
    from ..base.console import progress_bar
    from ..solve.imports.importing import import_shot

    with progress_bar() as progress:
        shot = import_shot(
            source,
            output,
            footage,
            depth,
            camera_height,
            metric,
            fps,
            overwrite,
            progress,
            colour_space,
            not no_recognition,
        )
    _describe(shot)


def export(
    shot: ShotFolder,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.npz", help="The file to write.")],
    overwrite: Overwrite = False,
) -> None:
    """Write a shot as Depth Anything 3's npz, in metres with Z up."""
    from wcrafter_addon.core.shot import open_shot
    from wcrafter_addon.core.shot.da3_npz import export_npz

    export_npz(open_shot(shot), output, overwrite)
    print(output)


def adjust(
    shot: ShotFolder,
    camera_height: CameraHeight = None,
    focal_mm: FocalLength = None,
    horizon: Annotated[
        str | None, Option(metavar="X1,Y1,X2,Y2", help="Two pixels on the horizon, from the top-left corner.")
    ] = None,
    frame: Annotated[int | None, Option(help="The frame of --horizon. Default: the first.")] = None,
    up: Annotated[str | None, Option(metavar="X,Y,Z", help="True up, in the shot's present world.")] = None,
    footage: Annotated[
        Path | None, Option(metavar="PATH", help="Accept this as its footage: moved, or regraded.")
    ] = None,
    colour_space: ColourSpace = None,
    recognise: Annotated[bool, Option("--recognise", help="Store classes and subjects in it.")] = False,
) -> None:
    """Show a shot's report, or correct its scale, level, lens or footage."""
    from wcrafter_addon.core.shot import open_shot

    from ..base.console import progress_bar
    from ..solve.adjusting import adjust_shot

    line, direction = _numbers(horizon, "--horizon", "X1,Y1,X2,Y2"), _numbers(up, "--up", "X,Y,Z")
    with progress_bar() as progress:
        adjusted = adjust_shot(
            open_shot(shot),
            camera_height,
            focal_mm,
            line,
            frame,
            direction,
            footage,
            colour_space,
            progress,
            recognise,
        )
    _describe(adjusted)


def _numbers(text: str | None, option: str, form: str) -> list[float] | None:
    if text is None:
        return None
    try:
        return [
            float(part)
            for part, _ in zip(text.strip("()[] ").replace(",", " ").split(), form.split(","), strict=True)
        ]
    except ValueError:
        raise WCrafterError(f"{option} takes {form}, not {text!r}.") from None


def _describe(shot: "Shot") -> None:
    from ..base.console import warner

    report = shot.report
    print(f"{shot.folder}: frames {format_frames(shot.frames)}, {shot.size[0]}x{shot.size[1]}")
    facts = {"footage": shot.footage, "colour_space": shot.colour_space, "solver": report.solver}
    for name, value in {**facts, "depth": report.depth_source, **report.findings}.items():
        if value is not None:
            print(f"  {name.replace('_', ' '):<22} {', '.join(value) if isinstance(value, list) else value}")
    warner()(*report.warnings)
