"""What a lane's worker process does with a job. The process stays, and keeps the models loaded."""

from typing import Any

from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.protocol import AnchorRequest, DiffusionOptions, RenderRequest, SolveRequest

from ..engines import physical  # noqa: F401 (loaded ahead of the first preview)
from ..pipeline.spec import spec_of
from ..pipeline.takes import run, run_anchors
from ..solve import solve_apart
from .jobs import solve_result


def run_job(job_id: str, kind: str, request: dict[str, Any], progress: Progress) -> dict[str, Any]:
    if kind == "solve":
        return solve_result(solve_apart(SolveRequest(**request), progress))
    request = {**request, "look": DiffusionOptions(**request["look"])}
    if kind == "anchor":
        return run_anchors(spec_of(AnchorRequest(**request)), request["count"], progress)
    return run(spec_of(RenderRequest(**request), job_id), progress)
