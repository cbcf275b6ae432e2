"""A shot from a COLMAP model, with depth from maps, from the footage, or from its points alone."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import fit_within
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import Geometry, Report, ShotWriter
from wcrafter_addon.core.shot.assembly import FootageFacts, Reconstruction, assemble
from wcrafter_addon.core.shot.camera import Camera
from wcrafter_addon.core.shot.da3_npz import DEFAULT_FPS
from wcrafter_addon.core.shot.depth_maps import geometries, surface_sample
from wcrafter_addon.core.shot.levelling import find_level

from ...media import Footage
from ..classical.ground import points_near
from ..classical.solver import FEWEST_POINTS, guessed_scene, measured_scene
from ..classical.stereo import spread_points
from ..classical.still_tracks import sorted_by_class
from ..classical.tracks import Tracks, track
from ..classical.travelling import Sparse, cameras_between, sparse_scene
from ..classical.views import View
from ..clip import Clip, spooled
from ..colmap import read_model
from ..cues import gravity_cues
from ..footage_facts import facts_of, inside_its_bars
from ..lens import refuse_other_shape, rigid
from ..recognising import with_classes
from ..sky import with_pictures
from .depth_sequence import depth_maps

POINTS_ONLY = "With neither --footage nor --depth, depth is only spread between the model's points."


def import_colmap(
    writer: ShotWriter,
    path: Path,
    footage: Footage | None,
    depth: Path | None,
    fps: Fraction | None,
    camera_height: float | None,
    metric: bool,
    recognition: bool,
    progress: Progress,
) -> None:
    model = read_model(path)
    numbers = _frame_numbers(model.names, footage)
    frames = range(min(numbers), max(numbers) + 1)
    size = footage.size if footage else model.cameras[0].size
    for name, camera in zip(model.names, model.cameras, strict=True):
        refuse_other_shape(camera.size, f"The model's {name}", size, slack_px=2)
    footage = footage and inside_its_bars(footage, frames)
    source = (
        facts_of(footage, frames, progress) if footage else FootageFacts(size, frames[0], fps or DEFAULT_FPS)
    )
    indices = np.array(numbers) - frames[0]
    sparse = Sparse(model.points, indices[model.middle_view])
    with ExitStack() as stack:
        clip = stack.enter_context(spooled(footage, frames, writer.folder, progress)) if footage else None
        if clip and footage and recognition:
            clip = with_classes(clip, footage, frames, writer, progress)
        working = clip.size if clip else fit_within(size, 640)
        known = {
            index: source.bars.crop_camera(camera, size).resized(working)
            for index, camera in zip(indices.tolist(), model.cameras, strict=True)
        }
        cameras = list(known.values())
        if clip:
            kinds = sorted_by_class(track(clip, progress), clip)
            tracks = kinds.still
            cameras = cameras_between(known, tracks)
            sparse = max(
                sparse_scene(tracks, cameras, kinds.on_ground),
                sparse,
                key=lambda one: min(len(one.points), 5 * FEWEST_POINTS),
            )
        if depth:
            scene = _with_depth(depth, frames, cameras, sparse, clip, source)
        elif clip:
            scene = _from_footage(clip, tracks, cameras, sparse)
        else:
            scene = _from_points(cameras, sparse)
        assemble(
            writer, replace(scene, metric=metric and len(scene.points) > 0), source, camera_height, progress
        )


def _frame_numbers(names: list[str], footage: Footage | None) -> list[int]:
    """Which frame each image is: by file name, else in order if every frame is there, else by its number."""
    if not footage:
        return list(range(1, len(names) + 1))
    stems = [Path(name).stem for name in names]
    by_stem = {file.stem: number for file, number in zip(footage.files, footage.frames, strict=False)}
    if all(stem in by_stem for stem in stems) and len(set(stems)) == len(stems):
        return [by_stem[stem] for stem in stems]
    if len(names) == len(footage.frames):
        return list(footage.frames)
    numbers = [int(re.findall(r"[0-9]+", f"0 {stem}")[-1]) for stem in stems]
    numbers = [number + (footage.frames[0] if min(numbers) == 0 else 0) for number in numbers]
    # Images taken at a lower rate are numbered 1, 2, 3 too, but then they stop well short of the end.
    reach = max(numbers) + max((after - before for before, after in pairwise(numbers)), default=0)
    if (
        len(set(numbers)) == len(names)
        and set(numbers) <= set(footage.frames)
        and reach >= 0.9 * footage.frames[-1]
    ):
        return numbers
    raise WCrafterError(
        f"The model's {len(names)} images ({names[0]} to {names[-1]}) cannot be matched to the "
        f"{len(footage.frames)} frames of {footage.path.name}. Give the folder of those images as --footage."
    )


def _with_depth(
    path: Path, frames: range, cameras: list[Camera], sparse: Sparse, clip: Clip | None, source: FootageFacts
) -> Reconstruction:
    maps, findings = depth_maps(path, frames, cameras, sparse, source)
    maps = with_pictures(maps, clip, find_sky=True) if clip else maps
    points = surface_sample(maps, cameras)
    level = find_level(points, cameras, gravity_cues(clip, cameras) if clip else None)
    return Reconstruction(
        cameras,
        level,
        points,
        geometries(maps, cameras, float(source.fps)),
        Report("COLMAP", "import", findings),
    )


def _from_footage(clip: Clip, tracks: Tracks, cameras: list[Camera], sparse: Sparse) -> Reconstruction:
    report = Report("COLMAP", "measured")
    travels = np.ptp([camera.position for camera in cameras], axis=0).any()
    if travels and len(sparse.points) >= FEWEST_POINTS:
        return measured_scene(clip, tracks, cameras, sparse, report)
    fixed = [replace(camera, world_to_camera=rigid(camera.rotation)) for camera in cameras]
    return guessed_scene(clip, fixed, report)


def _from_points(cameras: list[Camera], sparse: Sparse) -> Reconstruction:
    if len(sparse.points) < FEWEST_POINTS:
        raise WCrafterError("The model has too few points to give depth. Add --footage or --depth.")
    level = find_level(sparse.points, cameras)

    def frames() -> Iterator[tuple[Geometry, None]]:
        for index, camera in enumerate(cameras):
            view = View(index, np.zeros((*camera.size[::-1], 3), np.uint8), camera)
            nearness, typical = spread_points(
                view, view.nearness_of(level.ground), points_near(sparse, index)
            )
            depth = 1 / np.maximum(nearness, np.float32(typical / 100))
            yield Geometry(depth, np.zeros_like(depth), np.zeros(depth.shape, bool)), None

    report = Report("COLMAP", "measured", {}, [POINTS_ONLY])
    return Reconstruction(cameras, level, sparse.points, frames(), report)
