"""Shots from other tools' reconstructions."""

from fractions import Fraction
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.protocol import ReadingOptions
from wcrafter_addon.core.shot import Shot, ShotWriter, new_shot, open_shot
from wcrafter_addon.core.shot.assembly import assemble
from wcrafter_addon.core.shot.da3_npz import Npz, open_npz
from wcrafter_addon.core.shot.gravity import checked_height

from ...media import Footage, open_footage
from ...media.timecodes import exact_rate
from ...recognise import networks, settled
from ..footage_facts import facts_of, inside_its_bars


def import_shot(
    source: Path,
    folder: Path,
    footage: Path | None = None,
    depth: Path | None = None,
    camera_height: float | None = None,
    metric: bool = False,
    fps: float | None = None,
    overwrite: bool = False,
    progress: Progress = unreported,
    colour_space: str | None = None,
    recognition: bool = True,
) -> Shot:
    if metric and camera_height is not None:
        raise WCrafterError("Give --camera-height or --metric, not both: each sets the scale.")
    if camera_height is not None:
        checked_height(camera_height)
    if not source.exists():
        raise WCrafterError(f"There is nothing to import at {source}.")
    file = _npz_of(source)
    if file and depth:
        raise WCrafterError("--depth goes with a COLMAP model; an .npz has its own depth.")
    if colour_space and not footage:
        raise WCrafterError("--colour-space says how to read the footage, so it needs --footage.")
    npz = open_npz(file) if file else None
    colour_space = colour_space or (npz.own.colour_space if npz and npz.own else None)
    opened = open_footage(footage, fps=fps, colour_space=colour_space) if footage else None
    rate = opened.fps if opened else None if fps is None else exact_rate(fps)
    made_by: dict[str, object] = {
        "imported": source.name,
        "options": {"camera_height": camera_height, "metric": metric},
    }
    # Where it cannot run now, the shot gets its classes on first use, or the take says what it lacks.
    options, _ = settled(ReadingOptions(recognition=recognition and bool(footage)), progress)
    if recognition := options.recognition:
        made_by["recognition"] = networks()
    with new_shot(folder, overwrite, made_by) as writer:
        if npz:
            _import_npz(writer, npz, opened, rate, camera_height, metric, recognition, progress)
        else:
            from .colmap_import import import_colmap  # it brings the whole solver with it

            import_colmap(writer, source, opened, depth, rate, camera_height, metric, recognition, progress)
    return open_shot(folder)


def _npz_of(source: Path) -> Path | None:
    """The file itself, or the one in Depth Anything 3's output folder."""
    if source.suffix.lower() == ".npz":
        return source
    inside = ("exports/npz/results.npz", "exports/mini_npz/results.npz", "results.npz")
    return next((source / name for name in inside if (source / name).is_file()), None)


def _import_npz(
    writer: ShotWriter,
    npz: Npz,
    footage: Footage | None,
    fps: Fraction | None,
    camera_height: float | None,
    metric: bool,
    recognition: bool,
    progress: Progress,
) -> None:
    if not footage:
        source = npz.source(None, None, None, fps)
        assemble(writer, npz.scene(source.fps, metric), source, camera_height, progress)
        return
    from ..clip import spooled
    from ..cues import gravity_cues
    from ..lens import refuse_other_shape
    from ..recognising import with_classes
    from ..sky import with_pictures

    frames, count = footage.frames, len(npz.cameras)
    if npz.own and len(frames) != count and npz.own.first_frame in frames:
        frames = frames[frames.index(npz.own.first_frame) :][:count]
    if len(frames) != count:
        raise npz.sampled_from(footage.path, f"{len(footage.frames)} ({format_frames(footage.frames)})")
    refuse_other_shape(npz.cameras[0].size, npz.path.name, footage.size, slack_px=14)
    frame_size, footage = footage.size, inside_its_bars(footage, frames)
    npz = npz.within(footage.bars, frame_size)
    with spooled(footage, frames, writer.folder, progress) as clip:
        if recognition:
            clip = with_classes(clip, footage, frames, writer, progress)
        maps = with_pictures(npz.maps, clip, find_sky=not npz.own)
        scene = npz.scene(footage.fps, metric, maps, gravity_cues(clip, npz.cameras))
        assemble(writer, scene, facts_of(footage, frames, progress), camera_height, progress)
