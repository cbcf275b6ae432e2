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
import gguf
import torch
import transformers
from accelerate import init_empty_weights
from diffusers.loaders.single_file_model import SINGLE_FILE_LOADABLE_CLASSES
from diffusers.models.model_loading_utils import load_gguf_checkpoint
from diffusers.quantizers.gguf.utils import GGUFParameter, dequantize_gguf_tensor
from safetensors import safe_open

from wcrafter_addon.core.base.errors import WCrafterError

from .weights import Shapes, is_gguf, tensor_shapes

FP8 = torch.float8_e4m3fn
# Weights that are stored divided by such a factor look whole, and give noise without it.
_SCALE_NAMES = ("scaled_fp8", "scale_weight", "weight_scale", "comfy_quant")
_PIECES = 16  # in which a matrix is unpacked, since that takes several times its own memory


@dataclass(frozen=True)
class NetworkFiles:
    folder: Path  # with the network's config.json
    class_name: str
    files: Sequence[Path]

    def refusal(self, cause: str) -> WCrafterError:
        name = self.files[0] if len(self.files) == 1 else self.folder
        return WCrafterError(f"{name} cannot be used as this model set's {self.folder.name}: {cause}.")

    def refuse_scaled(self) -> None:
        if any(name.endswith(_SCALE_NAMES) for name in self.shapes):
            raise self.refusal("it is scaled fp8, which would give noise. Use its fp16, bf16 or GGUF edition")

    def refuse_misfit(self, lacking: Collection[str]) -> None:
        if lacking:
            raise self.refusal(
                f"it is of another model or size. {len(lacking)} weights do not fit, such as {min(lacking)}"
            )

    @property
    def shapes(self) -> Shapes:
        return {name: shape for file in self.files for name, shape in tensor_shapes(file).items()}

    def tensors(
        self, bulk: Collection[str], dtype: torch.dtype, device: str = "cpu", fp8: bool = False
    ) -> dict[str, Any]:
        """The `bulk` are cast as they are read, and the rest keep their types."""
        # Windows commits memory for all of a mapped file, for as long as the model lives. Elsewhere, what is
        # not made smaller stays mapped as in the stock pipelines: on a CPU, rounding depends on addresses.
        is_mapped = dtype == torch.float32 and not fp8 and sys.platform != "win32"
        # Made first: between the tensors that are read and dropped, they would leave the heap full of holes.
        shapes, kept_as = self.shapes, FP8 if fp8 else dtype
        tensors = (
            {}
            if is_mapped
            else {name: torch.empty(shapes[name], dtype=kept_as, device=device) for name in bulk}
        )
        for file in self.files:
            with safe_open(file, "pt", backend="mmap" if is_mapped else "pread") as stored:
                for name in stored.offset_keys():
                    read = stored.get_tensor(name).to(device)
                    if name in tensors:
                        tensors[name].copy_(read)
                    else:
                        tensors[name] = read.to(dtype) if name in bulk else read
        return tensors


def load_network(checkpoint: NetworkFiles, dtype: torch.dtype, device: str = "cpu", fp8: bool = False) -> Any:
    """A transformer or a VAE. With `fp8`, its blocks' matrices are left at 8 bits, for casting hooks."""
    checkpoint.refuse_scaled()
    kind = getattr(diffusers, checkpoint.class_name)
    with init_empty_weights():
        network = kind.from_config(kind.load_config(checkpoint.folder))
    shapes = checkpoint.shapes
    found = _renamed(network, {name: torch.empty(shape, device="meta") for name, shape in shapes.items()})
    wanted = network.state_dict()
    checkpoint.refuse_misfit(
        [name for name in wanted if name not in found or found[name].shape != wanted[name].shape]
    )
    if is_gguf(checkpoint.files[0]):
        return _load_packed(kind, checkpoint, dtype)

    def is_bulk(name: str, shape: Sequence[int]) -> bool:
        return len(shape) == 2 and "blocks." in name and "norm" not in name

    stored = checkpoint.tensors({name for name in shapes if is_bulk(name, shapes[name])}, dtype, device, fp8)
    tensors, precise = _renamed(network, stored), set(network._keep_in_fp32_modules or ())
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and not is_bulk(name, tensor.shape):
            tensors[name] = tensor.to(torch.float32 if precise & set(name.split(".")) else dtype)
    network.load_state_dict(tensors, assign=True, strict=False)
    return network.eval()


def _load_packed(kind: Any, checkpoint: NetworkFiles, dtype: torch.dtype) -> Any:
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


def load_text_encoder(
    checkpoint: NetworkFiles, dtype: torch.dtype, device: str, report: Callable[[float], None]
) -> Any:
    """Into RAM. A GGUF is unpacked, on `device`, so it saves download and not memory."""
    checkpoint.refuse_scaled()
    kind = getattr(transformers, checkpoint.class_name)
    config = kind.config_class.from_pretrained(checkpoint.folder)
    if is_gguf(checkpoint.files[0]):
        with init_empty_weights():
            names = list(kind(config).state_dict())
        tensors = _unpacked(checkpoint.files[0], names, dtype, device, report)
    else:
        tensors = checkpoint.tensors(
            {name for name, shape in checkpoint.shapes.items() if len(shape) == 2}, dtype
        )
    encoder, loaded = kind.from_pretrained(
        None,
        config=config,
        state_dict=tensors,
        dtype=dtype,
        ignore_mismatched_sizes=True,
        output_loading_info=True,
    )
    checkpoint.refuse_misfit([*loaded["missing_keys"], *(name for name, *_ in loaded["mismatched_keys"])])
    return encoder


def _unpacked(
    file: Path, names: list[str], dtype: torch.dtype, device: str, report: Callable[[float], None]
) -> dict[str, Any]:
    """transformers can do this too, but in a minute that cannot be cancelled and in a third more memory."""
    reader, tensors = gguf.GGUFReader(file), {}
    stored = {tensor.name: tensor for tensor in reader.tensors}
    architectures = {name: each for each, name in gguf.MODEL_ARCH_NAMES.items()}
    architecture = architectures.get(reader.fields["general.architecture"].contents())
    their_names = gguf.get_tensor_name_map(architecture or gguf.MODEL_ARCH.LLAMA, len(stored))
    for index, name in enumerate(names):
        report(index / len(names))
        if tensor := stored.pop(their_names.get_name(name, (".weight", ".bias")), None):
            tensors[name] = whole = torch.empty(tensor.shape[::-1].tolist(), dtype=dtype)
            step = max(len(whole) // _PIECES, 1) if whole.ndim > 1 else len(tensor.data)
            for start in range(0, len(tensor.data), step):
                rows = torch.tensor(tensor.data[start : start + step], device=device)
                if rows.dtype == torch.uint8:
                    rows = dequantize_gguf_tensor(GGUFParameter(rows, quant_type=tensor.tensor_type))
                whole[start : start + step] = rows.to(dtype) if rows.is_cuda else rows
    return tensors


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
