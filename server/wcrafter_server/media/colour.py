"""Between the footage's own encoding, the scene-linear Rec.709 that engines work in, and an sRGB display."""

import difflib
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError

Conversion = Callable[[Array], Array]

_BLOCK = 1 << 15  # values converted at a time, so that the steps between stay in the processor's cache
_LINEAR_REC709 = "lin_rec709_srgb"
# OpenColorIO puts 100 nits at 1; HDR video has its diffuse white at 203 nits (ITU-R BT.2408).
_HDR_WHITE = 2.03


@dataclass(frozen=True)
class Colour:
    """The conversions are unclipped inverses. They never change their argument, but may return it."""

    name: str
    to_linear: Conversion
    from_linear: Conversion
    is_linear: bool = False
    recipe: str = ""  # tells apart two configs' spaces of one name
    needs_tags: bool = False  # in a file that cannot hold them, it would be taken for sRGB

    def to_display(self, pixels: Array) -> Array:
        return np.clip(pixels if self is SRGB else _linear_to_srgb(self.to_linear(pixels)), 0, 1)

    def from_display(self, display: Array) -> Array:
        return _float(display) if self is SRGB else self.from_linear(_srgb_to_linear(display))


def _float(pixels: Array) -> Array:
    return np.asarray(pixels, np.float32)


def _power_curve(knee: float, slope: float, offset: float, exponent: float, gain: float) -> Conversion:
    """A line through zero up to `knee`, joined there to gain * (value + offset) ** exponent."""
    # numpy vectorises log, exp and the maximum of two arrays, but not power or the maximum with a number.
    knees = np.full(_BLOCK, knee, np.float32)
    at_knee = np.exp(np.log(knees[:1] + offset) * exponent)[0]

    def convert(pixels: Array) -> Array:
        result = np.empty(np.shape(pixels), np.float32)
        values, results = _float(pixels).reshape(-1), result.reshape(-1)
        scratch = np.empty_like(knees)
        for start in range(0, values.size, _BLOCK):
            block, curve = values[start : start + _BLOCK], results[start : start + _BLOCK]
            np.maximum(block, knees[: block.size], out=curve)
            curve += offset
            np.log(curve, out=curve)
            curve *= exponent
            np.exp(curve, out=curve)
            curve -= at_knee
            curve *= gain
            line = np.minimum(block, knees[: block.size], out=scratch[: block.size])
            line *= slope
            curve += line
        return result

    return convert


_srgb_to_linear = _power_curve(0.04045, 1 / 12.92, 0.055, 2.4, 1.055**-2.4)
_linear_to_srgb = _power_curve(0.04045 / 12.92, 12.92, 0.0, 1 / 2.4, 1.055)

SRGB = Colour("sRGB", _srgb_to_linear, _linear_to_srgb)
LINEAR = Colour("Linear Rec.709", _float, _float, is_linear=True)


def named_colour(name: str) -> Colour:
    """A colour space of the config in $OCIO, or else of OpenColorIO's built-in ACES studio config."""
    spelling = name.strip().casefold()
    if spelling in ("srgb", "rec709", "rec.709"):
        return SRGB
    if spelling in ("linear", "linear rec.709"):
        return LINEAR
    import PyOpenColorIO as ocio

    try:
        built_in = ocio.Config.CreateFromFile("ocio://studio-config-latest")
        configs = [ocio.Config.CreateFromEnv(), built_in] if os.environ.get("OCIO") else [built_in]
        for config in configs:
            if space := config.getColorSpace(name.strip()):
                white = _HDR_WHITE if space.getEncoding() == "hdr-video" else 1.0
                between = ocio.Config.GetProcessorFromConfigs
                processor = between(config, space.getName(), built_in, _LINEAR_REC709)
                to_linear = _processed(processor, 1.0, 1 / white)
                # Measured, as not every config labels its linear spaces: Blender's does not.
                dim, bright = to_linear(np.array([[[0.2] * 3, [0.8] * 3]]))[0]
                return Colour(
                    space.getName(),
                    to_linear,
                    _processed(between(built_in, _LINEAR_REC709, config, space.getName()), white, 1.0),
                    is_linear=np.allclose(4 * dim, bright, rtol=1e-3),
                    recipe=processor.getCacheID(),
                )
    except (ocio.Exception, ocio.ExceptionMissingFile) as error:
        reason = " ".join(str(error).split())
        raise WCrafterError(f"OpenColorIO cannot convert from {name!r} (check $OCIO): {reason}") from None
    known = {each.casefold(): each for config in configs for each in config.getColorSpaceNames()}
    close = [each for each in known if spelling in each] or difflib.get_close_matches(spelling, known, 3, 0.4)
    hint = ", ".join(repr(known[each]) for each in close[:4]) or "'sRGB', 'ACEScg', 'ARRI LogC4'"
    raise WCrafterError(f"There is no colour space called {name!r}. Try {hint}.")


def _processed(processor: Any, gain_before: float, gain_after: float) -> Conversion:
    on_cpu = processor.getDefaultCPUProcessor()

    def convert(pixels: Array) -> Array:
        result = np.multiply(pixels, gain_before, dtype=np.float32, order="C")
        row = result.reshape(1, -1, 3)
        for start in range(0, row.shape[1], _BLOCK):
            # OpenColorIO works in RGBA, and takes longer to pad RGB than to convert it.
            block = row[:, start : start + _BLOCK]
            padded = cv2.cvtColor(block, cv2.COLOR_RGB2RGBA)
            on_cpu.applyRGBA(padded)
            np.multiply(cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB), gain_after, out=block)
        return result

    return convert
