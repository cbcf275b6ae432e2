"""The add-on inside Blender.

What `register` imports stays clear of numpy and requests, which would double the time that enabling
takes: operators, panels and handlers import the working modules when they first need them.
"""

import atexit
import sys

import bpy

from . import handlers, operators, panels, session
from .scene import properties

_CLASSES = (*properties.CLASSES, *operators.CLASSES, *panels.CLASSES)
_commands: list[object] = []
_keys: list[tuple[bpy.types.KeyMap, bpy.types.KeyMapItem]] = []


def register() -> None:
    for each in _CLASSES:
        bpy.utils.register_class(each)
    bpy.types.Scene.wcrafter = bpy.props.PointerProperty(type=properties.WCrafterScene)
    bpy.types.WindowManager.wcrafter_token = properties.TOKEN
    bpy.types.TOPBAR_MT_file_import.append(panels.draw_import_menu)
    _commands.append(bpy.utils.register_cli_command("wcrafter", _command))
    handlers.register()
    if keys := bpy.context.window_manager.keyconfigs.addon:
        keymap = keys.keymaps.new("3D View", space_type="VIEW_3D")
        _keys.append((keymap, keymap.keymap_items.new("wcrafter.drag_horizon", "LEFTMOUSE", "PRESS")))
        _keys[0][1].properties.on_the_line = True
    if not bpy.app.binary_path:  # the bpy 4.5 module crashes at exit if a script leaves the add-on registered
        atexit.register(unregister)


def unregister() -> None:
    if not _commands:
        return
    atexit.unregister(unregister)
    handlers.unregister()
    while _keys:
        keymap, item = _keys.pop()
        keymap.keymap_items.remove(item)
    if jobs := sys.modules.get(f"{__name__}.jobs"):
        jobs.shut_down()
    session.reset()
    bpy.utils.unregister_cli_command(_commands.pop())
    bpy.types.TOPBAR_MT_file_import.remove(panels.draw_import_menu)
    del bpy.types.Scene.wcrafter, bpy.types.WindowManager.wcrafter_token
    for each in reversed(_CLASSES):
        bpy.utils.unregister_class(each)


def _command(arguments: list[str]) -> int:
    from .command import main

    return main(arguments)
