# mypy: disable-error-code="valid-type"
"""The Diffusion panel's buttons."""

from typing import Any

from bpy.props import StringProperty
from bpy.types import Context, Operator

from .base import Action, JobOperator, NeedsShot, hidden


class WCRAFTER_OT_check_machine(JobOperator, Operator):
    """Ask the server which models this machine can run, which are downloaded, and how long they take"""

    bl_idname, bl_label = "wcrafter.check_machine", "Check This Machine"
    panel = "Diffusion"

    def run(self, context: Context) -> Any:
        from ..jobs.model_plans import survey_plan

        return survey_plan(context.scene)


class WCRAFTER_OT_choose_models(Action, Operator):
    """Use this model set for the scene's diffusion takes"""

    bl_idname, bl_label = "wcrafter.choose_models", "Choose a Model Set"
    bl_options = {"UNDO"}  # noqa: RUF012
    panel = "Diffusion"

    name: hidden(StringProperty)

    def run(self, context: Context) -> None:
        context.scene.wcrafter.look.models = self.name


class WCRAFTER_OT_download_models(JobOperator, Operator):
    """Accept the licences above and download what is missing. A download that is stopped can be resumed"""

    bl_idname, bl_label = "wcrafter.download_models", "Accept and Download"
    panel = "Diffusion"

    def run(self, context: Context) -> Any:
        from ..jobs.model_plans import download_plan

        return download_plan(context.scene)


class WCRAFTER_OT_render_draft(NeedsShot, JobOperator, Operator):
    """Render the frame range as a quick diffusion take. The scene's Engine and Quality stay as they are"""

    bl_idname, bl_label = "wcrafter.render_draft", "Render a Draft"
    panel = "Diffusion"

    def run(self, context: Context) -> Any:
        from ..jobs.model_plans import first_take_options
        from ..jobs.render_plans import RenderOptions, take_plan

        options = RenderOptions(engine="diffusion", given=first_take_options(context.scene))
        return take_plan(context.scene, options, self.beside)


class WCRAFTER_OT_run_doctor(JobOperator, Operator):
    """Take a short drawn shot through every model, and write a report that you can send to the developers"""

    bl_idname, bl_label = "wcrafter.run_doctor", "Run the Doctor"
    panel = "Diffusion"

    def run(self, context: Context) -> Any:
        from ..jobs.model_plans import doctor_plan

        return doctor_plan(context.scene)


CLASSES = (
    WCRAFTER_OT_check_machine,
    WCRAFTER_OT_choose_models,
    WCRAFTER_OT_download_models,
    WCRAFTER_OT_render_draft,
    WCRAFTER_OT_run_doctor,
)
