"""The full-size video architectures, with random weights or with none at all."""

import shutil
import weakref
from unittest import mock

import diffusers
import torch
import transformers
from safetensors.torch import save_file
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

from tests import tiny_models

SIZE, FRAMES = (832, 480), 81
TRANSFORMERS = {
    "14B": {
        "num_attention_heads": 40,
        "attention_head_dim": 128,
        "ffn_dim": 13824,
        "num_layers": 40,
        "vace_layers": list(range(0, 40, 5)),
    },
    "1.3B": {
        "num_attention_heads": 12,
        "attention_head_dim": 128,
        "ffn_dim": 8960,
        "num_layers": 30,
        "vace_layers": list(range(0, 30, 2)),
    },
}


def write_random(name, folder, device="cuda"):
    """Replaces the tiny video model and LoRA in `folder`. The text encoder stays one layer deep."""
    text = transformers.UMT5Config(**{**tiny_models.t5_settings(), "d_model": 4096})
    with torch.device("meta"):
        transformer = diffusers.WanVACETransformer3DModel(**TRANSFORMERS[name])
    torch.nn.Module.to(transformer, torch.bfloat16).to_empty(device=device)
    for parameter in transformer.parameters():
        parameter.data.normal_(std=0.01)
    pipeline = tiny_models.vace()
    pipeline.register_modules(
        transformer=transformer,
        vae=diffusers.AutoencoderKLWan(),
        text_encoder=transformers.UMT5EncoderModel(text),
    )
    shutil.rmtree(folder / "video")
    pipeline.save_pretrained(folder / "video")
    save_file(
        tiny_models.distillation_lora(transformer.config, rank=64), folder / "draft" / "lora.safetensors"
    )


class _LiveTensors(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.live, self.peak = {}, 0

    def __torch_dispatch__(self, operation, _types, arguments=(), named=None):
        def storages(tree):
            return {each.untyped_storage() for each in tree_leaves(tree) if isinstance(each, torch.Tensor)}

        result = operation(*arguments, **named or {})
        for storage in storages(result) - storages((arguments, named)):
            self.live[id(storage)] = storage.nbytes()
            weakref.finalize(storage, self.live.pop, id(storage), None)
        self.peak = max(self.peak, sum(self.live.values()))
        return result


def traced(work):
    """TFLOP, and the peak GB of new tensors, of work on tensors that have shapes but no data."""
    attention_flop = []

    def fused_attention(query, key, *_, **__):  # which never holds the matrix of scores
        attention_flop.append(4 * query.numel() * key.shape[-2])
        return torch.empty_like(query)

    with (
        mock.patch("torch.nn.functional.scaled_dot_product_attention", fused_attention),
        torch.no_grad(),
        FlopCounterMode(display=False) as flop,
        _LiveTensors() as tensors,
    ):
        work()
    return (flop.get_total_flops() + sum(attention_flop)) / 1e12, tensors.peak / 1e9


def trace_transformer(name):
    """Its weights in GB, and a forward's TFLOP and GB."""
    with torch.device("meta"):
        model = torch.nn.Module.to(diffusers.WanVACETransformer3DModel(**TRANSFORMERS[name]), torch.bfloat16)
        shapes = (1, 16, 22, 60, 104), (1,), (1, 512, 4096), (1, 96, 22, 60, 104)
        *inputs, control = (torch.empty(shape, dtype=torch.bfloat16) for shape in shapes)
        return 2 * model.num_parameters() / 1e9, *traced(
            lambda: model(*inputs, control_hidden_states=control)
        )


def trace_vae():
    """TFLOP and GB to encode, and to decode."""
    with torch.device("meta"):
        vae = diffusers.AutoencoderKLWan()
        video, latents = torch.empty(1, 3, FRAMES, *SIZE[::-1]), torch.empty(1, 16, 21, 60, 104)
        return traced(lambda: vae.encode(video)), traced(lambda: vae.decode(latents))
