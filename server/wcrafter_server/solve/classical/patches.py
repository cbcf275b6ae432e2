"""Each track's first appearance, matched under an affine warp so that it does not drift as it nears."""

from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array

RADIUS_PX = 6
_X, _Y = (axis.ravel() for axis in np.meshgrid(*[np.arange(-RADIUS_PX, RADIUS_PX + 1, dtype=np.float32)] * 2))
_GRID = np.stack([_X, _Y, np.ones_like(_X)])
# A patch with little texture does not determine its stretch; this holds it where it was.
_DAMPING = np.diag(np.array([6, 6, 0.01, 6, 6, 0.01], np.float32))


@dataclass(frozen=True)
class Patches:
    template: Array  # (n, pixels), of mean 0 and variance 1
    step: Array  # (n, 6, pixels): from a difference with the template to a change of warp
    warp: Array  # (n, 2, 3): from the template to the picture; its last column is the track's pixel

    def select(self, rows: Array) -> "Patches":
        return Patches(self.template[rows], self.step[rows], self.warp[rows])

    def joined(self, other: "Patches") -> "Patches":
        return Patches(
            *(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def cut_patches(grey: Array, pixels: Array) -> Patches:
    warp = np.tile(np.eye(2, 3, dtype=np.float32), (len(pixels), 1, 1))
    warp[:, :, 2] = pixels
    template = _sampled(grey, warp)
    side = 2 * RADIUS_PX + 1
    down, right = (
        part.reshape(-1, 1, side**2) for part in np.gradient(template.reshape(-1, side, side), axis=(1, 2))
    )
    jacobian = np.concatenate([right * _GRID, down * _GRID], axis=1)
    jacobian -= jacobian.mean(axis=2, keepdims=True)
    return Patches(
        template, np.linalg.inv(jacobian @ jacobian.transpose(0, 2, 1) + _DAMPING) @ jacobian, warp
    )


def align(patches: Patches, grey: Array, pixels: Array) -> tuple[Patches, Array]:
    """The patches found near `pixels` (inverse compositional steps), and which of them still match."""
    warp = patches.warp.copy()
    warp[:, :, 2] = pixels
    for _ in range(3):
        seen = _sampled(grey, warp)
        change = (patches.step @ (seen - patches.template)[..., None]).reshape(-1, 2, 3)
        warp -= warp[:, :, :2] @ change
    area = warp[:, 0, 0] * warp[:, 1, 1] - warp[:, 0, 1] * warp[:, 1, 0]
    alike = (seen * patches.template).mean(axis=1) > 0.8
    near = np.linalg.norm(warp[:, :, 2] - pixels, axis=1) < 1.5
    return Patches(patches.template, patches.step, warp), alike & near & (area > 0.3) & (area < 8)


def _sampled(grey: Array, warp: Array) -> Array:
    if not len(warp):
        return np.empty((0, len(_X)), np.float32)
    patches = cv2.remap(
        grey, warp[:, 0] @ _GRID, warp[:, 1] @ _GRID, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    patches -= patches.mean(axis=1, keepdims=True)
    return patches / (np.sqrt((patches * patches).mean(axis=1, keepdims=True)) + 1e-3)
