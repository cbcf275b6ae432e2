"""What reaches the real pipelines, and that the plain path is exactly theirs."""

import diffusers
import numpy as np
import pytest
from PIL import Image

from tests.diffusion.studio import generated_by, seeded, stock_vace, watching
from wcrafter_server.engines.diffusion import DiffusionEngine, sampling
from wcrafter_server.engines.diffusion.editor import editor_size
from wcrafter_server.engines.diffusion.pictures import model_size
from wcrafter_server.media import read_image, write_image


def test_plain_path_equals_the_stock_pipelines(studio):
    studio.engine = DiffusionEngine()
    with watching(diffusers.WanVACEPipeline) as calls:
        take = studio.render(studio.shot(size=(64, 48)), seed=7, finish="raw")
    expected = stock_vace(studio, take, seed=7)
    assert np.array_equal(calls[0][2].frames[0], expected)
    assert np.abs(take.pixels - expected).max() < 0.51 / 255
    assert expected.std() > 0.01

    anchor = read_image(take.rendering.extras / "anchor.png")
    with watching(diffusers.FluxKontextPipeline) as calls:
        studio.render(studio.shot(size=(64, 48)), seed=7, cache="empty")
    kontext = diffusers.FluxKontextPipeline.from_pretrained(studio.models.parent / "kontext")
    edited = kontext(
        image=Image.fromarray(next(take.rendering.footage.previews((144, 112)))),
        prompt=take.record["prompts"]["edit"],
        width=144,
        height=112,
        max_area=144 * 112,
        _auto_resize=False,
        num_inference_steps=2,
        guidance_scale=2.5,
        generator=seeded(7),
        output_type="np",
    ).images[0]
    assert np.array_equal(calls[0][2].images[0], edited)
    assert anchor.shape[1] / anchor.shape[0] == pytest.approx(64 / 48, abs=0.01)


def test_remembered_blank_video_and_prompt_change_nothing(studio):
    studio.engine = DiffusionEngine()
    with watching(diffusers.AutoencoderKLWan, "_encode") as encodes:
        first = generated_by(studio)
        assert len(encodes) == 3  # the blank video, the control and the reference
        second = generated_by(studio)
    assert len(encodes) == 5
    assert np.array_equal(first, second)


def test_control_anchor_prompt_and_seed_each_change_the_output(studio, tmp_path):
    for name, colour in (("grey", 0.5), ("white", 0.9)):
        write_image(tmp_path / f"{name}.png", np.full((72, 96, 3), colour))
    # Without particles, the seed is only the noise's.
    plain = {"anchor": str(tmp_path / "grey.png"), "video_prompt": "snow", "finish": "look"}
    before = generated_by(studio, **plain)
    assert np.array_equal(before, generated_by(studio, **plain))
    for change in ({"anchor": str(tmp_path / "white.png")}, {"video_prompt": "rain"}, {"seed": 1}):
        assert np.abs(generated_by(studio, **plain | change) - before).max() > 2 / 255, change

    plain["finish"] = "full"
    faint, strong = (generated_by(studio, **plain, weather={"control_gain": gain}) for gain in (1, 10))
    assert np.abs(faint - strong).max() > 2 / 255


def test_the_model_is_given_the_control_unrounded_and_a_reference_with_particles(studio):
    with watching(diffusers.WanVACEPipeline, "preprocess_conditions") as calls:
        take = studio.render(weather={"density": 10, "particle_size": 10})
    control, mask, [[reference]] = calls[0][2]
    passes = take.rendering.passes
    wanted = np.stack([passes.control(number, (64, 48)) for number in passes.frames])
    assert np.allclose(control[0].numpy(), 2 * wanted - 1, atol=1e-6)
    assert (wanted[0] > passes.control(1, (64, 48), particles=False)).any()
    assert wanted[0, -1].mean() > wanted[0, 0].mean()  # near is white
    assert (mask == 1).all()

    shown = (reference.permute(1, 2, 0).numpy() + 1) / 2
    assert np.allclose(shown, read_image(take.rendering.extras / "reference.png"), atol=1e-6)
    bare = studio.render(finish="look").rendering.extras / "reference.png"
    changed = np.abs(shown - read_image(bare)).max(axis=2) > 1.5 / 255
    assert changed.any()
    assert (passes.frame(1).particle_alpha((64, 48))[changed] > 0).all()


def test_later_windows_are_pinned_to_the_frames_before(studio):
    studio.use_models("steps = 3", "steps = 1\nwindow = 13\noverlap = 5")
    with watching(diffusers.WanVACEPipeline) as calls:
        take = studio.render(studio.shot(21))
    (_, first, result), (_, second, _) = calls
    assert take.record["windows"] == ["1-13", "9-21"]
    assert np.abs(second["video"][0][:5] - result.frames[0][8:]).max() < 0.51 / 255
    assert np.array_equal(second["video"][0][5, ..., 0], take.rendering.passes.control(14, (64, 48)))
    assert second["mask"][0].mean(axis=(1, 2, 3)).tolist() == [0] * 5 + [1] * 8
    assert first["generator"].initial_seed() != second["generator"].initial_seed()
    assert "chained windows" in take.record["not_checked_with_real_weights"]


@pytest.mark.parametrize("steps", [4, 50])
def test_noise_levels_are_the_authors(steps):
    scheduler = sampling.authors_scheduler(steps, 5)
    scheduler.set_timesteps(steps)
    even = np.linspace(1, 0, steps + 1)
    assert np.allclose(scheduler.sigmas, 5 * even / (1 + 4 * even), atol=1e-6)
    if steps == 4:
        assert scheduler.timesteps.int().tolist() == [1000, 937, 833, 625]


def test_draft_takes_one_forward_a_step_with_the_lora_and_leaves_final_alone(studio):
    final = generated_by(studio)
    with watching(diffusers.WanVACETransformer3DModel, "forward") as forwards:
        take = studio.render(quality="draft")
    assert len(forwards) == 2
    adapted = {name.split(".")[0] for name, _ in forwards[0][0][0].named_parameters() if "lora" in name}
    assert adapted == {"blocks", "condition_embedder", "proj_out"}
    assert "draft" in take.record["not_checked_with_real_weights"]
    assert [model["role"] for model in take.record["models"]] == ["describer", "editor", "video", "draft"]
    assert np.array_equal(generated_by(studio), final)


def test_klein_edits_at_exactly_the_size_asked_for(studio):
    studio.models = studio.models.with_name("klein.toml")
    with watching(diffusers.Flux2KleinPipeline) as calls:
        take = studio.render(seed=3)
    stock = diffusers.Flux2KleinPipeline.from_pretrained(studio.models.parent / "klein")
    frame = Image.fromarray(next(take.rendering.footage.previews((144, 112))))
    options = {"num_inference_steps": 2, "guidance_scale": 1, "generator": seeded(3), "output_type": "np"}
    expected = stock(image=frame, prompt=take.record["prompts"]["edit"], **options).images[0]
    assert expected.shape == (112, 144, 3)
    assert np.array_equal(calls[0][2].images[0], expected)


def test_widescreen_is_generated_at_the_trained_size():
    assert model_size(16 / 9, (832, 480)) == (832, 480)
    assert model_size(9 / 16, (832, 480)) == (480, 832)


def test_kontext_never_adjusts_our_sizes():
    """It recomputes them from the area and the aspect, and rounds down to 16."""
    for aspect in np.geomspace(0.3, 3.5, 60):
        width, height = model_size(aspect, (1024, 1024))
        ratio, area = width / height, width * height
        assert (round((area * ratio) ** 0.5), round((area / ratio) ** 0.5)) == (width, height)
        assert width % 16 == height % 16 == 0
        assert 0.95 < area / 1024**2 <= 1
        assert ratio == pytest.approx(aspect, rel=0.04)


@pytest.mark.parametrize(
    ("models", "aspect", "expected"),
    [
        ("models", 16 / 9, (1392, 752)),
        ("models", 9 / 16, (752, 1392)),
        ("models", 4, (2048, 512)),
        ("klein", 16 / 9, (1360, 768)),
    ],
)
def test_kontext_gets_a_size_that_it_was_trained_at(studio, models, aspect, expected):
    studio.models = studio.models.with_name(f"{models}.toml")
    studio.use_models("size = [128, 128]", "")
    assert editor_size(studio.engine._job(studio.rendering(), video=False), aspect) == expected
