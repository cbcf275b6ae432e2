"""A stand-in for the video model's output, whose full-size truth is known."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True)
class StandIn:
    truth: np.ndarray  # the weathered frame at full size, unwarped
    generated: np.ndarray  # warped, reduced and rounded to 8 bits
    snow: np.ndarray  # bool
    replaced: np.ndarray  # bool


def noise(random, size, cell_px, channels=1):
    """Smooth, with about unit variance."""
    cells = random.standard_normal((round(size[1] / cell_px) + 2, round(size[0] / cell_px) + 2, channels))
    return cv2.resize(cells.astype(np.float32), size, interpolation=cv2.INTER_CUBIC)


def stand_in(footage, small, shift_px, seed=0, mean_haze=0.3):
    """Hazy grey light, patches of another texture, opaque snow and flakes, under a smooth warp."""
    random, size = np.random.default_rng(seed), footage.shape[1::-1]
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size))
    low = y / size[1]
    haze = (mean_haze + 0.2 - 0.4 * low)[..., None]
    truth = (0.55 * footage + 0.3 * footage.mean(axis=2, keepdims=True)) * (1 - haze) + haze * (
        0.6,
        0.63,
        0.68,
    )

    replaced = noise(random, size, size[0] / 12) > 1.1
    texture = 0.35 + 0.04 * noise(random, size, size[0] / 250) + 0.05 * noise(random, size, size[0] / 60)
    truth[replaced] = texture[replaced, None]
    snow = (noise(random, size, size[0] / 8) + 0.25 * noise(random, size, size[0] / 60) > 0) & (low > 0.5)
    truth[snow] = (0.86 + 0.015 * noise(random, size, size[0] / 40))[snow, None]
    flakes = (
        cv2.GaussianBlur((random.random(snow.shape) < 5e-4).astype(np.float32), (0, 0), 2)[..., None] * 12
    )
    truth = (truth + (0.95 - truth) * flakes.clip(0, 1)).astype(np.float32)

    # Its length is shift_px everywhere, and its direction turns across the picture.
    angle = random.uniform(0, 2 * np.pi) + 0.8 * noise(random, size, size[0] / 3)
    places = x + shift_px * np.cos(angle), y + shift_px * np.sin(angle)
    warped = cv2.remap(truth, *places, cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)
    generated = np.rint(cv2.resize(warped, small, interpolation=cv2.INTER_AREA).clip(0, 1) * 255) / 255
    return StandIn(truth, generated, snow, replaced & ~snow)


def lanczos(footage, generated):
    return cv2.resize(generated, footage.shape[1::-1], interpolation=cv2.INTER_LANCZOS4)


def detail_added_back(footage, generated):
    reduced = cv2.resize(footage, generated.shape[1::-1], interpolation=cv2.INTER_AREA)
    return lanczos(footage, generated) + footage - lanczos(footage, reduced)


def psnr(picture, truth):
    return float(-10 * np.log10(np.mean((picture.clip(0, 1) - truth) ** 2)))


def fine(picture):
    grey = picture.mean(axis=2)
    return grey - cv2.GaussianBlur(grey, (0, 0), 1.2)


def ground_through_snow(picture, footage, case):
    """The share of the footage's fine detail that is found where the snow is opaque."""
    inside = cv2.erode(case.snow.astype(np.uint8), np.ones((9, 9))) > 0
    ground, error = fine(footage)[inside], fine(picture - case.truth)[inside]
    return float((ground * error).sum() / (ground * ground).sum())


def edge_error(picture, case):
    """The error in fine detail around the scene's strong edges, over that detail itself.

    Losing the edges altogether scores 1. So does a second copy of each, and a misplaced edge scores more.
    """
    detail = fine(case.truth)
    scene = cv2.dilate((case.snow | case.replaced).astype(np.uint8), np.ones((25, 25))) == 0
    strong = scene & (np.abs(detail) > np.percentile(np.abs(detail[scene]), 98))
    around = scene & (cv2.dilate(strong.astype(np.uint8), np.ones((13, 13))) > 0)
    return float((fine(picture - case.truth)[around] ** 2).sum() / (detail[around] ** 2).sum())
