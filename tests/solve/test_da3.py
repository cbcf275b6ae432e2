"""Random weights prove the wiring, never the quality; true geometry proves the joining."""

import os
import shutil
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.conftest import ROOT, require
from tests.synthetic import camera_at, paint, trace_depth, true_classes
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.protocol import SolveRequest
from wcrafter_addon.core.shot.depth_maps import DepthMap
from wcrafter_server.media import open_footage, write_image
from wcrafter_server.pipeline.solves import source_key
from wcrafter_server.pipeline.sources import open_source
from wcrafter_server.pipeline.spec import TakeSpec
from wcrafter_server.solve import chosen_solver, solve_shot
from wcrafter_server.solve.clip import Clip
from wcrafter_server.solve.da3 import prediction, solver
from wcrafter_server.solve.da3.ground_check import ground_doubt
from wcrafter_server.solve.da3.joining import Estimate, chunk_ranges, joined
from wcrafter_server.solve.da3.prediction import Prediction
from wcrafter_server.solve.lens import posed

BOXES = [((-4, 8, 0), (-1, 10, 3)), ((2, 22, 0), (5, 25, 6))]
PATHS = {
    "turning": lambda step: camera_at((0.1 * step, 0.3 * step, 1.6), yaw=step, pitch=-5),
    "straight": lambda step: camera_at((0, 0.3 * step, 1.6)),
    "locked off": lambda step: camera_at(),
}


@pytest.mark.parametrize("count", [1, 2, 8, 9, 10, 81, 1000])
@pytest.mark.parametrize("longest", [4, 8, 33])
def test_chunks_cover_the_clip_overlap_and_keep_to_the_budget(count, longest):
    chunks = chunk_ranges(count, longest)
    assert set().union(*chunks) == set(range(count))
    assert max(map(len, chunks)) <= longest
    assert all(len(set(one) & set(other)) >= 2 for one, other in pairwise(chunks))


@pytest.mark.parametrize("path", PATHS)
def test_true_geometry_cut_into_chunks_joins_in_one_scale_and_frame(path):
    cameras, random = [PATHS[path](step) for step in range(40)], np.random.default_rng(0)
    depths = [trace_depth(camera, BOXES) for camera in cameras]

    def in_its_own_frame(chunk):
        turn, scale, shift = (
            Rotation.random(random_state=random).as_matrix(),
            random.uniform(0.1, 9),
            random.normal(size=3),
        )
        turn, scale, shift = (np.eye(3), 1, 0) if chunk[0] == 0 else (turn, scale, shift)
        estimates = []
        for index in chunk:
            camera, depth, conf = cameras[index], depths[index] * scale, np.full((90, 160), 5.0)
            depth[:, :100], conf[:, :100] = depth[:, :100] * random.uniform(0.5, 2), 1  # wrong, and says so
            pose = posed(camera.rotation @ turn.T, scale * turn @ camera.position + shift)
            estimates.append(Estimate(index, replace(camera, world_to_camera=pose), depth, conf, 1 / scale))
        return estimates

    estimates = list(joined(map(in_its_own_frame, chunk_ranges(40, 12))))
    assert [estimate.index for estimate in estimates] == list(range(40))
    for estimate, camera, depth in zip(estimates, cameras, depths, strict=True):
        assert estimate.camera.world_to_camera == pytest.approx(camera.world_to_camera, abs=1e-3)
        np.testing.assert_allclose(estimate.depth[:, 100:], depth[:, 100:], rtol=1e-3)
        assert estimate.metres_per_unit == pytest.approx(1, rel=1e-3)


@pytest.fixture
def footage(tmp_path):
    for step in range(6):
        camera = PATHS["straight"](step / 4).resized((112, 60))
        write_image(tmp_path / f"frames/{step + 1}.png", paint(camera, trace_depth(camera, BOXES)))
    return str(tmp_path / "frames")


def save_random_checkpoint(folder, model_name):
    from tests.tiny_models import save_random_depth_checkpoint  # which needs torch, unlike most tests here

    return save_random_depth_checkpoint(folder, model_name)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    require(find_spec("depth_anything_3"), "the depth-anything-3 package")
    return save_random_checkpoint(tmp_path_factory.mktemp("da3") / "small", "da3-small")


def test_the_real_network_runs_in_chunks(checkpoint, footage, tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_DA3", str(checkpoint))
    monkeypatch.setenv("WCRAFTER_DA3_MEMORY_GB", "0.001")
    assert chosen_solver("auto") == "da3"
    shot = solve_shot(SolveRequest(footage, str(tmp_path / "shot"), solver="da3"))
    assert (shot.report.depth_source, shot.report.findings["chunks"]) == ("da3", 2)
    assert (shot.frames, shot.size, shot.geometry(6).size) == (range(1, 7), (112, 60), (112, 56))
    assert shot.cameras[0].intrinsics[:2, 2] == pytest.approx((56, 30))
    assert "assumed" in shot.report.findings["scale"]
    assert np.isfinite(shot.cloud().points).all()


def test_a_metric_checkpoint_gives_the_scale_and_the_sky(checkpoint, footage, tmp_path, monkeypatch):
    """The metric network's own code, on the small backbone, with its last layers set to a known answer."""
    from depth_anything_3.registry import MODEL_REGISTRY
    from omegaconf import OmegaConf
    from safetensors.torch import load_file, save_file

    from wcrafter_server.solve.da3.stage import write_all

    config = OmegaConf.load(MODEL_REGISTRY["da3metric-large"])
    config.net.update(name="vits", out_layers=[2, 5, 8, 11])
    config.head.update(dim_in=384, features=16, out_channels=[16, 16, 16, 16])
    OmegaConf.save(config, tmp_path / "tiny-metric.yaml")
    monkeypatch.setitem(MODEL_REGISTRY, "tiny-metric", str(tmp_path / "tiny-metric.yaml"))
    # Only this process knows that model.
    here = SimpleNamespace(call=lambda function, arguments, progress, stage: write_all(progress, **arguments))
    monkeypatch.setattr(prediction, "start_network_worker", lambda: nullcontext(here))
    metric = save_random_checkpoint(tmp_path / "metric", "tiny-metric")
    weights = load_file(metric / "model.safetensors")
    for head, value in {"output_conv2": np.log(30), "sky_output_conv2": 0}.items():
        weights[f"model.head.scratch.{head}.2.weight"].zero_()
        weights[f"model.head.scratch.{head}.2.bias"].fill_(value)
    save_file(weights, metric / "model.safetensors")
    monkeypatch.setenv("WCRAFTER_DA3", str(checkpoint))
    monkeypatch.setenv("WCRAFTER_DA3_METRIC", str(metric))
    shot = solve_shot(SolveRequest(footage, str(tmp_path / "shot"), solver="da3", frames="1"))
    geometry = shot.geometry(1)
    focal_px = shot.cameras[0].resized(geometry.size).intrinsics.diagonal()[:2].mean()
    assert shot.report.findings["scale"] == "metric"
    assert np.median(geometry.depth) == pytest.approx(30 * focal_px / 300, rel=0.01)
    assert not geometry.sky.any()  # the picture's blue is overruled


def test_without_weights_auto_falls_back_and_says_why(checkpoint, footage, tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_DA3", str(tmp_path / "nowhere"))
    report = solve_shot(SolveRequest(footage, str(tmp_path / "shot"), frames="1")).report
    assert report.solver == "classical"
    assert "no weights" in report.findings["solver_reason"]
    with pytest.raises(WCrafterError, match="no weights"):
        solve_shot(SolveRequest(footage, str(tmp_path / "other"), solver="da3"))


def test_a_cut_off_checkpoint_is_one_line(checkpoint, footage, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_bytes((checkpoint / "config.json").read_bytes())
    (tmp_path / "model.safetensors").write_bytes(b"cut off")
    monkeypatch.setenv("WCRAFTER_DA3", str(tmp_path))
    with pytest.raises(WCrafterError, match="not a whole Depth Anything 3 checkpoint"):
        solve_shot(SolveRequest(footage, str(tmp_path / "shot")))


def test_other_weights_under_the_same_name_are_another_solve(checkpoint, footage, tmp_path, monkeypatch):
    shutil.copytree(checkpoint, tmp_path / "weights")
    monkeypatch.setenv("WCRAFTER_DA3", str(tmp_path / "weights"))
    source = open_source(TakeSpec(Path(footage), tmp_path / "o.mp4"))
    keys = [source_key(source, unreported) for _ in range(2)]
    with (tmp_path / "weights/model.safetensors").open("r+b") as weights:
        weights.seek(-4, os.SEEK_END)
        weights.write(b"else")
    keys.append(source_key(source, unreported))
    monkeypatch.setenv("WCRAFTER_DA3_METRIC", str(checkpoint))
    assert keys[0] == keys[1]
    assert len({*keys, source_key(source, unreported)}) == 3


STREET = [((-7, 6, 0), (-3, 12, 4)), ((3, 9, 0), (7, 14, 6)), ((-30, 24, 0), (30, 25, 7))]
WALKS = {
    "travelling": [camera_at((0.12 * at, 0.15 * at, 1.6), at / 2, -6, size=(480, 270)) for at in range(16)],
    "panning": [camera_at(yaw=at, pitch=-6, size=(480, 270)) for at in range(16)],
    "locked off": [camera_at(pitch=-6, size=(480, 270))] * 16,
}


def filmed(folder, cameras):
    """With a texture that can be tracked."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(512, 512)).astype(np.float32), (0, 0), 2.5)
    for number, camera in enumerate(cameras, 1):
        depth = trace_depth(camera.resized((960, 540)), STREET)
        x, y, z = np.moveaxis(camera.unproject(np.where(np.isinf(depth), 1, depth)), -1, 0)
        grey = cv2.remap(noise, 20 * (x + z), 20 * (y + z), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        picture = np.where(np.isinf(depth), 0.9, 0.4 + 1.3 * grey * np.exp(-depth / 30)).clip(0, 1)
        small = cv2.resize(picture, camera.size, interpolation=cv2.INTER_AREA)
        write_image(folder / f"{number}.png", np.dstack([small] * 3))
    return str(folder)


def test_random_weights_are_rejected_on_a_travelling_clip(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_DA3", str(checkpoint))
    footage = filmed(
        tmp_path / "frames", [camera.resized((320, 180)) for camera in WALKS["travelling"][:12:2]]
    )
    report = solve_shot(SolveRequest(footage, str(tmp_path / "shot"))).report
    print(report.findings["solver_reason"])
    assert (report.solver, report.depth_source, report.notices[0].code) == (
        "classical",
        "measured",
        "da3_rejected",
    )
    assert "differs from the tracks" in report.findings["solver_reason"]


def test_random_weights_are_rejected_on_a_locked_off_clip(recognition, checkpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("WCRAFTER_DA3", str(checkpoint))
    (picture,) = open_footage(ROOT / "demo/street.mp4").previews((320, 180), range(1, 2))
    for number in (1, 2, 3):
        write_image(tmp_path / f"frames/{number}.png", picture / np.float32(255))
    auto, asked = (
        solve_shot(SolveRequest(str(tmp_path / "frames"), str(tmp_path / name), solver=name)).report
        for name in ("auto", "da3")
    )
    print(auto.findings["solver_reason"])
    assert (auto.solver, auto.findings["motion"]) == ("classical", "locked off")
    assert "its ground is tilted" in auto.findings["solver_reason"]
    assert (asked.solver, asked.notices[0].code) == ("da3", "da3_doubted")


def test_true_ground_passes_and_a_corrugated_one_does_not():
    camera = camera_at(pitch=-10)
    depth = trace_depth(camera, STREET)
    clip = Clip(None, camera.size, 1, 24, lambda _: true_classes(camera, depth))
    doubts = [
        ground_doubt(
            Prediction([camera], lambda _, one=one: DepthMap(one)), clip, [camera], np.array([0, 0, 1])
        )
        for one in (depth, depth * np.exp(np.sin(np.arange(160) / 2)))
    ]
    assert (doubts[0], "off any plane" in doubts[1]) == ("", True)


def worst_slip_px(cameras, depth_at, truth):
    """Of points pinned to the first frame, from where they truly go: the median in the worst frame."""
    depth = trace_depth(truth[0], STREET)
    near = depth < 20
    pinned, true = (
        cameras[0].unproject(np.where(near, depth_at(0), 1))[near],
        truth[0].unproject(np.where(near, depth, 1))[near],
    )
    slips = []
    for index, (camera, true_camera) in enumerate(zip(cameras, truth, strict=True)):
        slips.append(np.linalg.norm(camera.project(pinned)[0] - true_camera.project(true)[0], axis=1))
        # And back from this frame's own depth, which is how cover is laid.
        own = trace_depth(true_camera, STREET)
        there = cameras[0].project(camera.unproject(np.where(own < 20, depth_at(index), 1))[own < 20])[0]
        truly = truth[0].project(true_camera.unproject(np.where(own < 20, own, 1))[own < 20])[0]
        slips.append(np.linalg.norm(there - truly, axis=1))
    return max(map(np.median, slips))


@pytest.mark.parametrize("walk", WALKS)
def test_true_depth_with_jittering_cameras_comes_out_steady(walk, checkpoint, tmp_path, monkeypatch):
    truth, random = WALKS[walk], np.random.default_rng(0)
    turns = Rotation.from_rotvec(
        random.normal(size=(16, 3)) * (1, 1, 0) * 2 / np.sqrt(2) / truth[0].intrinsics[0, 0]
    )
    shaky = [
        replace(camera, world_to_camera=posed(turn @ camera.rotation, camera.position))
        for camera, turn in zip(truth, turns.as_matrix(), strict=True)
    ]
    flicker = random.uniform(0.95, 1.05, 16).astype(np.float32)
    said = Prediction(shaky, lambda at: DepthMap(trace_depth(truth[at], STREET) * flicker[at]), metric=True)
    monkeypatch.setenv("WCRAFTER_DA3", str(checkpoint))
    monkeypatch.setattr(solver, "predict", lambda *_: said)
    shot = solve_shot(SolveRequest(filmed(tmp_path / "frames", truth), str(tmp_path / "shot")))

    before = worst_slip_px(shaky, lambda at: said.map_at(at).depth, truth)
    after = worst_slip_px(shot.cameras, lambda at: shot.geometry(at + 1).depth, truth)
    scales = [
        np.median(shot.geometry(at + 1).depth[200:] / trace_depth(truth[at], STREET)[200:])
        for at in range(16)
    ]
    print(
        f"{walk}: {before:.2f} px to {after:.2f} px; depth within {np.ptp(scales):.2%}", shot.report.findings
    )
    assert (shot.report.solver, shot.report.findings["cameras"]) == ("da3", "tracked")
    assert after < 0.5 < 2 < before
    assert np.ptp(scales) < 0.01
    assert scales[0] == pytest.approx(1, abs=0.05)
