"""What one other frame says of a keyframe's pixels.

That frame is first warped by the depth known so far, starting from the ground. Optical flow then has only the
remainder to find, and where it finds nothing, as on bare asphalt, the ground stays.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera

from ..imaging import blur, colour_distance, inside, matches, pixel_grid, sample
from ..lens import triangulate
from .tracks import Tracks
from .views import View

FLOW_ERROR_PX = 0.25


@dataclass(frozen=True)
class Match:
    """What one other frame says of each pixel. The last three are inf where it cannot say."""

    nearness: Array
    information: Array  # 1 / variance
    stray: Array
    tracked_stray: Array
    floor_misfit: Array


class Texture:
    """How much a picture's detail can say about a match."""

    def __init__(self, picture: Array) -> None:
        self._picture = picture
        self._soft = cv2.GaussianBlur(picture, (0, 0), 0.8)
        grey = cv2.cvtColor(self._soft, cv2.COLOR_RGB2GRAY).astype(np.float32)
        right, down = (cv2.Sobel(grey, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        self._tensor = [blur(product, 5) for product in (right * right, right * down, down * down)]
        energy = np.maximum(self._tensor[0] + self._tensor[2], 0)
        self._contrast = 12 + 1.5 * np.sqrt(energy)
        self.amount = energy / (energy + 9)

    def exposed_alike(self, other: Array) -> Array:
        ratio = np.median((self._picture[::8, ::8, 1] + 1.0) / (other[::8, ::8, 1] + 1.0))
        return cv2.convertScaleAbs(other, alpha=float(ratio))

    def misfit(self, other: Array) -> Array:
        return blur(colour_distance(self._soft, cv2.GaussianBlur(other, (0, 0), 0.8)), 3) / self._contrast

    def across(self, other: Camera, view: View) -> Array:
        """From 0 to 1: the detail across the epipolar lines, since an edge along one slides unseen."""
        shift = view.camera.to_camera(other.position).tolist()
        x, y = shift[0] - view.rays[..., 0] * shift[2], shift[1] - view.rays[..., 1] * shift[2]
        xx, xy, yy = self._tensor
        energy = np.maximum(xx * x * x + 2 * xy * x * y + yy * y * y, 0) / (x * x + y * y + 1e-20)
        return (energy / (energy + 4 + 0.1 * (xx + yy))) ** 2


def match(
    view: View, other: View, tracks: Tracks, texture: Texture, guess: Array, floor: Array, fine: bool
) -> Match:
    expected = view.seen_from(other.camera, guess)
    warped, visible = texture.exposed_alike(sample(other.picture, expected)), inside(expected)
    np.copyto(warped, view.picture, where=~visible[..., None])
    remainder = matches(view.picture, warped, fine)
    seen = sample(expected, remainder)
    trust = np.exp(-((texture.misfit(sample(warped, remainder)) / 0.45) ** 2)) * (inside(seen) & visible)
    nearness, reach_px, stray = _triangulated(view, other, pixel_grid(floor.shape), seen, floor)
    information = trust * texture.across(other.camera, view) * (reach_px / FLOW_ERROR_PX) ** 2
    information /= 1 + np.square(stray * stray)

    here, there = tracks.pairs(view.index, other.index)
    at = tuple(here[:, ::-1].astype(int).T)
    tracked_stray = np.full_like(floor, np.inf)
    tracked_stray[at] = _triangulated(view, other, here, there, floor[at])[2]

    on_floor = view.seen_from(other.camera, floor)
    misfit = texture.misfit(texture.exposed_alike(sample(other.picture, on_floor)))
    return Match(
        nearness,
        information,
        np.where(visible & ((floor > 0) | (trust * texture.amount > 0.5)), stray, np.inf),
        tracked_stray,
        np.where(inside(on_floor), misfit, np.inf),
    )


def _triangulated(
    view: View, other: View, pixels: Array, seen: Array, floor: Array
) -> tuple[Array, Array, Array]:
    """Inverse depth, its worth in pixels, and how far each point strays from a still one (over 1: moving).

    Still things keep to their epipolar line, and are neither under the ground nor behind the camera.
    """
    nearness, reach_px, off_line_px = triangulate(view.camera, other.camera, pixels, seen)
    under_px = (0.75 * floor - nearness) * reach_px
    tolerance_px = 0.7 + 0.04 * np.abs(nearness) * reach_px
    return nearness, reach_px, np.minimum(np.maximum(off_line_px, under_px) / tolerance_px, 100)
