"""How the video model is stepped, for a model set and the artist's options."""

from dataclasses import dataclass
from typing import Any

from wcrafter_addon.core.protocol import DiffusionOptions

from .guide import steps_left
from .model_sets import ModelSet
from .speed import speed_ups


@dataclass(frozen=True)
class Sampling:
    steps: int
    steps_run: int  # the last ones; a guide stands in for the others
    guidance: float
    shift: float
    draft: bool
    step_cache: bool
    speed_ups: tuple[str, ...]

    @classmethod
    def of(cls, models: ModelSet, look: DiffusionOptions) -> "Sampling":
        video, draft = models.video, models.draft if look.quality == "draft" else None
        steps, guidance = (draft.steps, 1.0) if draft else (video.steps, video.guidance)
        return cls(
            steps,
            steps_left(steps, look.guide),
            guidance,
            video.shift,
            draft=bool(draft),
            step_cache=look.step_cache and not draft,
            speed_ups=() if look.exact else speed_ups(),
        )

    @property
    def forwards(self) -> int:
        return self.steps_run * (2 if self.guidance > 1 else 1)

    @property
    def half_vae(self) -> bool:
        """Wan's VAE loses a little at 16 bits, and at 32 it would take most of a draft's time."""
        return self.draft

    def scheduler(self) -> Any:
        scheduler = authors_scheduler(self.steps, self.shift)
        if self.steps_run < self.steps:
            scheduler.sigma_max = self.steps_run / self.steps
        return scheduler


def authors_scheduler(steps: int, shift: float) -> Any:
    """Flow-matching Euler on even noise levels, shifted once. Four steps are 1000, 937, 833 and 625."""
    from diffusers import FlowMatchEulerDiscreteScheduler

    scheduler = FlowMatchEulerDiscreteScheduler(shift=shift)
    scheduler.sigma_min = 1 / steps  # Its default ends near 0, which misses the levels of a distilled model.
    return scheduler
