"""Whole renders: lengths, sizes, notes, keyframes, and being stopped."""

import signal
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import diffusers
import numpy as np
import pytest

from tests.conftest import ROOT
from tests.diffusion.studio import watching
from tests.physical.test_objects import is_red, red_box
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.weather.timeline import Obstacles
from wcrafter_server.engines.diffusion import DiffusionEngine
from wcrafter_server.media import open_footage, write_image

QUICK = "size = [64, 48]\nsteps = 3", "size = [32, 16]\nsteps = 1"
FEW_PARTICLES = {"density": 0.02}


@pytest.mark.parametrize(
    ("length", "size", "windows"),
    [
        (1, (97, 55), ["1-1"]),
        (50, (27, 48), ["1-53"]),
        (81, (48, 27), ["1-81"]),
        (82, (31, 31), ["1-49", "37-85"]),
        (250, (30, 17), ["1-73", "61-133", "121-193", "181-253"]),
    ],
)
def test_returns_exactly_the_inputs_frames(studio, length, size, windows):
    studio.use_models(*QUICK)
    take = studio.render(studio.shot(length, size), weather=FEW_PARTICLES)
    assert [frame.number for frame in take.frames] == list(range(1, length + 1))
    assert take.pixels.shape == (length, size[1], size[0], 3)
    assert take.pixels.dtype == np.float32
    assert (np.abs(take.pixels - take.footage).mean(axis=(1, 2, 3)) > 0.01).all()
    assert take.record["windows"] == windows
    assert list(take.record["alignment"]) == list(range(1, length + 1))
    raw = open_footage(Path(take.record["generated"][0]))
    assert (len(raw.frames), raw.size, raw.fps) == (length, take.record["size"], 24)
    assert "will not join" not in take.warnings


def test_the_take_says_that_the_weights_are_random_and_that_ranges_will_not_join(studio):
    take = studio.render(frames=range(2, 5))
    assert [frame.number for frame in take.frames] == [2, 3, 4]
    assert take.record["random_weights"] is True
    assert "random weights" in take.warnings
    assert "will not join" in take.warnings


def test_each_note_reruns_only_the_stages_that_it_feeds(studio):
    first = studio.render()
    assert first.ran == ["description", "editor text", "anchor", "video text", "video text", "window"]
    assert np.array_equal(studio.render().pixels, first.pixels)
    assert studio.render(finish="raw").ran == []
    assert studio.render(weather={"wind_speed": 9, "severity": 0.85}).ran == ["window"]
    assert studio.render(video_prompt="A blizzard.").ran == ["video text", "window"]
    assert studio.render(seed=1).ran == ["anchor", "window"]
    assert studio.render(note="at dusk").ran == ["editor text", "anchor", "video text", "window"]

    strong = {"density": 10, "particle_size": 10}
    calm = studio.render(finish="look", weather=strong)
    windy = studio.render(finish="look", weather={"wind_speed": 9, **strong})
    assert (calm.ran, windy.ran) == (["video text", "video text", "window"], [])
    assert "falling" not in calm.record["prompts"]["video"]
    assert np.abs(windy.pixels - calm.pixels).max() > 0.02


def test_a_damaged_cache_entry_is_made_again(studio):
    first = studio.render()
    entry = next((studio.folder / "cache").glob("window-*"))
    entry.write_bytes(entry.read_bytes()[:999])
    second = studio.render()
    assert second.ran == ["window"]
    assert np.array_equal(second.pixels, first.pixels)


def test_anchors_are_made_apart_and_an_approved_one_needs_no_editor(studio, tmp_path):
    made = studio.engine.make_anchors(studio.rendering(), tmp_path / "anchors", 2)
    more = studio.engine.make_anchors(studio.rendering(), tmp_path / "anchors", 1)
    files = [Path(file) for file in made["anchors"] + more["anchors"]]
    assert [file.name for file in files] == ["anchor-1.png", "anchor-2.png", "anchor-3.png"]
    assert len({file.read_bytes() for file in files}) == 3
    assert not list((studio.folder / "cache").glob("window-*"))

    unattended = studio.render()
    assert unattended.record["prompts"]["edit"] == made["edit_prompt"]
    approved = studio.render(anchor=str(files[0]), video_prompt=made["video_prompt"], cache="empty")
    assert approved.ran == ["video text", "video text", "window"]
    assert np.array_equal(approved.pixels, unattended.pixels)


def test_an_anchor_of_another_shape_is_refused(studio, tmp_path):
    write_image(tmp_path / "square.png", np.zeros((80, 80, 3)))
    with pytest.raises(WCrafterError, match="not the shape of the footage"):
        studio.render(anchor=str(tmp_path / "square.png"))
    with pytest.raises(WCrafterError, match=r"absent\.png"):
        studio.render(anchor=str(tmp_path / "absent.png"))


def test_without_weather_no_model_runs(studio):
    take = studio.render(weather={"severity": 0, "accumulation": 0})
    assert take.record["stages"] == []
    assert take.record["drift"] == dict.fromkeys(range(1, 6), 0)
    assert np.array_equal(take.pixels, take.footage)


def test_a_ramp_blends_from_the_footage_and_generates_no_clear_frame(studio):
    ramp = {4: 0, 8: 0.8}
    rendering = studio.rendering(
        studio.shot(9), weather={"severity": ramp, "accumulation": ramp}, finish="raw"
    )
    take = studio.run(replace(rendering, layers=True))
    assert take.record["windows"] == ["5-9"]
    assert np.array_equal(take.pixels[:4], take.footage[:4])
    for frame, share in zip(take.frames[4:], (0.25, 0.5, 0.75, 1, 1), strict=True):
        plate, generated = frame.layers["plate"], frame.layers["generated"]
        blend = plate + share * (generated - plate)
        assert np.abs(rendering.footage.colour.to_linear(frame.pixels) - blend).mean() < 1e-4


def test_snow_stays_on_the_ground_when_the_storm_has_passed(studio):
    take = studio.render(weather={"severity": {1: 0.8, 5: 0}})
    change = np.abs(take.pixels - take.footage).mean(axis=3)[-1]
    assert change[:10].max() == 0  # the sky
    assert change[28:38, 66:80].max() == 0  # a wall
    assert change[-15:].mean() > 0.03


def test_a_matte_keeps_the_footages_detail_in_the_generated_light_and_the_layers_add_up(studio):
    rendering = studio.rendering(finish="look")
    matte = np.zeros((72, 96), np.float32)
    matte[:, :48] = 1
    timeline = replace(rendering.passes.timeline, obstacles=lambda _: Obstacles(matte=matte))
    take = studio.run(replace(rendering, passes=replace(rendering.passes, timeline=timeline), layers=True))
    to_linear = rendering.footage.colour.to_linear
    unmatted, matted, plate = (
        to_linear(frames[0]) for frames in (studio.run(rendering).pixels, take.pixels, take.footage)
    )
    generated, kept, sunny = (picture[:16, :48].mean(axis=(0, 1)) for picture in (unmatted, matted, plate))
    assert np.abs(kept - generated).max() < 0.1 * np.abs(sunny - generated).max()
    roughness = np.abs(np.diff(np.log((matted + 1e-4) / (plate + 1e-4)), n=2, axis=0))
    assert np.median(roughness[:, :48]) < 0.05 * np.median(roughness[:, 48:])
    assert np.abs(take.pixels - take.footage)[:, :, 48:].mean() > 0.03
    layers, linear = take.frames[0].layers, rendering.footage.colour.to_linear(take.pixels[0])
    assert np.allclose(layers["plate"] + layers["surface"] + layers["particles"], linear, atol=1e-5)


def test_a_cancel_lands_inside_a_step_and_the_engine_goes_on_as_before(studio):
    expected, reports = studio.render(cache="other"), []
    with watching(diffusers.models.attention.FeedForward, "forward") as layers:

        def cancel(stage, done):
            if stage == "Generating" and done > 0:
                reports.append(len(layers))
                if len(reports) == 3:
                    raise Cancelled

        with pytest.raises(Cancelled):
            studio.render(progress=cancel)
    assert len(layers) == reports[0] + 1  # one block into the second step
    assert np.array_equal(studio.render().pixels, expected.pixels)


KILLED = """
import os, pathlib, sys, torch
from tests.diffusion.studio import Studio
from wcrafter_server.engines.diffusion import DiffusionEngine

def die(stage, done):
    if stage == "Generating" and done > 2 / 4:
        os.kill(os.getpid(), 9)

torch.set_num_threads(1)
studio = Studio(*map(pathlib.Path, sys.argv[1:]), DiffusionEngine())
studio.render(studio.shot(37), progress=die)
"""


def test_killed_in_the_third_window_a_job_resumes_to_the_same_frames(studio):
    studio.use_models("steps = 3", "steps = 2\nwindow = 13\noverlap = 5")
    expected = studio.render(studio.shot(37), cache="other")
    assert len(expected.record["windows"]) == 4
    child = subprocess.run(
        [sys.executable, "-c", KILLED, studio.folder, studio.models], cwd=ROOT, timeout=300
    )
    assert child.returncode == -signal.SIGKILL

    studio.engine = DiffusionEngine()
    resumed = studio.render(studio.shot(37))
    assert resumed.ran == ["window", "window"]
    assert np.array_equal(resumed.pixels, expected.pixels)


def test_memory_does_not_grow_with_length(studio):
    studio.use_models("size = [64, 48]\nsteps = 3", "size = [96, 64]\nsteps = 1\nwindow = 9\noverlap = 1")
    shot = studio.shot(57)
    studio.render(shot, frames=range(1, 10), weather=FEW_PARTICLES)  # loads the models

    def peak_bytes(length):
        rendering = studio.rendering(
            shot, frames=range(1, length + 1), weather=FEW_PARTICLES, cache=str(length)
        )
        tracemalloc.start()
        for _ in studio.engine.render(rendering):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    short, long = peak_bytes(17), peak_bytes(57)
    assert long - short < 0.5 * 40 * 96 * 64 * 3  # half of what keeping the extra frames as bytes would take


def test_cg_reaches_the_anchor_the_control_and_the_finished_frames(studio):
    from diffusers import FluxKontextPipeline

    def with_a_box(rendering):
        cg = red_box(rendering.passes.shot, (-2, 4, 0), (0, 5, 2.5))
        timeline = replace(rendering.passes.timeline, obstacles=lambda _: cg)
        return replace(rendering, passes=replace(rendering.passes, timeline=timeline))

    plain = studio.rendering(weather={"severity": {1: 0, 2: 1}, "accumulation": {1: 0, 2: 1}})
    with watching(FluxKontextPipeline) as calls:
        take = studio.run(with_a_box(plain))
    on_it = np.s_[25:45, 15:35]
    assert is_red(take.pixels[0][on_it]).all()
    assert is_red(np.array(calls[0][1]["image"], float)).mean() > 0.1
    controls = (each.control(1, (96, 72))[on_it].mean() for each in (take.rendering.passes, plain.passes))
    assert np.subtract(*controls) > 0.2
