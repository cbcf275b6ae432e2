"""Long work, written once as a Plan: scripts wait for it, and the window lets it run beside itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.types import Scene

from ...core.base.errors import Cancelled
from ...core.base.home import home as home
from ...core.base.progress import Progress, unreported
from ...core.base.tasks import BackgroundTask
from ...core.client.managed_server import SERVER
from ..online import ADDON as ADDON
from ..problems import problem_of
from ..session import SESSION


@dataclass(frozen=True)
class Plan:
    title: str
    work: Callable[[Progress], Any]  # in the window it runs on a thread, and must not touch bpy
    finish: Callable[[Scene, Any], Any] = lambda scene, result: result  # on Blender's own thread
    quiet: bool = False  # housekeeping, which the artist neither sees nor cancels
    undoable: bool = True  # its end is a step of the undo history, unless it is quiet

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
                if job.plan.undoable and not job.plan.quiet:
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
