"""Intent, replies and templates, and a real small model looking at a real frame."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch

from tests.synthetic import classes_of
from wcrafter_addon.core.presets import load_preset, preset_names
from wcrafter_server.engines.diffusion import wording
from wcrafter_server.engines.diffusion.class_scene import scene_from
from wcrafter_server.engines.diffusion.vlm import load_vlm
from wcrafter_server.engines.diffusion.wording import Intent
from wcrafter_server.media import open_footage


def weather_of(preset):
    return load_preset(preset).timeline(range(1)).at(0)


def test_smolvlm_sees_what_is_in_real_frames(shared):
    vlm = load_vlm("HuggingFaceTB/SmolVLM-256M-Instruct")
    vlm.processor.image_processor.do_image_splitting = False  # one tile instead of thirteen
    said = {}
    for clip in ("dog", "highway"):
        frame = next(open_footage(shared / "footage" / "clips" / f"{clip}.mp4").previews((512, 288)))
        said[clip] = vlm.ask("Describe this picture in one sentence.", [frame], max_tokens=20).lower()
    assert re.search("dog|husky", said["dog"])
    assert re.search("road|highway", said["highway"])


@pytest.mark.parametrize("kind", ["rain", "snow"])
@pytest.mark.parametrize("strength", ["light", "moderate", "heavy"])
def test_presets_keep_their_names_in_the_prompts(kind, strength):
    intent = Intent.of(weather_of(f"{kind}-{strength}"), "")
    assert f"to {strength} {kind}" in wording.edit_template({}, intent)


@pytest.mark.parametrize("preset", sorted(set(preset_names()) - {"clear"}))
def test_templates_pass_the_checks_that_replies_must(preset):
    intent = Intent.of(weather_of(preset), "")
    assert wording.edit_prompt(wording.edit_template({}, intent))
    for particles in (True, False):
        template = wording.video_template({}, intent, particles)
        assert wording.video_prompt(template, particles and preset != "fog") == template


def test_accumulation_sets_the_cover_and_the_wind_sets_nothing():
    snow = weather_of("snow-moderate")
    covers = [Intent.of(replace(snow, accumulation=each), "").cover for each in (0, 0.2, 0.5, 0.9)]
    assert len(set(covers)) == 4
    assert Intent.of(replace(snow, wind_speed=30, wind_direction=90, turbulence=3), "") == Intent.of(snow, "")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Snow.",
        "snow falling " * 12,
        "I'm sorry, but I can't describe snow falling in this picture.",
        '{"prompt": "Dense snow falling over a long and empty road"}',
        "A long and empty road on a bright summer's day.",
        "A long and empty road lies under deep snow.",  # names no particles
        "<think>The user wants snow falling, so " + " ".join(map(str, range(99))),
    ],
)
def test_unusable_video_prompts(reply):
    assert wording.video_prompt(reply, particles=True) is None


def test_a_prompt_for_the_look_alone_names_no_particles():
    assert (
        wording.video_prompt("Dense snowflakes falling over a long and empty road.", particles=False) is None
    )


@pytest.mark.parametrize(
    "reply", ["A road.", "{", '{"scene_type": "road"}', json.dumps(wording.SCENE_FIELDS)]
)
def test_unusable_descriptions(reply):
    assert wording.parse_scene(reply) is None


def test_without_a_describer_the_prompts_come_from_the_classes(studio):
    studio.use_models("max_tokens = 6", "max_tokens = 6\noptional = true")
    take = studio.render()
    assert "description" not in take.ran
    assert "template" not in take.warnings
    assert "an outdoor scene with paving and buildings" in take.record["prompts"]["video"]
    assert "Snow lies on the paving and buildings." in take.record["prompts"]["edit"]
    assert studio.render(describe=True).ran[0] == "description"


def test_classes_name_subjects_and_leave_water_open():
    sky, water, soil, person = np.eye(4, dtype=np.float32)[:, None].repeat(4, axis=1)
    scene = scene_from(classes_of([("person", person)], sky=sky, water=water, soil=soil + person + sky))
    assert scene["scene_type"] == "an outdoor scene with a person, open ground and open water"
    assert scene["static_things"] == "open ground"


def test_an_answer_ends_where_only_the_tokenizer_says_that_a_turn_does(tiny):
    vlm = load_vlm(tiny.parent / "describer")
    vlm.model.generation_config.eos_token_id, tokenizer = None, vlm.processor.tokenizer
    said = iter([*tokenizer.convert_tokens_to_ids(list("ok")), tokenizer.eos_token_id, *[20] * 9])
    vlm.model.lm_head.register_forward_hook(
        lambda _, __, logits: logits.index_fill(-1, torch.tensor(next(said)), 99)
    )
    assert vlm.ask("Well?", max_tokens=9) == "ok"
