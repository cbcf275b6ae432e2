"""Installs the server into an environment of its own, from the sources that the extension carries."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..base.children import NO_WINDOW, TICK_S, ChildProcess
from ..base.errors import Cancelled, WCrafterError
from ..base.files import read_document, write_document
from ..base.home import home
from ..base.progress import Progress
from ..base.release import SOURCES, release

_RECORD, _RECORD_VERSION = "installed.json", 1
# An environment cannot be moved, so a new one is made under whichever name the working one does not have.
_ENVIRONMENTS = ("environment", "environment-2")
_DEPTH_ANYTHING = "depth-anything-3==0.1.1"  # its publisher is unverified, so exactly this release
_CONSTRAINTS = "constraints.txt"  # in SOURCES, where every step runs: uv splits such a path at its spaces

Command = list[str]
InstallStep = tuple[str, list[Command]]  # its name, and commands that are tried until one succeeds


def setup_log() -> Path:
    return home() / "setup.log"


def has_gpu() -> bool:
    return shutil.which("nvidia-smi") is not None


def server_command() -> Command | None:
    """The server that this release of the add-on installed, or else a `wcrafter` on PATH."""
    folder = _installed()
    # The environment's Python is a link to that of the Blender that made it, which may have gone since.
    if folder and _program(folder, "python").exists():
        installed = read_document(folder / _RECORD, _RECORD_VERSION, "installation record")
        if installed.get("release") == release():
            return [str(_program(folder, "wcrafter"))]
    on_path = shutil.which("wcrafter")
    return [on_path] if on_path else None


def install_steps(folder: Path, extras: Sequence[str]) -> list[InstallStep]:
    """Blender's Python only lends its interpreter: nothing is put into it."""
    python = str(_program(folder, "python"))
    install = [
        str(_program(folder, "uv")),
        "pip",
        "install",
        "--python",
        python,
        "--constraints",
        _CONSTRAINTS,
    ]
    # With "auto", uv reads the driver's version and picks the build for it.
    torch = [[*install, "--torch-backend", "auto" if has_gpu() else "cpu", "torch"], [*install, "torch"]]
    if os.environ.get("UV_FIND_LINKS"):
        torch.insert(0, [*install, "--no-index", "--no-deps", "torch"])
    server = f".[{','.join(extras)}]" if extras else "."
    depth = [("Installing Depth Anything 3", [[*install, "--no-deps", _DEPTH_ANYTHING]])]
    return [
        ("Making the environment", [[sys.executable, "-m", "venv", "--clear", str(folder)]]),
        ("Fetching the installer", [[python, "-m", "pip", "install", "--constraint", _CONSTRAINTS, "uv"]]),
        ("Installing torch", torch),
        ("Installing the server", [[*install, "--reinstall-package", "wcrafter", server]]),
        *(depth if "da3" in extras else []),
        ("Trying the server", [[python, "-P", "-c", "import wcrafter_server.service.worker"]]),
    ]


def install_server(extras: Sequence[str], progress: Progress, stop_server: Callable[[], None]) -> None:
    """A server that is there goes on working until the new one is ready, and for good if that fails."""
    old = _installed()
    new = next(home() / name for name in _ENVIRONMENTS if home() / name != old)
    steps = install_steps(new, extras)
    setup_log().write_bytes(b"")
    try:
        for index, step in enumerate(steps):
            run_step(step, partial(progress, step[0], index / len(steps)))
        stop_server()
        # Written last, so that an installation that was cut short is never taken for one.
        write_document(new / _RECORD, _RECORD_VERSION, {"release": release()})
    except BaseException:
        shutil.rmtree(new, ignore_errors=True)
        raise
    if old:
        shutil.rmtree(old, ignore_errors=True)


def fetch_weights(extras: Sequence[str], progress: Progress) -> None:
    """Through the server that was just installed, which works without them too."""
    folder = _installed()
    assert folder
    modules = ["recognise.weights", *(["solve.da3.checkpoints"] if "da3" in extras else [])]
    command = [str(_program(folder, "python")), "-I", "-m", "wcrafter_server.base.children"]
    with ChildProcess(command, "The download", setup_log()) as child:
        try:
            for module in modules:
                child.call(f"wcrafter_server.{module}:fetch_weights", {}, progress, "Fetching weights")
        except Cancelled:
            raise
        except WCrafterError as error:
            raise error.about("The server is set up, but lacks some weights") from None


def run_step(step: InstallStep, poll: Callable[[], None]) -> None:
    name, commands = step
    for command in commands:
        with setup_log().open("ab") as log:
            began_at = log.tell()
            if _succeeds(command, log.fileno(), poll):
                return
    lines = setup_log().read_bytes()[began_at:].decode("utf-8", "replace").strip().splitlines() or [""]
    # uv ends on a hint, after the error.
    said = next((line for line in lines if line.lower().startswith("error")), lines[-1]).strip()
    raise WCrafterError.coded("see_log", cause=f"{name} failed: {said}", log=setup_log())


def _succeeds(command: Command, log: int, poll: Callable[[], None]) -> bool:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    environment.setdefault("UV_SYSTEM_CERTS", "1")  # studios' proxies are trusted through the system's store
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd=SOURCES,
        env=environment,
        creationflags=NO_WINDOW,
    ) as process:
        try:
            while process.returncode is None:
                poll()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(TICK_S)
        finally:
            process.kill()
    return not process.returncode


def _installed() -> Path | None:
    """The newer, if the older could not be removed."""
    records = [home() / name / _RECORD for name in _ENVIRONMENTS]
    newest = max(filter(Path.is_file, records), key=lambda record: record.stat().st_mtime_ns, default=None)
    return newest.parent if newest else None


def _program(folder: Path, name: str) -> Path:
    return folder / "Scripts" / f"{name}.exe" if sys.platform == "win32" else folder / "bin" / name
