"""Loads a diffusers pipeline in two halves, so its text encoders and transformer never share the GPU."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wcrafter_addon.core.base.errors import WCrafterError

from .host import Part, before_each
from .job import Arrays, DiffusionJob
from .memory import Demand, MemoryPlan
from .weights import Weights

if TYPE_CHECKING:
    from .checkpoints import NetworkFiles

_CLASSES = {"editor": ("FluxKontextPipeline", "Flux2KleinPipeline"), "video": ("WanVACEPipeline",)}


def pipeline_class(job: DiffusionJob, role: str) -> str:
    index, source = job.weights[role].config("model_index.json"), job.identity(role)[0]
    if index.get("_class_name") not in _CLASSES[role]:
        raise WCrafterError(
            f"The {role} model {source} must be a {' or '.join(_CLASSES[role])} in diffusers' layout."
        )
    if any(index.get("transformer_2") or ()):
        raise WCrafterError(f"The video model {source} has two transformers, as Wan 2.2 has. Use Wan 2.1.")
    return str(index["_class_name"])


def load_denoiser(job: DiffusionJob, role: str, plan: MemoryPlan, vae_dtype: str) -> Any:
    import torch

    from .checkpoints import load_network

    job.rendering.progress(f"Loading the {role} model", 0)
    found, device = job.weights[role], "cpu" if plan.offload else plan.device
    networks = {
        "transformer": load_network(
            _checkpoint(found, "transformer"), getattr(torch, plan.dtype), device, plan.fp8
        ),
        "vae": load_network(_checkpoint(found, "vae"), getattr(torch, vae_dtype)),
    }
    return _assembled(job, role, networks | dict.fromkeys(_parts(found, "text_encoder", "tokenizer")))


def text_embeddings(
    job: DiffusionJob, role: str, prompt: str, encode: Callable[[Any], dict[str, Any]]
) -> Arrays:
    """`encode` takes the pipeline's text half and returns tensors, named as the pipeline's arguments."""
    found = job.weights[role]
    names = _parts(found, "text_encoder")

    def report(done: float = 0) -> None:
        job.rendering.progress("Reading the prompt", done)

    def load(plan: MemoryPlan) -> Any:
        import torch

        from .checkpoints import load_text_encoder

        encoders = {
            name: load_text_encoder(_checkpoint(found, name), getattr(torch, plan.dtype), plan.device, report)
            for name in names
        }
        return _assembled(job, role, encoders | dict.fromkeys(["transformer", "vae"]))

    def encoded(text: Any) -> Arrays:
        layers = [
            layer
            for name in names
            for layer in text.components[name].modules()
            if "Attention" in type(layer).__name__
        ]
        with before_each(layers, report):
            return {name: tensor.float().cpu().numpy() for name, tensor in encode(text).items()}

    def compute() -> Arrays:
        report()
        pipeline_class(job, role)
        demand = Demand(found.gigabytes(*names), work=1)
        return job.run(Part(f"{role} text encoder", job.identity(role), demand, load), encoded)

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


def _parts(found: Weights, *kinds: str) -> list[str]:
    return [name for name in found.config("model_index.json") if name.startswith(kinds)]


def _checkpoint(found: Weights, part: str) -> "NetworkFiles":
    from .checkpoints import NetworkFiles

    if not found.files(part):
        raise WCrafterError(f"{found.folder / part} holds no .safetensors weights.")
    return NetworkFiles(found.folder / part, found.config("model_index.json")[part][1], found.files(part))


def _assembled(job: DiffusionJob, role: str, parts: dict[str, Any]) -> Any:
    """With the folder's scheduler and tokenizers, unless they are among the parts."""
    import diffusers

    pipeline = getattr(diffusers, pipeline_class(job, role)).from_pretrained(
        job.weights[role].folder, **parts
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline
