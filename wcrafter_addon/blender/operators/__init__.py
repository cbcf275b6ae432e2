"""The buttons. Each is a few lines over a function that scripts can call too."""

from . import look, models, pointing, regions, render, server, shot, weather

CLASSES = (
    *shot.CLASSES,
    *weather.CLASSES,
    *regions.CLASSES,
    *pointing.CLASSES,
    *look.CLASSES,
    *models.CLASSES,
    *render.CLASSES,
    *server.CLASSES,
)
