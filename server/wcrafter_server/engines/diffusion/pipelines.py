"""Loads a diffusers pipeline in two halves, so its text encoders and transformer never share the GPU."""

from collections.abc import Callable
from typing import Any

from wcrafter_addon.core.base.errors import WCrafterError

from .host import Part, before_each
from .job import Arrays, DiffusionJob
from .memory import Demand, MemoryPlan
from .weights import Weights

_CLASSES = {"editor": ("FluxKontextPipeline", "Flux2KleinPipeline"), "video": ("WanVACEPipeline",)}


def pipeline_class(job: DiffusionJob, role: str) -> str:
    name = job.weights[role].config("model_index.json").get("_class_name")
    if name not in _CLASSES[role]:
        raise WCrafterError(
            f"The {role} model {job.identity(role)[0]} must be a {' or '.join(_CLASSES[role])} "
            "in diffusers' layout."
        )
    return str(name)


def load_denoiser(job: DiffusionJob, role: str, plan: MemoryPlan) -> Any:
    job.rendering.progress(f"Loading the {role} model", 0)
    return _load(job, role, plan, without=_text_parts(job.weights[role]))


def text_embeddings(
    job: DiffusionJob, role: str, prompt: str, encode: Callable[[Any], dict[str, Any]]
) -> Arrays:
    """`encode` takes the pipeline's text half and returns tensors, named as the pipeline's arguments."""
    part = Part(
        f"{role} text encoder",
        job.identity(role),
        Demand(job.weights[role].gigabytes("text_encoder*"), work=1),
        lambda plan: _load(job, role, plan, without=["transformer", "vae"]),
    )

    def report() -> None:
        job.rendering.progress("Reading the prompt", 0)

    def encoded(text: Any) -> Arrays:
        encoders = [each for each in text.components.values() if hasattr(each, "modules")]
        layers = [
            layer for each in encoders for layer in each.modules() if "Attention" in type(layer).__name__
        ]
        with before_each(layers, report):
            return {name: tensor.float().cpu().numpy() for name, tensor in encode(text).items()}

    def compute() -> Arrays:
        report()
        return job.run(part, encoded)

    return job.stage(f"{role} text", [job.identity(role), prompt], compute)


def sampling_arguments(pipeline: Any, embeddings: Arrays, seed: int) -> dict[str, Any]:
    import torch

    device, dtype = pipeline._execution_device, pipeline.transformer.dtype
    return {
        **{name: torch.from_numpy(array).to(device, dtype) for name, array in embeddings.items()},
        # On the CPU, a seed gives the same noise whatever the GPU.
        "generator": torch.Generator().manual_seed(seed % 2**63),
        "output_type": "np",
    }


def _text_parts(found: Weights) -> list[str]:
    return [
        name for name in found.config("model_index.json") if name.startswith(("text_encoder", "tokenizer"))
    ]


def _load(job: DiffusionJob, role: str, plan: MemoryPlan, without: list[str]) -> Any:
    import diffusers
    import torch

    dtypes = {"default": getattr(torch, plan.dtype)}
    if role == "video":
        dtypes["vae"] = torch.float32  # Wan's VAE loses quality at 16 bits.
    pipeline = getattr(diffusers, pipeline_class(job, role)).from_pretrained(
        job.weights[role].folder, dtype=dtypes, use_safetensors=True, **dict.fromkeys(without)
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline
