"""A .blend file in a batch: a child Blender renders it as `blender -b FILE -c wcrafter render` would."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wcrafter_addon.core.base.children import ChildDied, ChildProcess
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.client import Client, start_server
from wcrafter_addon.core.protocol import ReadingOptions, picked

from ..engines.choice import free_gpu
from ..recognise import obstacle
from .plan import BatchTask


def check_blend(task: BatchTask) -> None:
    if not task.spec.source.is_file():
        raise WCrafterError(f"{task.spec.source} is not there.")
    if own := task.spec.reading.for_the_solve:
        raise WCrafterError(f"A .blend file has its own {' and '.join(own)}, which a job file cannot change.")


def render_blend(task: BatchTask, output: Path, progress: Progress) -> dict[str, Any]:
    """Returns the take's manifest."""
    try:
        return _render(task, output, progress)
    except WCrafterError as error:
        if error.code != "would_not_match":
            raise
    # So its shot lacks classes, and Blender, which is offline, could not have the weights fetched.
    if cause := obstacle(task.spec.reading.fetch, progress):
        raise WCrafterError.coded("would_not_match", cause=cause)
    return _render(task, output, progress)


def _render(task: BatchTask, output: Path, progress: Progress) -> dict[str, Any]:
    named = task.blender or os.environ.get("BLENDER") or "blender"
    blender = shutil.which(named)
    if not blender:
        raise WCrafterError(f"There is no program {named}. Set `blender` in the job file, or $BLENDER.")
    free_gpu()
    # One server for all the files, so that its models stay loaded from one to the next.
    server = Client.find() or start_server([sys.executable, "-P", "-m", "wcrafter_server"]).wait_until_ready()
    server.hold()
    command = [blender, "-b", task.item.source, "-c", "wcrafter", "child"]
    with TemporaryDirectory() as folder, ChildProcess(command, "Blender", Path(folder, "log")) as child:
        try:
            return dict(
                child.call(".command:render", {"output": str(output), **_options(task)}, progress, "Blender")
            )
        except ChildDied as error:
            lines = Path(folder, "log").read_text("utf-8", "replace").split("\n")
            last_words = " ".join([line.strip() for line in lines if line.strip()][-2:])
            raise WCrafterError(
                f"{error.fields['cause']} Is WCrafter enabled in it? Its last words were: {last_words}"
            ) from None


def _options(task: BatchTask) -> dict[str, Any]:
    """Only what the job file gives. For the rest the scene has its own."""
    spec, defaults = task.spec, vars(ReadingOptions())
    reading = vars(picked(ReadingOptions, vars(spec.reading)))
    return {
        "scene": task.scene,
        "in_batch": True,
        **vars(spec.weather),
        **{name: value for name, value in reading.items() if value != defaults[name]},
        **{name: getattr(spec if name == "engine" else spec.look, name) for name in task.imposed},
    }
