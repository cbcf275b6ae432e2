"""What one other frame says of a keyframe's pixels.

That frame is first warped by the depth known so far, starting from the ground. Optical flow then has only the
remainder to find, and where it finds nothing, as on bare asphalt, the ground stays.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.camera import Camera

from ...base.flow import colour_distance, inside, look_up, matches, pixel_centres
from ..lens import triangulate
from .views import View

FLOW_ERROR_PX = 0.25


@dataclass(frozen=True)
class Match:
    """What one other frame says of each pixel."""

    nearness: Array
    information: Array  # 1 / variance


class Texture:
    """How much a picture's detail can say about a match."""

    def __init__(self, picture: Array) -> None:
        self._picture = picture
        self._soft = cv2.GaussianBlur(picture, (0, 0), 0.8)
        grey = cv2.cvtColor(self._soft, cv2.COLOR_RGB2GRAY).astype(np.float32)
        right, down = (cv2.Sobel(grey, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        self._tensor = [cv2.blur(product, (5, 5)) for product in (right * right, right * down, down * down)]
        energy = np.maximum(self._tensor[0] + self._tensor[2], 0)
        self._contrast = 12 + 1.5 * np.sqrt(energy)

    def exposed_alike(self, other: Array) -> Array:
        ratio = np.median((self._picture[::8, ::8, 1] + 1.0) / (other[::8, ::8, 1] + 1.0))
        return cv2.convertScaleAbs(other, alpha=float(ratio))

    def misfit(self, other: Array) -> Array:
        return (
            cv2.blur(colour_distance(self._soft, cv2.GaussianBlur(other, (0, 0), 0.8)), (3, 3))
            / self._contrast
        )

    def across(self, other: Camera, view: View) -> Array:
        """From 0 to 1: the detail across the epipolar lines, since an edge along one slides unseen."""
        shift = view.camera.to_camera(other.position).tolist()
        x, y = shift[0] - view.rays[..., 0] * shift[2], shift[1] - view.rays[..., 1] * shift[2]
        xx, xy, yy = self._tensor
        energy = np.maximum(xx * x * x + 2 * xy * x * y + yy * y * y, 0) / (x * x + y * y + 1e-20)
        return (energy / (energy + 4 + 0.1 * (xx + yy))) ** 2


def match(view: View, other: View, texture: Texture, guess: Array, floor: Array, fine: bool) -> Match:
    expected = view.seen_from(other.camera, guess)
    warped, visible = texture.exposed_alike(look_up(other.picture, expected)), inside(expected)
    np.copyto(warped, view.picture, where=~visible[..., None])
    remainder = matches(view.picture, warped, fine)
    seen = look_up(expected, remainder)
    trust = np.exp(-((texture.misfit(look_up(warped, remainder)) / 0.45) ** 2)) * (inside(seen) & visible)
    nearness, reach_px, off_line_px = triangulate(view.camera, other.camera, pixel_centres(floor.shape), seen)
    # Still things keep to their epipolar line, and are neither under the ground nor behind the camera.
    under_px = (0.75 * floor - nearness) * reach_px
    stray = np.minimum(np.maximum(off_line_px, under_px) / (0.7 + 0.04 * np.abs(nearness) * reach_px), 100)
    information = trust * texture.across(other.camera, view) * (reach_px / FLOW_ERROR_PX) ** 2
    return Match(nearness, information / (1 + np.square(stray * stray)))
