"""One call of Wan VACE: a window of control frames, the anchor and the prompt become video."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array

from ...base.pictures import picture_size, to_bytes, to_floats
from .host import Part
from .job import Arrays, DiffusionJob
from .memory import MemoryPlan, video_demand
from .pictures import checked
from .pipelines import load_denoiser, sampling_arguments, text_embeddings
from .step_cache import empty_step_cache, enable_step_cache
from .steps import following_steps
from .windows import undo_drift

# The pipeline's own length. Its encode_prompt, called by itself, would take 226.
_TEXT_TOKENS = 512


@dataclass(frozen=True)
class Sampling:
    steps: int
    guidance: float
    shift: float
    draft: bool
    step_cache: bool

    @classmethod
    def of(cls, job: DiffusionJob) -> "Sampling":
        look, video, draft = job.rendering.look, job.models.video, job.models.draft
        if draft and look.quality == "draft":
            return cls(draft.steps, 1.0, video.shift, draft=True, step_cache=False)
        return cls(video.steps, video.guidance, video.shift, draft=False, step_cache=look.step_cache)


class VideoModel:
    def __init__(self, job: DiffusionJob, reference: Array, prompt: str, negative_prompt: str) -> None:
        """`reference` is uint8, at the size that is generated."""
        self.sampling = Sampling.of(job)
        self._job, self._reference = job, reference
        self._identity = (job.identity("video"), self.sampling.draft and job.identity("draft"))
        self._prompts = {"prompt_embeds": prompt}
        if self.sampling.guidance > 1:
            self._prompts["negative_prompt_embeds"] = negative_prompt

    def generate(self, pinned: Array, control: Array, seed: int, report: Callable[[float], None]) -> Array:
        """uint8 frames: the model's own version of the `pinned` ones, then one for each of the control's."""

        def compute() -> Arrays:
            part, arguments = self._part(), self._conditions(pinned, control)
            sample = partial(self._sample, arguments, self._embeddings, seed, report)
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
        def encode(prompt: str, text: Any) -> dict[str, Any]:
            options = {"do_classifier_free_guidance": False, "max_sequence_length": _TEXT_TOKENS}
            return {"embeddings": text.encode_prompt(prompt, **options)[0]}

        return {
            name: text_embeddings(self._job, "video", prompt, partial(encode, prompt))["embeddings"]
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
            "mask": [mask],
            "reference_images": [Image.fromarray(self._reference)],
            "width": width,
            "height": height,
            "num_frames": len(video),
        }

    def _sample(
        self, conditions: dict, embeddings: Arrays, seed: int, report: Callable[[float], None], pipeline: Any
    ) -> Array:
        sampling = self.sampling
        pipeline.scheduler = authors_scheduler(sampling.steps, sampling.shift)
        with following_steps(pipeline, sampling.steps, report) as follow, ExitStack() as afterwards:
            # Both hold GPU memory, and after a cancel the state of a half-done video.
            afterwards.callback(pipeline.vae.clear_cache)
            if sampling.step_cache:
                afterwards.callback(empty_step_cache, pipeline.transformer)
            frames = pipeline(
                **conditions,
                **sampling_arguments(pipeline, embeddings, seed),
                conditioning_scale=1.0,
                num_inference_steps=sampling.steps,
                guidance_scale=sampling.guidance,
                callback_on_step_end=follow,
            ).frames[0]
        return checked(frames)

    def _part(self) -> Part:
        found = self._job.weights["video"]
        demand = video_demand(
            found.gigabytes("transformer") + 2 * found.gigabytes("vae"),
            found.config("transformer/config.json"),
            picture_size(self._reference),
            self._job.models.video.window,
        )
        return Part("video model", (*self._identity, self.sampling.step_cache), demand, self._load)

    def _load(self, plan: MemoryPlan) -> Any:
        pipeline = load_denoiser(self._job, "video", plan)
        if self.sampling.draft and self._job.models.draft:
            # Not fused into the weights, where fp8 would round it away.
            with warnings.catch_warnings():  # that it leaves VACE's own blocks alone, as it should
                warnings.filterwarnings("ignore", "While injecting the PEFT adapters")
                pipeline.load_lora_weights(
                    str(self._job.weights["draft"].folder),
                    weight_name=self._job.models.draft.files[0],
                    use_safetensors=True,
                )
        if self.sampling.step_cache:
            enable_step_cache(pipeline.transformer)
        remember_blank_videos(pipeline.vae)
        return pipeline


def authors_scheduler(steps: int, shift: float) -> Any:
    """Flow-matching Euler on even noise levels, shifted once. Four steps are 1000, 937, 833 and 625."""
    from diffusers import FlowMatchEulerDiscreteScheduler

    scheduler = FlowMatchEulerDiscreteScheduler(shift=shift)
    scheduler.sigma_min = 1 / steps  # Its default ends near 0, which misses the levels of a distilled model.
    return scheduler


def remember_blank_videos(vae: Any) -> None:
    """Under a white mask the pipeline encodes a video of zeros, which costs as much as the control."""
    encode = vae.encode
    known: dict[Any, Any] = {}

    def encode_once(video: Any) -> Any:
        if video.any():
            return encode(video)
        if video.shape not in known:
            known.clear()
            known[video.shape] = encode(video)
        return known[video.shape]

    vae.encode = encode_once
