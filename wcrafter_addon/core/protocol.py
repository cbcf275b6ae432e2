"""The jobs that a server takes, and what it says of them. Files are named by absolute path."""

from dataclasses import dataclass, field
from typing import Any, Literal

PROTOCOL_VERSION = 1
MAX_SEED = 2**31 - 1

EngineName = Literal["auto", "physical", "diffusion"]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]


@dataclass(frozen=True)
class DiffusionOptions:
    """How the diffusion engine makes the picture."""

    models: str = "auto"  # a model set's name or file
    quality: Literal["final", "draft"] = "final"
    # "full" carries the generated video onto the footage's pixels; "look" generates no particles and
    # draws them afterwards; "raw" only scales the generated video up.
    finish: Literal["full", "look", "raw"] = "full"
    step_cache: bool = False
    note: str = ""  # the artist's own words, for the prompt writer
    edit_prompt: str = ""  # empty: written from the scene
    video_prompt: str = ""
    anchor: str = ""  # an approved or painted frame; empty: one is made
    prompt_endpoint: str = ""  # an OpenAI-compatible URL; empty: local models
    prompt_model: str = ""
    hosted_kontext: bool = False
    allow_download: bool = False


@dataclass(frozen=True)
class FootageOptions:
    """How footage is read and solved."""

    solver: Literal["auto", "da3", "classical"] = "auto"
    camera_height: float | None = None
    focal_mm: float | None = None
    fps: float | None = None
    colour_space: str | None = None


@dataclass(frozen=True)
class SolveRequest:
    footage: str
    shot: str
    solver: Literal["auto", "da3", "classical"] = "auto"
    camera_height: float | None = None
    focal_mm: float | None = None  # on a 36 mm wide sensor
    frames: str | None = None
    fps: float | None = None
    colour_space: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class RenderRequest:
    passes: str
    output: str
    engine: EngineName = "auto"
    look: DiffusionOptions = field(default_factory=DiffusionOptions)
    layers: str | None = None  # a ####.exr pattern for the compositor's layers
    colour_space: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class AnchorRequest:
    passes: str
    folder: str
    count: int = 1
    look: DiffusionOptions = field(default_factory=DiffusionOptions)
    colour_space: str | None = None


JobRequest = SolveRequest | RenderRequest | AnchorRequest
JOB_KINDS: dict[str, type[JobRequest]] = {
    "solve": SolveRequest,
    "render": RenderRequest,
    "anchor": AnchorRequest,
}


@dataclass(frozen=True)
class JobStatus:
    id: str
    state: JobState
    stage: str = ""
    done: float = 0.0  # of the stage
    seconds_left: float | None = None
    error: str = ""
    result: dict[str, Any] = field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")
