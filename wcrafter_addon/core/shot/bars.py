"""Black bars: the part of a frame that is not picture."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from ..base.arrays import Array, Size
from .camera import Camera


@dataclass(frozen=True)
class Bars:
    """Their widths in the footage's pixels. Negative bars cut off what positive ones add."""

    left: int = 0
    top: int = 0
    right: int = 0
    bottom: int = 0

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __neg__(self) -> "Bars":
        return Bars(-self.left, -self.top, -self.right, -self.bottom)

    def __add__(self, other: "Bars") -> "Bars":
        return Bars(*(own + more for own, more in zip(astuple(self), astuple(other), strict=True)))

    def frame_size(self, picture: Size) -> Size:
        return picture[0] + self.left + self.right, picture[1] + self.top + self.bottom

    def picture_size(self, frame: Size) -> Size:
        return (-self).frame_size(frame)

    @property
    def inside(self) -> tuple[slice, slice]:
        """The picture's rows and columns in a frame of the footage's size."""
        return slice(self.top, -self.bottom or None), slice(self.left, -self.right or None)

    def around_camera(self, camera: Camera) -> Camera:
        """`camera` is at the picture's size."""
        intrinsics = camera.intrinsics + np.array([[0, 0, self.left], [0, 0, self.top], [0, 0, 0]])
        return replace(camera, size=self.frame_size(camera.size), intrinsics=intrinsics)

    def around_map(self, image: Array, picture: Size, rows_axis: int = 0) -> Array:
        """A map of any size over the picture becomes one as fine over the frame, with its edges continued."""
        if not self:
            return image
        sides = zip(picture[::-1], self.frame_size(picture)[::-1], (self.top, self.left), strict=True)
        for axis, (inner, outer, before) in enumerate(sides, rows_axis):
            old = image.shape[axis]
            new = max(1, round(old * outer / inner))
            places = ((np.arange(new) + 0.5) * outer / new - before) * old / inner
            image = image.take(places.clip(0, old - 1).astype(np.intp), axis=axis)
        return image

    def crop_camera(self, camera: Camera, frame: Size) -> Camera:
        """From one of any size over the frame."""
        return (-self).around_camera(camera.resized(frame)) if self else camera

    def crop_map(self, image: Array, frame: Size, rows_axis: int = 0) -> Array:
        return (-self).around_map(image, frame, rows_axis)


NO_BARS = Bars()
