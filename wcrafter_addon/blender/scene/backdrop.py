"""What the camera view shows: the footage behind the scene, or a preview, anchor or take in front of it."""

import math
from pathlib import Path

import bpy
from bpy.types import ID, CameraBackgroundImage, MovieClip, Scene

from ...core.base.errors import WCrafterError
from ...core.base.sequences import frame_files, parse_pattern
from ...core.shot import Shot
from ...core.take_folders import read_take
from ..problems import problem_of
from ..session import SESSION
from . import paths
from .cameras import describe_lens

SEE_THROUGH = ("ANALYSIS", "MASK")  # the views that lie over the footage, pixel for pixel


def load_clip(path: Path, first_frame: int) -> MovieClip:
    """A movie or still that starts at `first_frame`, or a sequence at its own numbers."""
    files = frame_files(path)
    file = files[min(files)] if files else path
    if not file.is_file():
        raise WCrafterError(f"{path} is not there.")
    try:
        clip = bpy.data.movieclips.load(str(file))
    except RuntimeError:
        raise WCrafterError(f"Blender cannot show {file}.") from None
    clip.filepath = paths.stored(file)
    clip.frame_start = min(files, default=first_frame)
    return clip


def show_footage(scene: Scene, shot: Shot) -> list[str]:
    """Returns warnings: the scene is of use without its footage."""
    stored = scene.wcrafter.shot
    if stored.own_camera:  # which shows what the artist has put behind it
        return []
    _discard(scene, "footage")
    if not shot.footage:
        return ["The shot has no footage, so it gives passes and particles but no takes."]
    try:
        stored.footage = load_clip(shot.footage, 1)
    except WCrafterError as error:
        return [f"The footage is not shown: {error}"]
    slot = _new_slot(scene, stored.footage, "BACK")
    if shot.cameras[0].distortion.any():
        describe_lens(stored.footage, shot.cameras[0])
        slot.clip_user.use_render_undistorted = True
    size = tuple(stored.footage.size)
    if bpy.app.version < (4, 4) and (steps := shot.made_by.get("orientation")):
        _turn_upright(slot, *steps)
        size = size[::-1] if steps[0] else size
    if size == shot.size or not all(size):
        return []
    if size == shot.size[::-1]:
        return ["This Blender shows the footage on its side: it ignores rotation tags. Takes are upright."]
    sizes = "{}x{}, and it is {}x{}".format(*size, *shot.size)
    return [f"Blender reads the footage as {sizes}, so Live does not line up. Previews and takes do."]


def _turn_upright(slot: CameraBackgroundImage, transpose: bool, flip_columns: bool, flip_rows: bool) -> None:
    """Blender fits the picture to the frame, flips it, and then turns it."""
    slot.use_flip_x, slot.use_flip_y = (
        (flip_rows, not flip_columns) if transpose else (flip_columns, flip_rows)
    )
    if transpose:
        slot.frame_method, slot.rotation = "FIT", math.pi / 2
        slot.scale = max(slot.clip.size) / min(slot.clip.size)


def show_view(scene: Scene) -> None:
    """Put up what `scene.wcrafter.view` names. Previews come later, through `show_picture`."""
    settings = scene.wcrafter
    _discard(scene, "shown_image")
    SESSION.analysis, layer = None, scene.view_layers[0]
    for each, is_hidden in (
        (settings.shot.ground, settings.view not in ("LIVE", "ANALYSIS")),  # its lines show over any picture
        (settings.shot.particles, settings.view in SEE_THROUGH),
    ):
        if each and each in layer.objects.values():
            each.hide_set(is_hidden, view_layer=layer)
    if not settings.shot.camera:
        return
    for slot in settings.shot.camera.data.background_images:
        if (
            slot.clip
            and slot.clip == settings.shot.footage
            and slot.clip.tracking.camera.distortion_model == "BROWN"
        ):
            slot.clip_user.use_render_undistorted = settings.view not in SEE_THROUGH
    try:
        if settings.view == "TAKE" and 0 <= settings.take_index < len(settings.takes):
            take = read_take(paths.takes_folder(scene) / settings.takes[settings.take_index].name)
            show_picture(scene, take.output, take.frames)
        elif settings.view == "ANCHOR" and 0 <= settings.anchor_index < len(settings.anchors):
            show_picture(scene, paths.takes_folder(scene) / settings.anchors[settings.anchor_index].name)
    except WCrafterError as error:
        SESSION.problem = problem_of(error)


def show_picture(scene: Scene, path: Path, frames: range = range(1)) -> None:
    """A still, a movie or a #### pattern. As an image, since loading a clip would decode it here and now."""
    stored, is_sequence = scene.wcrafter.shot, bool(parse_pattern(path))
    file = frame_files(path).get(frames[0], path)
    if not file.is_file():
        raise WCrafterError(f"{file} is not there.")
    _discard(scene, "shown_image")
    image = stored.shown_image = bpy.data.images.load(str(file))
    image.name, image.filepath = f"WCrafter {scene.wcrafter.view.title()}", paths.stored(file)
    if is_sequence:
        image.source = "SEQUENCE"
    player = _new_slot(scene, image, "FRONT").image_user
    player.frame_start, player.frame_duration, player.use_auto_refresh = frames[0], len(frames), True
    player.frame_offset = frames[0] - 1 if is_sequence else 0


def hide_picture(scene: Scene) -> None:
    _discard(scene, "shown_image")


def _new_slot(scene: Scene, media: ID, depth: str) -> CameraBackgroundImage:
    lens = scene.wcrafter.shot.camera.data
    lens.show_background_images = True
    slot = lens.background_images.new()
    if isinstance(media, MovieClip):
        slot.source, slot.clip = "MOVIE_CLIP", media
    else:
        slot.source, slot.image = "IMAGE", media
    slot.alpha, slot.display_depth, slot.frame_method, slot.show_expanded = 1, depth, "STRETCH", False
    return slot


def _discard(scene: Scene, role: str) -> None:
    stored = scene.wcrafter.shot
    media = getattr(stored, role)
    if not media:
        return
    slots = stored.camera.data.background_images if stored.camera else []
    for slot in [slot for slot in slots if media in (slot.clip, slot.image)]:
        slot.clip = slot.image = None
        slots.remove(slot)
    setattr(stored, role, None)
    tracked = isinstance(media, MovieClip) and len(media.tracking.tracks)  # a mask may follow these
    if not tracked and media.users <= media.use_fake_user:
        bpy.data.batch_remove([media])
