"""The extension's entry. It imports nothing until Blender asks, so that enabling it is quick."""

from importlib import import_module
from types import ModuleType


def register() -> None:
    import_module(".wcrafter_addon.blender", __package__).register()


def unregister() -> None:
    import_module(".wcrafter_addon.blender", __package__).unregister()


def __getattr__(name: str) -> ModuleType:
    """Lets scripts write `from bl_ext.user_default.wcrafter import api`."""
    if name != "api":
        raise AttributeError(name)
    return import_module(".wcrafter_addon.blender.api", __package__)
