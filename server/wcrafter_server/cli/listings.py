"""The commands that list what there is to choose from."""

from typing import Annotated

from typer import Argument


def presets(
    preset: Annotated[
        str | None, Argument(metavar="[NAME|FILE]", help="Print this one as a file to edit.")
    ] = None,
) -> None:
    """List the weather presets, or print one in full."""
    from wcrafter_addon.core.presets import load_preset, preset_names, preset_text
    from wcrafter_addon.core.weather.controls import CONTROLS

    if preset is None:
        for name in preset_names():
            print(f"{name:<15}{load_preset(name).description}")
        return
    loaded = load_preset(preset)
    every = {name: loaded.settings.get(name, control.default) for name, control in CONTROLS.items()}
    print(preset_text(loaded.overridden(every)), end="")


def controls() -> None:
    """List the controls that presets and --set take."""
    from wcrafter_addon.core.weather.controls import CONTROLS, SKY_IMAGE, SKY_IMAGE_TOOLTIP

    for group in dict.fromkeys(control.group for control in CONTROLS.values()):
        print(group)
        for name, control in CONTROLS.items():
            if control.group == group:
                span = f"{control.minimum:g} to {control.maximum:g} {control.unit}".strip()
                allowed = "on or off" if control.unit == "switch" else span
                print(f"  {name} = {control.default:g}  ({allowed})\n      {control.tooltip}.")
    print(f"Files\n  {SKY_IMAGE}\n      {SKY_IMAGE_TOOLTIP}.")
