"""The job file's format. docs/batches.md describes it."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    model_validator,
)

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document
from wcrafter_addon.core.protocol import MAX_SEED, DiffusionOptions, EngineName, FootageOptions, picked

from ..base.validation import first_complaint

VERSION = 1

T = TypeVar("T")
OneOrMore = Annotated[
    list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value]), Field(min_length=1)
]
# A file written on Windows may be run on a Linux farm.
PathText = Annotated[str, Field(min_length=1), AfterValidator(lambda text: text.replace("\\", "/"))]
Format = Annotated[
    Literal["mp4", "mov", "mkv", "png", "exr", "tif", "jpg"],
    BeforeValidator(lambda text: str(text).lower().lstrip(".")),
]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


# Every option of the footage is a key of [[shots]].
_Reading: Any = create_model(
    "_Reading",
    **{  # type: ignore[call-overload]
        each.name: (Positive | None if each.type == float | None else each.type, each.default)
        for each in fields(FootageOptions)
    },
)


class ShotEntry(_Reading):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    footage: PathText | None = None
    stills: PathText | None = None
    labels: OneOrMore[PathText] | None = None
    name: PathText | None = None
    frames: str | None = None
    format: Format | None = None
    scene: str | None = None
    heading: Annotated[float, Field(ge=-360, le=360)] | None = None
    match: PathText | None = None
    set: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _nothing_misplaced(cls, entry: Any) -> Any:
        """TOML gives every line below [[shots]] to that shot."""
        for name in entry if isinstance(entry, dict) else ():
            if name in JobFile.model_fields and name not in cls.model_fields:
                raise ValueError(f"{name} belongs at the top of the file, above the first [[shots]]")
        return entry

    @model_validator(mode="after")
    def _one_source(self) -> "ShotEntry":
        if (self.footage is None) == (self.stills is None):
            raise ValueError("give either footage or stills")
        return self

    def reading(self, job: "JobFile") -> FootageOptions:
        return picked(FootageOptions, {"recognition": job.recognition} | self.model_dump(exclude_unset=True))


class JobFile(BaseModel):
    output: PathText
    shots: OneOrMore[ShotEntry]
    presets: OneOrMore[PathText] | None = None
    seeds: OneOrMore[Annotated[int, Field(ge=0, le=MAX_SEED)]] | None = None
    set: dict[str, Any] = {}
    sweep: dict[str, OneOrMore[Any]] = {}
    match: PathText | None = None  # for the shots that name none
    engine: EngineName = "auto"
    recognition: bool = True  # for the shots that do not say
    look: DiffusionOptions = DiffusionOptions()
    format: Format | None = None
    max_drift: Annotated[float, Field(ge=0, le=1)] = 0.7
    blender: PathText | None = None
    look_names: list[str] = []  # filled in on reading: those of the look's settings that the file gives


def read_job_file(path: Path) -> JobFile:
    content = read_document(path, VERSION, "job file")
    try:
        job = JobFile.model_validate(content, extra="forbid")
    except ValidationError as error:
        names = [*JobFile.model_fields, *ShotEntry.model_fields, *vars(DiffusionOptions())]
        raise WCrafterError(f"{path}: {first_complaint(error.errors(), names)}") from None
    return job.model_copy(update={"look_names": list(content.get("look", ()))})
