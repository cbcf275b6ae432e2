# ruff: noqa: RUF009 (`option` is a dataclass field)
"""Every option of a take, the jobs that a server takes, and what it says of them.

A field that is declared with `option` appears by itself on the command line, in `blender -c wcrafter` and its
scripting API, in a batch's job file and in the HTTP request that holds its class.
"""

from collections.abc import Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal, TypeVar

from .base.errors import WCrafterError
from .base.messages import Message

PROTOCOL_VERSION = 1
MAX_SEED = 2**31 - 1
MAX_ANCHORS = 16
CLICKING_PAUSE_S = 180  # the network stays loaded while an artist thinks between clicks
DEFAULT_PRESET = "rain-moderate"

EngineName = Literal["auto", "physical", "diffusion"]
JobState = Literal["queued", "running", "done", "failed", "cancelled"]
Group = TypeVar("Group")


def option(default: Any, help: str, metavar: str | None = None, **limits: int) -> Any:
    return field(default=default, metadata={"help": help, "metavar": metavar, "limits": limits})


def flag_of(each: Field[Any]) -> str:
    """A switch that is on by default is given as --no-NAME."""
    return f"--{'no-' if each.default is True else ''}{each.name.replace('_', '-')}"


def picked(group: type[Group], values: Mapping[str, Any]) -> Group:
    """The group's own options from among others. The rest keep their defaults."""
    names = {each.name for each in fields(group)}  # type: ignore[arg-type]
    return group(**{name: value for name, value in values.items() if name in names})


def checked_seed(seed: int) -> int:
    if not 0 <= seed <= MAX_SEED:
        raise WCrafterError(f"The seed must be from 0 to {MAX_SEED}, not {seed}.")
    return seed


def checked_heading(degrees: float) -> float:
    if not -360 <= degrees <= 360:
        raise WCrafterError(f"The heading must be from -360 to 360 degrees, not {degrees:g}.")
    return degrees


@dataclass(frozen=True)
class WeatherOptions:
    """What is simulated. Where one is None, a .blend file keeps its own."""

    preset: str | None = option(
        None, f"The weather: {DEFAULT_PRESET}, or a scene's own. `wcrafter presets` lists them.", "NAME|FILE"
    )
    set: list[str] | None = option(
        None,
        "Change a control: severity=0.8, or with keyframes wind_speed=1:0,48:12. Repeatable.",
        "KEY=VALUE",
    )
    seed: int | None = option(None, "Another seed gives other particles.", "N", min=0, max=MAX_SEED)
    frames: str | None = option(None, "Only these frames, both ends included.", "A-B")
    match: str | None = option(None, "Take the light, sky and particle scale of another take.", "TAKE")
    heading: float | None = option(
        None, "The compass bearing that the camera starts on, so that shots share a wind.", "DEGREES"
    )


@dataclass(frozen=True)
class DiffusionOptions:
    """How the diffusion engine makes the picture."""

    models: str = option("auto", "Diffusion: the model set. `wcrafter models` lists them.", "NAME|FILE")
    quality: Literal["final", "draft"] = option("final", "Diffusion: a draft takes far fewer steps.")
    # "full" carries the generated video onto the footage's pixels; "look" generates no particles and
    # draws them afterwards; "raw" only scales the generated video up.
    finish: Literal["full", "look", "raw"] = option(
        "full", "Diffusion: how the generated video is brought to the footage's size."
    )
    step_cache: bool = option(False, "Diffusion: skip steps that change little.")
    exact: bool = option(False, "Diffusion: the stock arithmetic, without compiled blocks or SageAttention.")
    guide: float = option(
        0.0, "Diffusion: 0 is the paper's path; more holds it nearer the physical take.", "0..1", min=0, max=1
    )
    keep_people: bool = option(True, "Diffusion: let the video model redraw people and animals.")
    describe: bool = option(False, "Diffusion: have the set's optional describer write the prompts.")
    note: str = option("", "Diffusion: your own words, for the prompt writer.", "TEXT")
    edit_prompt: str = option("", "Diffusion: the anchor's prompt, instead of a written one.", "TEXT")
    video_prompt: str = option("", "Diffusion: the video's prompt, instead of a written one.", "TEXT")
    anchor: str = option("", "Diffusion: an approved or painted first frame.", "IMAGE")
    anchor_from: Literal["footage", "physical", "refined"] = option(
        "footage",
        "Diffusion: the editor's version of the footage, the physical still, or its version of that.",
    )
    prompt_endpoint: str = option(
        "", "Diffusion: an OpenAI-compatible service that writes the prompts.", "URL"
    )
    prompt_model: str = option("", "Diffusion: the model at that service.", "NAME")
    hosted_kontext: bool = option(
        False, "Diffusion: send the first frame to the hosted Kontext Pro for the anchor."
    )
    allow_download: bool = option(False, "Diffusion: download weights that are missing.")


@dataclass(frozen=True, kw_only=True)
class ReadingOptions:
    """How footage is interpreted, whether it is solved yet or not. Every kind of job takes these."""

    colour_space: str | None = option(None, "The footage's colour space, where its tags do not say.", "NAME")
    recognition: bool = option(True, "Work from geometry alone, without finding what each pixel is.")
    fetch: bool = option(True, "Do not download the recognition weights if they are missing.")


@dataclass(frozen=True, kw_only=True)
class FootageOptions(ReadingOptions):
    """With those that only a solve can use."""

    solver: Literal["auto", "da3", "classical"] = option(
        "auto", "auto takes Depth Anything 3 where it can run."
    )
    camera_height: float | None = option(
        None, "The first camera's height above the ground, which sets the scale.", "METRES"
    )
    focal_mm: float | None = option(None, "The lens's focal length on a 36 mm wide sensor, if known.", "MM")
    fps: float | None = option(None, "The rate it was filmed at. A sequence is otherwise taken as 24.", "N")

    @property
    def for_the_solve(self) -> list[str]:
        """The names of those that are given, and that a solved shot cannot take."""
        shared = vars(ReadingOptions())
        own = (each for each in fields(FootageOptions) if each.name not in shared)
        return [each.name for each in own if getattr(self, each.name) != each.default]


# Requests name files by absolute path.
@dataclass(frozen=True)
class SolveRequest(FootageOptions):
    footage: str
    shot: str
    frames: str | None = None
    overwrite: bool = False


@dataclass(frozen=True)
class RenderRequest(ReadingOptions):
    passes: str
    output: str
    engine: EngineName = "auto"
    look: DiffusionOptions = field(default_factory=DiffusionOptions)
    layers: str | None = None  # a ####.exr pattern for the compositor's layers
    overwrite: bool = False
    in_batch: bool = False  # it must match other takes, so it is refused if it cannot be recognised


@dataclass(frozen=True)
class AnchorRequest(ReadingOptions):
    passes: str
    folder: str
    count: int = 1
    look: DiffusionOptions = field(default_factory=DiffusionOptions)


@dataclass(frozen=True)
class SelectRequest:
    """The matte of a thing that was clicked on or, with no output, its outline on the last click's frame."""

    shot: str  # or footage
    clicks: list[
        tuple[int, float, float, bool]
    ]  # a frame, a pixel from the top left, and whether it is on it
    output: str | None = None
    frames: str | None = None
    correct: str | None = None  # an earlier matte, which the clicks add to or take from
    keep: list[int] = field(
        default_factory=list
    )  # where that is right: frames nearer to these stay as they are
    overwrite: bool = False
    colour_space: str | None = None
    fetch: bool = True


@dataclass(frozen=True)
class ModelsRequest:
    """What this machine can run, a download of what `look` needs, or the doctor's trial of it."""

    action: Literal["survey", "download", "doctor"] = "survey"
    look: DiffusionOptions = field(default_factory=DiffusionOptions)
    frames: int = 81  # the take whose time a survey estimates
    token: str = field(default="", repr=False)  # for a gated download. The server never stores it.


JobRequest = SolveRequest | RenderRequest | AnchorRequest | SelectRequest | ModelsRequest
JOB_KINDS: dict[str, type[JobRequest]] = {
    "solve": SolveRequest,
    "render": RenderRequest,
    "anchor": AnchorRequest,
    "select": SelectRequest,
    "models": ModelsRequest,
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
    code: str = ""  # of the error
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


def error_to_json(error: str) -> dict[str, Any]:
    """As a refusal and a failed job's status hold it."""
    content = Message.of(error).to_json()
    return {"error": content.pop("text"), **content}


def error_from_json(content: Mapping[str, Any]) -> WCrafterError:
    if not content.get("code"):
        return WCrafterError(content["error"])
    return WCrafterError(Message.from_json({**content, "text": content["error"]}))
