"""The one description of a take. The command line, HTTP, batches and Blender all arrive at it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from wcrafter_addon.core.protocol import (
    AnchorRequest,
    DiffusionOptions,
    EngineName,
    FootageOptions,
    RenderRequest,
    WeatherOptions,
    picked,
)


@dataclass(frozen=True)
class TakeSpec:
    source: Path  # footage, a shot, or baked passes
    output: Path  # for anchors, their folder
    weather: WeatherOptions | None = field(default_factory=WeatherOptions)  # None: `source` is baked passes
    reading: FootageOptions = field(default_factory=FootageOptions)
    engine: EngineName = "auto"
    look: DiffusionOptions = field(default_factory=DiffusionOptions)
    layers: Path | None = None
    overwrite: bool = False
    job: str = ""  # the server's id for it
    solves: Path | None = None  # where footage is solved into, if not the cache
    in_batch: bool = False  # it must match other takes


def spec_of(request: RenderRequest | AnchorRequest, job: str = "") -> TakeSpec:
    passes, reading = Path(request.passes), picked(FootageOptions, vars(request))
    if isinstance(request, AnchorRequest):
        return TakeSpec(passes, Path(request.folder), None, reading, "diffusion", request.look)
    layers = Path(request.layers) if request.layers else None
    output = Path(request.output)
    spec = TakeSpec(passes, output, None, reading, request.engine, request.look, layers, request.overwrite)
    return replace(spec, job=job, in_batch=request.in_batch)
