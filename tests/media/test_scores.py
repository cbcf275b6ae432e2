"""The models here have random weights, so these tests prove the sums and the wiring, not the judgement."""

import json

import cv2
import numpy as np
import pytest

from tests.media.clips import copy, index_in, numbered, picture, quantised, save_movie, save_still
from tests.synthetic import camera_at, make_shot
from wcrafter_server.cli import main
from wcrafter_server.media import open_footage, read_image
from wcrafter_server.media.contact_sheet import Row, contact_sheet
from wcrafter_server.score.flicker import flicker
from wcrafter_server.score.scoring import line_up
from wcrafter_server.score.similarity import Embedder, compare


def panning(count=8, seed=0):
    texture = cv2.GaussianBlur(np.random.default_rng(seed).random((90, 220, 3)), (0, 0), 2)
    texture = cv2.normalize(texture, None, 30, 200, cv2.NORM_MINMAX, cv2.CV_8U)
    return [texture[:, 3 * index : 3 * index + 160].copy() for index in range(count)]


def test_flicker_is_the_size_of_a_brightness_jump_whatever_the_camera_does():
    frames = panning()
    assert flicker(zip(frames, [frame + 20 for frame in frames], strict=True)).take < 0.2
    pumping = flicker(zip(frames, [frame + 6 * (i % 2) for i, frame in enumerate(frames)], strict=True))
    assert pumping.take == pytest.approx(6, abs=0.3) and pumping.footage < 0.2


def test_a_look_that_sticks_to_the_screen_flickers_but_particles_and_cuts_do_not():
    frames, random = [*panning(), *panning(seed=1)], np.random.default_rng(0)
    blotches = (15 + 15 * np.sin(np.arange(160) / 4)).astype(np.uint8)[:, None]
    assert flicker((frame, frame + blotches) for frame in frames).take > 4
    flaked = [np.where(random.random((90, 160, 1)) < 0.03, np.uint8(255), frame) for frame in frames]
    assert flicker(zip(frames, flaked, strict=True)).take < 0.3
    assert flicker([(frames[0], frames[0])]) is None


def test_direction_and_similarity_are_the_cosines():
    x, y, z = np.eye(3)
    assert compare(x[None], y[None], np.array([x, y])) == pytest.approx((1, 0))
    assert compare(x[None], y[None], np.array([y, x])) == pytest.approx((-1, 0))
    assert compare(np.array([x, z]), np.array([z, z]), np.array([x, y])) == pytest.approx((0.25, 0.5))


def test_a_sheet_shows_the_same_moments_in_every_row(tmp_path):
    footage = open_footage(save_movie(tmp_path / "a.mp4", numbered(20)))
    take = open_footage(copy(footage.path, tmp_path / "b.mp4", range(11, 19)))
    rows = [Row("Zürich", footage, range(11, 19)), Row("failed", None), Row("snow", take)]
    contact_sheet(tmp_path / "sheet.png", iter(rows), cell_width=96)
    sheet = read_image(tmp_path / "sheet.png")
    for top in (24, 24 + 64 + 24 + 24):
        assert [index_in(sheet[top:, left : left + 96]) for left in range(4, 400, 100)] == [12, 14, 16, 18]
        assert sheet[top - 24 : top].max() > 0.8  # the label


def score(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["score", *map(str, arguments), "--json"])
    out, err = capsys.readouterr()
    return json.loads(out) if not ended.value.code else err


def test_a_take_is_lined_up_and_described_by_its_manifest(tmp_path):
    movie = save_movie(tmp_path / "a.mp4", numbered(8))
    make_shot(tmp_path / "shot", [camera_at(size=(96, 64))] * 8, footage=movie, fps=25)
    with pytest.raises(SystemExit):
        main(
            [
                "render",
                str(tmp_path / "shot"),
                "-o",
                str(tmp_path / "b.mp4"),
                "--preset=snow-light",
                "--frames=3-5",
                "--engine=physical",
            ]
        )
    pair = line_up(movie, tmp_path / "b.mp4")
    assert (pair.frames, pair.weather) == (range(3, 6), "snow")


def test_other_tools_takes_are_lined_up_or_refused(tmp_path, capsys):
    movie, no_models = save_movie(tmp_path / "a.mp4", numbered(8)), ("--clip=none", "--vlm=none")
    assert (
        score(capsys, movie, copy(movie, tmp_path / "b.####.exr", range(3, 6)), *no_models)["frames"] == "3-5"
    )
    part = copy(movie, tmp_path / "b.mp4", range(3, 6))
    assert "Say with --frames" in score(capsys, movie, part, *no_models)
    scores = score(capsys, movie, part, "--frames=3-5", "--sheet", tmp_path / "sheet.png", *no_models)
    assert set(scores) == {"version", "frames", "flicker", "flicker_of_footage"}
    assert "already exists" in score(capsys, movie, movie, "--sheet", tmp_path / "sheet.png", *no_models)
    still = save_still(tmp_path / "still.png", quantised(picture()))
    assert "never overwritten" in score(capsys, still, still, "--sheet", still, "--overwrite", *no_models)
    assert "--weather" in score(capsys, movie, movie, "--clip", tmp_path)
    assert ".safetensors" in score(capsys, movie, movie, "--clip", tmp_path, "--weather=rain")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    import torch
    import transformers

    from tests.tiny_models import VOCABULARY, make_tokenizer, save_describer

    folder = tmp_path_factory.mktemp("models")
    torch.manual_seed(0)
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    text = tower | {"vocab_size": len(VOCABULARY), "max_position_embeddings": 40}
    text |= {"bos_token_id": None, "pad_token_id": 0, "eos_token_id": 0}
    for family in ("CLIP", "Siglip"):
        config, model, processor, images = (
            getattr(transformers, family + part)
            for part in ("Config", "Model", "Processor", "ImageProcessorPil")
        )
        vision = tower | {"image_size": 32, "patch_size": 16}
        model(config(text_config=text, vision_config=vision)).save_pretrained(folder / family)
        side = {"height": 32, "width": 32}
        processor(images(size=side, do_center_crop=False), make_tokenizer()).save_pretrained(folder / family)
    save_describer(folder / "vlm")
    return folder


@pytest.mark.networks
@pytest.mark.parametrize("family", ["CLIP", "Siglip"])
def test_embeddings_are_the_models_own(models, family):
    import transformers

    pictures, texts = [quantised(picture()), quantised(1 - picture())], ["a clear day", "heavy snow"]
    processor = transformers.AutoProcessor.from_pretrained(models / family)
    inputs = processor(text=texts, images=pictures, padding="max_length", max_length=40, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(models / family)(**inputs)
    embedder = Embedder(str(models / family))
    assert np.allclose(embedder.pictures(pictures), expected.image_embeds.detach(), atol=1e-5)
    assert np.allclose(embedder.texts(texts), expected.text_embeds.detach(), atol=1e-5)


@pytest.mark.networks
def test_the_command_runs_every_measure(tmp_path, capsys, models):
    clear = save_movie(tmp_path / "a.mp4", [picture()] * 3)
    white = save_movie(tmp_path / "b.mp4", [0.6 + 0.4 * picture()] * 3)
    named = ("--clip", models / "Siglip", "--vlm", models / "vlm")
    same = score(capsys, clear, clear, "--weather=snow", *named)
    assert (same["direction"], same["similarity"]) == pytest.approx((0, 1), abs=1e-5)
    there, back = (
        score(capsys, *pair, "--texts", "sun", "snow", *named) for pair in ((clear, white), (white, clear))
    )
    assert there["direction"] == pytest.approx(-back["direction"]) and abs(there["direction"]) > 1e-3
    assert there["similarity"] < 0.999
    assert 0 < there["rating"] < 1 and there["rating"] != back["rating"]
    assert "cannot be used" in score(
        capsys, clear, white, "--weather=snow", "--clip=none", "--vlm", models / "CLIP"
    )
