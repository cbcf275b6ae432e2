# mypy: disable-error-code="valid-type"
"""The two tools that work with the mouse in the camera view: selecting a thing, and dragging the horizon."""

from collections.abc import Callable
from typing import Any

import bpy
from bpy.props import BoolProperty
from bpy.types import Context, Event, Operator, Scene

from ...core.base.errors import WCrafterError
from ..session import SESSION
from .base import Action, NeedsShot, Outcome, hidden

_CONFIRMING = {"RET", "NUMPAD_ENTER"}
_NEAR_THE_LINE_PX = 12
_ENDS = (0.3, 0.7)  # of the picture's width: a drag outside these moves only that end


class Pointing(NeedsShot, Action):
    """Lasts until it is confirmed or cancelled. The view and the timeline work meanwhile."""

    bl_options = {"UNDO"}  # noqa: RUF012

    hint: str
    begin: Callable[..., None]  # with the context and the event
    answer: Callable[..., Outcome]  # the same
    give_up: Callable[..., None]  # with the scene

    def invoke(self, context: Context, event: Event) -> Outcome:
        from ..scene.viewport import look_through_camera

        if SESSION.hint or not (context.area and context.area.type == "VIEW_3D"):
            return {"CANCELLED"}
        look_through_camera(context.scene)
        picture = next(region for region in context.area.regions if region.type == "WINDOW")
        self.scene_uid = context.scene.session_uid
        with context.temp_override(region=picture):
            if self.attempt(lambda: self.begin(context, event)) == {"CANCELLED"}:
                return self.end({"CANCELLED"})
            context.window_manager.modal_handler_add(self)
        SESSION.hint, SESSION.overlay_changed = self.hint, True
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Outcome:
        if not context.area or context.scene.session_uid != self.scene_uid:
            self.cancel(context)
            return {"CANCELLED"}
        if event.value == "PRESS" and event.type in _CONFIRMING:
            return self.end(self.execute(context))
        if event.value == "PRESS" and event.type == "ESC":
            self.cancel(context)
            return {"CANCELLED"}
        return self.answer(context, event)

    def cancel(self, context: Context) -> None:
        for scene in bpy.data.scenes:
            if scene.session_uid == self.scene_uid:
                self.give_up(scene)
        self.end(set())

    def end(self, outcome: Outcome) -> Outcome:
        SESSION.hint, SESSION.clicks, SESSION.outlines, SESSION.dragging = "", None, {}, False
        SESSION.overlay_changed = SESSION.changed = True
        return outcome


def _is_undo(event: Event) -> bool:
    return bool(event.type == "BACK_SPACE" or (event.type == "Z" and (event.ctrl or event.oskey)))


class WCRAFTER_OT_select_by_clicking(Pointing, Operator):
    bl_idname, bl_label = "wcrafter.select_by_clicking", "Select by Clicking"
    panel = "Regions"
    hint = "Click: add    Right click: take away    Enter: follow it    Esc: cancel"

    correct: hidden(BoolProperty, description="Change the selected region's images, and make no new region")

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        if properties.correct:
            return "Go to a frame where the mask is wrong, and click to add to it or take from it"
        return "Click a thing in the picture. It is followed through the shot, as a new region"

    def begin(self, context: Context, event: Event) -> None:
        from .. import jobs
        from ..jobs.render_plans import shot_with_footage
        from ..jobs.select_plans import warming_plan
        from ..scene.regions import token_of

        settings, self.frames = context.scene.wcrafter, shot_with_footage(context.scene).frames
        if not self.correct:
            added, settings.region_index = settings.regions.add(), len(settings.regions) - 1
            added.name, added.source = f"Selection {len(settings.regions)}", "IMAGES"
        self.token, SESSION.clicks = token_of(settings.regions[settings.region_index]), []
        self.view_before, settings.view = settings.view, "MASK"
        jobs.start(context.scene, warming_plan(context.scene, self.region(context), self.frame(context)))

    def region(self, context: Context) -> Any:
        from ..scene.regions import place_of

        if (place := place_of(context.scene, self.token)) is None:
            raise WCrafterError("The region that was being selected is gone.")
        return context.scene.wcrafter.regions[place]

    def frame(self, context: Context) -> int:
        return int(min(max(context.scene.frame_current, self.frames[0]), self.frames[-1]))

    def answer(self, context: Context, event: Event) -> Outcome:
        from ..scene.camera_view import pointed_at

        clicks = SESSION.clicks
        assert clicks is not None
        if event.value != "PRESS":
            return {"PASS_THROUGH"}
        if _is_undo(event):
            SESSION.outlines.pop(clicks.pop()[0] if clicks else 0, None)
        elif (
            event.type in ("LEFTMOUSE", "RIGHTMOUSE") and not event.alt and (at := pointed_at(context, event))
        ):
            frame, is_on = self.frame(context), event.type == "LEFTMOUSE" and not event.ctrl
            has_begun = is_on or self.correct or any(click[0] == frame for click in clicks)
            if has_begun and all(0 <= share < 1 for share in at):
                clicks.append((frame, *at, is_on))
        else:
            return {"PASS_THROUGH"}
        SESSION.overlay_changed = True
        self.attempt(lambda: self.ask_for_the_outline(context))
        return {"RUNNING_MODAL"}

    def ask_for_the_outline(self, context: Context) -> None:
        from .. import jobs
        from ..jobs.select_plans import outline_plan

        if SESSION.clicks:
            jobs.start(context.scene, outline_plan(context.scene, self.region(context), SESSION.clicks))

    def run(self, context: Context) -> Any:
        from ..jobs.select_plans import follow_plan

        if not SESSION.clicks:
            return self.give_up(context.scene)
        return follow_plan(context.scene, self.region(context), list(SESSION.clicks))

    def give_up(self, scene: Scene) -> None:
        from ..scene.regions import arrange

        settings = scene.wcrafter
        if not self.correct:
            arrange(scene, [index for index, item in enumerate(settings.regions) if item.token != self.token])
            settings.region_index = max(len(settings.regions) - 1, 0)
        settings.view = self.view_before


class WCRAFTER_OT_drag_horizon(Pointing, Operator):
    """Drag the line onto the true horizon: by its middle, or by an end to tilt it"""

    bl_idname, bl_label = "wcrafter.drag_horizon", "Drag Horizon"
    hint = "Drag the horizon's middle or its ends    Enter: keep    Esc: cancel"

    on_the_line: hidden(
        BoolProperty, description="Begin only if the mouse is on the line, and take hold of it"
    )

    def invoke(self, context: Context, event: Event) -> Outcome:
        if self.on_the_line and not _is_on_the_line(context, event):
            return {"PASS_THROUGH"}
        return Pointing.invoke(self, context, event)

    def begin(self, context: Context, event: Event) -> None:
        from ..scene.corrections import HorizonDrag

        self.drag = HorizonDrag(context.scene)
        SESSION.horizon = self.drag.began_at
        if self.on_the_line:
            self.answer(context, event)
        else:
            context.scene.wcrafter.view = "ANALYSIS"

    def answer(self, context: Context, event: Event) -> Outcome:
        from ..scene.camera_view import pointed_at

        at = pointed_at(context, event)
        if event.type == "LEFTMOUSE" and event.value == "PRESS":
            if not at:  # a button elsewhere must find the shot corrected
                return self.end(self.execute(context)) | {"PASS_THROUGH"}
            self.held, SESSION.dragging = (at, SESSION.horizon or self.drag.began_at), True
        elif event.type == "LEFTMOUSE":
            SESSION.dragging = False
        elif event.type == "MOUSEMOVE" and SESSION.dragging and at:
            (x, y), (left, right) = self.held
            raised = y - at[1]
            moves_left, moves_right = x < _ENDS[1], x > _ENDS[0]
            raised /= 1 if moves_left and moves_right else max(x, 1 - x)  # so that it stays under the mouse
            SESSION.horizon = left + raised * moves_left, right + raised * moves_right
            self.drag.move(context.scene, SESSION.horizon)
            context.area.tag_redraw()
        elif not _is_undo(event):
            return {"PASS_THROUGH"}
        return {"RUNNING_MODAL"}

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import correction_plan

        return None if not self.drag.has_moved else correction_plan(context.scene)

    def give_up(self, scene: Scene) -> None:
        self.drag.put_back(scene)


def _is_on_the_line(context: Context, event: Event) -> bool:
    if context.scene.wcrafter.view != "ANALYSIS" or not SESSION.horizon:
        return False
    from ..scene.camera_view import picture_box, pointed_at

    (left, right), box, at = SESSION.horizon, picture_box(context), pointed_at(context, event)
    if not (box and at and 0 <= at[0] <= 1):
        return False
    apart_px = abs(1 - at[1] - left - (right - left) * at[0]) * box.height
    return bool(apart_px < _NEAR_THE_LINE_PX * context.preferences.system.ui_scale)


CLASSES = (WCRAFTER_OT_select_by_clicking, WCRAFTER_OT_drag_horizon)
