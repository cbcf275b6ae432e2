"""OpenEXR files: plates in, plates and layers out."""

import io
from collections.abc import Mapping
from dataclasses import astuple
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import whole

from .footage import refuse_too_large
from .timecodes import Slate, Timecode, exact_rate

Window = tuple[Array, Array]  # the first and the last pixel

# A take inherits every attribute of its plate but these, which are about the plate's own storage and layers.
_NOT_CARRIED = (
    *("channels", "compression", "dwaCompressionLevel", "lineOrder", "tiles", "type", "name", "version"),
    *("chunkCount", "maxSamplesPerPixel", "deepImageState", "preview", "multiView", "idManifest"),
)
_COLOUR = ("chromaticities", "colorInteropID", "whiteLuminance", "adoptedNeutral", "acesImageContainerFlag")
_UNUSED_TIMECODE_FIELDS = 13  # five flags and eight groups of user bits
_HALF_MAX = 65504
# By the x and y of the red primary.
_SPACES = {
    (0.735, 0.265): "ACES2065-1",
    (0.713, 0.293): "ACEScg",
    (0.708, 0.292): "lin_rec2020",
    (0.68, 0.32): "lin_p3d65",
    (0.64, 0.33): "linear",
}


def read_exr(path: Path) -> tuple[Array, dict[str, Any]]:
    """The picture as RGB or RGBA over its display window, and the attributes to carry along."""
    stored, attributes = _read_stored(path)
    display = attributes["displayWindow"]
    if not np.array_equal(attributes["dataWindow"], display):
        black = np.zeros((*_window_size(display)[::-1], stored.shape[2]), stored.dtype)
        stored = _laid_over(black, display, stored, attributes["dataWindow"])
    return stored, attributes


def over_plate(picture: Array, plate: Path) -> tuple[Array, dict[str, Any]]:
    """The picture over the plate's data window, whose overscan stays as it is, and the plate's attributes."""
    attributes = plate_attributes(plate)
    data, display = attributes["dataWindow"], attributes["displayWindow"]
    if np.array_equal(data, display):
        return picture, attributes
    return _laid_over(_read_stored(plate)[0].astype(picture.dtype), data, picture, display), attributes


def plate_attributes(path: Path) -> dict[str, Any]:
    with OpenEXR.File(str(path), header_only=True) as file:
        parts = {channel.name: part for part in file.parts for channel in part.header["channels"]}
        return _carried(parts[_picture_channels(list(parts), path)[0]].header)


def for_layers(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Layers cover the display window, in linear Rec.709."""
    kept = {name: value for name, value in attributes.items() if name not in _COLOUR}
    return kept | {"dataWindow": attributes["displayWindow"]}


def exr_slate(attributes: Mapping[str, Any]) -> Slate:
    code, rate, reel = (attributes.get(name) for name in ("timeCode", "framesPerSecond", "reelName"))
    if not isinstance(rate, Fraction | float | int) or not 1 <= rate <= 1000:
        rate = None
    return Slate(
        Timecode(code.hours, code.minutes, code.seconds, code.frame, bool(code.dropFrame))
        if isinstance(code, OpenEXR.TimeCode)
        else None,
        None if rate is None else exact_rate(float(rate)),
        reel if isinstance(reel, str) else None,
    )


def slate_attributes(slate: Slate) -> dict[str, Any]:
    code = slate.timecode and OpenEXR.TimeCode(*astuple(slate.timecode), *[0] * _UNUSED_TIMECODE_FIELDS)
    attributes = {"timeCode": code, "framesPerSecond": slate.rate, "reelName": slate.reel}
    return {name: value for name, value in attributes.items() if value is not None}


def _carried(header: Mapping[str, Any]) -> dict[str, Any]:
    """The library cannot write a type that it does not know, nor an empty list."""
    return {
        name: value
        for name, value in header.items()
        if name not in _NOT_CARRIED
        and not name.startswith("cryptomatte/")
        and not isinstance(value, OpenEXR.OpaqueAttribute | None)
        and not (isinstance(value, list) and not value)
    }


def _read_stored(path: Path) -> tuple[Array, dict[str, Any]]:
    with OpenEXR.File(str(path), header_only=True) as file:
        for window in ("displayWindow", "dataWindow"):
            refuse_too_large(path, _window_size(file.header()[window]))
    with OpenEXR.File(str(path), separate_channels=True) as file:
        found = {name: (channel, part) for part in file.parts for name, channel in part.channels.items()}
        if not found:
            raise ValueError("it has no pixels")
        names = _picture_channels(list(found), path)
        header = found[names[0]][1].header
        picture = np.dstack([found[name][0].pixels for name in names])
        if not np.isfinite(picture).all():  # one such pixel would spread through every blur
            np.nan_to_num(picture, copy=False, posinf=_HALF_MAX, neginf=0)
        return picture, _carried(header)


def _picture_channels(names: list[str], path: Path) -> list[str]:
    layers = [name[:-1] for name in names if name[-1] == "R" and {name[:-1] + c for c in "GB"} <= set(names)]
    beauty = [layer for layer in layers if layer == ""] or [
        layer for layer in layers if layer.lower().endswith(("combined.", "rgba.", "beauty."))
    ]
    if len(beauty or layers) == 1:
        prefix = (beauty or layers)[0]
        return [prefix + channel for channel in "RGBA" if prefix + channel in names]
    grey = [name for name in names if name != "A"]
    if len(grey) == 1:
        return grey * 3 + [name for name in names if name == "A"]
    listed = ", ".join(layers or names)
    raise WCrafterError(f"{path} has no single picture among its layers ({listed}). Export the one you mean.")


def _window_size(window: Window) -> Size:
    width, height = (int(high) - int(low) + 1 for low, high in zip(*window, strict=True))
    return width, height


def _laid_over(under: Array, its_window: Window, over: Array, window: Window) -> Array:
    """In place, where the two windows meet."""
    low = np.maximum(window[0], its_window[0])
    high = np.maximum(low, np.minimum(window[1], its_window[1]) + 1)

    def shared(origin: Array) -> tuple[slice, slice]:
        return slice(low[1] - origin[1], high[1] - origin[1]), slice(low[0] - origin[0], high[0] - origin[0])

    under[shared(its_window[0])] = over[shared(window[0])]
    return under


def exr_colour_space(attributes: Mapping[str, Any], path: Path) -> str:
    if attributes.get("colorInteropID", "unknown") not in ("unknown", "data"):
        return str(attributes["colorInteropID"])
    red = attributes.get("chromaticities", (0.64, 0.33))[:2]
    for known, name in _SPACES.items():
        if np.allclose(red, known, atol=0.002):
            return name
    raise WCrafterError.coded("unknown_primaries", path=path)


def write_exr(path: Path, layers: Mapping[str, Array], attributes: Mapping[str, Any]) -> None:
    """One part, with channels named `layer.R`; the layer "" is the plain RGBA that every reader shows."""
    channels = {}
    for layer, image in layers.items():
        planes = np.moveaxis(np.atleast_3d(image), 2, 0)
        names = "RGBA" if len(planes) > 1 else "Z" if layer == "depth" else "Y"
        for name, plane in zip(names, planes, strict=False):
            channels[f"{layer}.{name}" if layer else name] = np.ascontiguousarray(plane)
    header = {"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage, **attributes}
    # Through memory, because the library does not report a disk that fills as it closes the file.
    encoded = io.BytesIO()
    OpenEXR.File(header, channels).write(encoded)
    with whole(path) as draft:
        draft.write_bytes(encoded.getbuffer())
