"""The sidebar, in the order of the work: Shot, Weather, Look, Diffusion, Render. Drawing it never waits."""

from . import diffusion, look, preferences, render, shot, status, weather
from .shot import draw_import_menu

__all__ = ["CLASSES", "draw_import_menu"]

CLASSES = (
    *preferences.CLASSES,
    *status.CLASSES,
    *shot.CLASSES,
    *weather.CLASSES,
    *look.CLASSES,
    *diffusion.CLASSES,
    *render.CLASSES,
)
