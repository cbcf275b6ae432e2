"""Running the installer and the server from inside Blender."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from ..base.children import NO_WINDOW, TICK_S
from ..base.release import SOURCES

_OF_THE_HOST_PYTHON = ("PYTHONHOME", "PYTHONPATH", "PYTHONEXECUTABLE")


def users_environment() -> dict[str, str]:
    """Without what Blender sets for its own Python. Its certificates would hide those of the system."""
    environment = {name: value for name, value in os.environ.items() if name not in _OF_THE_HOST_PYTHON}
    certificates = Path(environment.get("SSL_CERT_FILE", ""))
    if certificates.match("certifi/cacert.pem") and certificates.is_relative_to(sys.prefix):
        del environment["SSL_CERT_FILE"]
    return environment


def exit_code(command: list[str], environment: Mapping[str, str], log: int, poll: Callable[[], None]) -> int:
    """Run it among the add-on's sources. If `poll` raises, it is killed with all that it has started."""
    with (
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=SOURCES,
            env=environment,
            start_new_session=True,
            creationflags=NO_WINDOW,
        ) as process,
        _killed_as_a_family(process),
    ):
        while process.returncode is None:
            poll()
            with suppress(subprocess.TimeoutExpired):
                process.wait(TICK_S)
    return process.returncode


@contextmanager
def _killed_as_a_family(process: "subprocess.Popen[bytes]") -> Iterator[None]:
    if sys.platform == "win32":
        kernel = ctypes.windll.kernel32
        job = kernel.CreateJobObjectW(None, None)  # only 32 bits of a handle count, so it passes as an int
        kernel.AssignProcessToJobObject(job, int(process._handle))
        try:
            yield
        finally:
            kernel.TerminateJobObject(job, 1)
            kernel.CloseHandle(job)
            process.kill()
    else:
        try:
            yield
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
