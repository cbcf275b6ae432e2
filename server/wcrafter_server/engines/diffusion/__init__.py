"""The paper's method: an edited first frame and particle-augmented depth steer a video diffusion model.

Importing this package is quick. Torch is imported only once a model is about to run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .availability import check, unavailable
    from .engine import DiffusionEngine

__all__ = ["DiffusionEngine", "check", "unavailable"]

_MODULES = {"DiffusionEngine": ".engine", "check": ".availability", "unavailable": ".availability"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(_MODULES[name], __name__), name)
