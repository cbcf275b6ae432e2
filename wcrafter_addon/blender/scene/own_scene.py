"""A shot from the artist's own scene: its camera, and the depth of what it would render."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, MovieClip, Scene

from ...core.base.arrays import Array, Size, fit_within
from ...core.base.errors import WCrafterError
from ...core.base.frames import format_frames, parse_frames
from ...core.base.outputs import refuse_inside_cache
from ...core.base.progress import Progress
from ...core.base.sequences import footage_of_chosen, frame_files, sequence_of
from ...core.shot import Cloud, Geometry, Report, new_shot
from ...core.shot.raster import triangle_depth
from . import paths
from .animation import render_frame, sampling
from .cameras import read_camera
from .compositor import composites_a_take
from .meshes import is_solid, owner_of, surfaces, triangles_of
from .pictures import write_stills_as

_DEPTH_SIDE = 960
_SAMPLED_FRAMES = 5  # that tell what moves, and give the points
_NO_TRIANGLES = np.zeros((0, 3, 3), np.float32)


def rate_of(scene: Scene) -> Fraction:
    return Fraction(scene.render.fps) / Fraction(scene.render.fps_base).limit_denominator(1001)


def tracked_clip(scene: Scene) -> MovieClip | None:
    """The footage that the scene's camera was matched to."""
    slots = scene.camera.data.background_images if scene.camera and scene.camera.type == "CAMERA" else ()
    shown = (slot.clip for slot in slots if slot.source == "MOVIE_CLIP" and slot.clip)
    return next(shown, scene.active_clip)


def footage_of(clip: MovieClip, frames: range) -> Path:
    """Refuses a clip whose frames are not at their own numbers, since a shot's are."""
    file = paths.resolved(clip.filepath)
    if not file.is_file():
        raise WCrafterError(f"The clip {clip.name!r} is not at {file}.")
    files = frame_files(sequence_of(file))
    first = next((number for number, each in files.items() if each == file), 1)
    if clip.frame_start - clip.frame_offset != first:
        raise WCrafterError(
            f"The clip {clip.name!r} shows its frame {first} at the scene's frame "
            f"{clip.frame_start - clip.frame_offset}. Set its Start Frame to {first}, and move the "
            "camera's keys and the frame range with it."
        )
    last = max(files, default=clip.frame_duration)
    if frames[0] < first or frames[-1] > last:
        raise WCrafterError(f"The scene has frames {format_frames(frames)}, but its clip has {first}-{last}.")
    return footage_of_chosen(file)


def write_scene_shot(scene: Scene, progress: Progress, frames: str, folder: str, rendered: str = "") -> None:
    """Over the scene's clip or, given a folder for them as `rendered`, over its own rendered frames."""
    numbers, clip = parse_frames(frames), None if rendered else tracked_clip(scene)
    scale = scene.render.resolution_percentage / 100
    size = (
        tuple(clip.size)
        if clip
        else (int(scene.render.resolution_x * scale), int(scene.render.resolution_y * scale))
    )
    refuse_inside_cache(Path(folder))
    if clip:
        footage = footage_of(clip, numbers)
    with sampling(scene):
        if not clip:
            footage = _render_frames(scene, numbers, Path(rendered), progress)
        _as_rendered(
            scene, lambda step: _write_shot(scene, step, numbers, size, clip, footage, Path(folder), progress)
        )


def _write_shot(
    scene: Scene,
    step_to: Callable[[int], Depsgraph],
    frames: range,
    size: Size,
    clip: MovieClip | None,
    footage: Path,
    folder: Path,
    progress: Progress,
) -> None:
    sampled = set(np.linspace(frames[0], frames[-1], _SAMPLED_FRAMES).round().astype(int).tolist())
    shapes = [{(key, hash(part.tobytes())) for key, part in _solids(scene, step_to(at))} for at in sampled]
    still = {key for key, _ in set.intersection(*shapes)}
    cameras, points = [], []
    with new_shot(folder, made_by={"blender": bpy.app.version_string, "scene": scene.name}) as writer:
        for done, frame in enumerate(frames):
            progress("Reading the scene's depth", done / len(frames))
            depsgraph = step_to(frame)
            cameras.append(read_camera(scene, scene.camera.evaluated_get(depsgraph), size, clip))
            camera = cameras[-1].resized(fit_within(size, _DEPTH_SIDE))
            solids = list(_solids(scene, depsgraph))
            fixed, moving = (
                triangle_depth(
                    np.concatenate(
                        [_NO_TRIANGLES, *(part for key, part in solids if (key in still) == kind)]
                    ),
                    camera,
                )
                for kind in (True, False)
            )
            writer.write_geometry(
                frame, Geometry(np.minimum(fixed, moving), np.ones_like(fixed), moving < fixed)
            )
            if frame in sampled:
                seen = np.isfinite(fixed)
                points.append(camera.unproject(np.where(seen, fixed, 1))[seen][::11])
        cloud = np.concatenate(points)
        if not len(cloud) and not len(solids):
            raise WCrafterError(
                "The camera sees no geometry. Add at least a ground plane for the weather to meet."
            )
        writer.finish(
            cameras=cameras,
            cloud=Cloud(cloud, np.full(cloud.shape, 128)),
            footage=footage,
            first_frame=frames[0],
            fps=rate_of(scene),
            solver_to_world=_scene_to_world(scene, cloud, cameras[0].position),
            report=Report("blender", "blender", {"scale": "the scene's own units"}),
        )


def _scene_to_world(scene: Scene, cloud: Array, eye: Array) -> Array:
    """Blender's Z stays up. The ground is at the lowest that the camera sees nearby, strays aside."""
    metres = scene.unit_settings.scale_length
    transform = np.diag([metres, metres, metres, 1])
    if len(cloud):
        distance = np.linalg.norm(cloud - eye, axis=1)
        transform[2, 3] = -round(
            float(np.percentile(cloud[distance <= np.median(distance), 2], 2)) * metres, 2
        )
    return transform


def _solids(scene: Scene, depsgraph: Depsgraph) -> Iterator[tuple[Any, Array]]:
    for instance in surfaces(depsgraph):
        owner = owner_of(instance)
        if is_solid(instance):
            yield (owner.name_full, instance.persistent_id[:]), triangles_of(instance)


@contextmanager
def _copy_without_weather(scene: Scene) -> Iterator[Scene]:
    copy, particles = scene.copy(), scene.wcrafter.shot.particles
    was_hidden = particles and particles.hide_render
    try:
        if particles:
            particles.hide_render = True
        copy.render.use_sequencer = copy.render.use_border = copy.render.use_multiview = False
        copy.render.use_compositing &= not composites_a_take(scene)
        yield copy
    finally:
        bpy.data.batch_remove([copy])
        if particles:
            particles.hide_render = was_hidden


def _as_rendered(scene: Scene, work: Callable[[Callable[[int], Depsgraph]], None]) -> None:
    """Run `work` on the scene as a render sees it, which Blender shows only to a render engine."""
    errors: list[BaseException] = []

    class Reader(bpy.types.RenderEngine):
        bl_idname = bl_label = "WCRAFTER_READER"

        def render(self, depsgraph: Depsgraph) -> None:
            def step_to(frame: int) -> Depsgraph:
                self.frame_set(frame, 0)
                return depsgraph

            try:
                work(step_to)
            except BaseException as error:
                errors.append(error)

    bpy.utils.register_class(Reader)
    try:
        with _copy_without_weather(scene) as copy:
            copy.render.engine, copy.render.use_compositing = Reader.bl_idname, False
            copy.render.resolution_x = copy.render.resolution_y = 8
            copy.render.resolution_percentage = 100
            layer = next((layer for layer in copy.view_layers if layer.use), copy.view_layers[0])
            render_frame(copy, copy.frame_current, layer=layer.name)
    finally:
        bpy.utils.unregister_class(Reader)
    if errors:
        raise errors[0]


def _render_frames(scene: Scene, frames: range, folder: Path, progress: Progress) -> Path:
    with _copy_without_weather(scene) as copy:
        write_stills_as(copy, "PNG")
        copy.render.image_settings.color_depth = "16"
        for done, frame in enumerate(frames):
            progress("Rendering the scene", done / len(frames))
            copy.render.filepath = str(folder / f"frame.{frame:04d}.png")
            render_frame(copy, frame, write_still=True)
    return folder / "frame.####.png"
