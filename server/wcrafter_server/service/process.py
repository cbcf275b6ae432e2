"""The parent's end of a worker process. They exchange JSON lines."""

import json
import queue
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from wcrafter_addon.core.base.errors import Cancelled
from wcrafter_addon.core.base.progress import Progress

GRACE_S = 4  # for a worker to stop by itself, tidy up and keep its models, before it is killed
TICK_S = 0.1

# A "state" of done, failed or crashed, with a "result" or an "error".
Outcome = dict[str, Any]


class Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._messages: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()  # None: it has ended
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def run(self, job_id: str, kind: str, request: dict[str, Any], progress: Progress) -> Outcome:
        """`progress` is also called while the worker is silent, so that it can cancel at any time."""
        self._send(job=job_id, kind=kind, request=request)
        latest: dict[str, Any] = {"stage": "Starting", "done": 0.0}
        kill_at = None
        while True:
            with suppress(queue.Empty):
                message = self._messages.get(timeout=TICK_S)
                if message is None:
                    return self._crash()
                if "state" in message:
                    return message
                latest = message
            try:
                progress(latest["stage"], latest["done"])
            except Cancelled:
                if kill_at is None:
                    self._send(cancel=job_id)
                    kill_at = time.monotonic() + GRACE_S
                elif time.monotonic() > kill_at:
                    self.process.kill()

    def stop(self) -> None:
        assert self.process.stdin
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(GRACE_S)
        self.process.kill()
        self.process.wait()

    def _crash(self) -> Outcome:
        self.stop()
        code = self.process.returncode
        cause = "was killed, perhaps for lack of memory" if code == -9 else f"crashed with exit code {code}"
        return {"state": "crashed", "error": f"The worker {cause}."}

    def _send(self, **message: Any) -> None:
        with suppress(OSError, ValueError):  # it has ended, which its messages tell
            print(json.dumps(message), file=self.process.stdin, flush=True)

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout, suppress(ValueError):  # a line that a kill cut short
            for line in self.process.stdout:
                self._messages.put(json.loads(line))
        self._messages.put(None)
