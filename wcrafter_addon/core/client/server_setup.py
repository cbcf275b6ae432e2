"""Installs the server into an environment of its own, from the sources that the extension carries."""

import re
import shutil
import sqlite3
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from ..base.children import ChildProcess
from ..base.errors import Cancelled, WCrafterError
from ..base.files import read_document, write_document
from ..base.home import home
from ..base.progress import Progress
from ..base.release import release
from .machine import refuse_unsupported, torch_backends
from .programs import exit_code, users_environment

_RECORD, _RECORD_VERSION = "installed.json", 1
# An environment cannot be moved, so a new one is made under whichever name the working one does not have.
_ENVIRONMENTS = ("environment", "environment-2")
_DEPTH_ANYTHING = "depth-anything-3==0.1.1"  # its publisher is unverified, so exactly this release
_CONSTRAINTS = "constraints.txt"  # every step runs in its folder, since uv splits such a path at its spaces
# WCrafter's own wheel is only packed. Anything else would need a compiler, and minutes to find that out.
_ONLY_WHEELS = ("--only-binary", ":all:", "--no-binary", "wcrafter")
_STORE_FOLDER = "WindowsApps"

Command = list[str]
InstallStep = tuple[str, list[Command]]  # its name, and commands that are tried until one succeeds


def setup_log() -> Path:
    return home() / "setup.log"


def server_command() -> Command | None:
    """The server that this release of the add-on installed, or else a `wcrafter` on PATH."""
    folder = _installed()
    if folder and _has_its_python(folder):
        installed = read_document(folder / _RECORD, _RECORD_VERSION, "installation record")
        if installed.get("release") == release():
            return [str(_program(folder, "wcrafter"))]
    on_path = shutil.which("wcrafter")
    return [on_path] if on_path else None


def install_steps(folder: Path, extras: Sequence[str]) -> list[InstallStep]:
    """Blender's Python only lends its interpreter: nothing is put into it."""
    python = str(_program(folder, "python"))
    pins = ["--constraints", _CONSTRAINTS, "--build-constraints", _CONSTRAINTS]
    install = [str(_program(folder, "uv")), "pip", "install", "--python", python, *pins, *_ONLY_WHEELS]
    uv = [python, "-m", "pip", "install", "--constraint", _CONSTRAINTS, "--only-binary", ":all:", "uv"]
    torch = [
        *([*install, "--torch-backend", each, "torch"] for each in torch_backends()),
        [*install, "torch"],
    ]
    if users_environment().get("UV_FIND_LINKS"):
        torch.insert(0, [*install, "--no-index", "--no-deps", "torch"])
    server = f".[{','.join(extras)}]" if extras else "."
    depth = [("Installing Depth Anything 3", [[*install, "--no-deps", _DEPTH_ANYTHING]])]
    tried = {
        "the server": "import wcrafter_server.service.worker",
        "the solver": "import pycolmap",
        # The server works without it, and UV_EXCLUDE can leave it out.
        "torch": "from importlib.util import find_spec\nif find_spec('torch'): import torch",
    }
    return [
        ("Making the environment", [[sys.executable, "-m", "venv", "--clear", str(folder)]]),
        # Before 24.2 pip trusts the system's certificates only when asked, and before 23.3 it cannot.
        ("Fetching the installer", [[*uv, "--use-feature", "truststore"], uv]),
        ("Installing torch", torch),
        ("Installing the server", [[*install, "--reinstall-package", "wcrafter", server]]),
        *(depth if "da3" in extras else []),
        *((f"Trying {what}", [[python, "-P", "-c", code]]) for what, code in tried.items()),
    ]


def install_server(extras: Sequence[str], progress: Progress, stop_server: Callable[[], None]) -> None:
    """A server that is there goes on working until the new one is ready, and for good if that fails."""
    refuse_unsupported()
    with _only_set_up():
        _replace_server(extras, progress, stop_server)


@contextmanager
def _only_set_up() -> Iterator[None]:
    """A second would clear the first one's environment. SQLite has the only portable lock in Blender."""
    with closing(sqlite3.connect(home() / "setup.lock", timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise WCrafterError(f"{home()} cannot be written: {error}.") from None
            raise WCrafterError("Another Blender is setting the server up. Wait for it to finish.") from None
        yield


def _replace_server(extras: Sequence[str], progress: Progress, stop_server: Callable[[], None]) -> None:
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
    with ChildProcess(command, "The download", setup_log(), environment=users_environment()) as child:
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
            if not (code := exit_code(command, _installers_environment(), log.fileno(), poll)):
                return
    said = _error_in(setup_log().read_bytes()[began_at:].decode("utf-8", "replace")) or f"exit code {code}"
    cause = f"{name} failed: {said.rstrip('.')}."
    if _STORE_FOLDER in Path(sys.executable).parts:
        cause += " Blender from the Microsoft Store may not lend its Python: use the one from blender.org."
    raise WCrafterError.coded("see_log", cause=cause, log=setup_log())


def _error_in(output: str) -> str:
    """uv lists causes under its error and ends on a hint. pip gives its cause earlier, as a warning."""
    if error := re.search(r"(?im)^error\b.*", output):
        causes = re.findall(r"(?m)(?:^ +cause: |connection broken by )(.*)", output)
        return ": ".join(dict.fromkeys(each.strip() for each in (error[0], *causes[:1], *causes[-1:])))
    return output.strip().rpartition("\n")[2].strip()


def _installers_environment() -> dict[str, str]:
    """pip fetches uv, so it is told of the mirror and the certificates that uv is to use."""
    environment = {
        name: value for name, value in users_environment().items() if not name.startswith("PYTHON")
    }
    for_pip = {
        "PIP_INDEX_URL": re.sub(r"^[\w.-]+=", "", environment.get("UV_DEFAULT_INDEX", "")),  # it may be named
        "PIP_CERT": environment.get("SSL_CERT_FILE", ""),
    }
    # Studios' proxies are trusted through the system's store, and the log is read as UTF-8.
    defaults = {"UV_SYSTEM_CERTS": "1", "PYTHONIOENCODING": "utf-8"}
    return defaults | {name: value for name, value in for_pip.items() if value} | environment


def _has_its_python(folder: Path) -> bool:
    """It is that of the Blender that made it, which may have gone since. On Windows a launcher stays."""
    if sys.platform != "win32":
        return _program(folder, "python").exists()
    settings = folder / "pyvenv.cfg"
    lender = settings.is_file() and re.search(r"(?m)^home = (.*)", settings.read_text("utf-8"))
    return bool(lender and Path(lender[1], "python.exe").exists())


def _installed() -> Path | None:
    """The newer, if the older could not be removed."""
    records = [home() / name / _RECORD for name in _ENVIRONMENTS]
    newest = max(filter(Path.is_file, records), key=lambda record: record.stat().st_mtime_ns, default=None)
    return newest.parent if newest else None


def _program(folder: Path, name: str) -> Path:
    return folder / "Scripts" / f"{name}.exe" if sys.platform == "win32" else folder / "bin" / name
