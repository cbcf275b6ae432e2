"""The matte at a frame, from a Blender mask, from images, or from both."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Mask, Scene

from ...core.base.arrays import Array, Size, fit_within, resize_linear
from ...core.base.errors import WCrafterError
from ...core.base.sequences import frame_files, sequence_of
from ...core.shot import Shot
from . import paths
from .animation import render_frame

_LONGEST_SIDE = 960


def has_matte(scene: Scene) -> bool:
    return bool(scene.wcrafter.matte.mask or scene.wcrafter.matte.images)


@contextmanager
def matte_reader(scene: Scene, shot: Shot) -> Iterator[Callable[[int], Array | None]]:
    matte, size = scene.wcrafter.matte, fit_within(shot.size, _LONGEST_SIDE)
    with ExitStack() as stack:
        sources = [stack.enter_context(_mask_reader(matte.mask, shot.frames, size))] if matte.mask else []
        if matte.images:
            sources.append(_image_reader(paths.resolved(matte.images), matte.use_alpha, size))

        def matte_at(frame: int) -> Array | None:
            if not sources:
                return None
            covered = np.max([source(frame) for source in sources], axis=0).clip(0, 1)
            return (1 - covered if matte.invert else covered) * np.float32(matte.strength)

        yield matte_at


def _image_reader(path: Path, use_alpha: bool, size: Size) -> Callable[[int], Array]:
    files = frame_files(sequence_of(path))
    if not files and not path.is_file():
        raise WCrafterError(f"There are no matte images at {path}.")

    def read(frame: int) -> Array:
        if files and frame not in files:
            raise WCrafterError(
                f"The matte {path} has no frame {frame}. Its files run from {min(files)} to {max(files)}, "
                "and must be numbered like the shot."
            )
        pixels = _read_pixels(files.get(frame, path))
        return resize_linear(pixels[..., 3] if use_alpha else pixels[..., :3].mean(-1) * pixels[..., 3], size)

    return read


@contextmanager
def _mask_reader(mask: Mask, frames: range, size: Size) -> Iterator[Callable[[int], Array]]:
    """Blender draws the mask itself, as a sequencer strip, so feather, keys and tracks all count."""
    canvas, copy = bpy.data.scenes.new("WCrafter Matte"), mask.copy()
    try:
        copy.frame_end, copy.frame_start = frames[-1] + 1, frames[0]
        editor = canvas.sequence_editor_create()
        (editor.strips if hasattr(editor, "strips") else editor.sequences).new_mask(
            "Matte", copy, 1, frames[0]
        )
        render = canvas.render
        render.resolution_x, render.resolution_y, render.dither_intensity = *size, 0
        render.image_settings.file_format = "TARGA_RAW"
        canvas.view_settings.view_transform = "Standard"
        with tempfile.TemporaryDirectory(prefix="wcrafter-") as folder:
            render.filepath = str(Path(folder) / "matte.tga")

            def read(frame: int) -> Array:
                render_frame(canvas, frame, write_still=True)
                matte = _read_pixels(Path(render.filepath))[..., 0]
                matte[0, -1] = matte[0, -2]  # Blender leaves a mask strip's last pixel unwritten
                return matte

            yield read
    finally:
        canvas.sequence_editor_clear()
        bpy.data.batch_remove([canvas, copy])


def _read_pixels(file: Path) -> Array:
    """RGBA as the file holds it, top row first."""
    image = bpy.data.images.load(str(file))
    try:
        image.colorspace_settings.is_data = True
        width, height = image.size
        if not width:
            raise WCrafterError(f"Blender cannot read the matte {file}. Use single-layer PNG, TIFF or EXR.")
        pixels = np.empty(width * height * 4, np.float32)
        image.pixels.foreach_get(pixels)
        return pixels.reshape(height, width, 4)[::-1]
    finally:
        bpy.data.images.remove(image)
