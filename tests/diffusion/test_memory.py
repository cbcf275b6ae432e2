"""Fitting models to a GPU: the planning, and as much of its execution as a CPU can run."""

from dataclasses import replace
from itertools import pairwise

import diffusers
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import UMT5EncoderModel

from benchmarks.diffusion_models import TRANSFORMERS
from tests.diffusion.studio import generated_by, watching
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_server.engines.diffusion import memory
from wcrafter_server.engines.diffusion.host import ModelHost, Part
from wcrafter_server.engines.diffusion.memory import Demand, Hardware, MemoryPlan, plans_for, video_work

LARGE = Demand(35.2, *video_work(TRANSFORMERS["14B"], (832, 480), 81, 32))
SMALL = Demand(4.8, *video_work(TRANSFORMERS["1.3B"], (832, 480), 81, 32))
TEXT = Demand(11.4, work=1)
CPU = MemoryPlan("cpu", "float32")


def machine(free_gb, ram_free_gb=56):
    return Hardware("a card", free_gb + 1, free_gb, ram_free_gb + 8, ram_free_gb)


@pytest.mark.parametrize(
    ("demand", "hardware", "expected"),
    [
        (LARGE, machine(79), MemoryPlan()),
        (LARGE, machine(23), MemoryPlan(offload=True)),
        (LARGE, machine(33, ram_free_gb=30), MemoryPlan(fp8=True)),
        (LARGE, machine(23, ram_free_gb=30), MemoryPlan(fp8=True, offload=True)),
        (SMALL, machine(23), MemoryPlan()),
        (SMALL, machine(11), MemoryPlan(tiled_vae=True)),
        (SMALL, machine(7), MemoryPlan(offload=True, tiled_vae=True)),
        (TEXT, machine(23), MemoryPlan()),
        (TEXT, machine(7), MemoryPlan(offload=True)),
        (TEXT, machine(2), MemoryPlan("cpu")),
        (replace(TEXT, may_offload=False), machine(7), MemoryPlan("cpu")),
        (LARGE, machine(79, ram_free_gb=20), MemoryPlan()),
        (replace(LARGE, weights=12, is_packed=True), machine(15), MemoryPlan(offload=True)),
        (
            replace(SMALL, without_bfloat16="float16"),
            replace(machine(23), has_bfloat16=False),
            MemoryPlan(dtype="float16"),
        ),
    ],
)
def test_the_truest_plan_that_fits_comes_first(demand, hardware, expected):
    assert plans_for(demand, hardware)[0] == expected


@given(st.sampled_from([LARGE, SMALL, TEXT]), st.floats(0, 150), st.floats(0, 200))
def test_every_retry_is_leaner_and_the_last_is_the_leanest(demand, free_gb, ram_free_gb):
    plans = plans_for(demand, machine(free_gb, ram_free_gb))
    assert all(demand.on_gpu(first) > demand.on_gpu(second) for first, second in pairwise(plans))
    leanest = MemoryPlan("cpu") if demand is TEXT else MemoryPlan(offload=True, tiled_vae=True, fp8=True)
    may_fit = demand.on_gpu(leanest, 1) <= free_gb and demand.in_ram(leanest) < ram_free_gb + 8
    assert (plans[-1:] == [leanest]) == may_fit or demand is TEXT


@pytest.mark.parametrize("hardware", [machine(5), machine(23, ram_free_gb=8)])
def test_a_model_that_cannot_fit_is_not_loaded(monkeypatch, hardware):
    monkeypatch.setattr(memory, "find_hardware", lambda: hardware)
    with pytest.raises(WCrafterError, match=r"needs at least \d+\.\d GB on the GPU and 18\.7 GB of RAM"):
        ModelHost().run(Part("video model", (), LARGE, pytest.fail), pytest.fail, [])


def test_on_a_cpu_the_prompt_is_read_without_its_padding(studio, planned):
    planned(replace(CPU, dtype="bfloat16"))
    with watching(diffusers.WanVACEPipeline) as calls, watching(UMT5EncoderModel, "forward") as reads:
        studio.render(video_prompt="Snow falls.", quality="draft")
    assert reads[0][0][1].shape == (1, len("Snow falls."))
    stock = diffusers.WanVACEPipeline.from_pretrained(studio.models.parent / "video", dtype=torch.bfloat16)
    padded = stock.encode_prompt("Snow falls.", max_sequence_length=512)[0]
    torch.testing.assert_close(calls[0][1]["prompt_embeds"], padded, rtol=0, atol=2**-6)  # a bit of 2.0


@pytest.mark.parametrize("quality", ["final", "draft"])
def test_offloading_changes_nothing(studio, planned, quality):
    planned(CPU)
    plain = generated_by(studio, quality=quality)
    planned(replace(CPU, offload=True))
    with watching(diffusers.hooks.group_offloading.ModuleGroup, "onload_") as onloads:
        assert np.array_equal(generated_by(studio, quality=quality, cache="empty"), plain)
    assert onloads


@pytest.mark.parametrize("look", [{"quality": "draft"}, {"step_cache": True}])
def test_the_leanest_plan_runs_in_the_gpus_number_formats(studio, planned, look):
    anchor = str(studio.render().rendering.extras / "anchor.png")
    planned(replace(CPU, dtype="bfloat16"))
    plain = generated_by(studio, anchor=anchor, **look)
    planned(MemoryPlan("cpu", "bfloat16", offload=True, tiled_vae=True, fp8=True))
    with watching(diffusers.WanVACEPipeline) as calls:
        lean = generated_by(studio, anchor=anchor, **look)
        studio.render(cache="empty", **look)  # the describer, the text encoders and the editor too
    pipeline = calls[0][0][0]
    assert pipeline.transformer.blocks[0].attn1.to_q.weight.dtype == torch.float8_e4m3fn
    assert pipeline.vae.dtype == (torch.bfloat16 if "quality" in look else torch.float32)
    assert pipeline.vae.use_tiling
    assert not any(
        each.dtype == torch.float8_e4m3fn
        for name, each in pipeline.transformer.named_parameters()
        if "lora" in name
    )
    assert 0 < np.abs(lean - plain).mean() < 0.02


def test_running_out_of_memory_is_retried_on_a_leaner_plan(studio, planned, monkeypatch):
    expected, real, failures = studio.render(cache="other"), diffusers.AutoencoderKLWan.decode, [1]

    def decode(*arguments, **named):
        if failures and failures.pop():
            raise torch.OutOfMemoryError
        return real(*arguments, **named)

    monkeypatch.setattr(diffusers.AutoencoderKLWan, "decode", decode)
    planned(CPU, replace(CPU, offload=True))
    take = studio.render()
    assert np.array_equal(take.pixels, expected.pixels)
    assert take.record["stages"][-1]["plan"] == "float32 on cpu, offloaded"
    assert "ran out of GPU memory" in take.warnings

    failures += [1, 1]
    with pytest.raises(WCrafterError, match="even on the leanest plan"):
        studio.render(seed=1)


def test_what_a_lean_plan_made_is_reused_only_under_that_plan(studio, planned):
    anchor, ran = str(studio.render(cache="other").rendering.extras / "anchor.png"), []
    for fp8 in (True, True, False, True):
        planned(replace(CPU, dtype="bfloat16", fp8=fp8))
        window = studio.render(anchor=anchor).record["stages"][-1]
        ran.append((window["cached"], "fp8" in window["plan"]))
    assert ran == [(False, True), (True, True), (False, False), (True, False)]


def test_models_stay_loaded_between_renders(studio):
    studio.render()
    with watching(diffusers.DiffusionPipeline, "from_pretrained") as loads:
        assert studio.render(cache="empty").ran[-1] == "window"
    assert not loads


class Shelf:
    """Stands in for a GPU and RAM, with models that only note where they are."""

    def __init__(self, monkeypatch, ram_free_gb):
        self.host, self.places, self.loads = ModelHost(), {}, []
        monkeypatch.setattr(memory, "find_hardware", lambda: machine(23, ram_free_gb))

    def run(self, name, work=lambda _: None):
        shelf = self

        class Weights(torch.nn.Module):
            def to(self, device):
                shelf.places[name] = device
                assert list(shelf.places.values()).count("cuda") <= 1

            def __del__(self):
                del shelf.places[name]

        def load(_plan):
            self.loads.append(name)
            return type(
                "Pipeline", (), {"__init__": lambda it: setattr(it, "components", {"model": Weights()})}
            )()

        return self.host.run(Part(name, (), TEXT, load), work, [])


def test_one_model_is_on_the_gpu_at_a_time_and_none_after_freeing(monkeypatch):
    shelf = Shelf(monkeypatch, ram_free_gb=100)
    for name in "abba":
        shelf.run(name)
    assert (shelf.places, shelf.loads) == ({"a": "cuda", "b": "cpu"}, ["a", "b"])
    shelf.host.free_gpu()
    assert shelf.places == {"a": "cpu", "b": "cpu"}


def test_with_little_ram_models_are_dropped_instead_of_kept(monkeypatch):
    shelf = Shelf(monkeypatch, ram_free_gb=8)
    for name in "aba":
        shelf.run(name)
    assert (shelf.places, shelf.loads) == ({"a": "cuda"}, ["a", "b", "a"])


def test_a_cancelled_model_can_still_be_freed(monkeypatch):
    def cancel(_model):
        raise Cancelled

    shelf = Shelf(monkeypatch, ram_free_gb=100)
    with pytest.raises(Cancelled):
        shelf.run("a", cancel)
    shelf.host.free_gpu()
    assert shelf.places == {"a": "cpu"}


@pytest.mark.parametrize("look", [{}, {"quality": "draft"}, {"step_cache": True}])
def test_putting_a_model_away_moves_all_that_a_cancelled_run_left_on_it(studio, planned, look):
    """The meta device stands for RAM, and RAM for the GPU."""

    def cancel(stage, done):
        if stage == "Generating" and done > 0:
            raise Cancelled

    def held(thing, seen):
        if isinstance(thing, torch.Tensor):
            return [] if thing.is_meta else [thing.shape]
        if id(thing) in seen or (
            callable(thing) and not hasattr(thing, "config") and not hasattr(thing, "modules")
        ):
            return []
        seen.add(id(thing))
        parts = (
            thing
            if isinstance(thing, list | tuple)
            else thing.values()
            if isinstance(thing, dict)
            else getattr(thing, "__dict__", {}).values()
        )
        return [shape for part in parts for shape in held(part, seen)]

    planned(MemoryPlan(device="cpu", dtype="float32"))
    with pytest.raises(Cancelled):
        studio.render(progress=cancel, **look)
    models = studio.engine._host._loaded
    assert {"video model", "describer"} <= set(models)
    for loaded in models.values():
        loaded.put_away("meta")
        assert held(loaded.model, set()) == []
