"""The Diffusion panel: from nothing to a first diffusion take."""

from pathlib import PurePath
from typing import Any

import bpy
from bpy.types import Context, Panel, UILayout

from ..session import DOWNLOADING, SESSION
from .base import Sidebar, paragraph
from .status import draw_jobs

_GIB = 2**30 / 1e9  # as cards and boards are sold


class WCRAFTER_PT_diffusion(Sidebar, Panel):
    bl_label, bl_options = "Diffusion", {"DEFAULT_CLOSED"}

    def draw(self, context: Context) -> None:
        layout, survey, shown = self.layout, SESSION.survey, SESSION.model_set(context.scene)
        if not survey:
            paragraph(layout, "A video model paints the weather. It needs an NVIDIA card of 8 GB or more.")
            layout.operator("wcrafter.check_machine", icon="SYSTEM")
        else:
            _draw_machine(layout, survey, shown)
        draw_jobs(layout, context, "Diffusion")
        if any(job.plan.title == DOWNLOADING for job in SESSION.jobs):
            return
        if survey and shown and not survey["obstacle"]:
            _draw_set(layout, context, shown, survey["frames"])
        if survey:
            row = layout.row(align=True)
            row.operator("wcrafter.run_doctor")
            if SESSION.report:
                row.operator("wm.path_open", text="Open Report").filepath = SESSION.report


def _draw_machine(layout: UILayout, survey: dict[str, Any], shown: dict[str, Any] | None) -> None:
    card = f"{survey['gpu']}, {survey['gpu_gb'] / _GIB:.0f} GB" if survey["gpu"] else "No NVIDIA card"
    row = layout.row()
    paragraph(row, f"{card}\n{survey['ram_gb'] / _GIB:.0f} GB of RAM")
    row.operator("wcrafter.check_machine", text="", icon="FILE_REFRESH")
    grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
    for each in survey["sets"]:
        icon = "ERROR" if each["unfit"] else "IMPORT" if _missing(each, False) else "CHECKMARK"
        text = PurePath(each["name"]).stem
        grid.operator("wcrafter.choose_models", text=text, icon=icon, depress=each is shown).name = each[
            "name"
        ]


def _draw_set(layout: UILayout, context: Context, shown: dict[str, Any], frames: int) -> None:
    look = context.scene.wcrafter.look
    paragraph(layout, shown["description"])
    if shown["unfit"]:
        paragraph(layout, f"Not for this machine: {shown['unfit']}.", "ERROR")
    for model in filter(lambda model: model["optional"], shown["models"]):
        layout.prop(look, "describe", text=f"Describer ({model['gigabytes']:.1f} GB)")
    if times := [f"{quality} {time}" for quality, time in shown["times"].items() if time]:
        paragraph(layout, f"{frames} frames: {', '.join(times)}.", "TIME")
    if missing := _missing(shown, look.describe):
        _draw_download(layout, context, missing)
    else:
        row = layout.row()
        row.scale_y = 1.4
        row.operator("wcrafter.render_draft", icon="RENDER_ANIMATION")


def _draw_download(layout: UILayout, context: Context, missing: list[dict[str, Any]]) -> None:
    box = layout.box()
    for licence in dict.fromkeys(model["licence"] for model in missing):
        paragraph(box, licence, "TEXT")
        column = box.column(align=True)
        column.scale_y = 0.8
        for model in filter(lambda model: model["licence"] == licence, missing):
            row = column.split(factor=0.72)
            link = row.operator("wm.url_open", text=model["source"].rpartition("/")[2], emboss=False)
            link.url = f"https://huggingface.co/{model['source']}"
            row.label(text=f"{model['gigabytes']:.3g} GB")
    if gated := [model["source"].rpartition("/")[2] for model in missing if model["gated"]]:
        paragraph(
            layout, f"Click {' and '.join(gated)} above, sign in and agree. Then paste a read token here."
        )
        layout.prop(context.window_manager, "wcrafter_token", text="Token")
    if not bpy.app.online_access:
        layout.operator("extensions.userpref_allow_online", text="Allow Online Access", icon="INTERNET")
    verb = "Resume" if any(model["begun"] for model in missing) else "Accept and Download"
    row = layout.row()
    row.scale_y = 1.4
    row.enabled = bpy.app.online_access
    row.operator(
        "wcrafter.download_models", text=f"{verb} ({sum(model['gigabytes'] for model in missing):.3g} GB)"
    )


def _missing(model_set: dict[str, Any], describe: bool) -> list[dict[str, Any]]:
    return [
        each for each in model_set["models"] if not each["downloaded"] and (describe or not each["optional"])
    ]


CLASSES = (WCRAFTER_PT_diffusion,)
