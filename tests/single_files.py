"""Writes networks as ComfyUI's files and the published GGUFs hold them: under their makers' own names."""

import re
from functools import cache

import gguf
import numpy as np
import torch

Q4_K, Q5_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q5_K
TIED = ("lm_head.weight", "encoder.embed_tokens.weight")  # which the files leave out
_LEVELS = {Q4_K: 16, Q5_K: 32}
_WAN = {
    r"condition_embedder\.(time|text)_embedder\.linear_1": r"\1_embedding.0",
    r"condition_embedder\.(time|text)_embedder\.linear_2": r"\1_embedding.2",
    r"condition_embedder\.time_proj": "time_projection.1",
    "attn1": "self_attn",
    "attn2": "cross_attn",
    r"to_out\.0": "o",
    r"to_([qkv])": r"\1",
    r"^scale_shift_table": "head.modulation",
    "scale_shift_table": "modulation",
    "^proj_out": "head.head",
    "proj_in": "before_proj",
    "proj_out": "after_proj",
    r"ffn\.net\.(\d)(\.proj)?": r"ffn.\1",
    "norm2": "norm3",
}
_KLEIN = {
    "x_embedder": "img_in",
    "context_embedder": "txt_in",
    r"time_guidance_embed\.timestep_embedder\.linear_1": "time_in.in_layer",
    r"time_guidance_embed\.timestep_embedder\.linear_2": "time_in.out_layer",
    r"(modulation\w*)\.linear": r"\1.lin",
    "^proj_out": "final_layer.linear",
    r"norm_out\.linear": "final_layer.adaLN_modulation.1",
    "single_transformer_blocks": "single_blocks",
    "transformer_blocks": "double_blocks",
    r"attn\.to_qkv_mlp_proj": "linear1",
    r"attn\.to_out\.0": "img_attn.proj",
    r"attn\.to_out": "linear2",
    r"attn\.to_add_out": "txt_attn.proj",
    r"(single_blocks\.\d+)\.attn\.norm_": r"\1.norm.",
    r"attn\.norm_added_": "txt_attn.norm.",
    r"attn\.norm_": "img_attn.norm.",
    r"norm\.q\.weight": "norm.query_norm.scale",
    r"norm\.k\.weight": "norm.key_norm.scale",
    r"ff\.": "img_mlp.",
    r"ff_context\.": "txt_mlp.",
    "linear_in": "0",
    "linear_out": "2",
    r"attn\.to_([qkv])": r"img_attn.\1",
    r"attn\.add_([qkv])_proj": r"txt_attn.\1",
}


def _renamed(tensors, rules):
    def rename(name):
        for pattern, replacement in rules.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): tensor for name, tensor in tensors.items()}


def wan_names(tensors):
    return _renamed(tensors, _WAN)


def klein_names(tensors):
    tensors = _renamed(tensors, _KLEIN)
    for name in [name for name in tensors if name.endswith("_attn.q.weight")]:
        joined = [tensors.pop(name.replace(".q.", f".{part}.")) for part in "qkv"]
        tensors[name.replace(".q.", ".qkv.")] = torch.cat(joined)
    last = "final_layer.adaLN_modulation.1.weight"
    tensors[last] = torch.cat(tensors[last].chunk(2)[::-1])
    return tensors


def llama_cpp_names(tensors, architecture):
    names = gguf.get_tensor_name_map(architecture, 64)
    return {names.get_name(name, (".weight",)): each for name, each in tensors.items() if name not in TIED}


def _random_blocks(shape, kind, seed):
    """gguf cannot pack these kinds, but any bytes are weights, once their two scales are set."""
    (per_block, block_bytes), levels = gguf.GGML_QUANT_SIZES[kind], _LEVELS[kind]
    count = shape[0] * shape[1] // per_block
    blocks = np.frombuffer(np.random.default_rng(seed).bytes(count * block_bytes), np.uint8).copy()
    step = shape[1] ** -0.5 / (32 * levels)
    blocks.reshape(count, -1)[:, :4] = np.array([step, step * (levels - 1) / 2], np.float16).view(np.uint8)
    return torch.from_numpy(blocks).view(shape[0], -1)


def packed(network, kind):
    """Its tensors, the matrices as random blocks. A network that has data takes those blocks' values."""
    tensors, same_blocks = {}, cache(_random_blocks)
    for seed, (name, tensor) in enumerate(network.state_dict().items()):
        if tensor.ndim == 2 and tensor.shape[1] % 256 == 0:
            tensors[name] = same_blocks(tuple(tensor.shape), kind, 0 if tensor.is_meta else seed)
            if not tensor.is_meta and name not in TIED:
                tensor.copy_(torch.from_numpy(gguf.dequantize(tensors[name].numpy(), kind)))
        elif tensor.is_meta:
            tensors[name] = torch.randn(tensor.shape) * 0.01 + ("norm" in name and tensor.ndim == 1)
        else:
            tensors[name] = tensor
    return tensors


def write_gguf(path, architecture, tensors, kind, bfloat16=lambda name: False):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_name(path.stem)
    for name, tensor in tensors.items():
        if bfloat16(name):
            raw = tensor.bfloat16().view(torch.uint8).numpy()
            writer.add_tensor(name, raw, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            writer.add_tensor(name, tensor.numpy(), raw_dtype=kind if tensor.dtype == torch.uint8 else None)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_packed(path, network, kind=Q4_K):
    """As QuantStack, unsloth and city96 publish each of the four."""
    tensors, name = packed(network, kind), type(network).__name__
    if name.startswith("Wan"):
        write_gguf(path, "wan", wan_names(tensors), kind)
    elif name.startswith("Flux2"):
        write_gguf(path, "flux", klein_names(tensors), kind, lambda name: name.endswith(".scale"))
    else:
        architecture = gguf.MODEL_ARCH.T5ENCODER if name.startswith("UMT5") else gguf.MODEL_ARCH.QWEN3
        write_gguf(path, gguf.MODEL_ARCH_NAMES[architecture], llama_cpp_names(tensors, architecture), kind)
