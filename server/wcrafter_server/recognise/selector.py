"""Follows a thing that was clicked on through the shot, with SAM 2.1's memory."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import torch
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel
from transformers.utils import logging

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.frames import parse_frames
from wcrafter_addon.core.base.progress import Progress

from ..media import open_footage
from .tensors import as_array, as_batch, placement
from .weights import OUTLINER

# A GPU takes the size that it was trained at. On a CPU that would cost five times as much.
_SIDE_PX = {"cuda": 1024, "cpu": 512}
_REMEMBERED = 16  # frames; the network looks no further back

Click = tuple[float, float, bool]  # in shares of the picture, and whether it is on the thing


class Selector:
    def __init__(self) -> None:
        config, side = Sam2VideoConfig.from_pretrained(OUTLINER.folder), _SIDE_PX[placement()[0]]
        config.image_size = config.prompt_encoder_config.image_size = self.side_px = side
        config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
        config.memory_attention_rope_feat_sizes = [side // 16] * 2
        self._model = Sam2VideoModel.from_pretrained(OUTLINER.folder, config=config).to(placement()[0])

    @torch.inference_mode()
    def follow(self, pictures: Iterable[Array], clicks: Sequence[Click]) -> Iterator[Array]:
        """Small maps of the log odds that a pixel is of the thing. The clicks are on the first picture."""
        device, precision = placement()
        session = Sam2VideoInferenceSession(
            inference_device=device, inference_state_device=device, dtype=torch.float32
        )
        given = torch.tensor(clicks, dtype=torch.float32)[None, None]
        thing = session.obj_id_to_idx(1)
        session.add_point_inputs(
            thing, 0, {"point_coords": given[..., :2] * self.side_px, "point_labels": given[..., 2].int()}
        )
        session.obj_with_new_inputs = [1]
        for index, picture in enumerate(pictures):
            with torch.autocast(device, precision, enabled=precision != torch.float32):
                found = self._model(session, index, as_batch(picture, (self.side_px,) * 2))
            del session.processed_frames[index]
            session.output_dict_per_obj[thing]["non_cond_frame_outputs"].pop(index - _REMEMBERED, None)
            yield as_array(found.pred_masks[0, 0])


_loaded = cache(Selector)


def write_all(
    progress: Progress,
    footage: str,
    fps: str,
    colour_space: str | None,
    frames: str,
    folder: str,
    frame: int,
    clicks: list[Click],
) -> None:
    """From the clicked frame to the last, and then from it to the first."""
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    opened = open_footage(Path(footage), fps=Fraction(fps), colour_space=colour_space)
    selector, numbers, work = _loaded(), parse_frames(frames), Path(folder)
    for number, picture in zip(numbers, opened.previews((selector.side_px,) * 2, numbers), strict=True):
        progress("Reading the footage", numbers.index(number) / len(numbers))
        cv2.imencode(".jpg", picture)[1].tofile(
            work / f"{number}.jpg"
        )  # since a movie cannot be read backwards
    done = 0
    for run in (range(frame, numbers.stop), range(frame, numbers.start - 1, -1)):
        pictures = (
            cv2.imdecode(np.fromfile(work / f"{number}.jpg", np.uint8), cv2.IMREAD_COLOR) for number in run
        )
        for number, odds in zip(run, selector.follow(pictures, clicks), strict=True):
            progress("Following", (done := done + 1) / (len(numbers) + 1))
            np.save(work / f"{number}.npy", odds.astype(np.float16))
