"""The sizes at which the models work, and a check of the pictures that they give."""

import math

import numpy as np

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError

_MULTIPLE = 16


def model_size(aspect: float, trained: Size) -> Size:
    """The size in multiples of 16 that is nearest in shape and area, and no larger in area.

    Pictures are stretched to it and back, never cropped, so they stay aligned with the depth.
    """
    area = trained[0] * trained[1]
    sides = range(_MULTIPLE, area // _MULTIPLE + 1, _MULTIPLE)
    sizes = [(width, area // width // _MULTIPLE * _MULTIPLE) for width in sides]
    return min(
        sizes,
        key=lambda size: abs(math.log(size[0] / size[1] / aspect)) + math.log(area / (size[0] * size[1])),
    )


def checked(image: Array) -> Array:
    if not np.isfinite(image.sum()):
        raise WCrafterError(
            "The model gave a picture that is not numbers. Check its weights: wcrafter doctor."
        )
    return image
