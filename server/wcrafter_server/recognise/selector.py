"""Outlines a thing that was clicked on, and follows it through the shot with SAM 2.1's memory."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel
from transformers.utils import logging

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.progress import Progress

from .handover import Handed, reopened
from .outliner import SIDE_PX, Outliner
from .tensors import as_array, as_batch, placement
from .weights import OUTLINER

# A GPU takes the size that it was trained at. On a CPU that would cost five times as much.
_SIDE_PX = {"cuda": 1024, "cpu": 512}
_REMEMBERED = 16  # frames; the network looks no further back


class Selector:
    def __init__(self) -> None:
        config, side = Sam2VideoConfig.from_pretrained(OUTLINER.folder), _SIDE_PX[placement()[0]]
        config.image_size = config.prompt_encoder_config.image_size = self.side_px = side
        config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [side // 16] * 2
        self._model = Sam2VideoModel.from_pretrained(OUTLINER.folder, config=config).to(placement()[0])

    @torch.inference_mode()
    def follow(self, pictures: Iterable[Array], odds: Array) -> Iterator[Array]:
        """Small maps of the log odds that a pixel is of the thing, given those of the first picture."""
        device, precision = placement()
        session = Sam2VideoInferenceSession(
            inference_device=device, inference_state_device=device, dtype=torch.float32
        )
        thing, inside = session.obj_id_to_idx(1), cv2.resize(odds, (self.side_px,) * 2) > 0
        session.add_mask_inputs(thing, 0, torch.from_numpy(inside)[None, None])
        session.obj_with_new_inputs = [1]
        for index, picture in enumerate(pictures):
            with torch.autocast(device, precision, enabled=precision != torch.float32):
                found = self._model(session, index, as_batch(picture, (self.side_px,) * 2))
            del session.processed_frames[index]
            session.output_dict_per_obj[thing]["non_cond_frame_outputs"].pop(index - _REMEMBERED, None)
            yield as_array(found.pred_masks[0, 0]) if index else odds


logging.set_verbosity_error()
logging.disable_progress_bar()
_selector, _outliner = cache(Selector), cache(Outliner)
_last_seen: dict[object, Any] = {}  # looking at a frame costs ten times what a click on it does


def outline(
    progress: Progress,
    footage: Handed,
    frames: str,
    folder: str,
    fingerprint: str,
    clicks: list[tuple[float, float, bool]],
) -> None:
    """Of one frame. Odds that are in the folder already are what the clicks correct."""
    (number,), key = parse_frames(frames), (*footage.values(), frames, fingerprint)
    if key not in _last_seen:
        progress("Looking at the frame", 0)
        opened = reopened(footage)
        _last_seen.clear()
        _last_seen[key] = _outliner().look_at(next(opened.previews((SIDE_PX, SIDE_PX), [number])))
    file = Path(folder, f"{number}.npy")
    np.save(file, _outliner().clicked(_last_seen[key], clicks, np.load(file) if file.exists() else None))


def follow(progress: Progress, footage: Handed, frames: str, folder: str, frame: int) -> None:
    """From the frame whose odds are in the folder to the last, and then from it to the first."""
    opened = reopened(footage)
    selector, numbers, work = _selector(), parse_frames(frames), Path(folder)
    for number, picture in zip(numbers, opened.previews((selector.side_px,) * 2, numbers), strict=True):
        progress("Reading the footage", numbers.index(number) / len(numbers))
        # Kept as files, since a movie cannot be read backwards.
        cv2.imencode(".jpg", picture)[1].tofile(work / f"{number}.jpg")
    done, given = 0, np.load(work / f"{frame}.npy")
    for run in (range(frame, numbers.stop), range(frame, numbers.start - 1, -1)):
        pictures = (
            cv2.imdecode(np.fromfile(work / f"{number}.jpg", np.uint8), cv2.IMREAD_COLOR) for number in run
        )
        for number, odds in zip(run, selector.follow(pictures, given), strict=True) if run[1:] else ():
            progress("Following", (done := done + 1) / (len(numbers) + 1))
            np.save(work / f"{number}.npy", odds)
