"""Measures how far a generated frame has slid against the footage, although its light and surfaces differ."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from wcrafter_addon.core.base.arrays import Array, Size, fit_within, smoothstep

from ...base.pictures import picture_size, resized, softened, to_bytes

_GRID = 32  # cells along the longer side; the slide is smooth between them, so it bends no object
# Stiffness, and how far a match may lie from the last slide. Stiff at first, so that chance stands out.
_ROUNDS = ((0.5, 8), (0.1, 2.5), (0.03, 1.2))
_LAST_STIFFNESS = 0.006
_SEARCH_LEAST_SIDE = 32


@dataclass(frozen=True)
class Alignment:
    slide_px: Array  # (height, width, 2): from a pixel of the footage to its place in the generated frame
    matched: Array  # 0..1: where the two show the same structure once the slide is undone
    textured: Array  # 0..1: where the footage has structure to match

    def undo(self, generated: Array, size: Size) -> Array:
        """The generated frame in the footage's geometry, at any size, resampled only once."""
        return _warped(generated, self.slide_px, size, cv2.INTER_LANCZOS4)


def align(footage: Array, generated: Array, previous: Alignment | None = None) -> Alignment:
    """Both are float32 RGB of one size. If nothing matches, the frame before's slide fades out."""
    size = picture_size(footage)
    slide = 0.9 * previous.slide_px if previous else np.zeros((*size[::-1], 2), np.float32)
    # Shapes first, since the model may have kept them and invented all the texture.
    small = fit_within(size, max(size) // 3)
    scale = np.divide(size, small, dtype=np.float32)
    shapes = _align(resized(footage, small), resized(generated, small), resized(slide, small) / scale)
    fine = _align(footage, generated, cv2.resize(shapes.slide_px, size) * scale)
    return replace(fine, matched=np.maximum(fine.matched, cv2.resize(shapes.matched, size)))


def _align(footage: Array, generated: Array, slide: Array) -> Alignment:
    (old, contrast), (new, _) = _structure(footage), _structure(generated)
    size, grid, guess = (
        picture_size(old),
        fit_within(picture_size(old), min(_GRID, max(old.shape) // 12 + 1)),
        slide,
    )
    if min(size) >= _SEARCH_LEAST_SIDE:
        search = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        search.setVariationalRefinementIterations(0)
        guess = search.calc(to_bytes(0.5 + old / 5), to_bytes(0.5 + new / 5), None)
    fallback = resized(slide, grid)
    dx, dy = (cv2.Sobel(old, cv2.CV_32F, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))

    def compare(at: Array) -> tuple[Array, Array]:
        """Where the two match at these slides, and the slide along the gradient that each pixel asks for."""
        moved = _warped(new, at, size, cv2.INTER_LINEAR)
        matched = smoothstep(0.5, 0.8, correlation(old, moved, 4, floor=0.02))
        return matched, dx * at[..., 0] + dy * at[..., 1] - (moved - old)

    def fit(weight: Array, along: Array, stiffness: float) -> Array:
        terms = [resized(weight * each, grid) for each in (dx * dx, dx * dy, dy * dy, dx * along, dy * along)]
        # A few chance matches must not move a picture of which nothing else is recognised.
        doubt = 1e-6 + float(smoothstep(0.03, 0, weight.mean()))
        return cv2.resize(_smoothest_fit(terms, stiffness, fallback, doubt), size)

    matched, along = compare(guess)
    for stiffness, reach_px in _ROUNDS:
        astray = cv2.magnitude(*cv2.split(guess - slide)) / reach_px
        slide = fit(matched / (1 + astray**2) ** 2, along, stiffness)
    for _ in range(2):  # The slide refines itself, and so spreads into what the search missed.
        matched, along = compare(slide)
        slide = fit(matched, along, _LAST_STIFFNESS)
    return Alignment(slide, matched, smoothstep(1 / 255, 4 / 255, contrast))


def correlation(first: Array, second: Array, sigma_px: float, floor: float) -> Array:
    """Local, of two pictures without a mean. Variances under `floor` count as no evidence."""
    spread = (softened(first * first, sigma_px) + floor) * (softened(second * second, sigma_px) + floor)
    return softened(first * second, sigma_px) / np.sqrt(spread)


def _structure(picture: Array) -> tuple[Array, Array]:
    """Edges and texture at unit contrast, which haze and relighting leave alone, and their true contrast."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    band = softened(grey, 0.7) - softened(grey, 2)
    variance = softened(band * band, 2)
    return band / np.sqrt(variance + (0.5 / 255) ** 2), np.sqrt(variance)


def _smoothest_fit(terms: list[Array], stiffness: float, fallback: Array, doubt: float) -> Array:
    """Each cell's Lucas-Kanade equations, tied together by a thin plate that carries on under the snow."""
    xx, xy, yy, x, y = (term.ravel().astype(np.float64) for term in terms)
    own = np.column_stack([xx, yy]).ravel() + doubt
    mixed = np.column_stack([xy, 0 * xy]).ravel()[:-1]
    matrix = sparse.diags_array([mixed, own, mixed], offsets=[-1, 0, 1]) + stiffness * _bending(
        picture_size(fallback)
    )
    wanted = np.column_stack([x, y]).ravel() + doubt * fallback.ravel()
    return spsolve(matrix.tocsc(), wanted, "MMD_AT_PLUS_A").reshape(fallback.shape).astype(np.float32)


@lru_cache(maxsize=4)
def _bending(grid: Size) -> Any:
    """The plate's energy, for unknowns ordered by row, column and axis."""

    def difference(length: int, order: int) -> Any:
        return sparse.csr_array(np.diff(np.eye(length), order, axis=0))

    energy = 0
    for down, across, weight in ((2, 0, 1), (0, 2, 1), (1, 1, 2), (1, 0, 0.02), (0, 1, 0.02)):
        operator = sparse.kron(difference(grid[1], down), difference(grid[0], across))
        energy = energy + weight * (operator.T @ operator)
    return sparse.kron(energy, sparse.eye_array(2), "csr")


def _warped(picture: Array, slide_px: Array, size: Size, interpolation: int) -> Array:
    width, height = picture_size(picture)
    places = cv2.resize(slide_px, size, interpolation=cv2.INTER_LINEAR)
    places[..., 0] += (np.arange(size[0], dtype=np.float32) + 0.5) * (width / size[0]) - 0.5
    places[..., 1] += (np.arange(size[1], dtype=np.float32)[:, None] + 0.5) * (height / size[1]) - 0.5
    return cv2.remap(picture, places, None, interpolation, borderMode=cv2.BORDER_REPLICATE)
