"""Boxes round single people, animals and vehicles, from DETR."""

import re
from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load_file
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from wcrafter_addon.core.base.arrays import Array

from .tensors import as_array, as_batch, placement, size_with_area
from .weights import DETECTOR

_LEAST_SCORE = 0.5
_COCO_NAMES = {
    "vehicle": ("bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat"),
    "person": ("person",),
    "animal": ("bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe"),
}


@dataclass(frozen=True, eq=False)
class Detection:
    kind: str
    score: float
    box: Array  # left, top, right and bottom, in pixels


class Detector:
    def __init__(self) -> None:
        # The checkpoint asks for timm's ResNet, which needs torchvision. transformers has the same network.
        folder = DETECTOR.folder
        assert folder
        config = DetrConfig.from_pretrained(folder)
        config.backbone_config = ResNetConfig(out_features=["stage4"])
        weights = {_renamed(name): value for name, value in load_file(folder / "model.safetensors").items()}
        self._model = DetrForObjectDetection.from_pretrained(None, config=config, state_dict=weights)
        self._model.to(*placement())
        self._columns = [[config.label2id[name] for name in names] for names in _COCO_NAMES.values()]

    @torch.inference_mode()
    def __call__(self, picture: Array, area_px: int = 960 * 540) -> list[Detection]:
        """The surest first."""
        size = picture.shape[1], picture.shape[0]
        found = self._model(as_batch(picture, size_with_area(size, area_px, 4)))
        chances = as_array(found.logits[0].float().softmax(-1))
        scores = np.stack([chances[:, columns].sum(axis=1) for columns in self._columns], axis=1)
        middles, sides = np.split(as_array(found.pred_boxes[0]), 2, axis=1)
        boxes = np.hstack([middles - sides / 2, middles + sides / 2]).clip(0, 1) * np.tile(size, 2)
        return [
            Detection(list(_COCO_NAMES)[scores[row].argmax()], float(scores[row].max()), boxes[row])
            for row in np.argsort(-scores.max(axis=1))
            if scores[row].max() > _LEAST_SCORE
        ]


def _renamed(name: str) -> str:
    parts = {"conv": "convolution", "bn": "normalization", "0": "convolution", "1": "normalization"}
    name = re.sub(r"model\.(conv|bn)1", lambda at: f"model.embedder.embedder.{parts[at[1]]}", name)
    name = re.sub(r"downsample\.(\d)", lambda at: f"shortcut.{parts[at[1]]}", name)
    name = re.sub(r"layer(\d)\.", lambda at: f"encoder.stages.{int(at[1]) - 1}.layers.", name)
    return re.sub(r"(conv|bn)(\d)", lambda at: f"layer.{int(at[2]) - 1}.{parts[at[1]]}", name)
