"""The outline of what a box holds, from SAM 2.1.

It sees a window round the subject at half the size that it was trained at. That costs a fifth as much, and
shows a subject larger than the whole picture at full size would.
"""

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from wcrafter_addon.core.base.arrays import Array

from .tensors import as_array, as_batch, placement
from .weights import OUTLINER

SIDE_PX = 512


class Outliner:
    def __init__(self) -> None:
        config = Sam2Config.from_pretrained(OUTLINER.folder)
        config.prompt_encoder_config.image_size = SIDE_PX
        config.vision_config.backbone_feature_sizes = [[SIDE_PX // step] * 2 for step in (4, 8, 16)]
        self._model = Sam2Model.from_pretrained(OUTLINER.folder, config=config)
        self._model.vision_encoder.to(*placement())
        self._model.to(placement()[0])

    @torch.inference_mode()
    def __call__(self, window: Array, boxes: Array) -> list[Array]:
        """For each of the (n, 4) boxes, the log odds that each pixel of the window is of its subject."""
        size = window.shape[1], window.shape[0]
        device, precision = placement()
        with torch.autocast(device, precision, enabled=precision != torch.float32):
            seen = self._model.get_image_embeddings(as_batch(window, (SIDE_PX, SIDE_PX)))
        prompts = torch.from_numpy(boxes * SIDE_PX / np.tile(size, 2)).float().to(device)
        found = self._model(
            image_embeddings=[level.float() for level in seen],
            input_boxes=prompts[None],
            multimask_output=False,
        )
        return [cv2.resize(odds, size) for odds in as_array(found.pred_masks[0, :, 0])]
