"""The weather controls. Presets, `--set`, Blender's panels and the manual all take them from here."""

import difflib
from dataclasses import dataclass, field, fields
from typing import Any

from ..base.errors import WCrafterError


@dataclass(frozen=True)
class Control:
    default: float
    minimum: float
    maximum: float
    group: str
    tooltip: str
    unit: str = ""  # "switch" is 0 or 1
    slider: tuple[float, float] | None = None  # the usual range, where it is narrower than the allowed one


def _control(*values: Any, **named: Any) -> Any:
    control = Control(*values, **named)
    return field(default=control.default, metadata={"control": control})


# fmt: off
@dataclass(frozen=True)
class Weather:
    """Every control at one frame. The defaults are the preset rain-moderate."""

    severity: float = _control(0.55, 0, 1, "Weather",
        "How hard it rains or snows. The particles, the haze and the overcast light follow it")
    snow: float = _control(0, 0, 1, "Weather",
        "The share that falls as snow: 0 is rain, 1 is snow, and between them is sleet")
    accumulation: float = _control(0.5, 0, 1, "Weather",
        "How long it has been falling: wet ground or snow cover, which stays when the severity drops")

    wind_speed: float = _control(1.5, 0, 60, "Wind", "Mean speed of the wind", "m/s", (0, 25))
    wind_direction: float = _control(0, -3600, 3600, "Wind",
        "Where it blows to, anticlockwise from above: 0 is +X (screen right in a solved shot), 90 is +Y",
        "degrees", (-180, 360))
    gusts: float = _control(0.3, 0, 1, "Wind", "How much the wind swells, drops and veers by itself")
    turbulence: float = _control(0.4, 0, 10, "Wind", "Typical speed of the eddies", "m/s", (0, 4))
    turbulence_scale: float = _control(3, 0.1, 100, "Wind", "Size of the eddies", "m", (0.5, 15))

    overcast: float = _control(1, 0, 1, "Air", "How far the cloud closes the sky and flattens the sunlight")
    haze: float = _control(1, 0, 10, "Air", "Multiplies the haze of distant rain and snow", "", (0, 4))
    fog: float = _control(0, 0, 1, "Air", "Fog on top of that haze. It follows the severity")
    ambient_light: float = _control(1, 0, 20, "Air",
        "Multiplies the light read from the footage for cloud, haze, snow and particles", "", (0.3, 2))

    warmth: float = _control(0, -1, 1, "Light", "The colour of the light under the cloud, from blue to amber")
    tint: float = _control(0, -1, 1, "Light", "The same, from green to magenta")
    sky_brightness: float = _control(1, 0, 4, "Light",
        "Multiplies the cloud, the haze and their reflections, and leaves the snow alone", "", (0.3, 1.5))
    sky_contrast: float = _control(1, 0, 4, "Light", "Multiplies the cloud's light and dark", "", (0, 2.5))
    sky_rotation: float = _control(0, -3600, 3600, "Light",
        "Turns the cloud or the sky image, anticlockwise from above", "degrees", (-180, 180))
    night: float = _control(0, -1, 1, "Light",
        "What the footage is taken for: -1 is day, 1 is night, and 0 is as its light is read")

    puddles: float = _control(1, 0, 2, "Ground", "Scales how much water stands on soaked ground")
    reflections: float = _control(1, 0, 1, "Ground", "How much wet ground mirrors the sky and the scene")
    tracks: float = _control(1, 0, 1, "Ground", "How deep footprints, tyre tracks and a road's ruts are")
    spray: float = _control(1, 0, 2, "Ground", "Scales spray from vehicles, and snow that gusts lift")

    density: float = _control(1, 0, 50, "Particles",
        "Multiplies the number of particles that are drawn. 0 leaves the air and the ground", "", (0, 4))
    particle_size: float = _control(1, 0.1, 10, "Particles",
        "Multiplies the drawn size of drops and flakes without moving them", "", (0.25, 4))
    particle_opacity: float = _control(1, 0, 10, "Particles",
        "Multiplies the opacity of drops and flakes in the picture", "", (0, 3))
    near_size: float = _control(1, 0.1, 4, "Particles", "Multiplies the drawn size of the near ones only")
    far_size: float = _control(1, 0.1, 4, "Particles", "Multiplies the drawn size of the far ones only")
    near_density: float = _control(1, 0, 1, "Particles", "The share of the near ones that is drawn")
    far_density: float = _control(1, 0, 1, "Particles", "The share of the far ones that is drawn")
    flutter: float = _control(0.3, 0, 3, "Particles", "How fast flakes sway as they fall", "m/s", (0, 1))
    splashes: float = _control(1, 0, 1, "Particles", "The share of drops that splash where they land")

    shutter_angle: float = _control(90, 0, 360, "Camera",
        "Exposure time, which sets the streaks' length. Most daylight video is under 90; cinema is 180",
        "degrees")
    aperture: float = _control(4, 0, 100, "Camera",
        "Diameter of the lens's opening (focal length over f-number), which blurs particles out of focus",
        "mm", (0, 30))
    focus_distance: float = _control(8, 0.05, 10000, "Camera", "Distance that is sharp", "m", (0.3, 50))
    grain: float = _control(1, 0, 4, "Camera",
        "Multiplies the footage's grain where it is put back on what the weather replaced", "", (0, 2))

    control_gain: float = _control(1, 0, 20, "Control pass",
        "Multiplies the particles' lift in the video model's control pass. 1 is the paper's", "", (0, 8))
    gravity_alignment: float = _control(1, 0, 1, "Control pass",
        "Off, particles fall down the first frame's picture instead of along true gravity", "switch")
    camera_projection: float = _control(1, 0, 1, "Control pass",
        "Off, particles are seen from the first frame's camera throughout and ignore its motion", "switch")
    particles: float = _control(1, 0, 1, "Control pass", "Off, no particles are drawn at all", "switch")

    @property
    def is_clear(self) -> bool:
        return self.severity == 0 and self.accumulation == 0
# fmt: on


CONTROLS: dict[str, Control] = {item.name: item.metadata["control"] for item in fields(Weather)}
# It is set as a control is, but names a file and so takes no keyframes.
SKY_IMAGE = "sky_image"
SKY_IMAGE_TOOLTIP = "A 2:1 panorama, or a photograph of sky alone, in place of the generated cloud"


def control_named(name: str) -> Control:
    if name not in CONTROLS:
        close = difflib.get_close_matches(name, [*CONTROLS, SKY_IMAGE], n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The controls are: {', '.join(CONTROLS)}."
        raise WCrafterError(f"There is no control named {name!r}. {hint}")
    return CONTROLS[name]


def checked_value(name: str, value: object) -> float:
    control = control_named(name)
    if not isinstance(value, int | float):
        raise WCrafterError(f"{name} must be a number, not {value!r}.")
    if not control.minimum <= value <= control.maximum:
        raise WCrafterError(f"{name} must be from {control.minimum:g} to {control.maximum:g}, not {value:g}.")
    if control.unit == "switch" and value not in (0, 1):
        raise WCrafterError(f"{name} is a switch: it must be 0 or 1, not {value:g}.")
    return float(value)


MOST_MULTIPLIER = 4
# What a region scales.
MULTIPLIERS = {
    "cover": "The snow that lies, and the wetness. 0 keeps it bare and dry",
    "particles": "How strongly the falling drops and flakes show",
    "haze": "The haze and fog in front of it",
    "relight": "The change of light and sky. 0 keeps the footage's own",
}
