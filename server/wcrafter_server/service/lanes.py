"""A lane runs its jobs one by one in a resident worker process, and outlives that process."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import psutil

from wcrafter_addon.core.base.children import TICK_S
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError, describe
from wcrafter_addon.core.base.stage_clock import StageClock

from ..base.children import start_worker
from .jobs import JobQueue, Lane, QueuedJob

_WORKER = f"{__package__}.worker"
log = logging.getLogger(__name__)


class LaneRunner(threading.Thread):
    def __init__(self, lane: Lane, jobs: JobQueue, keep_s: float | None) -> None:
        """An idle worker is stopped after `keep_s`. With None, one is started at once and kept warm."""
        super().__init__(name=lane, daemon=True)
        self.lane, self._jobs, self._keep_s = lane, jobs, keep_s
        self.stopping, self.unloading = threading.Event(), threading.Event()
        self._worker = start_worker(_WORKER) if keep_s is None else None

    def describe(self) -> dict[str, Any]:
        worker = self._worker
        with suppress(psutil.Error):
            if worker and worker.is_alive:
                resident_bytes = psutil.Process(worker.process.pid).memory_info().rss
                return {"pid": worker.process.pid, "memory_mb": round(resident_bytes / 1e6)}
        return {"pid": None, "memory_mb": 0}

    def run(self) -> None:
        idle_since = time.monotonic()
        while not self.stopping.is_set():
            if job := self._jobs.start_next(self.lane, TICK_S):
                try:
                    self._run(job)
                except Exception as error:
                    log.exception("Job %s", job.status.id)
                    self._jobs.end(job, "failed", describe(error))
                    self._stop_worker()
                idle_since = time.monotonic()
            expired = self._keep_s is not None and not job and time.monotonic() - idle_since > self._keep_s
            if expired or self.unloading.is_set():
                # Only the end of a process gives back all of its GPU memory.
                self.unloading.clear()
                self._stop_worker()
        self._stop_worker()

    def _run(self, job: QueuedJob) -> None:
        clock = StageClock()

        def progress(stage: str, done: float) -> None:
            if job.cancelling or self.stopping.is_set() or self._jobs.should_give_way(job):
                raise Cancelled
            if (stage, done) != (job.status.stage, job.status.done):
                clock(stage, done)
                job.status = replace(job.status, stage=stage, done=done, seconds_left=clock.seconds_left)

        if not (self._worker and self._worker.is_alive):
            self._stop_worker()
            self._worker = start_worker(_WORKER)
        order = {"job_id": job.status.id, "kind": job.kind, "request": self._jobs.whole_request(job)}
        try:
            self._jobs.end(job, "done", result=self._worker.call(f"{_WORKER}:run_job", order, progress))
        except WCrafterError as error:
            if job.cancelling:
                self._jobs.end(job, "cancelled")
            elif self.stopping.is_set() or isinstance(error, Cancelled):
                self._jobs.put_back(job)
            else:
                self._jobs.end(job, "failed", error.message)

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.stop()
            self._worker = None
