"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from typer import Option

from wcrafter_addon.core.protocol import MAX_SEED, DiffusionOptions, FootageOptions

if TYPE_CHECKING:
    from wcrafter_addon.core.presets import Preset

Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist. Never the footage.")]


@dataclass(frozen=True)
class WeatherOptions:
    preset: str = "rain-moderate"
    set: list[str] | None = None
    seed: int = 0
    frames: str | None = None

    def load(self) -> "Preset":
        from wcrafter_addon.core.presets import load_preset, parse_settings

        return load_preset(self.preset).overridden(parse_settings(self.set or []))

    def frame_range(self) -> range | None:
        from wcrafter_addon.core.base.frames import parse_frames

        return None if self.frames is None else parse_frames(self.frames)


# Each field of a group is an option: its placeholder, its help, and anything else for Typer.
_FIELDS: dict[type, dict[str, tuple[Any, ...]]] = {
    WeatherOptions: {
        "preset": ("NAME|FILE", "The weather. `wcrafter presets` lists them."),
        "set": (
            "KEY=VALUE",
            "Change a control: severity=0.8, or with keyframes wind_speed=1:0,48:12. Repeatable.",
        ),
        "seed": ("N", "Another seed gives other particles.", {"min": 0, "max": MAX_SEED}),
        "frames": ("A-B", "Only these frames, both ends included."),
    },
    FootageOptions: {
        "solver": (None, "How footage is solved."),
        "camera_height": ("METRES", "The camera's height above the ground, which sets the scale."),
        "focal_mm": ("MM", "The lens's focal length on a 36 mm wide sensor, if known."),
        "fps": ("N", "The frame rate of a sequence."),
        "colour_space": ("NAME", "The footage's colour space, where its tags do not say."),
    },
    DiffusionOptions: {
        "models": ("NAME|FILE", "Diffusion: the model set. `wcrafter models` lists them."),
        "quality": (None, "Diffusion: a draft takes far fewer steps."),
        "finish": (None, "Diffusion: how the generated video is brought to the footage's size."),
        "step_cache": (None, "Diffusion: skip steps that change little."),
        "note": ("TEXT", "Diffusion: your own words, for the prompt writer."),
        "edit_prompt": ("TEXT", "Diffusion: the anchor's prompt, instead of a written one."),
        "video_prompt": ("TEXT", "Diffusion: the video's prompt, instead of a written one."),
        "anchor": ("IMAGE", "Diffusion: an approved or painted first frame."),
        "prompt_endpoint": ("URL", "Diffusion: an OpenAI-compatible service that writes the prompts."),
        "prompt_model": ("NAME", "Diffusion: the model at that service."),
        "hosted_kontext": (None, "Diffusion: send the first frame to the hosted Kontext Pro for the anchor."),
        "allow_download": (None, "Diffusion: download weights that are missing."),
    },
}


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of the command's dataclass parameters as an option of its own."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: given.annotation for name, given in parameters.items() if is_dataclass(given.annotation)
    }

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        command(**values)

    flat = [given for name, given in parameters.items() if name not in groups]
    flat += [option for group in groups.values() for option in _options_of(group)]
    gathered.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathered.__annotations__ = {given.name: given.annotation for given in flat}
    return gathered


def _options_of(group: type) -> list[inspect.Parameter]:
    options, types = [], get_type_hints(group)
    for field in fields(group):
        placeholder, text, *more = _FIELDS[group][field.name]
        flag = f"--{field.name.replace('_', '-')}"
        option = Option(flag, metavar=placeholder, help=text, show_default=bool(field.default), **dict(*more))
        kind_of_value = types[field.name]
        annotation = Annotated[kind_of_value, option]  # type: ignore[valid-type]
        kind = inspect.Parameter.KEYWORD_ONLY
        options.append(inspect.Parameter(field.name, kind, default=field.default, annotation=annotation))
    return options
