"""Renders small synthetic shots on the diffusion engine, and watches what reaches the pipelines."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

from tests.synthetic import camera_at, make_shot, paint, trace_depth
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import DiffusionOptions
from wcrafter_addon.core.shot import open_shot
from wcrafter_server.engines.base import Rendering
from wcrafter_server.media import open_footage, write_image

BOXES = [((1, 6, 0), (3, 9, 2.5))]


@dataclass
class Take:
    rendering: Rendering
    frames: list

    @property
    def pixels(self):
        return np.stack([frame.pixels for frame in self.frames])

    @property
    def footage(self):
        return np.stack([frame.pixels for frame in self.rendering.footage.read(self.rendering.passes.frames)])

    @property
    def record(self):
        return self.rendering.record

    @property
    def warnings(self):
        return " ".join(self.rendering.warnings)

    @property
    def ran(self):
        """The stages that did not come from the cache."""
        return [each["stage"] for each in self.record["stages"] if not each["cached"]]


class Studio:
    def __init__(self, folder, models, engine):
        self.folder, self.models, self.engine = folder, models, engine

    def shot(self, length=5, size=(96, 72)):
        folder = self.folder / f"{length}-{size[0]}x{size[1]}"
        if not folder.exists():
            cameras = [camera_at((0, 0.01 * index, 1.6), size=size) for index in range(length)]
            for number, camera in enumerate(cameras, 1):
                write_image(
                    folder / "frames" / f"{number:04d}.png", paint(camera, trace_depth(camera, BOXES))
                )
            make_shot(folder / "shot", cameras, BOXES, footage=folder / "frames")
        return open_shot(folder / "shot")

    def rendering(
        self, shot=None, *, weather=None, seed=0, frames=None, cache="cache", progress=unreported, **look
    ):
        shot = shot or self.shot()
        timeline = load_preset("snow-heavy").overridden(weather or {}).timeline(shot.frames, seed)
        (self.folder / cache).mkdir(exist_ok=True)
        return Rendering(
            open_footage(shot.footage),
            simulate_passes(shot, timeline, frames),
            DiffusionOptions(**{"models": str(self.models), **look}),
            layers=False,
            cache=self.folder / cache,
            extras=Path(tempfile.mkdtemp(dir=self.folder), "extras"),
            progress=progress,
        )

    def render(self, *shot, **options):
        return self.run(self.rendering(*shot, **options))

    def run(self, rendering):
        return Take(rendering, list(self.engine.render(rendering)))

    def use_models(self, old, new):
        """The tiny set with one piece of its text replaced."""
        text = self.models.read_text().replace('"./', f'"{self.models.parent.as_posix()}/')
        assert old in text
        self.models = self.folder / "changed.toml"
        self.models.write_text(text.replace(old, new))


@contextmanager
def watching(owner, method="__call__"):
    """Yields a list that gains (positional arguments, keyword arguments, result) at each real call."""
    calls, real = [], getattr(owner, method)

    def watched(*arguments, **named):
        calls.append((arguments, named, real(*arguments, **named)))
        return calls[-1][2]

    with mock.patch.object(owner, method, watched):
        yield calls


def generated_by(studio, **options):
    """The video pipeline's float frames for a one-window shot, computed afresh."""
    from diffusers import WanVACEPipeline

    for entry in (studio.folder / "cache").glob("window-*"):
        entry.unlink()
    with watching(WanVACEPipeline) as calls:
        studio.render(**options)
    return calls[-1][2].frames[0]


def seeded(seed):
    import torch

    return torch.Generator().manual_seed(seed)


def stock_vace(studio, take, seed, steps=3, device="cpu", **loading):
    """A direct call, given only the take's record and the passes."""
    from diffusers import WanVACEPipeline
    from PIL import Image

    from wcrafter_server.engines.diffusion.sampling import authors_scheduler

    pipeline = WanVACEPipeline.from_pretrained(studio.models.parent / "video", **loading).to(device)
    pipeline.scheduler = authors_scheduler(steps, 5)
    passes, prompts = take.rendering.passes, take.record["prompts"]
    control = np.stack([np.dstack([passes.control(number, (64, 48))] * 3) for number in passes.frames])
    return pipeline(
        prompt=prompts["video"],
        negative_prompt=prompts["negative"],
        video=[control],
        reference_images=[Image.open(take.rendering.extras / "reference.png")],
        width=64,
        height=48,
        num_frames=5,
        num_inference_steps=steps,
        generator=seeded(seed),
    ).frames[0]
