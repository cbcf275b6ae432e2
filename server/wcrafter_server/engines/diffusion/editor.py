"""The image editor, which gives one frame the weather's light and surfaces without moving anything."""

from typing import Any

from wcrafter_addon.core.base.arrays import Array

from ...base.pictures import picture_size, resized, to_bytes
from . import hosted
from .host import Part
from .job import Arrays, DiffusionJob
from .memory import Demand
from .pictures import checked
from .pipelines import load_denoiser, pipeline_class, sampling_arguments, text_embeddings
from .steps import following_steps

_STAGE = "Making the anchor"


def edit_frame(job: DiffusionJob, frame: Array, prompt: str, seed: int) -> Array:
    """uint8 in and out, at the same size, whose sides are multiples of 16."""
    editor = job.models.editor
    if job.rendering.look.hosted_kontext:
        who: list[Any] = [hosted.kontext_url()]
        edit = _edit_hosted
    else:
        who, edit = [job.identity("editor"), editor.steps, editor.guidance], _edit_locally
    return job.stage("anchor", [who, frame, prompt, seed], lambda: edit(job, frame, prompt, seed))["picture"]


def _edit_hosted(job: DiffusionJob, frame: Array, prompt: str, seed: int) -> Arrays:
    job.rendering.progress(_STAGE, 0)
    picture = hosted.edit_with_kontext_pro(frame, prompt, seed, lambda: job.rendering.progress(_STAGE, 0))
    return {"picture": resized(picture, picture_size(frame))}


def _edit_locally(job: DiffusionJob, frame: Array, prompt: str, seed: int) -> Arrays:
    from PIL import Image

    editor, (width, height) = job.models.editor, picture_size(frame)
    is_kontext = pipeline_class(job, "editor") == "FluxKontextPipeline"
    # Left to itself, Kontext picks other sizes for its input and its output, which shifts the picture.
    exact_size = {"max_area": width * height, "_auto_resize": False} if is_kontext else {}
    names = ("prompt_embeds", "pooled_prompt_embeds") if is_kontext else ("prompt_embeds",)
    embeddings = text_embeddings(
        job, "editor", prompt, lambda text: dict(zip(names, text.encode_prompt(prompt), strict=False))
    )

    def sample(pipeline: Any) -> Array:
        with following_steps(
            pipeline, editor.steps, lambda done: job.rendering.progress(_STAGE, done)
        ) as follow:
            return pipeline(
                image=Image.fromarray(frame),
                width=width,
                height=height,
                num_inference_steps=editor.steps,
                guidance_scale=editor.guidance,
                callback_on_step_end=follow,
                **exact_size,
                **sampling_arguments(pipeline, embeddings, seed),
            ).images[0]

    megapixels = width * height / 1e6
    demand = Demand(job.weights["editor"].gigabytes("transformer", "vae"), megapixels, 2.5 * megapixels, 1.5)
    part = Part("editor", job.identity("editor"), demand, lambda plan: load_denoiser(job, "editor", plan))
    return {"picture": to_bytes(checked(job.run(part, sample)))}
