"""The buttons. Each is a few lines over a function that scripts can call too."""

from . import look, models, regions, render, server, shot, weather

CLASSES = (
    *shot.CLASSES,
    *weather.CLASSES,
    *regions.CLASSES,
    *look.CLASSES,
    *models.CLASSES,
    *render.CLASSES,
    *server.CLASSES,
)
