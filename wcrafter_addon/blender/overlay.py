"""What is drawn over the camera view: the horizon, the analysis's words, and a selection's outline."""

from collections.abc import Sequence
from itertools import pairwise

import blf
import bpy
import gpu
from gpu_extras.batch import batch_for_shader

from .scene.camera_view import PictureBox, Point, picture_box
from .session import SESSION

Colour = tuple[float, ...]
_BLACK, _WHITE, _HORIZON = (0, 0, 0, 0.85), (1, 1, 1, 1), (1, 0.85, 0.1, 1)
_OUTLINE, _ON, _OFF = (0.2, 1, 1, 1), (0.2, 1, 0.3, 1), (1, 0.2, 0.2, 1)
_TEXT_PX, _LINE_PX, _DOT_PX, _MARGIN_PX = 12, 2, 9, 8
_HANDLES = (0.1, 0.5, 0.9)  # shares of the way along the horizon


def draw() -> None:
    scene = bpy.context.scene
    if not (box := picture_box(bpy.context)):
        return
    gpu.state.blend_set("ALPHA")
    if scene.wcrafter.view == "ANALYSIS":
        _draw_analysis(box)
    if SESSION.clicks is not None:
        _draw_selection(box, scene.frame_current)
    if SESSION.hint:
        _text(SESSION.hint, box.pixel(0.5, 1), centred=True)
    gpu.state.blend_set("NONE")


def _draw_analysis(box: PictureBox) -> None:
    if SESSION.horizon:
        left, right = (1 - height for height in SESSION.horizon)
        _lines([box.pixel(0, left), box.pixel(1, right)], _HORIZON)
        for share in _HANDLES:
            _dot(box.pixel(share, left + (right - left) * share), _HORIZON)
    if not SESSION.analysis:
        return
    step = _scaled(_TEXT_PX + _MARGIN_PX / 2)
    _draw_labels([(text, box.pixel(x, y)) for text, x, y in SESSION.analysis.labels], step)
    for row, (name, colour) in enumerate(SESSION.analysis.key, 1):
        _dot((box.left + step, box.top - step * row), (*(each / 255 for each in colour), 1))
        _text(name, (box.left + 1.6 * step, box.top - step * (row + 0.75)))


def _draw_labels(labels: Sequence[tuple[str, Point]], step: float) -> None:
    """One that would cover another goes above it, on a stalk."""
    blf.size(0, _scaled(_TEXT_PX))
    placed: list[tuple[str, float, float]] = []
    for text, (x, foot) in labels:
        width, y = blf.dimensions(0, text)[0] + step, foot
        while any(abs(x - other_x) < width and abs(y - other_y) < step for _, other_x, other_y in placed):
            y += step / 2
        _lines([(x, foot), (x, y + _scaled(_MARGIN_PX))], _WHITE, 1)
        placed.append((text, x, y))
    for text, x, y in placed:
        _text(text, (x, y), centred=True)


def _draw_selection(box: PictureBox, frame: int) -> None:
    loops = ([box.pixel(*point) for point in (*line, line[0])] for line in SESSION.outlines.get(frame, ()))
    _lines([end for loop in loops for piece in pairwise(loop) for end in piece], _OUTLINE)
    for at, x, y, is_on in SESSION.clicks or ():
        if at == frame:
            _dot(box.pixel(x, y), _ON if is_on else _OFF)


def _scaled(pixels: float) -> float:
    return float(pixels * bpy.context.preferences.system.ui_scale)


def _lines(ends: Sequence[Point], colour: Colour, width_px: float = _LINE_PX) -> None:
    """With a dark edge, so that they show on any footage."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    batch = batch_for_shader(shader, "LINES", {"pos": [(x, y, 0) for x, y in ends]})
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    for ink, width in ((_BLACK, width_px + 2), (colour, width_px)) if ends else ():
        shader.uniform_float("color", ink)
        shader.uniform_float("lineWidth", _scaled(width))
        batch.draw(shader)


def _dot(at: Point, colour: Colour) -> None:
    reach = _scaled(_DOT_PX / 2)
    _lines([(at[0] - reach, at[1]), (at[0] + reach, at[1])], colour, _DOT_PX)


def _text(text: str, at: Point, centred: bool = False) -> None:
    """Just above that point."""
    blf.size(0, _scaled(_TEXT_PX))
    width = blf.dimensions(0, text)[0]
    x, y = at[0] - centred * width / 2, at[1] + _scaled(_MARGIN_PX)
    middle = y + _scaled(_TEXT_PX / 3)
    _lines([(x - _LINE_PX, middle), (x + width + _LINE_PX, middle)], _BLACK, _TEXT_PX)
    blf.position(0, x, y, 0)
    blf.color(0, *_WHITE)
    blf.draw(0, text)
    gpu.state.blend_set("ALPHA")
