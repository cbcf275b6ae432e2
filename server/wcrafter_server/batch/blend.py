"""A .blend file in a batch, through `blender -b FILE -c wcrafter render`."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.client import Client, start_server
from wcrafter_addon.core.protocol import FootageOptions

from ..engines.choice import free_gpu
from ..pipeline.manifests import read_manifest
from .plan import BatchTask

_IMPOSABLE = ("engine", "models", "quality", "finish", "anchor")


def render_blend(task: BatchTask, output: Path, progress: Progress) -> dict[str, Any]:
    """Returns the take's manifest."""
    command = _command(task, output)
    free_gpu()
    # One server for all the files, so that its models stay loaded from one to the next.
    server = Client.find() or start_server([sys.executable, "-P", "-m", "wcrafter_server"]).wait_until_ready()
    server.hold()
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        blender = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            while blender.poll() is None:
                progress("Blender", 0)
                with suppress(subprocess.TimeoutExpired):
                    blender.wait(0.25)
        finally:
            blender.kill()
        log.seek(0)
        lines = [line.strip() for line in log if line.strip()]
    manifests = list(output.parent.glob("*.json"))
    if blender.returncode or not manifests:
        errors = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
        raise WCrafterError(
            errors[-1]
            if errors
            else f"Blender made no take (exit code {blender.returncode}). Is WCrafter enabled in it? "
            f"Its last words were: {' '.join(lines[-2:])}"
        )
    return read_manifest(manifests[0])


def _command(task: BatchTask, output: Path) -> list[str]:
    named = task.blender or os.environ.get("BLENDER") or "blender"
    blender = shutil.which(named)
    if not blender:
        raise WCrafterError(f"There is no program {named}. Set `blender` in the job file, or $BLENDER.")
    own = [name for name in task.imposed if name not in _IMPOSABLE]
    own += [name for name, value in vars(task.reading).items() if value != getattr(FootageOptions(), name)]
    if own:
        raise WCrafterError(f"A .blend file has its own {' and '.join(own)}, which a job file cannot change.")
    options = {"preset": task.preset, "seed": task.seed, "frames": task.frames, "scene": task.scene}
    options |= {name: getattr(task if name == "engine" else task.look, name) for name in task.imposed}
    return [
        *(blender, "-b", task.item.source, "-c", "wcrafter", "render", "-o", str(output)),
        *(f"--{name}={value}" for name, value in options.items() if value is not None),
        *(f"--set={setting}" for setting in task.settings),
    ]
