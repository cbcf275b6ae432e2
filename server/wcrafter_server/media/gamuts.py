"""The colour space that a file's tags or its ICC profile state."""

import struct
from contextlib import suppress

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.digests import key_of

from .colour import SRGB, Colour, Conversion, named_colour

HDR_SPACES = {16: "Rec.2100-PQ - Display", 18: "Rec.2100-HLG - Display"}
SRGB_TRANSFER = 13
_D65, _REC2020 = (0.3127, 0.329), 9
_REC709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06, *_D65)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
# The x and y of red, green, blue and white, by code (ITU-T H.273). Players take the rest as Rec.709.
_WIDE_PRIMARIES = {
    _REC2020: ("Rec.2020", (0.708, 0.292, 0.17, 0.797, 0.131, 0.046, *_D65)),
    11: ("DCI-P3", (*_P3, 0.314, 0.351)),
    12: ("Display P3", (*_P3, *_D65)),
}
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_SAME = 0.003  # the many profiles of sRGB differ by less
_STEPS = np.linspace(0, 1, 4096)
_FAR = 1e6  # a profile's curve goes on straight to here, below black and above white


def tagged_colour(primaries: int, transfer: int) -> Colour:
    """Video that is not HDR has sRGB's curve, as Blender shows it."""
    if transfer in HDR_SPACES:
        hdr = named_colour(HDR_SPACES[transfer])
        if primaries == _REC2020 or primaries not in _WIDE_PRIMARIES:
            return hdr
        name, points = _WIDE_PRIMARIES[primaries]
        matrix = _to_rec709(_to_xyz(points)) @ np.linalg.inv(
            _to_rec709(_to_xyz(_WIDE_PRIMARIES[_REC2020][1]))
        )
        return _through(f"{hdr.name}, {name}", hdr, matrix)
    return colour_of_primaries(*_WIDE_PRIMARIES[primaries]) if primaries in _WIDE_PRIMARIES else SRGB


def colour_of_primaries(name: str, points: tuple[float, ...]) -> Colour:
    return _through(name, SRGB, _to_rec709(_to_xyz(points)))


def profiled_colour(profile: bytes) -> Colour:
    """A profile that is not three primaries and a curve, or that is damaged, is taken as sRGB."""
    with suppress(KeyError, IndexError, ValueError, struct.error):
        entries = struct.iter_unpack(">4sII", profile[132 : 132 + 12 * int.from_bytes(profile[128:132])])
        tags = {name: profile[at : at + length] for name, at, length in entries}
        to_xyz = np.column_stack([_fixed(tags[name][8:20]) for name in (b"rXYZ", b"gXYZ", b"bXYZ")])
        return _through("ICC profile", _curve(_light(tags[b"gTRC"])), _to_rec709(to_xyz))
    return SRGB


def _fixed(data: bytes) -> Array:
    return np.frombuffer(data, ">i4") / 65536


def _light(tag: bytes) -> Array:
    """At _STEPS, from a parametric curve, a gamma or a table (ICC.1, 10.18 and 10.6)."""
    if tag.startswith(b"para"):
        kind, given = int.from_bytes(tag[8:10]), _fixed(tag[12:]).tolist()
        gamma, a, b, c, d, e, f = [*given, *(1, 1, 0, 0, 0, 0, 0)[len(given) :]][:7]
        power = np.maximum(a * _STEPS + b, 0) ** gamma
        return power + c if kind < 3 else np.where(d <= _STEPS, power + e, c * _STEPS + f)
    table = np.frombuffer(tag, ">u2", int.from_bytes(tag[8:12]), 12)
    if len(table) < 2:
        return _STEPS ** (table[0] / 256 if len(table) else 1)
    return np.interp(_STEPS, np.linspace(0, 1, len(table)), table / 65535)


def _curve(light: Array) -> Colour:
    if np.abs(light - SRGB.to_linear(_STEPS)).max() < _SAME:
        return SRGB
    rising = np.maximum.accumulate(light) + 1e-6 * _STEPS  # so that it has an inverse
    slope = (rising[-1] - rising[-2]) / _STEPS[1]
    codes, values = np.r_[-_FAR, _STEPS, _FAR], np.r_[-_FAR, rising, _FAR * slope]

    def looked_up(known: Array, wanted: Array) -> Conversion:
        return lambda pixels: np.interp(pixels, known, wanted).astype(np.float32)

    return Colour("", looked_up(codes, values), looked_up(values, codes), recipe=key_of(light.tolist()))


def _to_xyz(points: tuple[float, ...]) -> Array:
    x, y = np.reshape(points, (4, 2)).T
    *primaries, white = np.column_stack([x, y, 1 - x - y])
    return np.column_stack(primaries) * np.linalg.solve(np.column_stack(primaries), white / white[1])


def _to_rec709(to_xyz: Array) -> Array:
    """White stays white."""
    cones, own = _BRADFORD @ to_xyz, _BRADFORD @ _to_xyz(_REC709)
    return np.linalg.solve(own, cones * (own.sum(axis=1) / cones.sum(axis=1))[:, None])


def _through(name: str, curve: Colour, matrix: Array) -> Colour:
    if curve is SRGB and np.abs(matrix - np.eye(3)).max() < _SAME:
        return SRGB
    inverse = np.linalg.inv(matrix)
    return Colour(
        name,
        lambda pixels: cv2.transform(curve.to_linear(pixels), matrix),
        lambda linear: curve.from_linear(cv2.transform(np.asarray(linear, np.float32), inverse)),
        recipe=key_of(curve.recipe, matrix.round(5).tolist()),
        needs_tags=curve.name not in HDR_SPACES.values(),
    )
