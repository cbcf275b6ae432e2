"""Tiny checkpoints of the real architectures with random weights. They prove wiring, never a picture.

python -m tests.tiny_models DIR     writes them, with DIR/models.toml for `--models`
"""

import json
import string
import sys
from itertools import product
from pathlib import Path

import diffusers
import torch
import transformers
from safetensors.torch import save_file, save_model
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

from tests import single_files

WIDTH = 16
CHAT_TEMPLATE = (
    "{% for message in messages %}{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}{% endfor %}"
    "{% endif %}{% endfor %}{% if enable_thinking %}<think>{% endif %}"
)
SPECIAL = ["<pad>", "</s>", "<unk>", "<|image_pad|>", "<|video_pad|>", "<|vision_start|>", "<|vision_end|>"]
VOCABULARY = {token: index for index, token in enumerate([*SPECIAL, *string.printable])}

MODEL_SET = """\
version = 1
description = "Tiny checkpoints with random weights, for tests"
random_weights = true

[describer]
source = "./describer"
licence = "none (random weights)"
max_tokens = 6

[editor]
source = "./{editor}"
licence = "none (random weights)"
size = [128, 128]
steps = 2
guidance = {guidance}

[video]
source = "./video"
licence = "none (random weights)"
size = [64, 48]
steps = 3

[draft]
source = "./draft"
files = ["lora.safetensors"]
licence = "none (random weights)"
steps = 2
"""


def make_tokenizer():
    """One token a character."""
    backend = Tokenizer(models.WordLevel(VOCABULARY, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Split(Regex("."), "isolated")
    backend.decoder = decoders.Fuse()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token="<pad>",
        eos_token="</s>",
        unk_token="<unk>",
        extra_special_tokens=SPECIAL[3:],
        chat_template=CHAT_TEMPLATE,
        model_max_length=77,
    )


def t5_settings():
    sizes = {"d_model": WIDTH, "d_kv": 8, "d_ff": WIDTH, "num_layers": 1, "num_heads": 1}
    return {"vocab_size": len(VOCABULARY), **sizes}


def language_settings(layers):
    return {
        "vocab_size": len(VOCABULARY),
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": 1,
        "pad_token_id": 0,
        "eos_token_id": 1,
        "bos_token_id": None,
    }


def image_vae_settings():
    return {
        "block_out_channels": (4,) * 4,
        "down_block_types": ("DownEncoderBlock2D",) * 4,
        "up_block_types": ("UpDecoderBlock2D",) * 4,
        "layers_per_block": 1,
        "latent_channels": 4,
        "norm_num_groups": 1,
    }


def save_describer(folder):
    """Qwen3.5, with a processor that names a video part as the real one does."""
    heads = {"num_key_value_heads": 1, "linear_num_key_heads": 1, "linear_num_value_heads": 1}
    config = transformers.Qwen3_5Config(
        text_config={
            **language_settings(2),
            **heads,
            "layer_types": ["linear_attention", "full_attention"],
            "linear_key_head_dim": 8,
            "linear_value_head_dim": 8,
        },
        vision_config={
            "depth": 1,
            "hidden_size": WIDTH,
            "intermediate_size": WIDTH,
            "num_heads": 1,
            "out_hidden_size": WIDTH,
            "num_position_embeddings": 16,
        },
        image_token_id=3,
        video_token_id=4,
        vision_start_token_id=5,
        vision_end_token_id=6,
    )
    transformers.Qwen3_5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer = make_tokenizer()
    tokenizer.model_max_length = 8192
    tokenizer.save_pretrained(folder)
    edges = {"shortest_edge": 32 * 32, "longest_edge": 96 * 96}
    classes = {"processor_class": "Qwen3VLProcessor", "image_processor_type": "Qwen2VLImageProcessorFast"}
    (folder / "preprocessor_config.json").write_text(json.dumps({**classes, "patch_size": 16, "size": edges}))


def kontext():
    return diffusers.FluxKontextPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True, shift=3.0),
        vae=diffusers.AutoencoderKL(**image_vae_settings(), shift_factor=0.1, scaling_factor=0.4),
        text_encoder=transformers.CLIPTextModel(transformers.CLIPTextConfig(**language_settings(1))),
        tokenizer=make_tokenizer(),
        text_encoder_2=transformers.T5EncoderModel(transformers.T5Config(**t5_settings())),
        tokenizer_2=make_tokenizer(),
        transformer=diffusers.FluxTransformer2DModel(
            in_channels=16,
            num_layers=1,
            num_single_layers=1,
            attention_head_dim=WIDTH,
            num_attention_heads=1,
            joint_attention_dim=WIDTH,
            pooled_projection_dim=WIDTH,
            guidance_embeds=True,
            axes_dims_rope=(4, 6, 6),
        ),
    )


def klein():
    # The pipeline reads the text encoder's layers 9, 18 and 27.
    text = transformers.Qwen3Config(**language_settings(28), num_key_value_heads=1, head_dim=8)
    return diffusers.Flux2KleinPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True, shift=3.0),
        vae=diffusers.AutoencoderKLFlux2(**image_vae_settings()),
        text_encoder=transformers.Qwen3ForCausalLM(text),
        tokenizer=make_tokenizer(),
        transformer=diffusers.Flux2Transformer2DModel(
            in_channels=16,
            num_layers=1,
            num_single_layers=1,
            attention_head_dim=WIDTH,
            num_attention_heads=1,
            joint_attention_dim=3 * WIDTH,
            axes_dims_rope=(4, 4, 4, 4),
            guidance_embeds=False,
        ),
        is_distilled=True,
    )


def vace():
    return diffusers.WanVACEPipeline(
        tokenizer=make_tokenizer(),
        text_encoder=transformers.UMT5EncoderModel(transformers.UMT5Config(**t5_settings())),
        vae=diffusers.AutoencoderKLWan(base_dim=4, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        # The real checkpoints come with this scheduler, which is not the authors'.
        scheduler=diffusers.UniPCMultistepScheduler(
            prediction_type="flow_prediction", use_flow_sigmas=True, flow_shift=3.0
        ),
        transformer=diffusers.WanVACETransformer3DModel(
            num_attention_heads=2,
            attention_head_dim=12,
            text_dim=WIDTH,
            freq_dim=WIDTH,
            ffn_dim=32,
            num_layers=4,
            vace_layers=[0, 2],
        ),
    )


def make_responsive(pipeline):
    """With PyTorch's small initial weights, control and prompt would barely move the 8-bit output."""
    with torch.no_grad():
        for layer in pipeline.vae.encoder.modules():
            if isinstance(layer, torch.nn.Conv2d | torch.nn.Conv3d):
                torch.nn.init.kaiming_normal_(layer.weight)
        pipeline.transformer.vace_patch_embedding.weight[:, :32] *= 10
        pipeline.transformer.condition_embedder.text_embedder.linear_1.weight *= 10


def distillation_lora(config, rank=2):
    """In the key format of the published step-distillation LoRAs, which were made for the plain Wan model."""
    width = config.num_attention_heads * config.attention_head_dim
    shapes = {
        "text_embedding.0": (config.text_dim, width),
        "text_embedding.2": (width, width),
        "time_embedding.0": (config.freq_dim, width),
        "time_embedding.2": (width, width),
        "time_projection.1": (width, 6 * width),
        "head.head": (width, 4 * config.out_channels),
    }
    for block in range(config.num_layers):
        for layer in (f"{kind}_attn.{part}" for kind in ("self", "cross") for part in "qkvo"):
            shapes[f"blocks.{block}.{layer}"] = width, width
        shapes[f"blocks.{block}.ffn.0"] = width, config.ffn_dim
        shapes[f"blocks.{block}.ffn.2"] = config.ffn_dim, width
    tensors = {"blocks.0.norm3.diff": torch.zeros(width), "blocks.0.norm3.diff_b": torch.zeros(width)}
    for name, (inputs, outputs) in shapes.items():
        tensors[f"{name}.lora_down.weight"] = torch.randn(rank, inputs) / inputs**0.5
        tensors[f"{name}.lora_up.weight"] = 0.1 * torch.randn(outputs, rank)
        tensors[f"{name}.diff_b"] = 0.01 * torch.randn(outputs)
    return {f"diffusion_model.{name}": tensor.half() for name, tensor in tensors.items()}


def write_packed_models(folder):
    """Wide enough to be packed, in blocks of 256."""
    torch.manual_seed(0)
    video, editor, wide = vace(), klein(), {"num_attention_heads": 2, "attention_head_dim": 128}
    umt5 = transformers.UMT5Config(**t5_settings() | {"d_model": 256, "d_ff": 256})
    video.register_modules(
        transformer=diffusers.WanVACETransformer3DModel(
            **wide, text_dim=256, ffn_dim=256, num_layers=3, vace_layers=[0, 2]
        ),
        text_encoder=transformers.UMT5EncoderModel(umt5),
    )
    qwen3 = language_settings(28) | {"hidden_size": 256, "tie_word_embeddings": True}
    editor.register_modules(
        transformer=diffusers.Flux2Transformer2DModel(
            **wide,
            in_channels=16,
            num_layers=1,
            num_single_layers=1,
            joint_attention_dim=768,
            guidance_embeds=False,
        ),
        text_encoder=transformers.Qwen3ForCausalLM(
            transformers.Qwen3Config(**qwen3, num_key_value_heads=1, head_dim=8)
        ),
    )
    make_responsive(video)
    folder.mkdir()
    for role, pipeline in (("video", video), ("editor", editor)):
        for part in ("transformer", "text_encoder"):
            single_files.write_packed(folder / f"{role}-{part}.gguf", pipeline.components[part])
        pipeline.save_pretrained(folder / role)
    # ComfyUI's UMT5 carries its tokenizer as a tensor.
    comfy = {
        "video-transformer": single_files.wan_names(video.transformer.state_dict()),
        "video-text_encoder": video.text_encoder.state_dict()
        | {"spiece_model": torch.zeros(9, dtype=torch.uint8)},
        "editor-transformer": single_files.klein_names(editor.transformer.state_dict()),
        "editor-text_encoder": editor.text_encoder.state_dict(),
    }
    for name, tensors in comfy.items():
        tensors = {key: tensor.clone() for key, tensor in tensors.items() if key not in single_files.TIED}
        save_file(tensors, folder / f"{name}.safetensors")
    save_file(distillation_lora(video.transformer.config), folder / "lora.safetensors")
    for name, suffix in (("folders", None), ("gguf", "gguf"), ("comfy", "safetensors")):
        text = MODEL_SET.format(editor="editor", guidance=1.0).replace('"./draft"', '"."')
        text = text.replace('"./describer"', '"../describer"\noptional = true')
        for role, part in product(("video", "editor"), ("transformer", "text_encoder")) if suffix else ():
            text = text.replace(f"[{role}]", f'[{role}]\n{part} = "{role}-{part}.{suffix}"')
        (folder / f"{name}.toml").write_text(text)
    return folder


def save_random_depth_checkpoint(folder, model_name):
    from wcrafter_server.solve.da3.network import build

    torch.manual_seed(0)
    network = build(model_name)
    if decoder := network["model"].cam_dec:
        decoder.fc_fov[0].bias.data.fill_(1)  # untrained, its field of view can be zero
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_name": model_name}))
    save_model(network, folder / "model.safetensors")
    return folder


def write_tiny_models(folder):
    """Returns the model set that edits with Kontext. Beside it, klein.toml edits with FLUX.2 klein."""
    torch.manual_seed(0)
    save_describer(folder / "describer")
    kontext().save_pretrained(folder / "kontext")
    klein().save_pretrained(folder / "klein")
    video = vace()
    make_responsive(video)
    video.save_pretrained(folder / "video")
    (folder / "draft").mkdir(exist_ok=True)
    save_file(distillation_lora(video.transformer.config), folder / "draft" / "lora.safetensors")
    (folder / "klein.toml").write_text(MODEL_SET.format(editor="klein", guidance=1.0))
    (folder / "models.toml").write_text(MODEL_SET.format(editor="kontext", guidance=2.5))
    return folder / "models.toml"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m tests.tiny_models DIR")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    print(write_tiny_models(Path(sys.argv[1])))
