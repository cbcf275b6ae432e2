"""Runs the stages: anchor, generate, finish."""

import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import format_frames, overlap

from ...media import write_image
from ..base import Rendered, Rendering
from .anchor import Anchoring
from .availability import ready_models
from .compositing import Compositor
from .guide import physical_frames, without_particles
from .host import ModelHost
from .job import DiffusionJob
from .provenance import record_models, record_recipe
from .ramps import weathered_spans
from .reel import Reel
from .video import VideoModel
from .windows import Window, chain, plan_windows
from .wording import negative_prompt


class DiffusionEngine:
    """Keeps its models loaded from one job to the next."""

    def __init__(self) -> None:
        self._host = ModelHost()

    def render(self, rendering: Rendering) -> Iterator[Rendered]:
        job = self._job(rendering, video=True)
        frames = rendering.passes.frames
        spans = weathered_spans(rendering.passes.timeline, frames, job.models.video.overlap)
        with tempfile.TemporaryFile(dir=rendering.cache) as file:
            generated = iter(_generate(job, spans, file) if spans else ())
            composite = Compositor(rendering)
            for done, frame in enumerate(rendering.footage.read(frames)):
                rendering.progress("Finishing the frames", done / len(frames))
                yield composite(
                    frame, next(generated) if any(frame.number in span for span in spans) else None
                )

    def make_anchors(self, rendering: Rendering, folder: Path, count: int) -> dict[str, Any]:
        """Anchors to choose from. They are numbered on from those in the folder, each with its seed."""
        passes = rendering.passes
        if count < 1:
            raise WCrafterError(f"The number of anchors must be at least 1, not {count}.")
        if not (spans := weathered_spans(passes.timeline, passes.frames, 1)):
            raise WCrafterError("These frames have no weather, so there is no anchor to make.")
        anchoring = Anchoring(self._job(rendering, video=False), spans[0][0])
        edit_prompt = anchoring.prompts.edit_prompt()
        video_prompt = anchoring.prompts.video_prompt(particles=rendering.look.finish != "look")
        made: list[Path] = []
        count = count if edit_prompt else 1  # the physical still has no seed to vary
        for index in itertools.takewhile(lambda _: len(made) < count, itertools.count()):
            if not (file := folder / f"anchor-{index + 1}.png").exists():
                picture = anchoring.made(edit_prompt, passes.timeline.seed + index)
                if not file.exists():  # another run may have taken the name meanwhile
                    anchoring.saved(picture, file)
                    made.append(file)
        return {
            "anchors": [str(file) for file in made],
            "frame": anchoring.number,
            "edit_prompt": edit_prompt,
            "video_prompt": video_prompt,
            "warnings": rendering.warnings,
        }

    def free_gpu(self) -> None:
        self._host.free_gpu()

    def _job(self, rendering: Rendering, video: bool) -> DiffusionJob:
        job = DiffusionJob(rendering, ready_models(rendering.look, rendering.progress, video), self._host)
        record_models(job)
        return job


@cache
def resident_engine() -> DiffusionEngine:
    """One for each process, so that models stay loaded from take to take."""
    return DiffusionEngine()


def _generate(job: DiffusionJob, spans: list[range], file: Any) -> Reel:
    rendering, record, settings = job.rendering, job.rendering.record, job.models.video
    anchoring = Anchoring(job, spans[0][0])
    model, size = _anchored_model(job, anchoring), anchoring.video_size
    plans = {span: plan_windows(span, settings.window, settings.overlap) for span in spans}
    windows = [window for plan in plans.values() for window in plan]
    record_recipe(job, model.sampling, len(windows))
    record |= {
        "size": size,
        "sampling": asdict(model.sampling),
        "windows": [format_frames(window.frames) for window in windows],
        "generated": [
            str(rendering.extras / f"generated.{span[0]:04d}-{span[-1]:04d}.mp4") for span in spans
        ],
    }

    def generate(window: Window, pinned: Array | None) -> Array:
        index = windows.index(window)

        def report(done: float) -> None:
            rendering.progress("Generating", (index + done) / len(windows))

        control = []
        for number in window.frames[window.pinned :]:
            # A stage of its own, so that windows from the cache do not count towards the time left.
            rendering.progress("Drawing the control", index / len(windows))
            control.append(_control(rendering, number, size))
        pinned = np.zeros((0, size[1], size[0], 3), np.uint8) if pinned is None else pinned
        guide = _guide(rendering, window, size, index / len(windows)) if rendering.look.guide else None
        return model.generate(
            pinned, np.stack(control), guide, rendering.passes.timeline.seed + index, report
        )

    reel = Reel(file, size, rendering.footage.fps)
    for (span, plan), movie in zip(plans.items(), record["generated"], strict=True):
        reel.add(chain(span, plan, generate), Path(movie))
    return reel


def _control(rendering: Rendering, number: int, size: Size) -> Array:
    """A window that runs past the last frame holds it."""
    passes = rendering.passes
    return passes.control(min(number, passes.frames[-1]), size, particles=rendering.look.finish != "look")


def _guide(rendering: Rendering, window: Window, size: Size, done: float) -> Array:
    """It holds the last frame, as the control does."""
    wanted = window.frames[window.pinned :]
    passes = replace(rendering.passes, frames=overlap(wanted, rendering.passes.frames))
    passes = without_particles(passes) if rendering.look.finish == "look" else passes
    frames = physical_frames(
        rendering, passes, size, lambda *_: rendering.progress("Drawing the guide", done)
    )
    return frames[np.arange(len(wanted)).clip(max=len(frames) - 1)]


def _anchored_model(job: DiffusionJob, anchoring: Anchoring) -> VideoModel:
    rendering, record, look = job.rendering, job.rendering.record, job.rendering.look
    particles = look.finish != "look"
    supplied = anchoring.supplied(Path(look.anchor)) if look.anchor else None
    # Both prompts come before the editor, so that the describer is loaded once.
    prompts = {"edit": anchoring.prompts.edit_prompt()} if supplied is None else {}
    prompts |= {"video": anchoring.prompts.video_prompt(particles), "negative": negative_prompt(particles)}
    anchor = anchoring.made(prompts["edit"], rendering.passes.timeline.seed) if supplied is None else supplied
    reference = anchoring.reference(anchor, particles)

    anchoring.saved(anchor, rendering.extras / "anchor.png")
    write_image(rendering.extras / "reference.png", reference)
    record |= {
        "prompts": prompts,
        "anchor": {
            "file": str(rendering.extras / "anchor.png"),
            "frame": anchoring.number,
            "supplied": bool(look.anchor),
        },
    }
    return VideoModel(job, reference, prompts["video"], prompts["negative"])
