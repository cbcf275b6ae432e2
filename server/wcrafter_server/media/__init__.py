"""Reads footage as people bring it, and writes takes that match it."""

from .colour import Colour
from .footage import Footage, Frame
from .images import read_image, write_image
from .opening import open_footage
from .outputs import check_output, open_layers, open_output, output_files

__all__ = [
    "Colour",
    "Footage",
    "Frame",
    "check_output",
    "open_footage",
    "open_layers",
    "open_output",
    "output_files",
    "read_image",
    "write_image",
]
