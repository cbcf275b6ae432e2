"""The server as Blender uses it: found if one runs, started if none does, let go at the end."""

import subprocess
import threading
import time
from contextlib import suppress
from typing import Any

from ..base.children import NO_WINDOW
from ..base.errors import Cancelled, WCrafterError
from ..base.progress import Progress, unreported
from ..base.release import release
from ..protocol import JobRequest, error_from_json
from . import Client, ServerUnreachable, StartedServer, start_server
from .programs import users_environment
from .server_setup import server_command

_PING_S = 2
_START_S = 120


class ManagedServer:
    """Its methods wait on the network, so the window calls them from a Task."""

    def __init__(self) -> None:
        self._started: StartedServer | None = None
        self._has_answered = False  # so its silence is a hang, not a slow start
        self._starting = threading.Lock()

    def state(self) -> str:
        """One of running, unresponsive, starting, stopped and missing."""
        with suppress(WCrafterError):
            if client := Client.recorded(_PING_S):
                if client.health()["version"] == release():
                    return "running"
                return "stopped" if _can_start_this_release() else "missing"
        if self._started and self._started.process.poll() is None:
            return "unresponsive" if self._has_answered else "starting"
        return "stopped" if server_command() else "missing"

    def connect(self, progress: Progress = unreported) -> Client:
        """A server of another release makes way, but only for one of this release."""
        client = self._found_or_started(progress)
        if (version := client.health()["version"]) == release():
            return client
        if not _can_start_this_release():
            raise WCrafterError.coded("server_outdated", found=version, wanted=release())
        with suppress(ServerUnreachable):  # another job was quicker
            client.stop()
        return self._found_or_started(progress)

    def _found_or_started(self, progress: Progress) -> Client:
        if client := Client.find():
            client.hold()
            return client
        progress("Starting the server", 0)
        with self._starting:
            if self._started and self._has_answered:
                with suppress(subprocess.TimeoutExpired):  # a server that was just killed is still ending
                    self._started.process.wait(_PING_S)
            if not self._started or self._started.process.poll() is not None:
                command = server_command()
                if not command:
                    raise WCrafterError.coded("server_missing")
                self._started, self._has_answered = start_server(command), False
            started = self._started
        deadline = time.monotonic() + _START_S
        while not (client := started.client(_PING_S)):
            if self._has_answered or time.monotonic() > deadline:
                raise ServerUnreachable
            progress("Starting the server", 0)
            time.sleep(0.03)
        self._has_answered = True
        return Client.recorded() or client  # with the usual time-out

    def run(self, request: JobRequest, progress: Progress) -> dict[str, Any]:
        """A job's result. If the server dies under it, one more is started, which takes the job up."""
        client = self.connect(progress)
        job = client.submit(request).id
        try:
            status = client.wait(job, progress)
        except ServerUnreachable as error:
            if isinstance(error.__context__, Cancelled):
                raise Cancelled from None
            status = self.connect(progress).wait(job, progress)
        if status.state == "cancelled":
            raise Cancelled
        if status.state == "failed":
            raise error_from_json(vars(status))
        return status.result

    def free_gpu(self) -> None:
        if client := Client.find():
            client.free_gpu()

    def stop(self) -> None:
        """Whoever started it."""
        if client := Client.find(_PING_S):
            client.stop()
            deadline = time.monotonic() + 10
            while Client.find(_PING_S) and time.monotonic() < deadline:
                time.sleep(0.05)
        self.release()

    def release(self) -> None:
        """End the server that was started here, unless another process uses it too."""
        started, self._started = self._started, None
        if started:
            started.stop(timeout_s=5)
        elif client := Client.recorded(1):
            with suppress(WCrafterError):
                client.release()


def _can_start_this_release() -> bool:
    """A `wcrafter` on PATH may be of any."""
    with suppress(OSError, subprocess.SubprocessError):
        if command := server_command():
            said = subprocess.check_output(
                [*command, "--version"],
                stdin=subprocess.DEVNULL,
                env=users_environment(),
                timeout=_START_S,
                creationflags=NO_WINDOW,
            )
            return release().encode() in said.split()
    return False


SERVER = ManagedServer()
