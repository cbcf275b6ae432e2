"""The job queue. Each job is also a file, so that a restarted server takes it up."""

import logging
import secrets
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.files import read_document, write_document
from wcrafter_addon.core.protocol import JobState, JobStatus, error_to_json
from wcrafter_addon.core.shot import CAMERAS, Shot, open_shot

from .holders import is_alive

VERSION = 1
MAX_WAITING = 256  # in each lane
MAX_REMEMBERED = 1000  # jobs that have ended
MAX_STARTS = 3  # so that a job that brings the machine down does not do so for ever

Lane = Literal["main", "preview", "clicks", "models"]
log = logging.getLogger(__name__)


class NoSuchJob(WCrafterError):
    pass


class QueueFull(WCrafterError):
    pass


@dataclass
class QueuedJob:
    number: int  # the order of arrival
    kind: str
    request: dict[str, Any]
    lane: Lane
    client_pid: int | None
    status: JobStatus  # without its result, which stays on disk
    starts: int = 0
    started_at: float = 0  # the last time, in seconds since 1970
    cancelling: bool = False
    inherited: bool = False  # from an earlier server

    @property
    def is_orphan(self) -> bool:
        return bool(self.client_pid and not is_alive(self.client_pid))

    @property
    def is_leftover(self) -> bool:
        """As after Blender has crashed: it is still worth finishing, but nobody is waiting for it."""
        return self.inherited and self.is_orphan

    @property
    def target(self) -> str:
        return str(next(filter(None, map(self.request.get, ("output", "shot", "folder", "action"))), None))


class JobQueue:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._changed = threading.Condition()
        self._jobs: dict[str, QueuedJob] = {}
        self._tokens: dict[str, str] = {}  # by job, and never on the disk
        self._unsaved_results: dict[str, dict[str, Any]] = {}
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for job in sorted(self._stored_jobs(), key=lambda job: job.number):
            self._jobs[job.status.id], job.inherited = job, True
        for job in list(self._jobs.values()):
            if job.status.state == "running":
                self._take_up(job)

    def submit(self, kind: str, request: dict[str, Any], lane: Lane, client_pid: int | None) -> JobStatus:
        with self._changed:
            if len(self._waiting(lane)) >= MAX_WAITING:
                raise QueueFull(f"{MAX_WAITING} jobs are waiting already. Submit again when some are done.")
            number = max((job.number for job in self._jobs.values()), default=0) + 1
            token = request.pop("token", None)
            job = QueuedJob(number, kind, request, lane, client_pid, _queued(secrets.token_hex(8)))
            self._save(job)
            if token:
                self._tokens[job.status.id] = token
            self._cancel_orphans_of(job)
            self._jobs[job.status.id] = job
            self._changed.notify_all()
            return job.status

    def job(self, job_id: str) -> QueuedJob:
        with self._changed:
            if job_id not in self._jobs:
                raise NoSuchJob(f"The server knows no job {job_id}.")
            return self._jobs[job_id]

    def whole_request(self, job: QueuedJob) -> dict[str, Any]:
        token = self._tokens.get(job.status.id)
        return job.request | ({"token": token} if token else {})

    def status(self, job_id: str) -> JobStatus:
        with self._changed:
            status = self.job(job_id).status
            if status.state != "done":
                return status
            result = self._unsaved_results.get(job_id)
            return replace(status, result=result or self._read(self._file(job_id))["status"]["result"])

    def statuses(self) -> list[JobStatus]:
        with self._changed:
            return [job.status for job in self._jobs.values()]

    def cancel(self, job_id: str) -> JobStatus:
        with self._changed:
            job = self.job(job_id)
            if job.status.state == "queued":
                self.end(job, "cancelled")
            elif job.status.state == "running":
                job.cancelling = True
                self._save_if_possible(job)
            return self.status(job_id)

    def start_next(self, lane: Lane, wait_s: float) -> QueuedJob | None:
        with self._changed:
            waiting = self._changed.wait_for(lambda: self._waiting(lane), wait_s)
            if not waiting:
                return None
            job = min(waiting, key=lambda job: job.is_leftover)
            job.starts, job.started_at = job.starts + 1, time.time()
            job.status = JobStatus(job.status.id, "running", "Starting")
            self._save_if_possible(job)
            return job

    def should_give_way(self, job: QueuedJob) -> bool:
        with self._changed:
            return job.is_leftover and not all(other.is_leftover for other in self._waiting(job.lane))

    def put_back(self, job: QueuedJob) -> None:
        """For a server that is stopping or has more pressing work, which is not the job's fault."""
        with self._changed:
            job.starts -= 1
            self._take_up(job)

    def end(
        self, job: QueuedJob, state: JobState, error: str = "", result: dict[str, Any] | None = None
    ) -> None:
        with self._changed:
            done = 1.0 if state == "done" else job.status.done
            job.status = JobStatus(
                job.status.id, state, job.status.stage, done, **(error_to_json(error) if error else {})
            )
            self._tokens.pop(job.status.id, None)
            log.info("Job %s %s: %s", job.status.id, state, error or job.target)
            if not self._save_if_possible(job, result) and result:
                self._unsaved_results[job.status.id] = result
            # Moved to the end, so that a long render outlives the previews that were made during it.
            self._jobs[job.status.id] = self._jobs.pop(job.status.id)
            ended = [job_id for job_id, known in self._jobs.items() if known.status.ended]
            for job_id in ended[:-MAX_REMEMBERED]:
                del self._jobs[job_id]
                self._unsaved_results.pop(job_id, None)
                self._file(job_id).unlink(missing_ok=True)

    def _waiting(self, lane: Lane) -> list[QueuedJob]:
        return [job for job in self._jobs.values() if job.lane == lane and job.status.state == "queued"]

    def _take_up(self, job: QueuedJob) -> None:
        if job.cancelling:
            self.end(job, "cancelled")
        elif shot := _solved_by(job):
            self.end(job, "done", result=solve_result(shot))
        elif job.starts >= MAX_STARTS:
            self.end(job, "failed", f"The server died {job.starts} times during this job, so it is given up.")
        else:
            job.status = _queued(job.status.id)
            self._save_if_possible(job)

    def _cancel_orphans_of(self, successor: QueuedJob) -> None:
        """A client that was killed and run again would otherwise find its output taken by its old job."""
        for job_id, job in list(self._jobs.items()):
            rival = not job.status.ended and job.target == successor.target
            if rival and job.is_orphan:
                self.cancel(job_id)

    def _stored_jobs(self) -> list[QueuedJob]:
        jobs = []
        for file in self._folder.glob("[0-9a-f]*.json"):
            try:
                stored = self._read(file)
                jobs.append(
                    QueuedJob(**{**stored, "status": JobStatus(**{**stored["status"], "result": {}})})
                )
            except (WCrafterError, KeyError, TypeError) as error:
                log.warning("Skipped the job file %s: %s", file, error)
        return jobs

    def _file(self, job_id: str) -> Path:
        return self._folder / f"{job_id}.json"

    def _read(self, file: Path) -> dict[str, Any]:
        return read_document(file, VERSION, "job")

    def _save(self, job: QueuedJob, result: dict[str, Any] | None = None) -> None:
        content = asdict(job)
        content["status"]["result"] = result or {}
        write_document(self._file(job.status.id), VERSION, content)

    def _save_if_possible(self, job: QueuedJob, result: dict[str, Any] | None = None) -> bool:
        """A full disk must not stop the queue, whose client is waiting to hear of just that."""
        try:
            self._save(job, result)
        except OSError as error:
            log.warning("Could not record job %s: %s", job.status.id, error)
            return False
        return True


def solve_result(shot: Shot) -> dict[str, Any]:
    return {
        "shot": str(shot.folder),
        "report": asdict(shot.report),
        "notices": shot.report.to_json()["warnings"],
    }


def _solved_by(job: QueuedJob) -> Shot | None:
    """The shot of a solve that ended just as its server died."""
    with suppress(OSError, WCrafterError):
        if job.kind == "solve" and Path(job.target, CAMERAS).stat().st_mtime > job.started_at:
            return open_shot(Path(job.target))
    return None


def _queued(job_id: str) -> JobStatus:
    return JobStatus(job_id, "queued", "Waiting")
