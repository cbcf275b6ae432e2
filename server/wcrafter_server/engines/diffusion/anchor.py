"""The anchor: one frame that shows the weather, with the prompt that describes it to the video model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError

from ...base.pictures import resized, to_bytes, to_floats
from ...media import read_image, write_image
from ...media.colour import SRGB
from ..cg import with_cg
from ..physical.particles import draw_particles
from .editor import edit_frame, editor_size
from .guide import physical_frames, without_particles
from .job import DiffusionJob
from .pictures import model_size
from .prompts import PromptWriter
from .ramps import strongest
from .wording import Intent

_ASPECT_TOLERANCE = 0.05


class Anchoring:
    def __init__(self, job: DiffusionJob, number: int) -> None:
        rendering, footage = job.rendering, job.rendering.footage
        self._job, self.number = job, number
        self._aspect = footage.size[0] * footage.pixel_aspect / footage.size[1]
        self._weather = strongest(rendering.passes.timeline)
        shown = self._shown(model_size(self._aspect, job.models.editor.size))
        classes = rendering.passes.frame(number).classes if rendering.passes.shot.is_recognised else None
        self.prompts = PromptWriter(job, shown, classes, Intent.of(self._weather, rendering.look.note))

    @property
    def video_size(self) -> Size:
        return model_size(self._aspect, self._job.models.video.size)

    def made(self, prompt: str, seed: int) -> Array:
        """uint8, without particles, and in the footage's shape so that it can be painted over."""
        job, footage, start = self._job, self._job.rendering.footage, self._job.rendering.look.anchor_from
        if start == "physical":
            return self._physical_still(footage.size)
        (width, height), size = footage.size, editor_size(job, self._aspect)
        frame = self._shown(size) if start == "footage" else self._physical_still(size)
        picture = edit_frame(job, frame, prompt, seed)
        scale = max(picture.shape[1] / width, picture.shape[0] / height)
        return resized(picture, (round(width * scale), round(height * scale)))

    def _shown(self, size: Size) -> Array:
        """The footage's frame, with the CG in it."""
        footage, passes = self._job.rendering.footage, self._job.rendering.passes.frame(self.number)
        if passes.obstacles.cg_picture is None:
            return next(footage.previews(size, [self.number]))
        frame = with_cg(next(footage.read(range(self.number, self.number + 1))), passes, footage.colour)
        return to_bytes(resized(footage.colour.to_display(frame.pixels), size))

    def _physical_still(self, size: Size) -> Array:
        rendering = self._job.rendering
        passes, timeline = rendering.passes, rendering.passes.timeline
        values = {
            name: np.full_like(each, getattr(self._weather, name)) for name, each in timeline.values.items()
        }
        still = replace(
            passes, timeline=replace(timeline, values=values), frames=range(self.number, self.number + 1)
        )
        return physical_frames(rendering, without_particles(still), size, rendering.progress)[0]

    def saved(self, anchor: Array, path: Path) -> None:
        """With the footage's black bars, so that it lies over the frame."""
        footage = self._job.rendering.footage
        bars = footage.bars
        if bars:
            anchor = np.pad(
                resized(anchor, footage.size), ((bars.top, bars.bottom), (bars.left, bars.right), (0, 0))
            )
        write_image(path, anchor)

    def supplied(self, path: Path) -> Array:
        footage = self._job.rendering.footage
        picture, (width, height) = read_image(path), footage.bars.frame_size(footage.size)
        aspect = picture.shape[1] / picture.shape[0]
        if (
            min(abs(aspect / (each * width / height) - 1) for each in (footage.pixel_aspect, 1))
            > _ASPECT_TOLERANCE
        ):
            raise WCrafterError(
                f"The anchor {path} is {picture.shape[1]}x{picture.shape[0]}, which is not the shape of the "
                f"footage ({width}x{height}). Paint it over frame {self.number}, uncropped."
            )
        return to_bytes(footage.bars.crop_map(picture, (width, height)))

    def reference(self, anchor: Array, particles: bool) -> Array:
        """What the video model is shown. It has the video's very size, or it would be padded with white."""
        picture = resized(anchor, self.video_size)
        if not particles:
            return picture
        frame = self._job.rendering.passes.frame(self.number)
        return to_bytes(SRGB.from_linear(draw_particles(SRGB.to_linear(to_floats(picture)), frame)))
