"""Weather presets: TOML files of control values and keyframes, and `--set` on top of them."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .base.arrays import Array
from .base.errors import WCrafterError
from .base.files import read_document, relative_reference
from .base.outputs import refuse_inside_cache, whole
from .base.release import PRESETS
from .protocol import DEFAULT_PRESET, WeatherOptions, checked_heading, checked_seed
from .weather.controls import CONTROLS, SKY_IMAGE, checked_value, control_named
from .weather.match import read_match
from .weather.regions import Region, checked_region
from .weather.timeline import DEFAULT_STACK, Timeline, keys_that_miss

VERSION = 1

# One value, values by frame with straight lines between them, or the sky image's absolute path.
Setting = float | dict[int, float] | str


@dataclass(frozen=True)
class Preset:
    settings: Mapping[str, Setting] = field(default_factory=dict)  # the rest keep their defaults
    stack: tuple[str, ...] = DEFAULT_STACK
    description: str = ""
    regions: tuple[Region, ...] = ()

    @property
    def sky_image(self) -> str:
        return str(self.settings.get(SKY_IMAGE, ""))

    def overridden(self, settings: Mapping[str, Setting]) -> "Preset":
        return replace(self, settings={**self.settings, **settings})

    def timeline(self, frames: range, seed: int = 0) -> Timeline:
        values = {
            name: sample(self.settings.get(name, control.default), frames)
            for name, control in CONTROLS.items()
        }
        keys = {name: setting for name, setting in self.settings.items() if isinstance(setting, dict)}
        missed = keys_that_miss(keys, frames)
        return Timeline(
            frames,
            values,
            seed,
            self.stack,
            missed_keys=missed,
            regions=self.regions,
            sky_image=self.sky_image,
        )


def timeline_of(weather: WeatherOptions, frames: range) -> Timeline:
    preset = load_preset(weather.preset or DEFAULT_PRESET).overridden(parse_settings(weather.set or []))
    timeline = preset.timeline(frames, checked_seed(weather.seed or 0))
    match = read_match(Path(weather.match)) if weather.match else None
    return replace(timeline, match=match, heading=checked_heading(weather.heading or 0))


def sample(setting: Setting, frames: range) -> Array:
    if isinstance(setting, dict):
        keys, values = zip(*sorted(setting.items()), strict=True)
        return np.interp(frames, keys, values)
    return np.full(len(frames), setting, np.float64)


def preset_names() -> list[str]:
    return sorted(path.stem for path in (PRESETS / "weather").glob("*.toml"))


def model_set_files() -> dict[str, Path]:
    """The diffusion engine's sets that can be asked for by name."""
    return {path.stem: path for path in sorted((PRESETS / "models").glob("*.toml"))}


def load_preset(name_or_file: str) -> Preset:
    path = Path(name_or_file).expanduser()
    if name_or_file in preset_names():
        path = PRESETS / "weather" / f"{name_or_file}.toml"
    elif not path.is_file():
        raise WCrafterError(
            f"{name_or_file!r} is neither a file nor a preset. The presets are: {', '.join(preset_names())}."
        )
    content = read_document(path, VERSION, "preset")
    try:
        return _preset_from(content, path.parent)
    except WCrafterError as error:
        raise error.about(path) from None


def save_preset(preset: Preset, path: Path) -> None:
    refuse_inside_cache(path)
    with whole(path) as draft:
        draft.write_text(preset_text(preset, path.parent), encoding="utf-8")


def preset_text(preset: Preset, folder: Path | None = None) -> str:
    """For a file in `folder`, from which it names its images, so that they can move together."""
    lines = [f"version = {VERSION}", f"description = {_quoted(preset.description)}"]
    if preset.stack != DEFAULT_STACK:
        lines.append(f"stack = {json.dumps(preset.stack)}")

    def from_the_folder(path: str) -> str:
        return relative_reference(Path(path), folder) if folder else path

    lines += [_line(name, setting) for name, setting in preset.settings.items() if name != SKY_IMAGE]
    lines += [_line(SKY_IMAGE, from_the_folder(preset.sky_image))] if preset.sky_image else []
    for region in preset.regions:
        table = replace(region, mask=from_the_folder(region.mask)) if region.is_drawn else region
        lines += ["", "[[regions]]", *(_line(name, each) for name, each in table.to_json().items())]
    return "\n".join(lines) + "\n"


def _line(name: str, setting: Any) -> str:
    if isinstance(setting, dict):
        keys = ", ".join(f"{frame} = {float(value)!r}" for frame, value in sorted(setting.items()))
        return f"{name} = {{ {keys} }}"
    if isinstance(setting, str):
        return f"{name} = {_quoted(setting)}"
    return f"{name} = {'true' if setting is True else repr(float(setting))}"


def _quoted(text: str) -> str:
    """A JSON string is a TOML string, but for the one control character that JSON leaves bare."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def parse_settings(assignments: Iterable[str]) -> dict[str, Setting]:
    """Read `--set` arguments: `severity=0.8`, or keyframes as `wind_speed=1:0,48:12`."""
    settings = {}
    for assignment in assignments:
        name, _, text = (part.strip() for part in assignment.partition("="))
        if name == SKY_IMAGE:
            settings[name] = checked_setting(name, text)
            continue
        control_named(name)
        try:
            keys = dict(key.split(":") for key in text.split(",")) if ":" in text else None
            value = {frame: _number(value) for frame, value in keys.items()} if keys else _number(text)
        except ValueError:
            raise WCrafterError(
                f"Cannot read {assignment!r}. Write {name}=0.5, or keyframes as {name}=1:0,48:0.5."
            ) from None
        settings[name] = checked_setting(name, value)
    return settings


def checked_setting(name: str, value: object, folder: Path = Path()) -> Setting:
    """A sky image is named from `folder`."""
    if name == SKY_IMAGE:
        if not isinstance(value, str | Path) or "\0" in str(value):
            raise WCrafterError(f"{name} must be a file's path, not {value!r}.")
        return _located(folder, str(value)) if value else ""
    control_named(name)
    if not isinstance(value, dict) or not value:
        return checked_value(name, value)
    try:
        return {int(frame): checked_value(name, key) for frame, key in value.items()}
    except ValueError:
        raise WCrafterError(f"The keyframes of {name} need whole frame numbers, not {list(value)}.") from None


def _located(folder: Path, path: str) -> str:
    return str((folder / os.path.expanduser(path)).resolve())  # noqa: PTH111 - Path's raises on an unknown ~user


def _number(text: str) -> float:
    return float({"on": "1", "true": "1", "off": "0", "false": "0"}.get(text.strip().lower(), text))


def _preset_from(content: dict[str, object], folder: Path) -> Preset:
    base_name = content.pop("based_on", None)
    if base_name is not None and base_name not in preset_names():
        raise WCrafterError(f"based_on must be one of {', '.join(preset_names())}, not {base_name!r}.")
    base = load_preset(str(base_name)) if base_name else Preset()
    description = str(content.pop("description", ""))
    stack = content.pop("stack", base.stack)
    if not isinstance(stack, list | tuple):
        raise WCrafterError(f"stack must be a list of operator names, not {stack!r}.")
    tables = content.pop("regions", [])
    regions = (
        checked_region(each, partial(_located, folder))
        for each in (tables if isinstance(tables, list) else [None])
    )
    settings = {name: checked_setting(name, value, folder) for name, value in content.items()}
    return Preset({**base.settings, **settings}, tuple(map(str, stack)), description, tuple(regions))
