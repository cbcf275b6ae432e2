"""Pictures out of Blender: from a file, and from the render of a scratch scene."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Scene

from ...core.base.arrays import Array
from ...core.base.errors import WCrafterError
from .animation import render_frame


def read_pixels(file: Path) -> Array:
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


def write_stills_as(scene: Scene, file_format: str) -> None:
    if hasattr(scene.render.image_settings, "media_type"):
        scene.render.image_settings.media_type = "IMAGE"
    scene.render.image_settings.file_format, scene.render.use_file_extension = file_format, False


@contextmanager
def frame_renderer(scene: Scene, file_format: str) -> Iterator[Callable[[int], Array]]:
    """A script can have a render's pixels only by way of a file."""
    write_stills_as(scene, file_format)
    with tempfile.TemporaryDirectory(prefix="wcrafter-") as folder:
        scene.render.filepath = str(Path(folder) / f"frame.{'exr' if file_format == 'OPEN_EXR' else 'tga'}")

        def render(frame: int) -> Array:
            render_frame(scene, frame, write_still=True)
            return read_pixels(Path(scene.render.filepath))

        yield render
