"""A skipped step must give what a computed one would, which doubled or misplaced hints do not."""

import diffusers
import numpy as np
import pytest
import torch

from tests.diffusion.studio import generated_by, watching
from wcrafter_server.engines.diffusion import DiffusionEngine, step_cache


def skip_below(monkeypatch, threshold):
    monkeypatch.setattr(step_cache, "WARMUP_STEPS", 1)
    monkeypatch.setattr(step_cache, "THRESHOLD", threshold)


def error_on_repeated_steps(tiny, enable):
    """With the same input every step, skipping is exact. Returns the error, and the last block's runs."""
    model = diffusers.WanVACETransformer3DModel.from_pretrained(tiny.parent / "video" / "transformer")
    random = torch.Generator().manual_seed(0)
    inputs = {
        "hidden_states": torch.randn(1, 16, 2, 4, 4, generator=random),
        "control_hidden_states": torch.randn(1, 96, 2, 4, 4, generator=random),
        "encoder_hidden_states": torch.randn(1, 8, 16, generator=random),
        "timestep": torch.tensor([500.0]),
    }
    runs, error = [], 0
    with torch.no_grad():
        expected = model(**inputs).sample
        enable(model)
        model.blocks[-1].ffn.register_forward_hook(lambda *_: runs.append(1))
        for branch in ("cond", "uncond") * 3:
            with model.cache_context(branch):
                error = max(error, (model(**inputs).sample - expected).abs().max().item())
    return error, len(runs)


@pytest.mark.parametrize("offload", [False, True])
def test_skipped_steps_add_each_hint_once(tiny, monkeypatch, offload):
    def enable(model):
        step_cache.enable_step_cache(model)
        if offload:
            model.enable_group_offload(torch.device("cpu"), num_blocks_per_group=1)

    skip_below(monkeypatch, 0.5)
    error, runs = error_on_repeated_steps(tiny, enable)
    assert runs == 2
    assert error < 1e-5


def test_that_check_catches_the_doubled_hints_of_diffusers_own_cache(tiny):
    error, runs = error_on_repeated_steps(
        tiny, lambda model: model.enable_cache(diffusers.FirstBlockCacheConfig(threshold=0.5))
    )
    assert runs == 2
    assert error > 0.01


def test_through_the_engine_it_skips_starts_afresh_and_can_be_turned_off(studio, monkeypatch):
    studio.engine = DiffusionEngine()
    plain = generated_by(studio)
    skip_below(monkeypatch, 1e-9)
    assert np.allclose(generated_by(studio, step_cache=True), plain, atol=1e-5)

    skip_below(monkeypatch, 0.99)
    studio.engine = DiffusionEngine()
    with watching(diffusers.models.attention.FeedForward, "forward") as layers:
        skipping = generated_by(studio, step_cache=True)
    assert len(layers) < 3 * 2 * 6  # steps, branches and blocks
    assert np.array_equal(generated_by(studio, step_cache=True), skipping)
    assert np.array_equal(generated_by(studio), plain)
