"""The frame's subjects, each in a window of its own, and the shade that they keep from the ground."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import find_objects

from wcrafter_addon.core.base.arrays import Array, resize_nearest, smoothstep
from wcrafter_addon.core.shot.subjects import USUAL_BREADTH_M

from ...base.images import blur, ease, resize, shifted, size_of
from .scene import Scene

_MARGIN_M = 1.2  # around the outline, for its shade and its spray
_LEAST_PIXELS, _FAINTEST_MATTE = 12, 0.1
# By class: how far up it shades the ground, how widely (both in metres), and how deeply.
_SHADES = {
    "vehicle": ((0.5, 0.12, 3.0), (1.0, 0.5, 0.9)),
    "person": ((0.08, 0.04, 2.2), (0.16, 0.24, 1.9)),
    "animal": ((0.06, 0.035, 2.0), (0.2, 0.2, 1.0), (0.9, 0.25, 1.25)),
}
_LEAST_SIDE_ON = {"vehicle": 0.45, "person": 0.3, "animal": 0.5}
_LEAST_FORESHORTENING = 0.3
_SHADE_DROP, _HIDDEN_FROM_ABOVE = 0.4, 0.5  # of its reach; and the share of the shade that it hides itself
_STANDING, _SEEN_FROM_ABOVE = (1.3, 2), (0.5, 0.8)  # of height over width, and of the dip
_SOLE_M, _IMAGE_BLUR_M = 0.03, (0.018, 0.05)  # the second is across and down
_NEAR_THE_GROUND_M = (1.2, 0.5)  # of the lowest part seen, when the feet are not


@dataclass(frozen=True)
class Figure:
    id: int
    kind: str
    window: tuple[slice, slice]  # of the fine maps
    matte: Array  # in that window
    px_per_m: float  # by its own size, since a solve's scale may be assumed
    dip: float  # the sine of the angle at which its feet are looked down on
    top_dip: float  # the same at its top
    feet_row: int  # of the fine maps: just under its lowest part
    grounded: float  # from 0 to 1: how surely that part is on the ground

    @property
    def over_feet_m(self) -> Array:
        """(rows, 1): how far up the picture from its lowest part."""
        rows = np.arange(self.window[0].start, self.window[0].stop, dtype=np.float32)
        return (self.feet_row - rows).clip(0)[:, None] / self.px_per_m

    @property
    def shows_its_feet(self) -> bool:
        return not self.matte[-1].any()

    @property
    def side_on(self) -> float:
        """The share of its extent up the picture that is height. From overhead, most is length."""
        return max((1 - self.dip) ** 2, _LEAST_SIDE_ON[self.kind])

    def below(self, height_m: float) -> Array:
        """Its matte, fading out above that height."""
        return self.matte * np.exp(-np.square(self.over_feet_m * (self.side_on / height_m)))

    def spread(self, image: Array, across_m: float, down_m: float) -> Array:
        side = max(size_of(image)) / self.px_per_m
        return blur(image, across_m / side, down_m / side)

    def moved(self, image: Array, down_m: float) -> Array:
        return shifted(image, 0, -down_m * self.px_per_m)


def figures_in(scene: Scene) -> list[Figure]:
    classes = scene.frame.classes
    if not scene.coarse_subjects.any():
        return []
    alpha = resize(classes.subject_alpha, scene.fine)
    slots = resize_nearest(classes.stored["subject_slots"], scene.fine) * (alpha > _FAINTEST_MATTE)
    boxes = find_objects(slots, len(classes.subjects))
    found = (
        _figure(scene, subject, box, slots == slot, alpha)
        for slot, (subject, box) in enumerate(zip(classes.subjects, boxes, strict=True), 1)
        if box
    )
    return [figure for figure in found if figure]


def _figure(
    scene: Scene, subject: tuple[int, str], box: tuple[slice, slice], own: Array, alpha: Array
) -> Figure | None:
    (number, kind), (rows, columns) = subject, box
    area = float((own[box] * alpha[box]).sum())
    if area < _LEAST_PIXELS:
        return None
    px_per_m = area / max(own[box].shape) / USUAL_BREADTH_M[kind]
    margin = round(_MARGIN_M * px_per_m) + 2
    down, across = (
        slice(max(span.start - margin, 0), min(span.stop + margin, end))
        for span, end in zip(box, own.shape, strict=True)
    )
    scale = scene.coarse[0] / scene.fine[0]
    foot = int((rows.stop - 1) * scale), int((columns.start + columns.stop - 1) / 2 * scale)
    foot = min(foot[0], scene.coarse[1] - 1), foot[1]
    dip = float(scene.dip[foot])
    gap_m = scene.eye[2, 0, 0] + scene.rays[2][foot] / scene.subject_nearness[foot]
    grounded = ease(*_NEAR_THE_GROUND_M, gap_m) if rows.stop >= len(own) else 1.0
    if kind == "person":  # with their legs drawn up, they may be in the air
        tall, wide = own[box].shape
        grounded *= max(ease(*_STANDING, tall / wide), ease(*_SEEN_FROM_ABOVE, dip))
    matte = alpha[down, across] * own[down, across]
    top_dip = float(scene.dip[int(rows.start * scale), foot[1]])
    return Figure(number, kind, (down, across), matte, px_per_m, dip, top_dip, rows.stop, grounded)


def contact_shade(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size: the share of the sky's light that reaches the ground past the subjects."""
    hidden = np.zeros(scene.fine[::-1], np.float32)
    for figure in figures:
        flat, shown = max(figure.dip, _LEAST_FORESHORTENING), 1 - _HIDDEN_FROM_ABOVE * figure.dip
        shades = _SHADES[figure.kind]  # the close ones belong at its feet, and elsewhere are a halo
        for reach_m, spread_m, depth in shades if figure.shows_its_feet else shades[-1:]:
            shade = figure.spread(figure.below(reach_m), spread_m, spread_m * flat)
            # What is higher up shades the ground below it, and not the ground that is seen behind it.
            shade = figure.moved(shade, _SHADE_DROP * reach_m * figure.side_on)
            hidden[figure.window] += shade * (depth * figure.grounded * shown)
    return np.exp(-hidden)


def walkers_images(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size: their mattes, turned over about the feet. Mirrored rays miss thin legs."""
    images = np.zeros(scene.fine[::-1], np.float32)
    for figure in figures:
        if figure.kind != "vehicle":
            sole_px = _SOLE_M * figure.px_per_m
            feet_px = figure.feet_row - figure.window[0].start - sole_px
            turned = shifted(figure.matte[::-1].copy(), 0, len(figure.matte) - 2 * feet_px)
            below_m = (np.arange(len(turned), dtype=np.float32)[:, None] - feet_px) / figure.px_per_m
            fading = smoothstep(_MARGIN_M, 0, below_m) ** 0.5 * (figure.grounded * (1 - figure.dip**2))
            images[figure.window] += figure.spread(turned, *_IMAGE_BLUR_M) * fading
    return np.minimum(images, 1)
