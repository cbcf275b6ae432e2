"""The image editor, which gives one frame the weather's light and surfaces without moving anything."""

import math
from typing import Any

from wcrafter_addon.core.base.arrays import Array, Size

from ...base.pictures import picture_size, resized, to_bytes
from . import hosted
from .host import Part
from .job import Arrays, DiffusionJob
from .memory import Demand
from .pictures import checked, model_size
from .pipelines import load_denoiser, pipeline_class, sampling_arguments, text_embeddings
from .steps import following_steps

_STAGE = "Making the anchor"
_WORK_GB, _VAE_GB = 1, 2.5  # for each megapixel
_TILED_VAE_GB = 1.5
_MOST_STRETCH = 0.1  # as a log: a shape further than this from all of Kontext's own is kept


def editor_size(job: DiffusionJob, aspect: float) -> Size:
    """Kontext was trained on a few sizes, of about a megapixel each."""
    from diffusers.pipelines.flux.pipeline_flux_kontext import PREFERRED_KONTEXT_RESOLUTIONS

    def stretch(size: Size) -> float:
        return abs(math.log(size[0] / size[1] / aspect))

    usual, trained = job.models.editor.size, min(PREFERRED_KONTEXT_RESOLUTIONS, key=stretch)
    is_kontext = job.rendering.look.hosted_kontext or pipeline_class(job, "editor") == "FluxKontextPipeline"
    if is_kontext and usual in PREFERRED_KONTEXT_RESOLUTIONS and stretch(trained) < _MOST_STRETCH:
        return trained
    return model_size(aspect, usual)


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
    found = job.weights["editor"]
    demand = Demand(
        found.gigabytes("transformer", "vae"),
        _WORK_GB * megapixels,
        _VAE_GB * megapixels,
        _TILED_VAE_GB,
        is_packed=found.is_packed("transformer"),
        # FLUX.1 clamps what would overflow at 16 bits. Of klein that is not known.
        without_bfloat16="float16" if is_kontext else "float32",
    )
    part = Part(
        "editor", job.identity("editor"), demand, lambda plan: load_denoiser(job, "editor", plan, plan.dtype)
    )
    return {"picture": to_bytes(checked(job.run(part, sample)))}
