"""One call of Wan VACE: a window of control frames, the anchor and the prompt become video."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.pictures import picture_size, to_bytes, to_floats
from . import speed
from .guide import noisy_start, round_trip
from .host import Part
from .job import Arrays, DiffusionJob
from .memory import Demand, MemoryPlan, video_work
from .pictures import checked
from .pipelines import load_denoiser, sampling_arguments, text_embeddings
from .sampling import Sampling
from .step_cache import empty_step_cache, enable_step_cache
from .steps import following_steps
from .windows import undo_drift

# The pipeline's own length. Its encode_prompt, called by itself, would take 226.
_TEXT_TOKENS = 512


class VideoModel:
    def __init__(self, job: DiffusionJob, reference: Array, prompt: str, negative_prompt: str) -> None:
        """`reference` is uint8, at the size that is generated."""
        self.sampling = Sampling.of(job.models, job.rendering.look)
        self._job, self._reference = job, reference
        self._identity = (job.identity("video"), self.sampling.draft and job.identity("draft"))
        self._prompts = {"prompt_embeds": prompt}
        if self.sampling.guidance > 1:
            self._prompts["negative_prompt_embeds"] = negative_prompt

    def generate(
        self, pinned: Array, control: Array, guide: Array | None, seed: int, report: Callable[[float], None]
    ) -> Array:
        """uint8 frames: the model's own version of the `pinned` ones, then one for each of the control's.

        `guide` has a uint8 picture to start from for each of the control's.
        """

        def compute() -> Arrays:
            part, start = self._part(), None if guide is None else np.concatenate([pinned, guide])
            embeddings = self._embeddings if self.sampling.steps_run else {}
            sample = partial(self._sample, self._conditions(pinned, control), start, embeddings, seed, report)
            frames = self._job.run(part, sample)
            held = len(pinned) == 0 or undo_drift(pinned, frames)
            return {"frames": to_bytes(frames), "held": np.array(held)}

        inputs = [
            self._identity,
            asdict(self.sampling),
            self._prompts,
            self._reference,
            pinned,
            control,
            guide,
            seed,
        ]
        result = self._job.stage("window", inputs, compute)
        if not result["held"]:
            self._job.warn(
                "The video model lost the frames that pin two windows together: expect a dissolve."
            )
        return result["frames"]

    @cached_property
    def _embeddings(self) -> Arrays:
        return {
            name: text_embeddings(self._job, "video", prompt, partial(_encode_prompt, prompt))["embeddings"]
            for name, prompt in self._prompts.items()
        }

    def _conditions(self, pinned: Array, control: Array) -> dict[str, Any]:
        from PIL import Image

        # The control stays in floats: a particle's lift is only a few 8-bit levels.
        video = np.concatenate([to_floats(pinned), np.repeat(control[..., None], 3, axis=-1)])
        mask = np.ones_like(video)  # white is generated, and black is given
        mask[: len(pinned)] = 0
        width, height = picture_size(self._reference)
        return {
            "video": [video],
            "mask": [mask] if len(pinned) else None,  # None is all white, and quicker
            "reference_images": [Image.fromarray(self._reference)],
            "width": width,
            "height": height,
            "num_frames": len(video),
        }

    def _sample(
        self,
        conditions: dict,
        start: Array | None,
        embeddings: Arrays,
        seed: int,
        report: Callable[[float], None],
        pipeline: Any,
    ) -> Array:
        sampling, steps = self.sampling, self.sampling.steps_run
        with following_steps(pipeline, steps, report) as follow, ExitStack() as stack:
            # Both hold GPU memory, and after a cancel the state of a half-done video.
            stack.callback(pipeline.vae.clear_cache)
            if sampling.step_cache:
                stack.callback(empty_step_cache, pipeline.transformer)
            if start is not None and not steps:
                return checked(round_trip(pipeline, start))
            stack.enter_context(speed.attention(sampling.speed_ups))
            pipeline.scheduler = sampling.scheduler()
            arguments = sampling_arguments(pipeline, embeddings, seed)
            if start is not None:
                arguments["latents"] = noisy_start(
                    pipeline, self._reference, start, steps, arguments["generator"]
                )
            frames = pipeline(
                **conditions,
                **arguments,
                conditioning_scale=1.0,
                num_inference_steps=steps,
                guidance_scale=sampling.guidance,
                callback_on_step_end=follow,
            ).frames[0]
        return checked(frames)

    def _part(self) -> Part:
        found, sampling = self._job.weights["video"], self.sampling
        work = video_work(
            found.config("transformer/config.json"),
            picture_size(self._reference),
            self._job.models.video.window,
            16 if sampling.half_vae else 32,
        )
        demand = Demand(
            found.gigabytes("transformer") + 2 * found.gigabytes("vae") + self._lora_gb(),
            *work,
            is_packed=found.is_packed("transformer"),
            without_bfloat16="float16",  # which its makers publish it in, too
        )
        return Part(
            "video model", (*self._identity, sampling.step_cache, sampling.speed_ups), demand, self._load
        )

    @property
    def _lora(self) -> Path | None:
        draft = self._job.models.draft
        return self._job.weights["draft"].folder / draft.files[0] if draft and self.sampling.draft else None

    def _lora_gb(self) -> float:
        return self._lora.stat().st_size / 1e9 if self._lora else 0

    def _load(self, plan: MemoryPlan) -> Any:
        import torch

        from .checkpoints import add_lora

        sampling = self.sampling
        pipeline = load_denoiser(self._job, "video", plan, plan.dtype if sampling.half_vae else "float32")
        if self._lora:
            add_lora(pipeline, self._lora, getattr(torch, plan.dtype))
        if sampling.step_cache:
            enable_step_cache(pipeline.transformer)
        if speed.COMPILED in sampling.speed_ups and not plan.fp8:  # whose hooks would cut a block to pieces
            speed.compile_blocks(pipeline.transformer)
        if sampling.speed_ups:
            speed.use_channels_last(pipeline.vae)
        remember_blank_videos(pipeline.vae)
        return pipeline


def _encode_prompt(prompt: str, text: Any) -> dict[str, Any]:
    """The pipeline replaces its padding with zeros. In bfloat16, a CPU would first spend minutes on it."""
    import torch
    from diffusers.pipelines.wan.pipeline_wan_vace import prompt_clean

    length = _TEXT_TOKENS
    if text._execution_device.type == "cpu" and text.text_encoder.dtype == torch.bfloat16:
        length = min(length, len(text.tokenizer(prompt_clean(prompt)).input_ids))
    embeddings = text.encode_prompt(prompt, do_classifier_free_guidance=False, max_sequence_length=length)[0]
    return {"embeddings": torch.nn.functional.pad(embeddings, (0, 0, 0, _TEXT_TOKENS - length))}


def remember_blank_videos(vae: Any) -> None:
    """Under a white mask the pipeline encodes a video of zeros, which costs as much as the control."""
    from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
    from diffusers.models.modeling_outputs import AutoencoderKLOutput

    encode = vae.encode
    known: dict[Any, Any] = {}  # in RAM, so that freeing the GPU leaves nothing there

    def encode_once(video: Any) -> Any:
        if video.any():
            return encode(video)
        if video.shape not in known:
            known.clear()
            known[video.shape] = encode(video).latent_dist.parameters.cpu()
        return AutoencoderKLOutput(DiagonalGaussianDistribution(known[video.shape].to(video.device)))

    vae.encode = encode_once
