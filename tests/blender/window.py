"""Runs a session script in Blender's real window, on a virtual display, from a clean profile."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from scripts.build_extension import ROOT, build_extension


def clean_environment(folder):
    """No preferences, no add-ons and no server."""
    places = {"BLENDER_USER_RESOURCES": folder / "profile", "WCRAFTER_HOME": folder / "home"}
    places["BLENDER_USER_RESOURCES"].mkdir(parents=True, exist_ok=True)
    return {**os.environ, **{name: str(place) for name, place in places.items()}}


def install_zip(blender, folder, environment):
    command = [blender, "--command", "extension", "install-file", "-r", "user_default", "--enable"]
    subprocess.run(
        [*command, build_extension(folder)], env=environment, check=True, capture_output=True, timeout=120
    )


@contextmanager
def virtual_display(folder, size):
    """Yields its name. Its pixels are in `folder`/Xvfb_screen0, in the format of xwd."""
    screen = f"{size[0]}x{size[1]}x24"
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", screen, "-nolisten", "tcp", "-fbdir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def run_session(blender, script, folder, environment, size=(1100, 800), timeout_s=600, **given):
    """What the script's session recorded. Its screenshots become `folder`/NAME.png."""
    (folder / "given.json").write_text(json.dumps(given, default=str))
    command = [blender, "--enable-event-simulate", "--no-window-focus", "--window-geometry", "0", "0"]
    command += [*map(str, size), "--python", Path(__file__).with_name("robot.py"), "--", script, folder]
    with virtual_display(folder, size) as display:
        environment = {**environment, "DISPLAY": display, "WAYLAND_DISPLAY": ""}
        done = subprocess.run(
            command, env=environment, cwd=ROOT, capture_output=True, text=True, timeout=timeout_s
        )
    for screenshot in folder.glob("*.xwd"):
        subprocess.run(["convert", screenshot, screenshot.with_suffix(".png")], check=True)
        screenshot.unlink()
    output = done.stdout + done.stderr
    (folder / "blender.txt").write_text(output)
    if done.returncode or "Traceback" in output:
        raise RuntimeError(f"The session failed with exit code {done.returncode}:\n{output}")
    return json.loads((folder / "recorded.json").read_text())
