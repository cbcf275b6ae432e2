"""Recognition's figures: `python -m benchmarks.recognition photos|camvid|steadiness|speed`.

Beside each accuracy stands the classifier alone, without edges, the sky's matte or the subjects' outlines.
"""

import argparse
import resource
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from scripts.labelled_photos import SOME_THING, label_of, photos_in
from wcrafter_addon.core.base.progress import unreported
from wcrafter_addon.core.shot.classes import CLASSES, GROUND, SUBJECT_CLASSES
from wcrafter_server.base.flow import flow_size
from wcrafter_server.base.images import resize
from wcrafter_server.media import open_footage
from wcrafter_server.recognise.handover import handed_over
from wcrafter_server.recognise.recogniser import MATTE_PIXELS, Recogniser
from wcrafter_server.recognise.spans import spans
from wcrafter_server.recognise.stage import write_all

GROUPS = {"sky": ("sky",), "ground": GROUND, "water": ("water",), "person": ("person",)}
# Paved and soil get the same cover, so a change between them is no change of weather.
MERGED = np.array([CLASSES.index("paved" if name in GROUND else name) for name in CLASSES])


def confusion(truth, found):
    """Rows are labels, and columns the classes found, both counted from 1."""
    found = cv2.resize(found.astype(np.uint8), truth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    side = SOME_THING + 1
    return np.bincount(truth.ravel().astype(int) * side + found.ravel() + 1, minlength=side**2).reshape(
        side, side
    )


def iou(counts, names):
    ids = [label_of(name) for name in names]
    both = counts[np.ix_(ids, ids)].sum()
    return both / (counts[ids].sum() + counts[1:, ids].sum() - both)


def taken_for_ground(counts):
    things = counts[[*map(label_of, SUBJECT_CLASSES), SOME_THING]]
    return things[:, [label_of(name) for name in GROUND]].sum() / things.sum()


def photos(shared):
    """People are scored on COCO alone, since Stanford does not tell them from other things."""
    recogniser, counts = Recogniser(), {}
    classify, last = recogniser._classifier, {}
    recogniser._classifier = lambda picture: last.setdefault("seen", classify(picture))
    for photo in photos_in(shared / "photos"):
        if photo.set_aside and photo.collection != "landscapes":
            picture, truth = photo.picture(), photo.labels()
            if photo.collection == "coco":  # what it leaves unlabelled may be anything
                truth[truth == SOME_THING] = 0
            (classes,) = recogniser([picture], 24)
            alone = resize(last.pop("seen")[0], classes.size).argmax(axis=0)
            for method, found in (("whole", classes.labels()), ("classifier alone", alone)):
                key = method, photo.collection
                counts[key] = counts.get(key, 0) + confusion(truth, found)
    for method in ("whole", "classifier alone"):
        coco, both = counts[method, "coco"], counts[method, "coco"] + counts[method, "stanford"]
        scores = (
            f"{name} {iou(coco if name == 'person' else both, names):.3f}" for name, names in GROUPS.items()
        )
        print(f"{method}:", *scores, f"things taken for ground {taken_for_ground(both):.1%}")


def camvid(shared):
    folder = shared / "footage/camvid_drive"
    footage, labels = open_footage(folder / "images"), sorted((folder / "labels").iterdir())
    found = Recogniser()(footage.previews(footage.size), 15)
    counts = sum(
        confusion(cv2.imread(str(file), 0), each.labels()) for file, each in zip(labels, found, strict=True)
    )
    print(*(f"{name} {iou(counts, GROUPS[name]):.3f}" for name in ("sky", "ground", "person")), end=" ")
    print(f"people and vehicles taken for ground {taken_for_ground(counts):.1%}")


def steadiness(shared, clips):
    recogniser = Recogniser()
    print(f"{'clip':<16}{'changes a frame':>16}{'16-27 alone':>13}{'with grain':>12}")
    for clip in clips:
        footage = open_footage(shared / f"footage/clips/{clip}.mp4")
        pictures = list(footage.previews(flow_size(footage.size, MATTE_PIXELS), range(1, 49)))
        dice = np.random.default_rng(0)
        grainy = [
            (each + dice.normal(0, 4, each.shape)).round().clip(0, 255).astype(np.uint8) for each in pictures
        ]
        whole, part, noisy = (
            [each.labels().astype(np.uint8) for each in recogniser(some, float(footage.fps))]
            for some in (pictures, pictures[15:27], grainy)
        )
        alike = [
            np.mean(MERGED[np.array(one)] == MERGED[np.array(other)])
            for one, other in ((whole[15:27], part), (whole, noisy))
        ]
        print(f"{clip:<16}{changes(pictures, whole):>16.2%}{alike[0]:>13.1%}{alike[1]:>12.1%}", flush=True)


def changes(pictures, labels):
    """The share of still surfaces whose class differs from that of the same place in the frame before."""
    steps, shares = [step for span in spans(pictures, 24, lambda _: False) for step in span.forwards], []
    things = [CLASSES.index(name) for name in SUBJECT_CLASSES]
    for step, (before, after) in zip(steps, pairwise(labels), strict=True):
        size = after.shape[::-1]
        places = cv2.resize(step.shift, size) * (size[0] / step.shift.shape[1]) + np.dstack(
            np.meshgrid(*map(np.arange, size))
        )
        before = cv2.remap(before, places.astype(np.float32), None, cv2.INTER_NEAREST)
        still = (cv2.resize(step.trust, size) > 0.5) & ~np.isin(before, things) & ~np.isin(after, things)
        shares.append(np.mean(before[still] != after[still]))
    return np.mean(shares)


def speed(shared, clips):
    with tempfile.TemporaryDirectory() as folder:
        for clip, count in [(clips[0], 1), *((clip, 48) for clip in clips)]:
            footage, start = open_footage(shared / f"footage/clips/{clip}.mp4"), time.perf_counter()
            write_all(unreported, handed_over(footage), f"1-{count}", folder, bars=[])
            seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            name = clip if count > 1 else "loading, and one frame"
            print(f"{name}: {seconds / count:.2f} s a frame, peak {peak / 1e6:.2f} GB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["photos", "camvid", "steadiness", "speed"])
    parser.add_argument("clips", nargs="*", default=["dog_walker", "night_street", "sunset_shore"])
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    arguments = parser.parse_args()
    if arguments.what in ("photos", "camvid"):
        globals()[arguments.what](arguments.shared)
    else:
        globals()[arguments.what](arguments.shared, arguments.clips)


if __name__ == "__main__":
    main()
