"""What a take hands on to the takes that must cut together with it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base.errors import WCrafterError
from ..base.files import read_document, reading
from ..base.sequences import parse_pattern, sequence_of
from ..shot import INDEX
from .controls import CONTROLS, checked_value

MANIFEST_VERSION = 1
_RECORD = "take.json"  # of a take from Blender, which holds its manifest
# They are handed on too, and hold wherever the other take leaves them at their defaults.
MATCHED_CONTROLS = (
    *(name for name, control in CONTROLS.items() if control.group == "Light"),
    *("ambient_light", "particle_size", "near_size", "far_size"),
)


@dataclass(frozen=True)
class TakeMatch:
    ambient: tuple[float, ...]  # linear RGB of white under the cloud, before the controls
    night: float
    sky: float  # the mean light of the sky in view, over the horizon's; 0 if none is in view
    particle_scale: float  # how much larger than life they are drawn
    controls: dict[str, float]
    sky_image: str = ""

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "TakeMatch":
        red, green, blue = map(float, content["ambient"])
        night, sky, scale = (float(content[name]) for name in ("night", "sky", "particle_scale"))
        controls = {name: checked_value(name, value) for name, value in content["controls"].items()}
        return cls((red, green, blue), night, sky, scale, controls, str(content["sky_image"]))


def read_match(take: Path) -> TakeMatch:
    """From a take's folder, its movie, its pattern, any of its frames, or its manifest."""
    file = _manifest_of(take.expanduser())
    content = read_document(file, MANIFEST_VERSION, "manifest")
    with reading(file):
        if not (recorded := (content["manifest"] if "settings" in content else content).get("match")):
            raise WCrafterError(
                f"{take} holds no light to match: it is clear, or from an earlier WCrafter. "
                "Render it again with weather. One frame is enough."
            )
        return TakeMatch.from_json(recorded)


def _manifest_of(take: Path) -> Path:
    candidates = [take] if take.suffix.lower() == ".json" else [take / _RECORD, Path(f"{take}.json")]
    pattern = parse_pattern(take if not take.is_file() else sequence_of(take))
    if pattern and pattern.folder.is_dir():
        candidates += sorted(
            file
            for file in pattern.folder.iterdir()
            if file.name.startswith(pattern.before)
            and file.name.endswith(f"{pattern.after}.json")
            and file.name[len(pattern.before) : -len(f"{pattern.after}.json")].replace("-", "").isdigit()
        )
    if not (found := next((file for file in candidates if file.is_file() and file.name != INDEX), None)):
        raise WCrafterError(f"There is no take to match at {take}. A take has a .json manifest beside it.")
    return found
