"""What the add-on does from its zip to a first take, on a Python that has only numpy and requests.

`.ci/windows` runs it as a module, for a new user. It installs into that user's real home folder.
"""

import locale
import os
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from scripts.build_extension import ROOT, build_extension

BEGAN_AT, STAGES = time.monotonic(), set()


def progress(stage, done):
    if (name := stage.partition(" (")[0]) not in STAGES:
        STAGES.add(name)
        print(f"{time.monotonic() - BEGAN_AT:4.0f} s  {name}", flush=True)


def first_take(folder):
    from wcrafter_addon.core.baked import bake_passes
    from wcrafter_addon.core.client.managed_server import SERVER
    from wcrafter_addon.core.client.server_setup import fetch_weights, install_server
    from wcrafter_addon.core.passes import simulate_passes
    from wcrafter_addon.core.presets import load_preset
    from wcrafter_addon.core.protocol import RenderRequest, SolveRequest
    from wcrafter_addon.core.shot import open_shot

    assert SERVER.state() == "missing"
    install_server((), progress, SERVER.stop)
    fetch_weights((), progress)
    street = folder / "街.mp4"
    street.write_bytes((ROOT / "demo/street.mp4").read_bytes())
    try:
        SERVER.run(SolveRequest(str(street), str(folder / "still"), frames="1"), progress)
        assert open_shot(folder / "still").is_recognised

        SERVER.run(SolveRequest(str(street), str(folder / "shot"), recognition=False), progress)
        shot = open_shot(folder / "shot")
        assert shot.report.depth_source == "measured"  # so COLMAP has run
        passes = simulate_passes(shot, load_preset("snow-heavy").timeline(shot.frames), range(1, 5))
        bake_passes(passes, folder / "passes")
        request = RenderRequest(str(folder / "passes"), str(folder / "雪.mp4"), recognition=False)
        assert SERVER.run(request, progress)["frames"] == "1-4"
        assert (folder / "雪.mp4").stat().st_size > 10_000
    finally:
        SERVER.stop()
    assert SERVER.state() == "stopped"


if __name__ == "__main__":
    for name in (os.getlogin(), tempfile.gettempdir()):
        assert b"?" in name.encode(locale.getencoding(), "replace"), f"{name} fits the code page"
    extension = Path(os.environ["APPDATA"], "Blender Foundation/extensions/wcrafter")
    with tempfile.TemporaryDirectory() as scratch:
        with zipfile.ZipFile(build_extension(Path(scratch))) as archive:
            archive.extractall(extension)
        sys.path.insert(0, str(extension))
        first_take(Path(scratch))
