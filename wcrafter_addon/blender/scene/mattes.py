"""The matte at a frame, from a Blender mask, from images, or from both."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Mask, Scene

from ...core.base.arrays import Array, Size, fit_within, resize_linear
from ...core.base.sequences import mask_files
from ...core.shot import Shot
from ...core.weather.regions import Region
from ...core.weather.timeline import MASK_SIDE_PX
from . import paths
from .pictures import frame_renderer, read_pixels
from .regions import DRAWN_IN_BLENDER


def has_matte(scene: Scene) -> bool:
    return bool(scene.wcrafter.matte.mask or scene.wcrafter.matte.images)


@contextmanager
def matte_reader(scene: Scene, shot: Shot) -> Iterator[Callable[[int], Array | None]]:
    matte, size = scene.wcrafter.matte, fit_within(shot.size, MASK_SIDE_PX)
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


@contextmanager
def region_mask_reader(regions: Sequence[Region], shot: Shot) -> Iterator[Callable[[int], Array | None]]:
    size = fit_within(shot.size, MASK_SIDE_PX)
    with ExitStack() as stack:
        sources = [
            stack.enter_context(_mask_reader(bpy.data.masks[name], shot.frames, size))
            if (name := region.mask.removeprefix(DRAWN_IN_BLENDER)) != region.mask
            else _image_reader(Path(region.mask), False, size)
            for region in regions
            if region.is_drawn
        ]

        def masks_at(frame: int) -> Array | None:
            masks = [np.rint(source(frame).clip(0, 1) * 255) for source in sources]
            return np.array(masks, np.uint8) if masks else None

        yield masks_at


def _image_reader(path: Path, use_alpha: bool, size: Size) -> Callable[[int], Array]:
    file_of = mask_files(path)

    @lru_cache(maxsize=1)
    def read(file: Path) -> Array:
        pixels = read_pixels(file)
        return resize_linear(pixels[..., 3] if use_alpha else pixels[..., :3].mean(-1) * pixels[..., 3], size)

    return lambda frame: read(file_of(frame))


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
        canvas.view_settings.view_transform = "Standard"
        with frame_renderer(canvas, "TARGA_RAW") as rendered:

            def read(frame: int) -> Array:
                matte = rendered(frame)[..., 0]
                matte[0, -1] = matte[0, -2]  # Blender leaves a mask strip's last pixel unwritten
                return matte

            yield read
    finally:
        canvas.sequence_editor_clear()
        bpy.data.batch_remove([canvas, copy])
