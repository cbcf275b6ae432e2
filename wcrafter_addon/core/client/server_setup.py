"""Installs the server into an environment of its own, from the sources that the extension carries."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..base.children import NO_WINDOW, TICK_S
from ..base.errors import WCrafterError
from ..base.files import read_document, write_document
from ..base.home import home
from ..base.progress import Progress
from ..base.release import SOURCES, release

_RECORD_VERSION = 1
_DEPTH_ANYTHING = "depth-anything-3==0.1.1"  # its publisher is unverified, so exactly this release
_FETCH_WEIGHTS = """
from huggingface_hub import snapshot_download
from wcrafter_server.solve.da3.checkpoints import DEFAULTS, FILES, METRIC_DEFAULTS
for name in DEFAULTS[0], METRIC_DEFAULTS[0]:
    snapshot_download(name, allow_patterns=list(FILES))
"""


def setup_log() -> Path:
    return home() / "setup.log"


def environment_folder() -> Path:
    return home() / "environment"


def has_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None


def server_command() -> list[str] | None:
    """The server that this release of the add-on installed, or else a `wcrafter` on PATH."""
    record = environment_folder() / "installed.json"
    # The environment's Python is a link to that of the Blender that made it, which may have gone since.
    if record.is_file() and _program("python").exists():
        installed = read_document(record, _RECORD_VERSION, "installation record")
        if installed.get("release") == release():
            return [str(_program("wcrafter"))]
    on_path = shutil.which("wcrafter")
    return [on_path] if on_path else None


def install_steps(gpu: bool) -> list[tuple[str, list[str]]]:
    """Each step's name and command. Blender's Python only lends its interpreter: nothing is put into it."""
    python = str(_program("python"))
    install = [python, "-m", "uv", "pip", "install", "--python", python]
    server = [*install, "--reinstall-package", "wcrafter", "--constraints", "constraints.txt"]
    steps = [
        ("Making the environment", [sys.executable, "-m", "venv", "--clear", str(environment_folder())]),
        ("Fetching the installer", [python, "-m", "pip", "install", "uv"]),
    ]
    if not gpu:
        return [*steps, ("Installing the server", [*server, "--directory", str(SOURCES), "."])]
    # uv reads the driver's version and picks the torch build for it; PyPI's own is CPU-only on Windows.
    with_torch = [*server, "--torch-backend", "auto", "--directory", str(SOURCES), ".[diffusion,da3]"]
    return [
        *steps,
        ("Installing the server and torch", with_torch),
        ("Installing Depth Anything 3", [*install, "--no-deps", _DEPTH_ANYTHING]),
    ]


def install_server(gpu: bool, progress: Progress) -> None:
    steps = install_steps(gpu)
    setup_log().write_bytes(b"")
    for index, (name, command) in enumerate(steps):
        _run_step(name, command, partial(progress, name, index / len(steps)))
    # Written last, so that an installation that was cut short is never taken for one.
    write_document(environment_folder() / "installed.json", _RECORD_VERSION, {"release": release()})
    if gpu:  # without them the server still works, on the classical solver
        name = "Fetching Depth Anything 3's weights"
        _run_step(name, [str(_program("python")), "-c", _FETCH_WEIGHTS], partial(progress, name, 0))


def _run_step(name: str, command: list[str], poll: Callable[[], None]) -> None:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    environment.setdefault("UV_NATIVE_TLS", "1")  # studios' proxies are trusted through the system's store
    with (
        setup_log().open("ab") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            creationflags=NO_WINDOW,
        ) as process,
    ):
        try:
            while process.returncode is None:
                poll()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(TICK_S)
        finally:
            process.kill()
    if process.returncode:
        said = setup_log().read_text("utf-8", "replace").strip().rpartition("\n")[2].strip()
        raise WCrafterError.coded("see_log", cause=f"{name} failed: {said}", log=setup_log())


def _program(name: str) -> Path:
    if sys.platform == "win32":
        return environment_folder() / "Scripts" / f"{name}.exe"
    return environment_folder() / "bin" / name
