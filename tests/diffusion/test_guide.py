"""Starting the models from the physical engine's pictures."""

from dataclasses import replace

import diffusers
import numpy as np
import pytest
import torch

from tests.diffusion.studio import generated_by, stock_vace, watching
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_server.base.pictures import resized, to_bytes
from wcrafter_server.engines.diffusion.guide import steps_left
from wcrafter_server.engines.physical import PhysicalEngine
from wcrafter_server.media import read_image

SIZE = (64, 48)


def physical_take(rendering):
    return to_bytes(np.stack([frame.pixels for frame in PhysicalEngine().render(rendering)]))


@torch.no_grad()
def latents_of(tiny, frames):
    vae = diffusers.AutoencoderKLWan.from_pretrained(tiny.parent / "video/vae")
    return vae, vae.encode(torch.from_numpy(frames).permute(3, 0, 1, 2)[None] / 127.5 - 1).latent_dist.mode()


def test_no_guide_is_the_stock_pipeline(studio):
    with watching(diffusers.WanVACEPipeline) as calls, watching(PhysicalEngine, "render") as physical:
        take = studio.render(studio.shot(size=SIZE), guide=0)
    assert np.array_equal(calls[0][2].frames[0], stock_vace(studio, take, 0))
    assert not physical


@pytest.mark.parametrize("weather", [{}, {"severity": {1: 0.2, 5: 0.8}}], ids=["steady", "keyed"])
def test_a_full_guide_is_the_vaes_round_trip_of_the_physical_take(studio, tiny, weather):
    take = studio.render(studio.shot(size=SIZE), guide=1, finish="raw", weather=weather)
    vae, latents = latents_of(tiny, physical_take(take.rendering))
    expected = (vae.decode(latents).sample[0].permute(1, 2, 3, 0).detach().numpy() + 1) / 2
    assert np.abs(take.pixels - expected).max() < 0.51 / 255
    assert "video text" not in take.ran
    assert "guide" in take.record["not_checked_with_real_weights"]


def test_half_a_guide_runs_the_last_steps_from_the_noised_take(studio, tiny):
    studio.use_models("steps = 2\n", "steps = 4\n")
    with watching(diffusers.WanVACETransformer3DModel, "forward") as forwards:
        take = studio.render(studio.shot(size=SIZE), guide=0.5, quality="draft", seed=3)
    assert [int(named["timestep"]) for _, named, _ in forwards] == [833, 625]

    reference = to_bytes(read_image(take.rendering.extras / "reference.png"))[None]
    (vae, first), (_, rest) = latents_of(tiny, reference), latents_of(tiny, physical_take(take.rendering))
    mean, deviation = (
        torch.tensor(vae.config[name]).view(-1, 1, 1, 1) for name in ("latents_mean", "latents_std")
    )
    clean = (torch.cat([first, rest], dim=2) - mean) / deviation
    noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(3))
    torch.testing.assert_close(forwards[0][1]["hidden_states"], clean / 6 + noise * 5 / 6)


def test_the_guide_is_part_of_a_windows_key_and_serves_chained_windows(studio):
    before = generated_by(studio, guide=0.6)
    assert studio.render(guide=0.6, weather={"sky_brightness": 0.5}).ran == ["window"]
    assert np.array_equal(generated_by(studio, guide=0.6), before)
    studio.use_models("steps = 3", "steps = 3\nwindow = 9\noverlap = 1")
    take = studio.render(studio.shot(14), guide=0.6, finish="look")
    assert (take.record["windows"], len(take.frames)) == (["1-9", "9-17"], 14)


def test_any_guide_between_the_ends_leaves_the_model_some_steps_but_not_all():
    assert [steps_left(4, guide) for guide in (0, 0.01, 0.5, 0.99, 1)] == [4, 3, 2, 1, 0]


@pytest.mark.parametrize("guide", [-0.1, 1.5, float("nan")])
def test_a_guide_outside_its_range_is_refused(studio, guide):
    with pytest.raises(WCrafterError, match="guide must be from 0 to 1"):
        studio.render(guide=guide)


def test_the_physical_still_is_the_anchor_or_what_the_editor_starts_from(studio):
    keyed = {"severity": {1: 0.1, 5: 0.8}, "density": 10}
    strongest = studio.rendering(weather={"severity": 0.8, "density": 0})
    (still,) = physical_take(replace(strongest, passes=replace(strongest.passes, frames=range(1, 2))))
    take = studio.render(anchor_from="physical", weather=keyed)
    assert np.abs(read_image(take.rendering.extras / "anchor.png") - still / 255).mean() < 0.5 / 255
    assert [model["role"] for model in take.record["models"]] == ["describer", "video"]

    with watching(diffusers.FluxKontextPipeline) as calls:
        studio.render(anchor_from="refined", weather=keyed)
    given = np.asarray(calls[0][1]["image"])
    assert np.abs(given / 255 - resized(still, given.shape[1::-1]) / 255).mean() < 1 / 255
