"""What a take says about how it was made, and what the artist is warned of."""

import numpy as np

from wcrafter_addon.core.base.frames import format_frames

from . import hosted
from .availability import poor_depth
from .job import DiffusionJob
from .model_sets import SingleFile
from .sampling import Sampling


def record_models(job: DiffusionJob) -> None:
    look, record = job.rendering.look, job.rendering.record
    models = [
        {"role": role, "name": model.source, "revision": job.weights[role].revision, "licence": model.licence}
        | ({"parts": {name: _stated(part) for name, part in model.parts.items()}} if model.parts else {})
        for role, model in job.needed.models.items()
    ]
    services = {
        "describer": f"{look.prompt_model} at {look.prompt_endpoint}",
        "editor": f"FLUX.1 Kontext Pro at {hosted.kontext_url()}",
    }
    for role in job.needed.hosted:
        models.append(
            {"role": role, "name": services[role], "revision": "hosted", "licence": "the service's terms"}
        )
    record |= {"model_set": job.models.name, "random_weights": job.models.random_weights, "models": models}
    record["stages"] = []
    if job.models.random_weights:
        job.warn("These models have random weights: the picture is noise, and proves only the wiring.")


def _stated(part: SingleFile) -> dict[str, str]:
    return {"name": part.source, "file": part.files[0], "licence": part.licence}


def record_recipe(job: DiffusionJob, sampling: Sampling, windows: int) -> None:
    look, passes = job.rendering.look, job.rendering.passes
    shot, values = passes.shot, passes.timeline.values
    beyond = {
        "draft": sampling.draft,
        "step cache": sampling.step_cache,
        "guide": look.guide,
        "anchor from the physical still": look.anchor_from != "footage" and not look.anchor,
        **dict.fromkeys(sampling.speed_ups, True),
        "chained windows": windows > 1,
        "finishing": look.finish != "raw",
        "particles drawn afterwards": look.finish == "look",
        "blending by keyframes": np.ptp(values["severity"]) or np.ptp(values["accumulation"]),
    }
    job.rendering.record["not_checked_with_real_weights"] = [name for name, used in beyond.items() if used]

    if passes.frames != shot.frames:
        job.warn(
            f"Frames {format_frames(passes.frames)} are only part of the shot. "
            "Ranges that are generated separately will not join."
        )
    if reason := poor_depth(shot.report.depth_source):
        job.warn(f"Expect an invented scene: {reason}.")
    if look.step_cache and sampling.draft:
        job.warn("The step cache was not used: a draft has too few steps to skip any.")
    if np.ptp(values["snow"]) > 0.3:
        job.warn(
            "The weather changes between rain and snow, but its one anchor shows only its strongest frame."
        )
