"""Recognition and depth give on a GPU what they give on a CPU: real architectures, random weights."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
import torch
import transformers

from tests.conftest import ROOT
from tests.tiny_models import save_random_depth_checkpoint
from wcrafter_server.media import open_footage
from wcrafter_server.recognise import detector, selector, tensors, weights
from wcrafter_server.recognise.classifier import Classifier
from wcrafter_server.recognise.outliner import Outliner


@contextmanager
def on_the_cpu():
    """In float32."""
    tensors.placement.cache_clear()
    with (
        mock.patch("torch.cuda.is_available", lambda: False),
        mock.patch("torch.cpu.get_capabilities", dict),
    ):
        yield
    tensors.placement.cache_clear()


@pytest.fixture(scope="module")
def pictures():
    return np.stack(list(open_footage(ROOT / "demo/street.mp4").previews((504, 280), range(1, 5))))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a model where recognition looks for its checkpoint."""
    torch.manual_seed(0)
    monkeypatch.setattr(weights.Checkpoint, "folder", tmp_path)
    return lambda model: model.save_pretrained(tmp_path)


def on_both(work):
    with on_the_cpu():
        expected = work()
    torch.cuda.reset_peak_memory_stats()
    found = work()
    assert torch.cuda.max_memory_allocated() > 50e6
    return found, expected


def test_classes(install, pictures):
    install(transformers.Dinov2Model(transformers.Dinov2Config(image_size=518)))
    (chances, _), (expected, _) = on_both(lambda: Classifier()(pictures[0]))
    assert np.abs(chances - expected).mean() < 0.1 * expected.std()


def test_boxes(install, pictures, monkeypatch):
    names = [name for kind in detector._COCO_NAMES.values() for name in kind]
    config = transformers.DetrConfig(
        backbone_config=transformers.ResNetConfig(out_features=["stage4"]),
        id2label=dict(enumerate(names)),
        label2id={name: index for index, name in enumerate(names)},
    )
    install(transformers.DetrForObjectDetection(config))
    monkeypatch.setattr(detector, "_LEAST_SCORE", 0)
    found, expected = on_both(lambda: np.array([each.box for each in detector.Detector()(pictures[0])]))
    assert found.shape == (config.num_queries, 4)
    assert found.mean(axis=0) == pytest.approx(expected.mean(axis=0), abs=2)


def test_outlines(install, pictures):
    install(transformers.Sam2Model(transformers.Sam2Config()))
    (odds,), (expected,) = on_both(lambda: Outliner()(pictures[0], np.array([[100.0, 80, 300, 250]])))
    assert np.corrcoef(odds.ravel(), expected.ravel())[0, 1] > 0.99


def test_following_a_click(install, pictures, monkeypatch):
    install(transformers.Sam2VideoModel(transformers.Sam2VideoConfig()))
    monkeypatch.setitem(selector._SIDE_PX, "cpu", 1024)
    odds = np.pad(np.ones((56, 56), np.float32), 100, constant_values=-1)
    found, expected = on_both(lambda: list(selector.Selector().follow(pictures[:2], odds)))
    assert np.shape(found) == (2, 256, 256)
    assert np.abs(np.subtract(found, expected)).mean() < 0.1 * np.abs(expected).mean()


def test_depth_and_cameras(pictures, tmp_path):
    from wcrafter_server.solve.da3.network import Network

    checkpoint = save_random_depth_checkpoint(tmp_path / "base", "da3-base")
    for found, expected in zip(
        *on_both(lambda: Network(checkpoint, None).estimate(range(4), pictures)), strict=True
    ):
        np.testing.assert_allclose(found.depth, expected.depth, rtol=0.02)
        assert found.camera.world_to_camera == pytest.approx(expected.camera.world_to_camera, abs=0.05)
