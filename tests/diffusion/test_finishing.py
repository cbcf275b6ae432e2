"""Finishing, on real frames and a stand-in for the model's output."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.diffusion import stand_in as model
from tests.diffusion.studio import Studio
from wcrafter_server.base.pictures import resized
from wcrafter_server.engines.diffusion.compositing import Compositor
from wcrafter_server.engines.diffusion.finishing import Finisher
from wcrafter_server.media import Frame, open_footage
from wcrafter_server.media.colour import LINEAR

CLIPS = {"dog": (832, 480), "highway": (416, 240), "rollercoaster": (416, 240)}


def real_frame(shared, clip):
    return next(open_footage(shared / "footage" / "clips" / f"{clip}.mp4").read(range(20, 21))).pixels


@pytest.mark.parametrize("shift_px", [2, 3, 6])
@pytest.mark.parametrize("clip", CLIPS)
def test_beats_lanczos_without_doubled_edges_or_ground_in_the_snow(shared, clip, shift_px):
    footage = real_frame(shared, clip)
    case = model.stand_in(footage, CLIPS[clip], shift_px, seed=shift_px)
    finished = Finisher()(footage, case.generated)
    lanczos, naive = (way(footage, case.generated) for way in (model.lanczos, model.detail_added_back))
    assert model.psnr(finished.picture, case.truth) >= model.psnr(lanczos, case.truth) + 3
    assert model.edge_error(finished.picture, case) < 0.25 < 0.5 < model.edge_error(naive, case)
    assert abs(model.ground_through_snow(finished.picture, footage, case)) < 0.01
    assert model.ground_through_snow(naive, footage, case) > 0.2
    assert finished.shift_px == pytest.approx(shift_px, abs=0.2)


def test_an_unchanged_scene_gets_its_detail_back(shared):
    footage = real_frame(shared, "rollercoaster")
    generated = resized(footage, (416, 240))
    finished = Finisher()(footage, generated)
    assert model.psnr(finished.picture, footage) > model.psnr(model.lanczos(footage, generated), footage) + 10
    assert finished.drift < 0.05


def test_shapes_are_aligned_even_if_all_texture_was_invented(shared):
    footage = real_frame(shared, "rollercoaster")
    case = model.stand_in(footage, (832, 480), 5)
    texture = 0.02 * model.noise(np.random.default_rng(0), (832, 480), 2)[..., None]
    finished = Finisher()(footage, cv2.GaussianBlur(case.generated, (0, 0), 2.5) + texture)
    assert finished.shift_px == pytest.approx(5, abs=0.5)
    assert finished.kept.mean() < 0.05


def test_another_scene_is_neither_bent_nor_given_the_footages_detail(shared):
    footage, generated = real_frame(shared, "highway"), resized(real_frame(shared, "dog"), (416, 240))
    finished = Finisher()(footage, generated)
    assert model.psnr(finished.picture, model.lanczos(footage, generated).clip(0, 1)) > 45
    assert finished.drift > 0.98


def test_raw_only_scales_and_reports_the_slide_as_drift(shared):
    footage = real_frame(shared, "rollercoaster")
    generated = resized(np.roll(footage, 4, axis=1), (416, 240))
    raw = Finisher(raw=True)(footage, generated)
    assert np.array_equal(raw.picture, model.lanczos(footage, generated).clip(0, 1))
    assert raw.shift_px == pytest.approx(4, abs=0.2)
    assert raw.drift > 0.95 > 0.1 > Finisher()(footage, generated).drift


def test_highlights_of_linear_footage_survive_where_the_scene_is_unchanged(tmp_path):
    studio = Studio(tmp_path, "unused", None)
    rendering = studio.rendering(studio.shot(1, (192, 144)))
    rendering = replace(rendering, footage=replace(rendering.footage, colour=LINEAR))
    plate = 0.2 + 0.04 * model.noise(np.random.default_rng(0), (192, 144), 4, channels=3)
    plate[60:66, 90:96] = 12
    generated = resized(LINEAR.to_display(plate), (96, 72))
    result = Compositor(rendering)(Frame(1, plate, None), generated).pixels
    assert result[60:66, 90:96].mean() == pytest.approx(12, rel=0.15)
