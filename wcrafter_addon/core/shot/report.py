"""What a solve found, and how sure it is."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from ..base.messages import Message

# "measured" is triangulated from the footage; "guessed" is the ground-and-distance model.
DepthSource = Literal["da3", "import", "blender", "measured", "guessed"]

_FORMAT_1_ADVICE = " Check the horizon, and correct it with `wcrafter adjust`."


@dataclass(frozen=True)
class Report:
    solver: str
    depth_source: DepthSource
    findings: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[Message]:
        return [Message.of(warning) for warning in self.warnings]

    def without(self, code: str) -> "Report":
        return replace(self, warnings=[each for each in self.notices if each.code != code])

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"warnings": [each.to_json() for each in self.notices]}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Report":
        warnings = [
            _from_format_1(each) if isinstance(each, str) else Message.from_json(each)
            for each in content["warnings"]
        ]
        return cls(**{**content, "warnings": warnings})


def _from_format_1(text: str) -> Message:
    """It stored warnings as bare text."""
    doubt = text.removesuffix(_FORMAT_1_ADVICE)
    return Message.of(text) if doubt == text else Message.coded("level_unsure", doubt=doubt)
