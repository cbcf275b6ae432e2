"""Puts the CG that Blender rendered into the footage, so that an engine takes it for part of the scene."""

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.passes import PassFrame
from wcrafter_addon.core.shot.camera import Camera

from ..media import Frame
from ..media.colour import Colour


def with_cg(frame: Frame, pass_frame: PassFrame, colour: Colour) -> Frame:
    """Pixels that it does not touch stay exactly as they are."""
    picture = pass_frame.obstacles.cg_picture
    if picture is None:
        return frame
    size = frame.pixels.shape[1], frame.pixels.shape[0]
    cg = _through_the_lens(cv2.resize(picture.astype(np.float32), size), pass_frame.camera.resized(size))
    if pass_frame.modelled:
        cg *= cv2.resize(pass_frame.modelled.unhidden, size)[..., None]
    touched, pixels = cg.any(axis=2), frame.pixels.copy()
    if not touched.any():
        return frame
    over = cg[touched][None]
    pixels[touched] = colour.from_linear(
        colour.to_linear(pixels[touched][None]) * (1 - over[..., 3:]) + over[..., :3]
    )[0]
    alpha = None if frame.alpha is None else frame.alpha + (1 - frame.alpha) * cg[..., 3]
    return Frame(frame.number, pixels, alpha)


def _through_the_lens(picture: Array, camera: Camera) -> Array:
    """Blender's camera has no distortion."""
    if not camera.distortion.any():
        return picture
    pinhole = (camera.rays() @ camera.intrinsics.T)[..., :2].astype(np.float32) - 0.5
    return cv2.remap(picture, *cv2.split(pinhole), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
