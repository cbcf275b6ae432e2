"""The anchor: one frame that shows the weather, with the prompt that describes it to the video model."""

from pathlib import Path

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError

from ...base.pictures import resized, to_bytes, to_floats
from ...media import read_image
from ...media.colour import SRGB
from ..physical.particles import draw_particles
from .editor import edit_frame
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
        self._frame = next(footage.previews(model_size(self._aspect, job.models.editor.size), [number]))
        intent = Intent.of(strongest(rendering.passes.timeline), rendering.look.note)
        self.prompts = PromptWriter(job, self._frame, intent)

    @property
    def video_size(self) -> Size:
        return model_size(self._aspect, self._job.models.video.size)

    def made(self, prompt: str, seed: int) -> Array:
        """uint8, without particles, and in the footage's shape so that it can be painted over."""
        width, height = self._job.rendering.footage.size
        picture = edit_frame(self._job, self._frame, prompt, seed)
        scale = max(picture.shape[1] / width, picture.shape[0] / height)
        return resized(picture, (round(width * scale), round(height * scale)))

    def supplied(self, path: Path) -> Array:
        picture, (width, height) = read_image(path), self._job.rendering.footage.size
        aspect = picture.shape[1] / picture.shape[0]
        if min(abs(aspect / each - 1) for each in (self._aspect, width / height)) > _ASPECT_TOLERANCE:
            raise WCrafterError(
                f"The anchor {path} is {picture.shape[1]}x{picture.shape[0]}, which is not the shape of the "
                f"footage ({width}x{height}). Paint it over frame {self.number}, uncropped."
            )
        return to_bytes(picture)

    def reference(self, anchor: Array, particles: bool) -> Array:
        """What the video model is shown. It has the video's very size, or it would be padded with white."""
        picture = resized(anchor, self.video_size)
        if not particles:
            return picture
        frame = self._job.rendering.passes.frame(self.number)
        return to_bytes(SRGB.from_linear(draw_particles(SRGB.to_linear(to_floats(picture)), frame)))
