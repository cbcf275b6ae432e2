"""Fit the recognition head: `python -m scripts.fit_head PHOTOS WORK`. WORK keeps the features."""

import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import CLASSES, GROUND, SUBJECT_CLASSES
from wcrafter_server.recognise.classifier import CELLS_A_PATCH, Features, Head
from wcrafter_server.recognise.detector import Detector
from wcrafter_server.recognise.tensors import placement
from wcrafter_server.recognise.weights import HEAD_FILE

from .labelled_photos import NO, SOME_THING, YES, Photo, label_of, photos_in
from .photo_overlays import CutOut, overlaid
from .photo_variants import varied

VARIANTS = {"coco": 3, "stanford": 1, "landscapes": 2}  # beside each photo as it is
PATCHES_OF_A_PHOTO, PATCHES_OF_A_VARIANT = 770, 510
EPOCHS, PHOTOS_A_STEP, LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 8, 8, 2e-3, 0.05, 0.2
SOME_THING_WEIGHT = 0.4  # COCO leaves some ground unlabelled too
SMOOTHING = 0.002  # of each label, shared among all classes: the sets' outlines are rough
SURE_DETECTION = 0.8
MUCH_SKY, LARGE_PERSON = 0.25, 0.04  # of a photo

Example = dict[str, torch.Tensor]  # `features`, and the labels' shares of each cell: `classes` and `hints`
features, detector = cache(Features), cache(Detector)


def examples_of(photo: Photo, people: list[CutOut], work: Path) -> Iterator[Example]:
    """Only the features are kept, so labels can change without computing those again."""
    picture = photo.picture()
    labels = np.dstack([_named_things(photo, work), photo.far(), photo.above_horizon()])
    plain = VARIANTS[photo.collection]
    is_overlaid = photo.collection != "stanford" or np.mean(labels[..., 0] == label_of("sky")) > MUCH_SKY
    for variant in range(1 + plain + bool(is_overlaid)):
        name = f"{photo.collection}-{photo.file.stem}-{variant}"
        dice = np.random.default_rng(zlib.crc32(name.encode()))
        shown, truth = varied(picture, labels, dice) if variant else (picture, labels)
        if variant > plain:
            shown, truth = overlaid(shown, truth, people, dice)
        if not (file := work / f"{name}.safetensors").exists():
            patches = PATCHES_OF_A_VARIANT if variant else PATCHES_OF_A_PHOTO
            save_file({"features": features()(shown, patches).bfloat16().cpu()}, file)
        example = load_file(file)
        cells = [side * CELLS_A_PATCH for side in example["features"].shape[1::-1]]
        yield example | {
            "classes": _shares(truth[..., :1], range(1, SOME_THING + 1), cells)[:, 0],
            "hints": _shares(truth[..., 1:], (NO, YES), cells),
        }


def _shares(truth: Array, labels: Sequence[int], cells: list[int]) -> torch.Tensor:
    """(labels, channels, cells down, cells across): the share of each cell that has each label."""
    marked = torch.from_numpy(np.array([truth == label for label in labels])).permute(0, 3, 1, 2)
    return torch.nn.functional.adaptive_avg_pool2d(marked.float(), cells[::-1])


def _named_things(photo: Photo, work: Path) -> Array:
    """Stanford's one foreground mask is split by the detector's boxes, the smaller over the larger."""
    labels = photo.labels()
    if photo.collection != "stanford":
        return labels
    if not (file := work / f"stanford-{photo.file.stem}.npy").exists():
        named = labels.copy()
        sure = [one for one in detector()(photo.picture(), 640 * 480) if one.score > SURE_DETECTION]
        for one in sorted(sure, key=lambda one: -np.prod(one.box[2:] - one.box[:2])):
            left, top, right, bottom = one.box.round().astype(int)
            box = np.s_[top:bottom, left:right]
            named[box][labels[box] == SOME_THING] = label_of(one.kind)
        np.save(file, named)
    return np.load(file)


def class_loss(log_chances: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    """The sets disagree on paved against soil, so calling either ground earns half the credit."""

    def any_of(*names: str) -> torch.Tensor:
        return log_chances[[CLASSES.index(name) for name in names]].logsumexp(dim=0)

    credit = log_chances.clone()
    for name in GROUND:
        credit[CLASSES.index(name)] = (log_chances[CLASSES.index(name)] + any_of(*GROUND)) / 2
    total = (shares[:-1] * (credit + SMOOTHING * log_chances.mean(dim=0))).sum()
    total += SOME_THING_WEIGHT * (shares[-1] * any_of("structure", *SUBJECT_CLASSES)).sum()
    return -total / _weight(shares)


def hint_loss(odds: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
    credit = torch.nn.functional.logsigmoid(torch.stack([-odds, odds]))
    return -sum(
        (shares[:, hint] * credit[:, hint]).sum() / _weight(shares[:, hint]) for hint in range(len(odds))
    )


def _weight(shares: torch.Tensor) -> torch.Tensor:
    """A photo with a few boxes counts for more than their area, and for less than a whole one."""
    return (shares.sum() * shares[0].numel() + 1).sqrt()


def fitted(examples: list[Example]) -> Head:
    torch.manual_seed(0)
    sample = torch.cat([example["features"].flatten(0, 1)[::20].float() for example in examples])
    head = Head(sample.shape[1])
    head.mean, head.deviation = sample.mean(dim=0), sample.std(dim=0)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=WEIGHT_DECAY)
    steps = EPOCHS * -(-len(examples) // PHOTOS_A_STEP)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, total_steps=steps, pct_start=0.1)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(examples)).split(PHOTOS_A_STEP):
            for example in (examples[index] for index in batch):
                kept = torch.nn.functional.dropout(torch.ones_like(head.mean), DROPOUT)
                with torch.autocast("cpu", torch.bfloat16, enabled=placement()[1] == torch.bfloat16):
                    log_chances, odds = head(torch.lerp(head.mean, example["features"].float(), kept))
                (class_loss(log_chances, example["classes"]) + hint_loss(odds, example["hints"])).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    return head


def cut_outs(photos: list[Photo]) -> list[CutOut]:
    masks = ((photo, photo.labels() == label_of("person")) for photo in photos if photo.collection == "coco")
    return [(photo.picture(), mask.astype(np.uint8)) for photo, mask in masks if mask.mean() > LARGE_PERSON]


def main(folder: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    photos = [photo for photo in photos_in(folder) if not photo.set_aside]
    people = cut_outs(photos)
    head = fitted([example for photo in photos for example in examples_of(photo, people, work)])
    save_file({name: value.half() for name, value in head.state_dict().items()}, HEAD_FILE)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
