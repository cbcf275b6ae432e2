"""What a person carries or hangs from. Mattes miss poles and lines, and far haze would erase them."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, ease, luminance, resize, size_of
from .figures import Figure
from .scene import Scene

_FAR_BEHIND = (10, 30)  # times the person's distance
_BLACKS, _LIFTED = 2, (0.27, 0.36)  # a percentile of that land's tones; and those which show air before it
_DARKER = (0.85, 0.55)  # over those blacks
_WITHIN_REACH, _REACH_M = (0.01, 0.08), 0.15  # of the matte, spread that far
_LEANS = np.linspace(-0.8, 0.8, 33)  # across for each step down
_LINE_LENGTH, _LINE_SOFTNESS, _LINE_TONES = 0.07, 0.0012, (0.009, 0.026)  # two of the picture
_STRONGEST_SPOT = 0.06  # in tones: a few bright roofs in a row are no line


def gear_matte(scene: Scene, figures: list[Figure], behind_m: Array) -> Array | None:
    """At the fine size. None if nobody is seen against far land."""
    people = [figure for figure in figures if figure.kind == "person"]
    if not people:
        return None
    far = smoothstep(*_FAR_BEHIND, behind_m * scene.subject_nearness) * (1 - scene.coarse_sky)
    land = luminance(scene.coarse_tones)[(far > 0.5) & (scene.coarse_subjects == 0)]
    blacks = float(np.percentile(land, _BLACKS)) if land.size else 0.0
    # Only where air has left the land no blacks and no fine lines can they be told to be near.
    if (lifted := ease(*_LIFTED, blacks)) == 0:
        return None
    far, gear = resize(far * lifted, scene.fine), np.zeros(scene.fine[::-1], np.float32)
    darker = smoothstep(*_DARKER, scene.brightness / blacks)
    for figure in people:
        window = figure.window
        if far[window].any():
            held = darker[window] * smoothstep(
                *_WITHIN_REACH, figure.spread(figure.matte, _REACH_M, _REACH_M)
            )
            np.maximum(gear[window], held, out=gear[window])
            if figure.grounded < 1:
                above = np.s_[: figure.feet_row, window[1]]
                lines = _lines(scene.brightness[above], max(scene.fine)) * (1 - figure.grounded)
                np.maximum(gear[above], lines, out=gear[above])
    return gear * far


def _lines(tones: Array, picture_px: int) -> Array:
    """Long, thin, steep and straight: each lean is sheared upright, and averaged down the columns."""
    size = size_of(tones)
    thin = tones - cv2.medianBlur(np.ascontiguousarray(tones), 5)
    thin = np.clip(thin, -_STRONGEST_SPOT, _STRONGEST_SPOT)
    along, found = (1, round(_LINE_LENGTH * picture_px) | 1), np.zeros_like(thin)
    for lean in _LEANS:
        shear = np.array([[1, lean, -lean * size[1] / 2], [0, 1, 0]])
        mean = np.abs(cv2.blur(cv2.warpAffine(thin, shear, size), along))
        np.maximum(
            found, cv2.warpAffine(mean, shear, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP), out=found
        )
    return blur(smoothstep(*_LINE_TONES, found), _LINE_SOFTNESS * picture_px / max(size))
