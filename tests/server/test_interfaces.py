"""One request through the command line, HTTP, a batch and Blender."""

import json
import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from tests.server.helpers import Server, filmed_shot, wcrafter
from wcrafter_addon.core.baked import bake_passes
from wcrafter_addon.core.passes import simulate_passes
from wcrafter_addon.core.presets import load_preset
from wcrafter_addon.core.protocol import DiffusionOptions, RenderRequest, option
from wcrafter_addon.core.shot.levelling import unsure
from wcrafter_server.cli.options import with_option_groups
from wcrafter_server.media import open_footage

JOB_FILE = """
output = "batch"
format = "png"
presets = "late.toml"
seeds = 5
look.note = "dusk"
set = { severity = { 1 = 0.3, 6 = 1 }, fog = { 90 = 0.2, 99 = 1 } }
[[shots]]
footage = "shot"
frames = "2-4"
colour_space = "ACEScct"
[[shots]]
footage = "scene.blend"
frames = "2-4"
colour_space = "ACEScct"
"""
IN_THE_MODULE = """
import sys, bpy
from wcrafter_addon import blender
from wcrafter_addon.blender import command
blender.register()
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
sys.exit(command.main(sys.argv[2:]))
"""


def test_every_interface_gives_the_same_frames_and_the_same_warnings(blender_with_addon, tmp_path, capsys):
    blender = blender_with_addon
    shot = filmed_shot(tmp_path)
    replace(shot, report=replace(shot.report, warnings=[unsure("Unsure.")])).save()
    preset, blend = tmp_path / "late.toml", tmp_path / "scene.blend"
    preset.write_text('based_on = "sleet"\nwind_speed = { 1001 = 3, 1048 = 9 }')
    (tmp_path / "jobs.toml").write_text(JOB_FILE)
    script = "import bpy; bpy.data.batch_remove(list(bpy.data.objects)); "
    script += f"bpy.ops.wcrafter.open_shot(filepath='{shot.folder}'); "
    script += f"bpy.ops.wm.save_as_mainfile(filepath='{blend}')"
    subprocess.run([blender, "-b", "--python-exit-code", "1", "--python-expr", script], check=True)
    options = [
        "--preset",
        preset,
        "--seed",
        "5",
        "--frames",
        "2-4",
        "--colour-space",
        "ACEScct",
        "--note",
        "dusk",
    ]
    options += ["--set", "severity=1:0.3,6:1", "--set", "fog=90:0.2,99:1"]

    with Server() as server:
        assert wcrafter("render", shot.folder, "-o", tmp_path / "command/f.####.png", *options) == 0
        printed = [capsys.readouterr().err]
        weather = load_preset(str(preset)).overridden({"severity": {1: 0.3, 6: 1}, "fog": {90: 0.2, 99: 1}})
        bake_passes(simulate_passes(shot, weather.timeline(shot.frames, 5), range(2, 5)), tmp_path / "passes")
        request = RenderRequest(str(tmp_path / "passes"), str(tmp_path / "http/f.####.png"))
        status = server.run(replace(request, look=DiffusionOptions(note="dusk"), colour_space="ACEScct"))
        assert wcrafter("batch", tmp_path / "jobs.toml") == 0
        programs = {
            "module": [sys.executable, "-c", IN_THE_MODULE, blend],
            "blender": [blender, "-b", blend, "-c", "wcrafter"],
        }
        for name, program in programs.items():
            command = [*program, "render", "-o", tmp_path / name / "f.####.png", *options]
            printed.append(subprocess.check_output(command, text=True, timeout=300))

    def frames(folder):
        return np.array([frame.pixels for frame in open_footage(tmp_path / folder).read()])

    assert np.ptp(frames("command"), axis=0).max() > 0.1
    for folder in ("http", "batch/late_seed=5/shot", "module"):
        assert np.array_equal(frames(folder), frames("command")), folder
    # The program simulates on a numpy of its own, whose last digit can tip a pixel's rounding.
    assert np.array_equal(frames("blender"), frames("batch/late_seed=5/scene"))
    assert np.abs(frames("blender") - frames("command")).max() < 1.01 / 255

    codes = [notice["code"] for notice in status.result["notices"]]
    assert codes == ["keys_miss", "keys_miss", "level_unsure", "plain"]
    takes = json.loads((tmp_path / "batch/summary.json").read_text())["takes"].values()
    warnings = [take["warnings"] for take in takes] + [
        [line.removeprefix("Warning: ") for line in text.splitlines() if line.startswith("Warning: ")]
        for text in printed
    ]
    assert warnings == [status.result["warnings"]] * 5


@pytest.mark.parametrize(("arguments", "expected"), [([], True), (["--no-shading"], False)])
def test_a_switch_that_is_on_is_turned_off_by_its_negative(arguments, expected):
    @dataclass(frozen=True)
    class Options:
        shading: bool = option(True, "Leave it out.")

    @with_option_groups
    def command(*, options: Options):
        print(options.shading)

    app = typer.Typer()
    app.command()(command)
    assert CliRunner().invoke(app, arguments).output == f"{expected}\n"
