"""What a lane's worker process does with a job. The process stays, and keeps the models loaded."""

from dataclasses import replace
from typing import Any

from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import (
    AnchorRequest,
    DiffusionOptions,
    ModelsRequest,
    RenderRequest,
    SelectRequest,
    SolveRequest,
)

from ..engines import physical  # noqa: F401 (loaded ahead of the first preview)
from ..pipeline.selection import select
from ..pipeline.spec import spec_of
from ..pipeline.takes import run, run_anchors
from ..solve import solve_apart
from .jobs import solve_result


def run_job(job_id: str, kind: str, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    if kind == "solve":
        return solve_result(solve_apart(SolveRequest(**request), progress))
    if kind == "select":
        return select(SelectRequest(**request), progress)
    request = {**request, "look": DiffusionOptions(**request["look"])}
    if kind == "models":
        return _run_models(ModelsRequest(**request), progress)
    if kind == "anchor":
        return run_anchors(spec_of(AnchorRequest(**request)), request["count"], progress)
    return run(spec_of(RenderRequest(**request), job_id), progress)


def _run_models(request: ModelsRequest, progress: Progress) -> dict[str, Any]:
    from ..engines.diffusion import availability, doctor, survey

    if request.action == "survey":
        return survey.survey(request.look, request.frames)
    if request.action == "doctor":
        return doctor.examine(request.look, progress)
    look = replace(request.look, allow_download=True)
    return {"model_set": availability.ready_models(look, progress, token=request.token).model_set.name}
