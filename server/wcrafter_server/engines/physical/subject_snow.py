"""Snow on subjects. It is found from each one's outline and texture, and so moves with it."""

import numpy as np

from wcrafter_addon.core.base.arrays import Array, smoothstep

from ...base.images import blur, ease, grow, mix
from .caps import DEEPEST_CAP_M
from .figures import Figure
from .scene import Scene

_ROOF_M = (0.1, 0.9)  # how much of a vehicle's roof is seen from beside it, and how much more with the dip
_NOT_BLOWN_OFF = 0.6
_ROUNDING_M, _CAP_EDGE = (0.05, 0.02), (0.35, 0.65)  # across and down
_CAP_FOOT, _PANEL_M, _FRAYING = (0.8, 0.35), 0.03, 0.4
_LEVEL_OVER_M, _LEVEL_ENOUGH = 0.14, (0.42, 0.62)
_TOP_SHOWS, _OVERHEAD = (
    (0.15, 0.27),
    (0.35, 0.7),
)  # sines of the dip: a vehicle shows its top, and little else
_SIDES_M, _INSIDE_THEM = 0.1, (0.8, 0.98)
_SKY_LIT = (0.45, 0.6)  # in tones
_OVER_THE_BUMPER_M = (0.35, 0.6)
_THINNEST_ON_TOP, _FIRST_ON_TOP = 0.7, (0, 0.3)  # the second is of the snow's depth
_DUSTING_M = 0.018  # it fades out within twice this, which is above the brow of a head that is tipped back
_DUSTED, _FLAKE_M, _PATCH, _FAINTEST_GRIT = (0.15, 0.85), 0.003, 8, 0.008
_SPARSEST, _THICKEST, _FLAKE_EDGE = -2.2, 1.8, 1.5  # in deviations of that grit
_BRIGHTEST_STRAND = 0.8  # the same: a rim light or a white thread holds no more
_OUTLINE_IS_NO_TOP = (0.95, 0.75)  # sines of the dip
_SINKING_M = 0.06
_RESOLVED_PX = (1.5, 2.5)  # shorter fur is within the outline's own softness
_LEG_M, _NO_THIN_LEG = 0.02, (0.75, 0.92)  # the second is of the matte, spread that far
_FUR_M, _FUR_TIPS = 0.008, (0.88, 0.35)  # the same


def subject_caps(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size."""
    cover = np.zeros(scene.fine[::-1], np.float32)
    for figure in figures:
        brightness, depth = scene.brightness[figure.window], scene.snow_depth
        if figure.kind == "vehicle":
            on_top = _on_panels(figure, brightness, depth) * scene.light.daylight
            cap = np.maximum(_on_vehicle(figure, brightness, depth), on_top)
        else:
            cap = _dusting(figure, brightness, depth)
        np.maximum(cover[figure.window], cap, out=cover[figure.window])
    return cover


def sunk(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size: the soles and the bottoms of wheels, which the snow on the ground hides."""
    hidden = np.zeros(scene.fine[::-1], np.float32)
    for figure in figures:
        if figure.shows_its_feet:
            low = smoothstep(1, 0, figure.over_feet_m / (_SINKING_M * scene.snow_depth)) * figure.grounded
            np.maximum(hidden[figure.window], low * (figure.matte > 0), out=hidden[figure.window])
    return hidden


def ruffled(scene: Scene, figures: list[Figure]) -> Array:
    """At the fine size: how much of the ground shows through the tips of an animal's fur."""
    through = np.zeros(scene.fine[::-1], np.float32)
    for figure in figures:
        if figure.kind == "animal" and (resolved := ease(*_RESOLVED_PX, _FUR_M * figure.px_per_m)):
            soft = figure.spread(figure.matte, _FUR_M, _FUR_M)
            reach = _LEG_M * figure.px_per_m / max(soft.shape)
            body = smoothstep(*_NO_THIN_LEG, grow(blur(figure.matte, reach), 2 * reach))
            tips = smoothstep(*_FUR_TIPS, soft) * body * (figure.matte > 0) * resolved
            np.maximum(through[figure.window], tips, out=through[figure.window])
    return through


def _facing_up(figure: Figure, reach_m: float) -> Array:
    """1 at a level top edge of the outline, falling inwards and along steep edges."""
    soft = figure.spread(figure.matte, reach_m, reach_m / 2)
    return figure.moved(soft, -reach_m) - figure.moved(soft, reach_m)


def _grit(figure: Figure, brightness: Array, size_m: float) -> Array:
    """In deviations: its own texture, up to that size."""
    grit = brightness - figure.spread(brightness, size_m, size_m)
    return grit / (figure.spread(np.abs(grit), _PATCH * size_m, _PATCH * size_m) + _FAINTEST_GRIT)


def _on_vehicle(figure: Figure, brightness: Array, depth: float) -> Array:
    thickness_m, roof_m = DEEPEST_CAP_M * _NOT_BLOWN_OFF, _ROOF_M[0] + _ROOF_M[1] * figure.dip**2
    body = figure.spread(figure.matte, *_ROUNDING_M)
    # Its lower edge thins out over whatever the bodywork's own light shows to face up.
    under = figure.moved(figure.spread(figure.matte, _ROUNDING_M[0], roof_m / 2), roof_m * depth)
    under -= _FRAYING * _grit(figure, brightness, _PANEL_M) * under * (1 - under)
    heaped = smoothstep(*_CAP_EDGE, figure.moved(body, -thickness_m * depth)) * smoothstep(*_CAP_FOOT, under)
    heaped *= smoothstep(*_LEVEL_ENOUGH, _facing_up(figure, _LEVEL_OVER_M))
    return heaped * (1 - ease(*_OVERHEAD, figure.dip))


def _on_panels(figure: Figure, brightness: Array, depth: float) -> Array | float:
    """Of a vehicle that is looked down on. Those that face up mirror the sky, and so are light."""
    if not (shown := ease(*_TOP_SHOWS, figure.top_dip) * ease(*_FIRST_ON_TOP, depth)):
        return 0.0
    lying = brightness * mix(_THINNEST_ON_TOP, 1.0, depth)
    lying *= smoothstep(*_INSIDE_THEM, figure.spread(figure.matte, _SIDES_M, _SIDES_M))
    if figure.shows_its_feet:
        lying *= smoothstep(*_OVER_THE_BUMPER_M, figure.over_feet_m)
    return smoothstep(*_SKY_LIT, lying) * shown


def _dusting(figure: Figure, brightness: Array, depth: float) -> Array:
    """On hair, shoulders and an animal's back. Flakes catch on the strands and threads that stand out."""
    tops: Array = smoothstep(*_DUSTED, _facing_up(figure, _DUSTING_M)) * figure.matte
    tops *= ease(*_OUTLINE_IS_NO_TOP, figure.dip)
    grit = np.minimum(_grit(figure, brightness, _FLAKE_M), _BRIGHTEST_STRAND)
    grit += mix(_SPARSEST, _THICKEST, tops * depth)
    flakes = figure.spread(smoothstep(-_FLAKE_EDGE, _FLAKE_EDGE, grit), _FLAKE_M / 2, _FLAKE_M / 2)
    return flakes * np.sqrt(tops * depth)
