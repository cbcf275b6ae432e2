"""Finding, starting and calling the local server."""

import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import requests

from ..base.children import NO_WINDOW
from ..base.errors import Cancelled, WCrafterError
from ..base.files import read_document
from ..base.home import server_file, server_log
from ..base.messages import Message
from ..base.progress import Progress, unreported
from ..protocol import JOB_KINDS, PROTOCOL_VERSION, JobRequest, JobStatus, error_from_json
from .programs import users_environment

_LONG_POLL_S = 0.25
_LOG_LIMIT_BYTES = 10_000_000


class ServerUnreachable(WCrafterError):
    """The server is dead or hung. Its jobs are not lost: the next server takes them up."""

    def __init__(self) -> None:
        super().__init__(Message.coded("server_unreachable", log=server_log()))


@dataclass(frozen=True)
class Client:
    port: int
    token: str
    pid: int
    timeout_s: float = 10

    @classmethod
    def recorded(cls, timeout_s: float = 10) -> "Client | None":
        """The server that server.json names, which may have died since. This calls nothing."""
        try:
            record = read_document(server_file(), PROTOCOL_VERSION, "server record")
            return cls(record["port"], record["token"], record["pid"], timeout_s)
        except (WCrafterError, KeyError):
            return None

    @classmethod
    def find(cls, timeout_s: float = 10) -> "Client | None":
        """A server that already runs and answers."""
        client = cls.recorded(timeout_s)
        try:
            return client if client and client.health() else None
        except WCrafterError:
            return None

    def health(self) -> dict[str, Any]:
        """The server's `version` and `pid`, its `workers`, and how many jobs are `queued` and `running`."""
        return dict(self._call("GET", "health"))

    def submit(self, request: JobRequest) -> JobStatus:
        """Also holds the server for this process."""
        kind = next(kind for kind, shape in JOB_KINDS.items() if isinstance(request, shape))
        query = {"client_pid": os.getpid()}
        return JobStatus(**self._call("POST", f"jobs/{kind}", params=query, json=asdict(request)))

    def status(self, job: str, wait_s: float = 0) -> JobStatus:
        """Answers as soon as the job has ended, or else after `wait_s`."""
        return JobStatus(**self._call("GET", f"jobs/{job}", wait_s, params={"wait": wait_s}))

    def jobs(self) -> list[JobStatus]:
        """Oldest first, without their results."""
        return [JobStatus(**status) for status in self._call("GET", "jobs")]

    def cancel(self, job: str) -> JobStatus:
        """A running job stays "running" until it has cleaned up."""
        return JobStatus(**self._call("POST", f"jobs/{job}/cancel"))

    def wait(self, job: str, progress: Progress = unreported) -> JobStatus:
        """The job's last status, whether it is done, failed or cancelled. Ctrl-C cancels it."""
        try:
            while not (status := self.status(job, _LONG_POLL_S)).ended:
                progress(status.stage, status.done)
        except (Cancelled, KeyboardInterrupt, SystemExit):
            self.cancel(job)
            raise
        return status

    def free_gpu(self) -> None:
        """Unload the models, now or when the running job ends."""
        self._call("POST", "free-gpu")

    def hold(self) -> None:
        """Keep a server that another Blender started alive for as long as this process is."""
        self._call("PUT", f"holders/{os.getpid()}")

    def release(self) -> bool:
        """Let go of the server. True if it now stops: Blender started it, and no other process holds it."""
        return bool(self._call("DELETE", f"holders/{os.getpid()}")["stopping"])

    def stop(self) -> None:
        """Stop the server whoever holds it. Unfinished jobs run when it next starts."""
        self._call("POST", "stop")

    def _call(self, method: str, path: str, wait_s: float = 0, **arguments: Any) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # a proxy from the environment would be sent the token
            try:
                response = session.request(
                    method,
                    f"http://127.0.0.1:{self.port}/v{PROTOCOL_VERSION}/{path}",
                    headers={"Authorization": f"Bearer {self.token}"},
                    timeout=self.timeout_s + wait_s,
                    allow_redirects=False,
                    **arguments,
                )
                answer = response.json()
            except requests.RequestException:
                raise ServerUnreachable from None
        if response.status_code == 401:  # another server has taken over the port
            raise ServerUnreachable
        if not response.ok:
            raise error_from_json({"error": f"The server answered {response.status_code}.", **answer})
        return answer


@dataclass(frozen=True)
class StartedServer:
    process: "subprocess.Popen[bytes]"

    def client(self, timeout_s: float = 10) -> Client | None:
        """None while it is still starting. If another server won the race to start, that one."""
        ended = self.process.poll() is not None
        client = Client.find(timeout_s)
        if client:
            client.hold()
        elif ended:
            last_line = ["", *server_log().read_text("utf-8", "replace").splitlines()][-1]
            raise WCrafterError.coded(
                "see_log", cause=f"The server did not start: {last_line}", log=server_log()
            )
        return client

    def wait_until_ready(self, timeout_s: float = 120) -> Client:
        deadline = time.monotonic() + timeout_s
        while not (client := self.client()):
            if time.monotonic() > deadline:
                self.process.kill()
                cause = f"The server did not start in {timeout_s:g} s."
                raise WCrafterError.coded("see_log", cause=cause, log=server_log())
            time.sleep(0.03)
        return client

    def stop(self, timeout_s: float = 10) -> None:
        """End the server and wait for that, unless another process still holds it."""
        client = Client.recorded(min(timeout_s, 2))
        with suppress(WCrafterError, subprocess.TimeoutExpired):
            if client:
                if not client.release():
                    return
                self.process.wait(timeout_s)
        self.process.kill()
        self.process.wait()


def start_server(command: list[str], environment: Mapping[str, str] | None = None) -> StartedServer:
    """Start `COMMAND serve` and return at once. It ends when this process and its other holders have."""
    log = server_log()
    with log.open("wb" if log.exists() and log.stat().st_size > _LOG_LIMIT_BYTES else "ab") as stream:
        try:
            process = subprocess.Popen(
                [*command, "serve", "--held-by", str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                env={**users_environment(), **(environment or {})},
                start_new_session=True,  # Ctrl-C in Blender's terminal cancels a job, not the server
                creationflags=NO_WINDOW,
            )
        except OSError as error:
            raise WCrafterError(
                f"The server's command {command[0]} cannot be run: {error.strerror}."
            ) from None
    return StartedServer(process)
