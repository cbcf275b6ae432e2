"""Single files and GGUFs give what diffusers' folders give, and what would give noise is refused."""

import json
import shutil
import subprocess
import sys

import diffusers
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import UMT5Config, UMT5EncoderModel

from tests import single_files
from tests.conftest import ROOT
from tests.diffusion.studio import generated_by, watching
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_server.engines.diffusion import DiffusionEngine, step_cache
from wcrafter_server.engines.diffusion.checkpoints import FP8, NetworkFiles, load_network
from wcrafter_server.engines.diffusion.memory import MemoryPlan

LOOKS = {"final": {}, "draft": {"quality": "draft"}, "step cache": {"step_cache": True}}


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_every_format_gives_the_same_video_offloaded(studio, packed, planned, monkeypatch, look):
    monkeypatch.setattr(step_cache, "WARMUP_STEPS", 1)
    monkeypatch.setattr(step_cache, "THRESHOLD", 0.99)
    studio.models, studio.engine = packed / "folders.toml", DiffusionEngine()
    expected = generated_by(studio, **look)
    planned(MemoryPlan("cpu", "float32", offload=True))
    studio.models = packed / "comfy.toml"
    assert np.abs(generated_by(studio, **look) - expected).max() < 1e-4
    studio.models = packed / "gguf.toml"
    with watching(diffusers.WanVACEPipeline) as calls:
        take = studio.render(**look)
    (pipeline,), _, result = calls[0]
    assert np.abs(result.frames[0] - expected).mean() < 0.01 * expected.std()  # unpacked at 16 bits
    assert pipeline.transformer.blocks[0].attn1.to_q.weight.dtype == torch.uint8
    assert take.record["models"][1]["parts"]["transformer"]["file"] == "video-transformer.gguf"


@pytest.fixture
def replacing(studio, packed, tmp_path):
    """Renders with one of ComfyUI's files changed."""
    folder = shutil.copytree(packed, tmp_path / "my [models]")
    studio.models, studio.engine = folder / "comfy.toml", DiffusionEngine()

    def render(name, change):
        save_file(change(load_file(packed / f"{name}.safetensors")), folder / f"{name}.safetensors")
        return studio.render(quality="draft")

    return render


def scaled(tensors):
    first = next(name for name in tensors if name.endswith("q.weight"))
    return tensors | {first: tensors[first].to(FP8), first.replace("weight", "scale_weight"): torch.ones(1)}


def renamed(tensors):
    return {f"other.{index}": tensor for index, tensor in enumerate(tensors.values())}


def narrower(tensors):
    return {name: tensor[:8].clone() for name, tensor in tensors.items()}


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        ("video-text_encoder", scaled, "scaled fp8"),
        ("video-transformer", scaled, "scaled fp8"),
        ("video-text_encoder", renamed, "another model"),
        ("editor-text_encoder", narrower, "another model or size"),
        ("editor-transformer", renamed, "another model"),
        ("video-transformer", narrower, "another model or size"),
        ("video-transformer", lambda all: {n: t for n, t in all.items() if "vace" not in n}, "such as vace"),
        ("lora", renamed, "not a LoRA for this video model"),
        ("lora", narrower, "not a LoRA for this video model"),
        ("lora", lambda all: {n.replace("blocks", "layers"): t for n, t in all.items()}, "not a LoRA"),
    ],
)
def test_a_file_that_would_give_noise_is_named(replacing, name, change, expected):
    with pytest.raises(WCrafterError, match=rf"{name}\.safetensors.*{expected}"):
        replacing(name, change)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("video-transformer.gguf", "editor-transformer.gguf", "another model"),
        ("video-text_encoder.gguf", "editor-text_encoder.gguf", "another model"),
        ("video-transformer.gguf", "absent.gguf", "absent.gguf, which is not there"),
        ("video-transformer.gguf", "pickled.pth", "must end in .safetensors or .gguf"),
        ("video-transformer.gguf", "cut.gguf", "cut.gguf is damaged"),
    ],
)
def test_a_wrong_gguf_is_named(studio, packed, tmp_path, old, new, expected):
    folder = shutil.copytree(packed, tmp_path / "models")
    (folder / "cut.gguf").write_bytes((folder / old).read_bytes()[:200_000])
    studio.models = folder / "gguf.toml"
    studio.models.write_text(studio.models.read_text().replace(old, new))
    with pytest.raises(WCrafterError, match=expected):
        studio.render()


def test_wan_2_2_is_refused(studio, packed, tmp_path):
    studio.models = shutil.copytree(packed, tmp_path / "models") / "folders.toml"
    index = studio.models.with_name("video") / "model_index.json"
    content = json.loads(index.read_text())
    index.write_text(json.dumps(content | {"transformer_2": content["transformer"]}))
    with pytest.raises(WCrafterError, match="two transformers"):
        studio.render()


@pytest.mark.parametrize("fp8", [False, True])
@pytest.mark.parametrize("model", ["video", "kontext", "klein"])
def test_each_weight_is_what_diffusers_would_make_it(tiny, model, fp8):
    folder = tiny.parent / model / "transformer"
    name = json.loads((folder / "config.json").read_text())["_class_name"]
    stock = getattr(diffusers, name).from_pretrained(folder, dtype=torch.bfloat16)
    ours = load_network(
        NetworkFiles(folder, name, list(folder.glob("*.safetensors"))), torch.bfloat16, fp8=fp8
    )
    stored = load_file(next(folder.glob("*.safetensors")))
    for network in (stock, ours) if fp8 else ():
        network.enable_layerwise_casting(FP8, torch.bfloat16)
    for (key, expected), found in zip(stock.state_dict().items(), ours.state_dict().values(), strict=True):
        assert found.dtype == expected.dtype, key
        if found.dtype == FP8 and found.ndim == 2 and "blocks" in key:  # diffusers rounds to bfloat16 first
            expected = stored[key].to(FP8)
        assert torch.equal(found.float(), expected.float()), key


LOADING = """
import ctypes, gc, pathlib, sys, torch
from wcrafter_server.engines.diffusion import checkpoints, memory, peaks, weights

folder = pathlib.Path(sys.argv[1])
kept, warming = [], ["warm.gguf", "warm-text.gguf"]
for file in [*warming, "packed.gguf", "half.safetensors", "fp8.safetensors", "text.gguf"]:
    part, fp8 = "text_encoder" if "text" in file else "transformer", "fp8" in file
    found = weights.Weights(folder, "", {part: folder / file})
    demand = memory.Demand(found.gigabytes(part), 0, 0, is_packed=found.is_packed(part))
    ctypes.CDLL(None).malloc_trim(0)  # or each would be lent what the last has freed
    before = peaks.ram_gb()
    with peaks.peak_memory() as peak:
        if "text" in file:
            checkpoint = checkpoints.NetworkFiles(folder / "text", "UMT5EncoderModel", [folder / file])
            kept.append(checkpoints.load_text_encoder(checkpoint, torch.bfloat16, "cpu", lambda _: None))
        else:
            checkpoint = checkpoints.NetworkFiles(folder, "WanVACETransformer3DModel", [folder / file])
            kept.append(checkpoints.load_network(checkpoint, torch.bfloat16, fp8=fp8))
    gc.collect()
    mapped = file in pathlib.Path("/proc/self/maps").read_text()
    print((peak["ram_gb"] - before) / demand.in_ram(memory.MemoryPlan(offload=True, fp8=fp8)), int(mapped))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loading_takes_the_ram_that_is_planned_and_leaves_no_file_mapped(tmp_path):
    with torch.device("meta"):
        network = diffusers.WanVACETransformer3DModel(
            num_attention_heads=4, text_dim=512, ffn_dim=3072, num_layers=30, vace_layers=[0, 15]
        )
        text = UMT5EncoderModel(UMT5Config(vocab_size=50_000, d_model=512, d_ff=2048, num_layers=24))
    text.config.save_pretrained(tmp_path / "text")
    single_files.write_packed(tmp_path / "text.gguf", text)
    network.save_config(tmp_path)
    single_files.write_packed(tmp_path / "packed.gguf", network)
    halves = {
        name: torch.ones(each.shape, dtype=torch.float16) for name, each in network.state_dict().items()
    }
    save_file(single_files.wan_names(halves), tmp_path / "half.safetensors")
    for link, file in {
        "warm.gguf": "packed.gguf",
        "warm-text.gguf": "text.gguf",
        "fp8.safetensors": "half.safetensors",
    }.items():
        (tmp_path / link).hardlink_to(tmp_path / file)
    said = subprocess.check_output([sys.executable, "-c", LOADING, tmp_path], cwd=ROOT, text=True)
    ratios, mapped = np.loadtxt(said.splitlines())[2:].T
    assert ((ratios > 0.7) & (ratios < 1.3)).all(), ratios
    assert not mapped.any()
