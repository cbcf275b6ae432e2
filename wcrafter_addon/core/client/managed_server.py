"""The server as Blender uses it: found if one runs, started if none does, let go at the end."""

import subprocess
import threading
import time
from contextlib import suppress
from typing import Any

from ..base.errors import Cancelled, WCrafterError
from ..base.progress import Progress, unreported
from ..protocol import JobRequest, error_from_json
from . import Client, ServerUnreachable, StartedServer, start_server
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
        if Client.find(_PING_S):
            return "running"
        if self._started and self._started.process.poll() is None:
            return "unresponsive" if self._has_answered else "starting"
        return "stopped" if server_command() else "missing"

    def connect(self, progress: Progress = unreported) -> Client:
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


SERVER = ManagedServer()
