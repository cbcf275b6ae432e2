import json
import subprocess

from tests.server.helpers import digests, until, wcrafter

KEYED_FILE = """
import bpy
from bl_ext.user_default.wcrafter import api
bpy.ops.wcrafter.open_shot(filepath={shot!r})
api.set_weather(snow=1, wind_speed={{1: 0, 6: 10}})
bpy.ops.wm.save_as_mainfile(filepath={blend!r})
"""


def test_blend_files_keep_their_keys_and_share_one_server(blender_with_addon, street, tmp_path):
    script = KEYED_FILE.format(shot=str(street.folder), blend=str(tmp_path / "keyed é.blend"))
    subprocess.run([blender_with_addon, "-b", "--python-exit-code", "1", "--python-expr", script], check=True)
    (tmp_path / "jobs.toml").write_text(
        """
        output = "out"
        format = "png"
        sweep.severity = [0.2, 0.9]
        [[shots]]
        footage = "*.blend"
        frames = "2-3"
        [[shots]]
        footage = "keyed é.blend"
        name = "wrong scene"
        scene = "Titles"
    """,
        encoding="utf-8",
    )
    assert wcrafter("batch", tmp_path / "jobs.toml") == 1

    frames = digests(tmp_path / "out")
    assert set(frames) == {
        f"as-saved_severity={s}/keyed é/keyed é.000{n}.png" for s in (0.2, 0.9) for n in (2, 3)
    }
    assert len(set(frames.values())) == 4
    manifest = json.loads((tmp_path / "out/manifests/as-saved_severity=0.9/keyed é.json").read_text())
    controls = manifest["timeline"]["controls"]
    assert (round(controls["severity"], 3), controls["snow"], controls["wind_speed"][-1]) == (0.9, 1, 10)
    takes = json.loads((tmp_path / "out/summary.json").read_text())["takes"]
    assert "no scene named 'Titles'" in takes["as-saved_severity=0.2/wrong scene"]["error"]
    assert (tmp_path / "out/contact-sheet.jpg").exists()
    assert (tmp_path / "home/server.log").read_text().count("Listening") == 1
    until(lambda: not (tmp_path / "home/server.json").exists(), "the server's end")
