"""A server's life: its lock, its socket, its record in server.json and its lanes."""

import json
import logging
import os
import secrets
import signal
import socket
import threading
import time
from contextlib import ExitStack, suppress

import uvicorn
from filelock import FileLock, Timeout

from wcrafter_addon.core.base.children import GRACE_S
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.home import home, server_file
from wcrafter_addon.core.base.outputs import whole
from wcrafter_addon.core.protocol import CLICKING_PAUSE_S, PROTOCOL_VERSION

from .api import create_app
from .guard import Guard
from .holders import Holders
from .jobs import JobQueue, Lane
from .lanes import LaneRunner

USUAL_PORT = 8747
log = logging.getLogger(__name__)


def serve(port: int | None, held_by: int | None, keep_models_s: float) -> None:
    """Run until stopped. There is one server for each home folder."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger(__package__).setLevel(logging.INFO)
    # uvicorn raises the signal again once it has stopped, which by default would skip the clean-up.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as cleanup:
        cleanup.callback(_only_server_lock().release)
        listener = cleanup.enter_context(_listen(port))
        jobs, holders, token = JobQueue(home() / "jobs"), Holders(held_by), secrets.token_urlsafe(32)
        lanes: dict[Lane, LaneRunner] = {
            "main": LaneRunner("main", jobs, keep_models_s),
            "preview": LaneRunner("preview", jobs, None),
            "clicks": LaneRunner("clicks", jobs, CLICKING_PAUSE_S),
            "models": LaneRunner("models", jobs, 0),
        }

        def stop() -> None:
            with suppress(PermissionError):  # on Windows, while a client reads it
                server_file().unlink(missing_ok=True)
            server.should_exit = True
            for lane in lanes.values():
                lane.stopping.set()

        def stop_with_the_holders() -> None:
            while not holders.all_gone():
                time.sleep(0.25)
            stop()

        app = Guard(create_app(jobs, lanes, holders, stop), token)
        options = {"lifespan": "off", "ws": "none", "log_level": "warning", "timeout_graceful_shutdown": 1}
        server = uvicorn.Server(uvicorn.Config(app, **options))  # type: ignore[arg-type]
        for lane in lanes.values():
            lane.start()
            cleanup.callback(lane.join)
        cleanup.callback(stop)
        threading.Thread(target=stop_with_the_holders, daemon=True).start()
        _record(listener.getsockname()[1], token)
        server.run([listener])


def _only_server_lock() -> FileLock:
    lock = FileLock(home() / "server.lock")
    # A server that is stopping has withdrawn its record, and one that is starting is about to write it.
    deadline = time.monotonic() + 3 * GRACE_S
    while True:
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            if server_file().exists() or time.monotonic() > deadline:
                raise WCrafterError(
                    f"A server already runs for {home()}. Stop it with `wcrafter serve --stop`."
                ) from None
        else:
            server_file().unlink(missing_ok=True)
            return lock


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port), backlog=512)
    except OSError as error:
        if port is not None:
            raise WCrafterError(f"Port {port} cannot be used: {os.strerror(error.errno or 0)}.") from None
        return _listen(0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or kept-alive answers lag by 40 ms
    return listener


def _record(port: int, token: str) -> None:
    with whole(server_file()) as draft:
        draft.touch(mode=0o600)
        draft.write_text(
            json.dumps({"version": PROTOCOL_VERSION, "port": port, "token": token, "pid": os.getpid()})
        )
    log.info("Listening on http://127.0.0.1:%d. The token is in %s", port, server_file())
