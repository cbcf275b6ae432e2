"""The full-size video architectures, with random weights or with none at all."""

import os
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

from tests import single_files, tiny_models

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
UMT5 = {"vocab_size": 256384, "d_model": 4096, "d_kv": 64, "d_ff": 10240, "num_layers": 24, "num_heads": 64}
QWEN3 = {
    "hidden_size": 2560,
    "intermediate_size": 9728,
    "num_hidden_layers": 36,
    "num_key_value_heads": 8,
    "tie_word_embeddings": True,
}
KLEIN = {
    "num_layers": 5,
    "num_single_layers": 20,
    "num_attention_heads": 24,
    "joint_attention_dim": 7680,
    "guidance_embeds": False,
}
_SET = """\
random_weights = true
describer = {{ source = "./none", optional = true }}
draft = {{ source = "./{model}/lora.safetensors" }}
video = {{ source = "./{video}", steps = 1{parts} }}

[editor]
source = "./klein"
steps = 4
guidance = 1.0
transformer = "klein.gguf"
text_encoder = "qwen3.gguf"
"""


def write_sets(model, folder, device="cuda"):
    """This video model's sets, as NAME.toml. Only `lite` has full-size text encoders and editor."""
    with torch.device("meta"):
        transformer = diffusers.WanVACETransformer3DModel(**TRANSFORMERS[model])
    if model == "14B":  # At 5.5 bits throughout, it is 2% larger than the published mix of 4.5 and 6.6.
        single_files.write_packed(folder / "14B.gguf", transformer, single_files.Q5_K)
    torch.nn.Module.to(transformer, torch.bfloat16).to_empty(device=device)
    for parameter in transformer.parameters():
        parameter.data.normal_(std=0.01)
    text = transformers.UMT5Config(**{**tiny_models.t5_settings(), "d_model": UMT5["d_model"]})
    pipeline = tiny_models.vace()
    pipeline.register_modules(
        transformer=transformer,
        vae=diffusers.AutoencoderKLWan(),
        text_encoder=transformers.UMT5EncoderModel(text),
    )
    pipeline.save_pretrained(folder / model)
    lora = tiny_models.distillation_lora(transformer.config, rank={"14B": 64, "1.3B": 32}[model])
    save_file(lora, folder / model / "lora.safetensors")
    sets = {"paper": (model, ""), "standard": (model, ', transformer = "14B.gguf"')}
    if model == "1.3B":
        _write_lite(folder, transformer)
        parts = ', transformer = "1.3B.safetensors", text_encoder = "umt5.gguf"'
        sets = {"small": (model, ""), "lite": ("lite", parts)}
    for name, (video, parts) in sets.items():
        (folder / f"{name}.toml").write_text(_SET.format(model=model, video=video, parts=parts))


def _write_lite(folder, transformer):
    halved = {name: tensor.half().cpu() for name, tensor in transformer.state_dict().items()}
    save_file(single_files.wan_names(halved), folder / "1.3B.safetensors")
    shutil.copytree(folder / "1.3B", folder / "lite", copy_function=os.link)
    editor = tiny_models.klein()
    editor.register_modules(vae=diffusers.AutoencoderKLFlux2())
    editor.save_pretrained(folder / "klein")
    with torch.device("meta"):
        klein = diffusers.Flux2Transformer2DModel(**KLEIN)
        qwen3 = transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**QWEN3))
        umt5 = transformers.UMT5EncoderModel(transformers.UMT5Config(**UMT5))
    klein.save_config(folder / "klein/transformer")
    qwen3.config.save_pretrained(folder / "klein/text_encoder")
    (folder / "lite/text_encoder/config.json").unlink()
    umt5.config.save_pretrained(folder / "lite/text_encoder")
    for name, network in (("klein", klein), ("qwen3", qwen3), ("umt5", umt5)):
        single_files.write_packed(folder / f"{name}.gguf", network, single_files.Q5_K)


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
