"""The WCrafter extension: `core` runs anywhere, `blender` runs inside Blender."""
