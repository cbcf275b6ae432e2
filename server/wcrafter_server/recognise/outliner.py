"""The outline of what a box holds or of what was clicked on, from SAM 2.1.

It sees a window round the subject at half the size that it was trained at. That costs a fifth as much, and
shows a subject larger than the whole picture at full size would.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from transformers import Sam2Config, Sam2Model

from wcrafter_addon.core.base.arrays import Array

from .tensors import as_array, as_batch, placement
from .weights import OUTLINER

SIDE_PX = 512
_ODDS_PX, _SPECK_PX = SIDE_PX // 4, 6  # the side of what it answers, and an area in that
_CLEAR_OF_A_CLICK = 0.1  # of the picture

Click = tuple[float, float, bool]  # in shares of the picture, and whether it is on the thing


class Outliner:
    def __init__(self) -> None:
        config = Sam2Config.from_pretrained(OUTLINER.folder)
        config.prompt_encoder_config.image_size = SIDE_PX
        config.vision_config.backbone_feature_sizes = [[SIDE_PX // step] * 2 for step in (4, 8, 16)]
        self._model = Sam2Model.from_pretrained(OUTLINER.folder, config=config)
        self._model.vision_encoder.to(*placement())
        self._model.to(placement()[0])

    @torch.inference_mode()
    def look_at(self, picture: Array) -> list[torch.Tensor]:
        device, precision = placement()
        with torch.autocast(device, precision, enabled=precision != torch.float32):
            seen = self._model.get_image_embeddings(as_batch(picture, (SIDE_PX, SIDE_PX)))
        return [level.float() for level in seen]

    @torch.inference_mode()
    def clicked(self, seen: list[torch.Tensor], clicks: Sequence[Click], earlier: Array | None) -> Array:
        """Small log odds of being the thing. Each click corrects the outline that those before it gave."""
        odds = None if earlier is None else cv2.resize(earlier, (_ODDS_PX,) * 2, interpolation=cv2.INTER_AREA)
        held = _deepest(odds, clicks)
        for count, (x, y, is_on) in enumerate(clicks, 1):
            new = self._asked(seen, [*held, *clicks[:count]], odds)
            if odds is None or (is_on and earlier is None):  # it may still grow from a shirt to the woman
                odds = new if odds is None else np.maximum(odds, new)
                continue
            # The network redraws the whole outline, of which only the change at the click was asked for.
            at = int(y * len(odds)), int(x * len(odds))
            if (new[at] > 0) != is_on:
                new = self._asked(seen, [(x, y, True)], None) * (1 if is_on else -1)
            parts = cv2.connectedComponents((((new > 0) == is_on) & ((odds > 0) != is_on)).astype(np.uint8))[
                1
            ]
            changed = cv2.dilate(
                ((parts == parts[at]) & (parts > 0)).astype(np.uint8), np.ones((3, 3), np.uint8)
            )
            odds = np.where(changed, (np.maximum if is_on else np.minimum)(odds, new), odds)
        assert odds is not None
        return _without_specks(odds)

    def _asked(self, seen: list[torch.Tensor], clicks: Sequence[Click], before: Array | None) -> Array:
        device = placement()[0]
        given = torch.tensor(clicks, dtype=torch.float32, device=device)[None, None]
        found = self._model(
            image_embeddings=seen,
            input_points=given[..., :2] * SIDE_PX,
            input_labels=given[..., 2].int(),
            input_masks=None if before is None else torch.from_numpy(before).to(device)[None, None],
            multimask_output=before is None,  # one click may mean the shirt or the woman
        )
        return as_array(found.pred_masks[0, 0, found.iou_scores.argmax()])

    @torch.inference_mode()
    def __call__(self, window: Array, boxes: Array) -> list[Array]:
        """For each of the (n, 4) boxes, the log odds that each pixel of the window is of its subject."""
        size = window.shape[1], window.shape[0]
        prompts = torch.from_numpy(boxes * SIDE_PX / np.tile(size, 2)).float().to(placement()[0])
        found = self._model(
            image_embeddings=self.look_at(window),
            input_boxes=prompts[None],
            multimask_output=False,
        )
        return [cv2.resize(odds, size) for odds in as_array(found.pred_masks[0, :, 0])]


def _without_specks(odds: Array) -> Array:
    """Islands and holes that are tiny, and yet not the thing itself."""
    for sign in (1, -1):
        _, parts, measures, _ = cv2.connectedComponentsWithStats(
            (sign * odds > 0).astype(np.uint8), connectivity=4
        )
        areas = measures[:, cv2.CC_STAT_AREA]
        is_speck = (areas < _SPECK_PX) & (areas < areas[1:].max(initial=0))
        odds = np.where(is_speck[parts] & (parts > 0), -odds, odds)
    return odds


def _deepest(odds: Array | None, clicks: Sequence[Click]) -> list[Click]:
    """A click well inside an earlier outline. Without one, the network forgets that outline."""
    if odds is None:
        return []
    inside, (height, width) = (odds > 0).astype(np.uint8), odds.shape
    for x, y, is_on in clicks:
        if not is_on:
            cv2.circle(inside, (int(x * width), int(y * height)), int(_CLEAR_OF_A_CLICK * width), (0,), -1)
    _, depth, _, (column, row) = cv2.minMaxLoc(cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3))
    return [((column - 0.5) / width, (row - 0.5) / height, True)] if depth else []
