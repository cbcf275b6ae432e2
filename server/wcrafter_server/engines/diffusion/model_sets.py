"""Model sets: TOML files that name the model for each role, with its licence and its sampling."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document
from wcrafter_addon.core.presets import model_set_files
from wcrafter_addon.core.protocol import DiffusionOptions

VERSION = 2
PREFERENCE = ("paper", "standard", "small", "open", "lite")  # in which `auto` takes sets that are on the disk
OFFERED = ("standard", "lite")  # where none is: they need no account, and allow commercial work
WEIGHT_SUFFIXES = (".safetensors", ".gguf")
PARTS = ("transformer", "text_encoder", "vae")

Side = Annotated[int, Field(ge=16, multiple_of=16)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelEntry(_Table):
    source: str  # a name on the Hugging Face Hub, or an absolute folder
    revision: str = "main"
    licence: str = "not stated"
    gated: bool = False
    download_gb: float = 0
    # Not the single-file copies that repositories keep beside the diffusers layout, nor any pickle.
    files: tuple[str, ...] = ("*.json", "*/*.safetensors", "*.txt", "*.model", "*.jinja")

    @property
    def is_local(self) -> bool:
        return Path(self.source).is_absolute()

    @property
    def parts(self) -> dict[str, "SingleFile"]:
        return {name: part for name in PARTS if (part := getattr(self, name, None))}

    @property
    def entries(self) -> list["ModelEntry"]:
        """Each comes from one place, under one licence."""
        return [self, *self.parts.values()]


class SingleFile(ModelEntry):
    files: tuple[str] = Field()

    @model_validator(mode="after")
    def _is_no_pickle(self) -> "SingleFile":
        if not self.files[0].endswith(WEIGHT_SUFFIXES):
            raise ValueError(f"the file must end in {' or '.join(WEIGHT_SUFFIXES)}")
        return self


class Pipeline(ModelEntry):
    """A folder in diffusers' layout. A part that is named takes the place of the folder's own weights."""

    transformer: SingleFile | None = None
    text_encoder: SingleFile | None = None
    vae: SingleFile | None = None


class Describer(ModelEntry):
    files: tuple[str, ...] = ("*.json", "*.safetensors", "*.txt", "*.model", "*.jinja")
    max_tokens: PositiveInt = 400
    optional: bool = False  # used only with --describe


class Editor(Pipeline):
    size: tuple[Side, Side] = (1024, 1024)  # of which the area counts; the shape is the footage's
    steps: PositiveInt = 28
    guidance: float = 2.5


class Video(Pipeline):
    size: tuple[Side, Side] = (832, 480)
    steps: PositiveInt = 50
    guidance: float = 5.0
    shift: float = Field(5.0, gt=0)
    window: int = 81  # frames generated at once
    overlap: int = Field(13, ge=1)  # frames that a window takes over from the one before
    forward_tflop: float = Field(0, ge=0)  # of one forward over 81 frames of 832x480, for estimates of time

    @model_validator(mode="after")
    def _lengths_suit_the_vae(self) -> "Video":
        if self.window % 4 != 1 or self.overlap % 4 != 1 or self.window < 2 * self.overlap:
            raise ValueError("window and overlap must be 1 over a multiple of 4, and overlap under half")
        return self


class Draft(SingleFile):
    """A LoRA that distils the video model's steps and its guidance."""

    steps: PositiveInt = 4


class ModelSet(_Table):
    name: str
    description: str = ""
    random_weights: bool = False
    gpu_gb: float = 0  # the least that it is meant for
    ram_gb: float = 0
    describer: Describer
    editor: Editor
    video: Video
    draft: Draft | None = None


@dataclass(frozen=True)
class Needed:
    """The models that a job will run."""

    model_set: ModelSet
    roles: tuple[str, ...]  # that run here
    hosted: tuple[str, ...]  # that a service stands in for

    @property
    def models(self) -> dict[str, ModelEntry]:
        return {role: getattr(self.model_set, role) for role in self.roles}


def needed_for(model_set: ModelSet, look: DiffusionOptions, video: bool = True) -> Needed:
    edits = not (video and look.anchor) and look.anchor_from != "physical"
    writes = not look.video_prompt.strip() or (edits and not look.edit_prompt.strip())
    may_describe = look.describe or bool(look.prompt_endpoint) or not model_set.describer.optional
    wanted = {
        "describer": writes and may_describe,
        "editor": edits,
        "video": video,
        "draft": video and look.quality == "draft",
    }
    services = {"describer": look.prompt_endpoint, "editor": look.hosted_kontext}
    if wanted["draft"] and model_set.draft is None:
        raise WCrafterError(
            f"The model set {model_set.name} has no [draft] table, so it has only quality final."
        )
    hosted = tuple(role for role in services if wanted[role] and services[role])
    return Needed(model_set, tuple(role for role in wanted if wanted[role] and role not in hosted), hosted)


def load_model_set(name_or_file: str) -> ModelSet:
    try:
        return ModelSet(**{**_read_tables(name_or_file), "name": name_or_file})
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise WCrafterError(f"The model set {name_or_file} is wrong at {where}: {first['msg']}.") from None


def _read_tables(name_or_file: str, derived: tuple[str, ...] = ()) -> dict[str, Any]:
    path, named = Path(name_or_file).expanduser(), model_set_files()
    if name_or_file in named:
        path = named[name_or_file]
    elif not path.suffix and not path.is_file():
        raise WCrafterError(
            f"There is no model set named {name_or_file!r}. Name {', '.join(named)} or a .toml file."
        )
    tables = read_document(path, VERSION, "model set")
    tables = {
        role: _located(table, path.parent) if isinstance(table, dict) else table
        for role, table in tables.items()
    }
    base = tables.pop("base", None)
    bases = [name for name in named if name not in (*derived, name_or_file)]
    if base is not None and base not in bases:
        raise WCrafterError(f"The base of the model set {path} must be one of {', '.join(bases)}.")
    inherited = _read_tables(base, (*derived, name_or_file)) if base else {}
    for role, table in tables.items():
        # Another model must not inherit this one's licence, but a table without one only changes settings.
        if isinstance(table, dict) and "source" not in table and isinstance(inherited.get(role), dict):
            tables[role] = inherited[role] | table
    return inherited | tables


def _located(table: dict[str, Any], beside: Path) -> dict[str, Any]:
    """With absolute paths. A single file on the disk may be named by its path alone."""
    table = dict(table)
    for name in table.keys() & PARTS:
        part = table[name]
        if isinstance(part, str):
            part = {"source": part, "files": [part]}
        table[name] = _located(part, beside) if isinstance(part, dict) else part
    if isinstance(source := table.get("source"), str):
        if source.endswith(WEIGHT_SUFFIXES):
            source, table["files"] = str((beside / Path(source).expanduser()).parent), [Path(source).name]
        table["source"] = _resolved(source, beside)
    return table


def _resolved(source: str, beside: Path) -> str:
    folder = beside / Path(source).expanduser()
    on_the_hub = re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not folder.is_dir()
    return source if on_the_hub else str(folder.resolve())
