"""Every panel, menu and list, checked against this Blender's API. The bpy module has no window to draw in."""

from types import SimpleNamespace

import bpy
import pytest

from wcrafter_addon.blender import api, panels
from wcrafter_addon.blender.problems import problem_of
from wcrafter_addon.blender.scene.paths import takes_folder
from wcrafter_addon.blender.session import SESSION, Problem
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.client.managed_server import SERVER
from wcrafter_addon.core.weather.controls import CONTROLS


class CheckedLayout:
    """Accepts what UILayout would, and notes the properties and operators that are shown."""

    def __init__(self):
        self.shown = set()

    def __getattr__(self, name):
        parameters = bpy.types.UILayout.bl_rna.functions[name].parameters

        def call(*given, **named):
            assert set(named) <= set(parameters.keys())
            assert "icon" not in named or named["icon"] in parameters["icon"].enum_items
            if name in ("prop", "prop_enum"):
                self.shown.add(given[0].bl_rna.properties[given[1]].identifier)
            elif name.startswith("operator"):
                group, operator = given[0].split(".")
                if group == "wcrafter":
                    assert getattr(bpy.ops.wcrafter, operator).get_rna_type()
                    self.shown.add(operator)
            elif name in ("menu", "template_list"):
                assert hasattr(bpy.types, given[0])
            return (self, self) if name == "panel" else self

        return call


def draw_everything():
    layout = CheckedLayout()
    for each in panels.CLASSES:
        if hasattr(each, "draw") and (not hasattr(each, "poll") or each.poll(bpy.context)):
            each.draw(SimpleNamespace(layout=layout, bl_rna=each.bl_rna), bpy.context)
    return layout.shown


def test_with_no_shot_only_the_ways_to_one_are_offered(empty):
    shown = draw_everything()
    assert {"import_footage", "open_shot", "import_npz", "shot_from_scene"} <= shown
    assert not shown & {"severity", "render_take"}


def test_every_control_and_every_operator_has_a_place(scene, monkeypatch):
    api.render(engine="physical", frames="1")
    scene.wcrafter.anchors.add().name = "anchors/anchor-1.png"
    scene.wcrafter.written_edit_prompt = "Add snow"
    monkeypatch.setattr(SESSION, "problem", Problem("No weights", "wcrafter.allow_downloads", "Allow"))
    scene.wcrafter.shot.fixes = "no_weights"
    api.add_region("sky")
    shown = set()
    for state in ("missing", "stopped", "running", "unresponsive"):
        monkeypatch.setattr(SESSION, "server_state", state)
        shown |= draw_everything()
    bpy.ops.wcrafter.check_machine()
    monkeypatch.setattr(SESSION, "problem", problem_of(WCrafterError.coded("no_extra", extra="diffusion")))
    SESSION.survey["obstacle"], SESSION.panel = None, ""
    scene.wcrafter.look.models = "paper"
    for downloaded in (False, True):
        for model in SESSION.model_set(scene)["models"]:
            model["downloaded"] = downloaded
        shown |= draw_everything()
    assert {*CONTROLS, "wcrafter_token", "treat_as", "relight"} <= shown
    assert set(dir(bpy.ops.wcrafter)) - shown == {"cancel_job"}


def test_an_error_comes_with_the_button_that_fixes_it(scene, monkeypatch, tmp_path):
    monkeypatch.setenv("WCRAFTER_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(SERVER, "_started", None)
    with pytest.raises(RuntimeError, match="not set up"):
        bpy.ops.wcrafter.render_take()
    assert SESSION.problem.operator == "wcrafter.set_up_server"
    assert "set_up_server" in draw_everything()
    assert not list(takes_folder(scene).glob("take*"))
