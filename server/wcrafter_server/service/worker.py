"""The process that runs jobs and keeps their models loaded. It ends when its parent does."""

import json
import os
import queue
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.errors import Cancelled
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import AnchorRequest, DiffusionOptions, RenderRequest, SolveRequest

from ..base.cache import refuse_inside_cache
from ..base.failures import EXPECTED, describe
from ..engines.choice import engine_named
from ..pipeline.takes import anchor_take, render_take
from ..solve import solve_shot
from .jobs import solve_result

_ORPHAN_GRACE_S = 3


def run_job(job_id: str, kind: str, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    if kind == "solve":
        refuse_inside_cache(Path(request["shot"]))
        return solve_result(solve_shot(SolveRequest(**request), progress))
    if kind == "batch":
        from ..batch.tasks import run_request

        return run_request(request, progress)
    request = {**request, "look": DiffusionOptions(**request["look"])}
    if kind == "anchor":
        return anchor_take(AnchorRequest(**request), progress)
    return render_take(RenderRequest(**request), progress, job_id)


class Link:
    """The pipes to the server."""

    def __init__(self) -> None:
        # Libraries print, so they get the log as their stdout and the real one is kept for messages.
        self._out = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        # On Windows a pending read of the real stdin blocks the loading of libraries.
        self._in = os.fdopen(os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.orders: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self.cancelled_job, self.orphaned = "", False
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, **message: Any) -> None:
        try:
            print(json.dumps(message), file=self._out, flush=True)
        except OSError:
            raise Cancelled("The server has gone.") from None

    def _listen(self) -> None:
        for line in self._in:
            order = json.loads(line)
            if "cancel" in order:
                self.cancelled_job = order["cancel"]
            else:
                self.orders.put(order)
        self.orphaned = True
        self.orders.put(None)
        time.sleep(_ORPHAN_GRACE_S)
        os._exit(1)


def _outcome(order: dict[str, Any], link: Link) -> dict[str, Any]:
    def progress(stage: str, done: float) -> None:
        if link.orphaned or link.cancelled_job == order["job"]:
            raise Cancelled
        link.send(stage=stage, done=float(done))

    try:
        return {"state": "done", "result": run_job(order["job"], order["kind"], order["request"], progress)}
    except Exception as error:
        if not isinstance(error, EXPECTED):
            traceback.print_exc()
        return {"state": "failed", "error": describe(error), "error_type": type(error).__name__}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then winds the job up
    link = Link()
    engine_named("physical")  # loaded ahead of the first preview
    try:
        while order := link.orders.get():
            link.send(**_outcome(order, link))
    except Cancelled:
        pass
    sys.stdout.flush()
    os._exit(0)  # tearing torch down takes seconds and does nothing of use


if __name__ == "__main__":
    main()
