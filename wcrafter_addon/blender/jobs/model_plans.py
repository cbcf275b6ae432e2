"""From nothing to diffusion: what the machine can run, the download, and the doctor."""

from dataclasses import replace
from typing import Any

from bpy.types import Scene

from ...core.base.errors import WCrafterError
from ...core.base.messages import Message
from ...core.base.progress import Progress
from ...core.client.managed_server import SERVER
from ...core.protocol import DiffusionOptions, ModelsRequest
from ..online import require_online
from ..problems import problem_of, worded
from ..session import DOWNLOADING, SESSION
from . import Plan, running
from .render_plans import look_of


def survey_plan(scene: Scene) -> Plan:
    request = _survey_request(scene)
    return Plan(
        "Checking this machine", lambda progress: SERVER.run(request, progress), _show, undoable=False
    )


def download_plan(scene: Scene) -> Plan:
    """Of the set that the panel shows: all that its drafts and its finals need."""
    require_online(DOWNLOADING)
    if running(DOWNLOADING):
        raise WCrafterError("A download is under way already.")
    shown, survey = SESSION.model_set(scene), _survey_request(scene)
    if not shown:
        raise WCrafterError("Press Check This Machine first, to see the sizes and licences.")
    request = ModelsRequest("download", _trial_look(scene), token=SESSION.hub_token.strip())

    def work(progress: Progress) -> dict[str, Any]:
        for model in shown["models"]:
            model["begun"] = True
        SERVER.run(request, progress)
        return SERVER.run(survey, progress)

    return Plan(DOWNLOADING, work, _show, undoable=False)


def doctor_plan(scene: Scene) -> Plan:
    request = ModelsRequest("doctor", _trial_look(scene))

    def show(scene: Scene, result: dict[str, Any]) -> None:
        verdict, SESSION.report = Message.from_json(result["verdict"]), result["report"]
        if result["outcome"] == "ran":
            SESSION.notes = [worded(verdict)]
        else:
            SESSION.problem = problem_of(WCrafterError(verdict))

    return Plan("Trying the models", lambda progress: SERVER.run(request, progress), show, undoable=False)


def first_take_options(scene: Scene) -> dict[str, str]:
    """A draft, where the set has one."""
    shown = SESSION.model_set(scene)
    return {"models": shown["name"], "quality": next(iter(shown["times"]))} if shown else {"quality": "draft"}


def _trial_look(scene: Scene) -> DiffusionOptions:
    look = look_of(scene, first_take_options(scene))
    return replace(look, anchor="", anchor_from="footage", edit_prompt="", video_prompt="")


def _survey_request(scene: Scene) -> ModelsRequest:
    look = look_of(scene, {"quality": "final"})
    return ModelsRequest("survey", look, scene.frame_end - scene.frame_start + 1)


def _show(scene: Scene, survey: dict[str, Any]) -> None:
    SESSION.survey = survey
    if survey["obstacle"]:
        cause = WCrafterError(Message.from_json(survey["obstacle"]))
        SESSION.problem = problem_of(cause.about("The diffusion engine cannot run"))
