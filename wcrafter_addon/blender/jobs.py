"""Long work, written once as a Plan: scripts wait for it, and the window lets it run beside itself."""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Scene

from ..core.base.errors import Cancelled
from ..core.base.home import home
from ..core.base.progress import Progress, unreported
from ..core.base.tasks import BackgroundTask, follow_child
from ..core.client.managed_server import SERVER
from .preferences import ADDON
from .problems import problem_of
from .session import SESSION


@dataclass(frozen=True)
class Plan:
    title: str
    work: Callable[[Progress], Any]  # in the window it runs on a thread, and must not touch bpy
    finish: Callable[[Scene, Any], Any] = lambda scene, result: result  # on Blender's own thread
    quiet: bool = False  # housekeeping, which the artist neither sees nor cancels

    def wait(self, scene: Scene, progress: Progress = unreported) -> Any:
        return self.finish(scene, self.work(progress))


@dataclass(frozen=True)
class RunningJob:
    plan: Plan
    task: BackgroundTask
    scene_uid: int  # the Scene itself would not survive an undo


def start(scene: Scene, plan: Plan) -> None:
    SESSION.jobs.append(RunningJob(plan, BackgroundTask(plan.work), scene.session_uid))


def running(title: str) -> bool:
    return any(job.plan.title == title for job in SESSION.jobs)


def cancel(title: str) -> None:
    for job in SESSION.jobs:
        job.task.cancelled |= job.plan.title == title


def finish_ended() -> None:
    """Hand each ended job's result to its scene, if that is still open."""
    for job in [job for job in SESSION.jobs if job.task.ended]:
        SESSION.jobs.remove(job)
        scene = next((scene for scene in bpy.data.scenes if scene.session_uid == job.scene_uid), None)
        try:
            if job.task.error:
                raise job.task.error
            if scene and not job.task.cancelled:
                job.plan.finish(scene, job.task.result)
                if not job.plan.quiet:
                    bpy.ops.ed.undo_push(message=job.plan.title)
        except Cancelled:
            continue
        except Exception as error:
            SESSION.problem = problem_of(error)


def shut_down() -> None:
    for job in SESSION.jobs:
        job.task.cancelled = True
    for job in SESSION.jobs:
        job.task.thread.join(3)
    SERVER.release()


def _in_child(scene: Scene, stage: str, action: str) -> Callable[..., None]:
    """Copy the scene now, and return what has a second Blender run one of `child.ACTIONS` on that copy."""
    folder = tempfile.TemporaryDirectory(prefix="wcrafter-", ignore_cleanup_errors=True)
    snapshot, order, status = (
        Path(folder.name) / name for name in ("scene.blend", "order.json", "status.json")
    )
    scripts = (text for text in bpy.data.texts if text.use_module)  # drivers and operators may need them
    bpy.context.view_layer.update()
    bpy.data.libraries.write(str(snapshot), {scene, *scripts}, path_remap="ABSOLUTE")
    command = [
        bpy.app.binary_path,
        "--background",
        "--enable-autoexec" if _runs_scripts() else "--disable-autoexec",
    ]
    command += ["--addons", ADDON, str(snapshot), "--command", "wcrafter", "child", str(order)]
    header = {"action": action, "scene": scene.name, "blend": bpy.data.filepath, "status": str(status)}

    def run(progress: Progress, **arguments: Any) -> None:
        with folder:
            order.write_text(json.dumps({**header, "arguments": arguments}), "utf-8")
            log = home() / "blender.log"
            log.write_bytes(b"")
            follow_child(command, status, log, stage, progress)

    return run


def _runs_scripts() -> bool:
    """Whether this Blender trusts its file. It does not say, so in doubt the answer is no."""
    preferences, given = bpy.context.preferences, set(sys.argv)
    excluded = (each.path if each.use_glob else f"{each.path}*" for each in preferences.autoexec_paths)
    if bpy.app.autoexec_fail or given & {"-Y", "--disable-autoexec"}:
        return False
    if given & {"-y", "--enable-autoexec"}:
        return True
    return bool(preferences.filepaths.use_scripts_auto_execute) and not any(
        fnmatch(bpy.data.filepath, pattern) for pattern in excluded
    )


def in_scene(scene: Scene, stage: str, action: str, beside: bool) -> Callable[..., None]:
    """Work that needs bpy: in a child Blender when it runs `beside` the window, and otherwise here."""
    from .child import ACTIONS

    if beside:
        return _in_child(scene, stage, action)
    return lambda progress, **arguments: ACTIONS[action](scene, progress, **arguments)
