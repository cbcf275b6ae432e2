"""The artist's own sky: a picture that is wrapped round the world in place of the generated cloud."""

from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within
from wcrafter_addon.core.base.digests import stamp
from wcrafter_addon.core.base.errors import WCrafterError

from ..base.images import each_plane, luminance, resize, size_of, to_planes
from .images import load_image
from .pixels import as_float, split_alpha

_LARGEST_PX = 8192
_PHOTOGRAPH_RADIANS = np.pi / 2  # a lens's view is unknown; mirrored, four of these close the circle
_LOW_SKY = 0.25  # the share of its height, from the horizon up, that gives the haze its colour
_HIGHLIGHTS, _HEADROOM = 95, 1.25  # it is exposed so that this percentile is no further over that light
_DARKEST = 1e-6


@dataclass(frozen=True, eq=False)
class SkyImage:
    shade: Array  # linear planes down to the horizon, over the colour of the low sky
    hue: Array  # (3, 1, 1): that colour, over the light of the cloud that it stands in for
    is_panorama: bool

    def towards(self, directions: Array) -> Array:
        """Its shade in unit `directions`. Its middle is at +Y, which a solved shot begins by facing."""
        width, height = size_of(self.shade)
        px_per_radian = width / (2 * np.pi if self.is_panorama else _PHOTOGRAPH_RADIANS)
        x = (width - 1) / 2 + np.arctan2(directions[0], directions[1]) * px_per_radian
        y = height - 0.5 - np.arcsin(directions[2].clip(0, 1)) * px_per_radian
        look_up = partial(
            cv2.remap, map1=x, map2=y, interpolation=cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
        )
        return each_plane(look_up, self.shade, size_of(x))


def open_sky_image(path: str) -> SkyImage | None:
    """None for an empty path. A file is read again only once it has changed."""
    if not path:
        return None
    file = Path(path)
    try:
        return _read(file, file.is_file() and stamp(file))
    except WCrafterError as error:
        raise error.about("sky_image") from None


@lru_cache(maxsize=1)
def _read(file: Path, version: object) -> SkyImage:
    image = load_image(file)
    planes = to_planes(image.colour(file).to_linear(as_float(split_alpha(image.samples)[0])))
    width, height = size_of(planes)
    is_panorama = width == 2 * height
    planes = np.maximum(resize(planes, fit_within((width, height), _LARGEST_PX)), _DARKEST)
    if is_panorama:
        planes = planes[:, : (planes.shape[1] + 1) // 2]
    # A median, so that the sun in a high-range panorama does not set the level.
    low = np.median(planes[:, int((1 - _LOW_SKY) * planes.shape[1]) :], axis=(1, 2), keepdims=True)
    level = max(luminance(low).item(), float(np.percentile(luminance(planes), _HIGHLIGHTS)) / _HEADROOM)
    return SkyImage(planes / low, low / level, is_panorama)
