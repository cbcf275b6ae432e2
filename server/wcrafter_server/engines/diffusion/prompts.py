"""The frame is described, and the description and the artist's intent become the two prompts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import Classes

from . import hosted, wording
from .class_scene import scene_from
from .host import Part, before_each
from .job import DiffusionJob
from .memory import Demand
from .vlm import Vlm, load_vlm
from .wording import Intent, Scene


class PromptWriter:
    """Asks only for what is wanted: a prompt that the artist wrote needs no model."""

    def __init__(self, job: DiffusionJob, frame: Array, classes: Classes | None, intent: Intent) -> None:
        self._job, self._frame, self._classes, self._intent = job, frame, classes, intent
        self._look = job.rendering.look

    @cached_property
    def _described(self) -> Scene | None:
        if "describer" not in (*self._job.needed.roles, *self._job.needed.hosted):
            return None
        scene = wording.parse_scene(self._ask("description", wording.SCENE_QUESTION, [self._frame]))
        if scene is None:
            self._job.warn("The description of the frame was unusable, so the prompts come from templates.")
        return scene

    @cached_property
    def scene(self) -> Scene:
        scene = self._described or (scene_from(self._classes) if self._classes else None)
        self._job.rendering.record["description"] = scene
        return scene or {}

    def edit_prompt(self) -> str:
        """Empty where no editor runs."""
        if self._look.anchor_from == "physical":
            return ""
        if self._look.edit_prompt.strip():
            return self._look.edit_prompt.strip()
        scene, intent = self.scene, self._intent
        reply = self._ask("edit prompt", wording.edit_question(scene, intent)) if self._described else ""
        return wording.edit_prompt(reply) or self._instead("edit", wording.edit_template(scene, intent))

    def video_prompt(self, particles: bool) -> str:
        if self._look.video_prompt.strip():
            return self._look.video_prompt.strip()
        scene, intent, particles = self.scene, self._intent, particles and bool(self._intent.particles)
        question = wording.video_question(scene, intent, particles)
        written = wording.video_prompt(
            self._ask("video prompt", question) if self._described else "", particles
        )
        return written or self._instead("video", wording.video_template(scene, intent, particles))

    def _instead(self, which: str, template: str) -> str:
        if self._described:
            self._job.warn(f"The language model's {which} prompt was unusable, so it comes from a template.")
        return template

    def _ask(self, stage: str, question: str, images: Sequence[Array] = ()) -> str:
        job, look, limit = self._job, self._look, self._job.models.describer.max_tokens

        def report() -> None:
            job.rendering.progress(f"Writing the {stage}", 0)

        def ask_locally(vlm: Vlm) -> str:
            with before_each([vlm.model], report):
                return vlm.ask(question, images, limit)

        def compute() -> dict[str, Array]:
            report()
            if look.prompt_endpoint:
                reply = hosted.ask_endpoint(look.prompt_endpoint, look.prompt_model, question, images, report)
            else:
                reply = job.run(_describer(job), ask_locally)
            return {"reply": np.array(reply)}

        who = (look.prompt_endpoint, look.prompt_model) if look.prompt_endpoint else job.identity("describer")
        return str(job.stage(stage, [who, limit, question, *images], compute)["reply"])


def _describer(job: DiffusionJob) -> Part:
    found = job.weights["describer"]
    demand = Demand(found.gigabytes("."), work=1, may_offload=False)  # it would be fetched anew for each word
    return Part(
        "describer", job.identity("describer"), demand, lambda plan: load_vlm(found.folder, dtype=plan.dtype)
    )
