"""The sidebar, in the order of the work. Drawing it never waits on anything."""

from . import cg, diffusion, look, preferences, regions, render, shot, status, weather
from .shot import draw_import_menu

__all__ = ["CLASSES", "draw_import_menu"]

CLASSES = (
    *preferences.CLASSES,
    *status.CLASSES,
    *shot.CLASSES,
    *weather.CLASSES,
    *regions.CLASSES,
    *cg.CLASSES,
    *look.CLASSES,
    *diffusion.CLASSES,
    *render.CLASSES,
)
