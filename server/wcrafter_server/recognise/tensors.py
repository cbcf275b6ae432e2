"""Where the networks run, and pictures as they take them."""

from functools import cache

import cv2
import torch

from wcrafter_addon.core.base.arrays import Array, Size

_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@cache
def placement() -> tuple[str, torch.dtype]:
    """bfloat16 is more than twice as fast where the hardware has it, and far slower where it has not."""
    if torch.cuda.is_available():
        return "cuda", torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float32
    return "cpu", torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def as_batch(picture: Array, size: Size) -> torch.Tensor:
    """From uint8 RGB."""
    method = cv2.INTER_AREA if size[0] < picture.shape[1] else cv2.INTER_CUBIC
    pixels = torch.from_numpy(cv2.resize(picture, size, interpolation=method)) / 255
    pixels = (pixels - torch.tensor(_IMAGENET_MEAN)) / torch.tensor(_IMAGENET_DEVIATION)
    return pixels.permute(2, 0, 1)[None].to(*placement())


def as_array(tensor: torch.Tensor) -> Array:
    return tensor.float().cpu().numpy()


def size_with_area(size: Size, area: float, step: int) -> Size:
    """About the same shape, with sides that are multiples of `step`."""
    scale = (area / (size[0] * size[1])) ** 0.5 / step
    return max(2, round(size[0] * scale)) * step, max(2, round(size[1] * scale)) * step
