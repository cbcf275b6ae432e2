"""The HTTP API. docs/http-api.md is its reference."""

import asyncio
import os
import time
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from wcrafter_addon.core.baked import open_passes
from wcrafter_addon.core.base.errors import WCrafterError, describe
from wcrafter_addon.core.base.release import release
from wcrafter_addon.core.protocol import (
    JOB_KINDS,
    PROTOCOL_VERSION,
    DiffusionOptions,
    JobRequest,
    ModelsRequest,
    RenderRequest,
    SelectRequest,
    SolveRequest,
    error_to_json,
)

from ..base.validation import first_complaint
from .holders import Holders
from .jobs import JobQueue, Lane, NoSuchJob, QueueFull
from .lanes import LaneRunner

MAX_WAIT_S = 60
_PATH_FIELDS = ("footage", "shot", "passes", "output", "layers", "folder", "anchor", "correct")
_READERS = {kind: TypeAdapter(shape) for kind, shape in JOB_KINDS.items()}


def create_app(
    jobs: JobQueue, lanes: dict[Lane, LaneRunner], holders: Holders, stop: Callable[[], None]
) -> FastAPI:
    api = APIRouter(prefix=f"/v{PROTOCOL_VERSION}")

    @api.get("/health")
    def health() -> Any:
        states = [status.state for status in jobs.statuses()]
        return {
            "version": release(),
            "pid": os.getpid(),
            "queued": states.count("queued"),
            "running": states.count("running"),
            "workers": {name: lane.describe() for name, lane in lanes.items()},
        }

    @api.post("/jobs/{kind}", status_code=202)
    async def submit(kind: str, http: Request, client_pid: Annotated[int | None, Query(gt=0)] = None) -> Any:
        request = _read_request(kind, await http.body())
        if client_pid:
            holders.add(client_pid)
        lane = await run_in_threadpool(_lane_for, request)
        return await run_in_threadpool(jobs.submit, kind, asdict(request), lane, client_pid)

    @api.get("/jobs")
    def list_jobs() -> Any:
        return jobs.statuses()

    @api.get("/jobs/{job_id}")
    async def status(job_id: str, wait: Annotated[float, Query(ge=0, le=MAX_WAIT_S)] = 0) -> Any:
        job, deadline = jobs.job(job_id), time.monotonic() + wait
        while not job.status.ended and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        return JSONResponse(vars(jobs.status(job_id)))

    @api.post("/jobs/{job_id}/cancel")
    def cancel(job_id: str) -> Any:
        return jobs.cancel(job_id)

    @api.post("/free-gpu")
    def free_gpu() -> Any:
        lanes["main"].unloading.set()
        return {}

    @api.put("/holders/{pid}")
    def hold(pid: int) -> Any:
        holders.add(pid)
        return {}

    @api.delete("/holders/{pid}")
    def let_go(pid: int) -> Any:
        holders.remove(pid)
        if stopping := holders.all_gone():
            stop()
        return {"stopping": stopping}

    @api.post("/stop")
    def stop_now() -> Any:
        stop()
        return {}

    app = FastAPI(openapi_url=None)
    app.include_router(api)
    for kind in (WCrafterError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _error_response)
    return app


def _read_request(kind: str, body: bytes) -> JobRequest:
    if kind not in JOB_KINDS:
        raise NoSuchJob(f"The kinds of job are {', '.join(JOB_KINDS)}, not {kind!r}.")
    try:
        request: JobRequest = _READERS[kind].validate_json(body, strict=True, extra="forbid")
    except ValidationError as error:
        names = [field.name for shape in (JOB_KINDS[kind], DiffusionOptions) for field in fields(shape)]
        raise WCrafterError(first_complaint(error.errors(), names)) from None
    values = vars(request) | vars(getattr(request, "look", DiffusionOptions()))
    for name in _PATH_FIELDS:
        path = values.get(name)
        if path is not None and (path or name != "anchor") and ("\0" in path or not Path(path).is_absolute()):
            raise WCrafterError(f"{name} must be an absolute path, not {path!r}.")
    return request


def _lane_for(request: JobRequest) -> Lane:
    """A still on the physical engine is a preview, which must not wait behind a long job."""
    if isinstance(request, SolveRequest):
        return "main"
    if isinstance(request, SelectRequest):  # nor must a click wait behind anything
        return "main" if request.output else "clicks"
    if isinstance(request, ModelsRequest):  # nor must anything wait behind a download
        return "main" if request.action == "doctor" else "models"
    frames = open_passes(Path(request.passes)).frames
    is_preview = isinstance(request, RenderRequest) and request.engine == "physical" and len(frames) == 1
    return "preview" if is_preview else "main"


def _error_response(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse(error_to_json(f"{error.detail}."), error.status_code)
    if isinstance(error, RequestValidationError):
        return JSONResponse(error_to_json(first_complaint(error.errors())), 400)
    codes = {NoSuchJob: 404, QueueFull: 429}
    code = 507 if isinstance(error, OSError) else codes.get(type(error), 400)  # type: ignore[arg-type]
    return JSONResponse(error_to_json(describe(error)), code)
