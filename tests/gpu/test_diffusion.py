"""The diffusion engine's CUDA paths, on tiny checkpoints."""

import gc
from dataclasses import replace

import diffusers
import numpy as np
import pytest
import torch

from tests.diffusion.studio import generated_by, stock_vace, watching
from wcrafter_addon.core.base.errors import Cancelled
from wcrafter_server.engines.diffusion import DiffusionEngine, memory, step_cache
from wcrafter_server.engines.diffusion.memory import MemoryPlan

LOOKS = {
    "final": {"exact": True},
    "draft": {"exact": True, "quality": "draft"},
    "step cache": {"exact": True, "step_cache": True},
}


@pytest.fixture
def skipping(studio, monkeypatch):
    """The step cache skips most steps, as it never does on random weights."""
    studio.use_models("steps = 3", "steps = 6")
    monkeypatch.setattr(step_cache, "WARMUP_STEPS", 1)
    monkeypatch.setattr(step_cache, "THRESHOLD", 0.99)


@pytest.mark.parametrize("editor", ["models.toml", "klein.toml"])
def test_every_stage_runs_on_the_gpu_and_the_video_equals_the_stock_pipelines(studio, editor):
    studio.models, studio.engine = studio.models.with_name(editor), DiffusionEngine()
    with watching(diffusers.WanVACEPipeline) as calls:
        take = studio.render(studio.shot(size=(64, 48)), seed=7, finish="raw", exact=True)
    assert {stage["plan"] for stage in take.record["stages"]} == {"bfloat16 on cuda"}
    dtypes = {"default": torch.bfloat16, "vae": torch.float32}
    assert np.array_equal(calls[0][2].frames[0], stock_vace(studio, take, 7, device="cuda", dtype=dtypes))


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_offloading_on_a_stream_changes_nothing(studio, planned, skipping, look):
    planned(MemoryPlan())
    plain = generated_by(studio, **look)
    planned(MemoryPlan(offload=True))
    for _ in range(2):  # The first run learns the order in which the second fetches the blocks.
        assert np.array_equal(generated_by(studio, **look), plain)
        studio.engine.free_gpu()


@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_the_leanest_plan_comes_close(studio, planned, skipping, look):
    planned(MemoryPlan())
    anchor = str(studio.render().rendering.extras / "anchor.png")
    plain = generated_by(studio, anchor=anchor, **look)
    planned(MemoryPlan(offload=True, tiled_vae=True, fp8=True))
    assert 0 < np.abs(generated_by(studio, anchor=anchor, **look) - plain).mean() < 0.02
    assert "fp8" in " ".join(stage["plan"] for stage in studio.render(cache="empty", **look).record["stages"])


@pytest.mark.parametrize("offload", [False, True])
@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_freeing_leaves_nothing_on_the_gpu_even_after_a_cancel(studio, planned, skipping, offload, look):
    def cancel(stage, done):
        if stage == "Generating" and done > 0:
            raise Cancelled

    def held():
        studio.engine.free_gpu()
        torch._C._cuda_clearCublasWorkspaces()
        return torch.cuda.memory_allocated()

    def tensors():
        return [
            each.shape
            for each in gc.get_objects()
            if type(each) in (torch.Tensor, torch.nn.Parameter) and each.is_cuda
        ]

    planned(MemoryPlan(offload=offload))
    before = held()
    whole = generated_by(studio, **look)
    assert held() <= before, tensors()
    with pytest.raises(Cancelled):
        studio.render(seed=1, progress=cancel, **look)
    assert held() <= before, tensors()
    assert np.array_equal(generated_by(studio, **look), whole)


@pytest.mark.parametrize("offload", [False, True])
@pytest.mark.parametrize("look", LOOKS.values(), ids=LOOKS)
def test_compiled_blocks_come_close(studio, planned, skipping, offload, look):
    torch.compiler.reset()
    counters = torch._dynamo.utils.counters
    counters.clear()
    planned(MemoryPlan(offload=offload))
    exact = generated_by(studio, **look)
    assert not counters["stats"]
    assert np.abs(generated_by(studio, **look | {"exact": False}) - exact).mean() < 0.01
    assert 0 < counters["frames"]["ok"] == counters["frames"]["total"]


@pytest.mark.parametrize("offload", [False, True])
@pytest.mark.parametrize("has_bfloat16", [True, False])
def test_packed_models_come_close_on_new_and_old_cards(studio, packed, monkeypatch, has_bfloat16, offload):
    look = {"quality": "draft", "guide": 0.5, "exact": not has_bfloat16}
    studio.models, studio.engine = packed / "folders.toml", DiffusionEngine()
    expected = generated_by(studio, **look)
    card, all_plans = replace(memory.find_hardware(), has_bfloat16=has_bfloat16), memory.all_plans
    monkeypatch.setattr(memory, "plans_for", lambda demand, _: [all_plans(demand, card)[offload]])
    studio.models, studio.engine = packed / "gguf.toml", DiffusionEngine()
    with watching(diffusers.WanVACEPipeline) as calls:
        plans = {stage["stage"]: stage["plan"] for stage in studio.render(**look).record["stages"]}
    assert np.abs(calls[0][2].frames[0] - expected).mean() < 0.02
    assert all(("offloaded" in plan) == offload for plan in plans.values())
    formats = plans["anchor"].split()[0], plans["window"].split()[0]
    assert formats == (("bfloat16", "bfloat16") if has_bfloat16 else ("float32", "float16"))


def test_the_allocators_segments_are_expandable():
    assert torch.ones(1, device="cuda").item()
    assert all(segment["is_expandable"] for segment in torch.cuda.memory_snapshot())
