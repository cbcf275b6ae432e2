"""OpenEXR files: plates in, plates and layers out."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import OpenEXR

from wcrafter_addon.core.base.arrays import Array, Size
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.outputs import whole

from .footage import refuse_too_large

# Header attributes that a take inherits from its plate.
_CARRIED = ("chromaticities", "colorInteropID", "whiteLuminance", "adoptedNeutral", "pixelAspectRatio")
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
        carried = {key: header[key] for key in _CARRIED if key in header}
        return _over_display_window(picture, header["dataWindow"], header["displayWindow"]), carried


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


def _window_size(window: tuple[Array, Array]) -> Size:
    width, height = (int(high) - int(low) + 1 for low, high in zip(*window, strict=True))
    return width, height


def _over_display_window(picture: Array, data: tuple[Array, Array], display: tuple[Array, Array]) -> Array:
    """Overscan is cropped, and what a bounding box leaves out is black."""
    if np.array_equal(data, display):
        return picture
    width, height = _window_size(display)
    full = np.zeros((height, width, picture.shape[2]), picture.dtype)
    low = np.maximum(data[0], display[0])
    high = np.maximum(low, np.minimum(data[1], display[1]) + 1)

    def shared(origin: Array) -> tuple[slice, slice]:
        return slice(low[1] - origin[1], high[1] - origin[1]), slice(low[0] - origin[0], high[0] - origin[0])

    full[shared(display[0])] = picture[shared(data[0])]
    return full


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
