"""The physical engine's pictures as the models' starting point, so that they refine the real scene."""

from dataclasses import replace
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.passes import Passes

from ...base.pictures import resized, to_bytes
from ..base import Rendering
from ..physical import PhysicalEngine


def physical_frames(rendering: Rendering, passes: Passes, size: Size, progress: Progress) -> Array:
    """uint8 display RGB."""
    physical = replace(rendering, passes=passes, layers=False, progress=progress, record={})
    to_display = rendering.footage.colour.to_display
    return np.stack(
        [to_bytes(resized(to_display(frame.pixels), size)) for frame in PhysicalEngine().render(physical)]
    )


def without_particles(passes: Passes) -> Passes:
    return replace(passes, particles=lambda number: passes.particles(number).select(np.zeros(0, int)))


def steps_left(steps: int, guide: float) -> int:
    """The last of a schedule's steps, which are all that is run. Only the two ends run all or none."""
    if guide in (0, 1):
        return 0 if guide else steps
    return max(1, min(round(steps * (1 - guide)), steps - 1))


def encoded(pipeline: Any, frames: Array) -> Any:
    """uint8 frames as the VAE's own latents."""
    import torch

    video = torch.from_numpy(frames).to(pipeline._execution_device).permute(3, 0, 1, 2)[None]
    return pipeline.vae.encode((video / 127.5 - 1).to(pipeline.vae.dtype)).latent_dist.mode()


def round_trip(pipeline: Any, frames: Array) -> Array:
    video = pipeline.vae.decode(encoded(pipeline, frames)).sample
    return pipeline.video_processor.postprocess_video(video, output_type="np")[0]


def noisy_start(pipeline: Any, reference: Array, frames: Array, steps: int, generator: Any) -> Any:
    """The latents at the scheduler's first noise level. The model makes the reference too, and first."""
    import torch

    latents = torch.cat([encoded(pipeline, reference[None]), encoded(pipeline, frames)], dim=2).float().cpu()
    config = pipeline.vae.config
    mean, deviation = (
        torch.tensor(each).view(-1, 1, 1, 1) for each in (config.latents_mean, config.latents_std)
    )
    pipeline.scheduler.set_timesteps(steps)
    noise = torch.randn(latents.shape, generator=generator)
    return torch.lerp((latents - mean) / deviation, noise, pipeline.scheduler.sigmas[0])
