"""From clicks to a region's matte."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bpy.types import Scene

from ...core.base.progress import Progress
from ...core.client.managed_server import SERVER
from ...core.protocol import SelectRequest
from ...core.take_folders import numbered_folder
from ..scene import paths
from ..scene.properties import reading_of
from ..scene.regions import place_of, token_of
from ..session import SESSION, Click
from . import Plan
from .render_plans import shot_with_footage

OUTLINING = "Outlining"
_MATTE_FILES = ("matte.*.png", "**/.partial-*/**/*")


def outline_plan(scene: Scene, region: Any, clicks: Sequence[Click]) -> Plan:
    """Of the last click's frame. It shows if no other click has come since."""
    request, made_for = SelectRequest(**_about(scene, region, clicks)), list(clicks)

    def show(scene: Scene, made: dict[str, Any]) -> None:
        if SESSION.clicks == made_for:
            SESSION.outlines[made_for[-1][0]], SESSION.overlay_changed = made["outline"], True

    return Plan(OUTLINING, lambda progress: SERVER.run(request, progress), show, quiet=True)


def warming_plan(scene: Scene, region: Any, frame: int) -> Plan:
    """Has the network loaded and the frame looked at while the artist aims."""
    return Plan(
        "Preparing to select", outline_plan(scene, region, [(frame, 0.5, 0.5, True)]).work, undoable=False
    )


def follow_plan(scene: Scene, region: Any, clicks: Sequence[Click]) -> Plan:
    """The plan's result is that region or a new one. Its old images stay, for undo and earlier takes."""
    about, mattes = _about(scene, region, clicks), paths.takes_folder(scene) / "mattes"
    keep = [int(frame) for frame in region.clicked_frames.split()] if about["correct"] else []
    token = region and token_of(region)

    def work(progress: Progress) -> tuple[Path, list[int]]:
        with numbered_folder(mattes, "matte", _MATTE_FILES) as folder:
            output = folder / "matte.####.png"
            made = SERVER.run(SelectRequest(output=str(output), keep=keep, **about), progress)
        return output, made["unseen"]

    def show(scene: Scene, made: tuple[Path, list[int]]) -> Any:
        (output, unseen), regions = made, scene.wcrafter.regions
        if (place := place_of(scene, token)) is None and token:
            return None  # it was removed meanwhile
        item = regions.add() if place is None else regions[place]
        item.source, item.images, item.name = "IMAGES", paths.stored(output), item.name or "Selection"
        item.clicked_frames = " ".join(map(str, sorted({*keep, *(frame for frame, *_ in clicks)})))
        SESSION.notes = [f"It is not seen in {len(unseen)} frames, from {unseen[0]} on."] if unseen else []
        return item

    return Plan("Following the selection", work, show)


def _about(scene: Scene, region: Any, clicks: Sequence[Click]) -> dict[str, Any]:
    shot, reading = shot_with_footage(scene), reading_of(scene)
    (width, height), earlier = shot.size, region and region.images and str(paths.resolved(region.images))
    return {
        "shot": str(shot.folder),
        "clicks": [(frame, x * width // 1, y * height // 1, on) for frame, x, y, on in clicks],
        "correct": earlier or None,
        "colour_space": reading.get("colour_space"),
        "fetch": reading["fetch"],
    }
