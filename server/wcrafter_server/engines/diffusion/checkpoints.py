"""Builds one network from its files: a diffusers folder's shards, a single .safetensors file, or a GGUF.

The libraries' own loaders map or copy a whole checkpoint before they cast it, which takes twice its memory,
and they only log what does not fit. So tensors are read one at a time, and a file must fit exactly.
"""

import sys
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
from accelerate import init_empty_weights
from diffusers.loaders.single_file_model import SINGLE_FILE_LOADABLE_CLASSES
from diffusers.models.model_loading_utils import load_gguf_checkpoint
from diffusers.quantizers.gguf.utils import dequantize_gguf_tensor
from safetensors import safe_open
from transformers import modeling_gguf_pytorch_utils

from wcrafter_addon.core.base.errors import WCrafterError

from .weights import is_gguf, tensor_shapes

FP8 = torch.float8_e4m3fn
# Weights that are stored divided by such a factor look whole, and give noise without it.
_SCALE_NAMES = ("scaled_fp8", "scale_weight", "weight_scale", "comfy_quant")


@dataclass(frozen=True)
class Checkpoint:
    folder: Path  # with the network's config.json
    class_name: str
    files: Sequence[Path]

    def refusal(self, cause: str) -> WCrafterError:
        name = self.files[0] if len(self.files) == 1 else self.folder
        return WCrafterError(f"{name} cannot be used as this model set's {self.folder.name}: {cause}.")

    def refuse_scaled(self) -> None:
        if any(name.endswith(_SCALE_NAMES) for file in self.files for name in tensor_shapes(file)):
            raise self.refusal("it is scaled fp8, which would give noise. Use its fp16, bf16 or GGUF edition")

    def refuse_misfit(self, lacking: Collection[str]) -> None:
        if lacking:
            raise self.refusal(
                f"it is of another model or size. {len(lacking)} weights do not fit, such as {min(lacking)}"
            )

    def tensors(
        self, cast: Callable[[str, Any], Any], dtype: torch.dtype, device: str = "cpu"
    ) -> dict[str, Any]:
        # Windows commits memory for all of a mapped file, for as long as the model lives. Elsewhere, what is
        # not made smaller stays mapped as in the stock pipelines: on a CPU, rounding depends on addresses.
        is_mapped, tensors = dtype == torch.float32 and sys.platform != "win32", {}
        for file in self.files:
            with safe_open(file, "pt", backend="mmap" if is_mapped else "pread") as stored:
                for name in stored.offset_keys():
                    tensors[name] = cast(name, stored.get_tensor(name).to(device))
        return tensors


def load_network(checkpoint: Checkpoint, dtype: torch.dtype, device: str = "cpu", fp8: bool = False) -> Any:
    """A transformer or a VAE. With `fp8`, its blocks' matrices are left at 8 bits, for casting hooks."""
    checkpoint.refuse_scaled()
    kind = getattr(diffusers, checkpoint.class_name)
    with init_empty_weights():
        network = kind.from_config(kind.load_config(checkpoint.folder))
    shapes = {name: shape for file in checkpoint.files for name, shape in tensor_shapes(file).items()}
    found = _renamed(network, {name: torch.empty(shape, device="meta") for name, shape in shapes.items()})
    wanted = network.state_dict()
    checkpoint.refuse_misfit(
        [name for name in wanted if name not in found or found[name].shape != wanted[name].shape]
    )
    if is_gguf(checkpoint.files[0]):
        return _load_packed(kind, checkpoint, dtype)

    def is_bulk(name: str, tensor: Any) -> bool:
        return tensor.ndim == 2 and "blocks." in name and "norm" not in name

    bulk = FP8 if fp8 else dtype
    stored = checkpoint.tensors(
        lambda name, tensor: tensor.to(dtype).to(bulk) if is_bulk(name, tensor) else tensor, dtype, device
    )
    tensors, precise = _renamed(network, stored), set(network._keep_in_fp32_modules or ())
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not is_bulk(name, tensor):
            tensors[name] = tensor.to(torch.float32 if precise & set(name.split(".")) else dtype)
    network.load_state_dict(tensors, assign=True, strict=False)
    return network.eval()


def _load_packed(kind: Any, checkpoint: Checkpoint, dtype: torch.dtype) -> Any:
    """The matrices stay packed, and each is unpacked as it runs. Nothing else can be."""
    tensors = load_gguf_checkpoint(str(checkpoint.files[0]))
    tensors.update({name: dequantize_gguf_tensor(each) for name, each in tensors.items() if each.ndim != 2})
    packing = diffusers.GGUFQuantizationConfig(compute_dtype=dtype)
    return kind.from_single_file(
        tensors, config=str(checkpoint.folder), quantization_config=packing, dtype=dtype
    )


def _renamed(network: Any, tensors: dict[str, Any]) -> dict[str, Any]:
    """From the makers' own names, which ComfyUI's files and GGUFs keep, to diffusers'."""
    known: Mapping[str, Any] = SINGLE_FILE_LOADABLE_CLASSES.get(type(network).__name__, {})
    if not known or network.state_dict().keys() <= tensors.keys():
        return tensors
    try:
        return dict(known["checkpoint_mapping_fn"](checkpoint=tensors, config=network.config))
    except (KeyError, IndexError):  # the names of some other model
        return {}


def load_text_encoder(checkpoint: Checkpoint, dtype: torch.dtype, report: Callable[[float], None]) -> Any:
    """transformers unpacks a GGUF, so that saves download and not memory."""
    checkpoint.refuse_scaled()
    kind, first = getattr(transformers, checkpoint.class_name), checkpoint.files[0]
    if is_gguf(first):
        # That takes a minute, behind a bar of its own which nothing switches off and nothing can cancel.
        modeling_gguf_pytorch_utils.tqdm = lambda tensors, **_: _reporting(tensors, report)
        source = {"pretrained_model_name_or_path": first.parent, "gguf_file": str(first)}
    else:
        tensors = checkpoint.tensors(
            lambda _, tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor, dtype
        )
        source = {"pretrained_model_name_or_path": None, "state_dict": tensors}
    encoder, loaded = kind.from_pretrained(
        **source,
        config=kind.config_class.from_pretrained(checkpoint.folder),
        dtype=dtype,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    checkpoint.refuse_misfit([*loaded["missing_keys"], *(name for name, *_ in loaded["mismatched_keys"])])
    return encoder


def _reporting(items: Sequence[Any], report: Callable[[float], None]) -> Iterator[Any]:
    for index, item in enumerate(items):
        report(index / len(items))
        yield item


def add_lora(pipeline: Any, file: Path, dtype: torch.dtype) -> None:
    """Not fused into the weights, where fp8 would round it away and a GGUF cannot take it."""
    offered = sum("lora_down" in name or "lora_A" in name for name in tensor_shapes(file))
    # It warns that it leaves VACE's own blocks alone, as it should, but not of keys that it does not know.
    try:
        with warnings.catch_warnings(action="ignore"), _fp8_seeming(pipeline.transformer, dtype):
            pipeline.load_lora_weights(str(file.parent), weight_name=file.name, use_safetensors=True)
        applied = sum(name.endswith("lora_A") for name, _ in pipeline.transformer.named_modules())
    except torch.OutOfMemoryError:
        raise
    except (ValueError, KeyError, IndexError, RuntimeError):
        applied = 0
    if 2 * applied <= offered:
        raise WCrafterError(f"{file} is not a LoRA for this video model: it fits {applied} of its layers.")


@contextmanager
def _fp8_seeming(network: Any, dtype: torch.dtype) -> Iterator[None]:
    """A LoRA takes the type of the layer that it is put on."""
    stored = {weight: weight.data for weight in network.parameters() if weight.dtype == FP8}
    for weight in stored:
        weight.data = weight.new_zeros((), dtype=dtype).expand(weight.shape)
    try:
        yield
    finally:
        for weight, data in stored.items():
            weight.data = data
