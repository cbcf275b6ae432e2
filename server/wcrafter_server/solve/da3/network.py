"""The package's bare network. Its `api` module is not used: that needs numpy 1, xformers and open3d."""

import json
import os
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot.camera import Camera

from ...base.hub import CHECKPOINT_FILES
from ..lens import rigid
from .joining import Estimate, depth_ratio

os.environ.setdefault("DA3_LOG_LEVEL", "ERROR")
with warnings.catch_warnings(action="ignore"):  # of its own use of its dependencies
    from depth_anything_3.cfg import create_object, load_config
    from depth_anything_3.registry import MODEL_REGISTRY

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
METRIC_FOCAL_PX = 300.0  # the metric network gives metres for this focal length
SKY_THRESHOLD = 0.3


def build(model_name: str) -> torch.nn.Module:
    """An untrained network, under the name `model` as in the checkpoints, and without its Gaussian heads."""
    config = load_config(MODEL_REGISTRY[model_name])
    for unused in ("gs_head", "gs_adapter"):
        config.get("anyview", config).pop(unused, None)
    return torch.nn.ModuleDict({"model": create_object(config)}).eval()


def load(folder: Path) -> torch.nn.Module:
    """Only the name is taken from the checkpoint's config, as the package would run the rest."""
    try:
        network = build(json.loads((folder / CHECKPOINT_FILES[0]).read_bytes())["model_name"])
        missing, _ = load_model(network, folder / CHECKPOINT_FILES[1], strict=False)
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        cause = repr(error).splitlines()[0][:200]
        raise WCrafterError(f"{folder} is not a whole Depth Anything 3 checkpoint: {cause}") from None
    if missing := [name for name in missing if "_aux" not in name]:  # the ray head is not read
        raise WCrafterError(f"The checkpoint {folder} lacks {len(missing)} weights, such as {min(missing)}.")
    return network["model"]


class Network:
    def __init__(self, folder: Path, metric_folder: Path | None) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        loaded = load(folder)
        self._views = getattr(loaded, "da3", loaded).to(self.device)
        if self._views.cam_dec is None:
            raise WCrafterError(
                f"The checkpoint {folder} gives depth but no cameras. Use DA3-BASE or DA3-SMALL."
            )
        metric = getattr(loaded, "da3_metric", None) or (metric_folder and load(metric_folder))
        self._metric = metric and metric.to(self.device)

    @property
    def finds_sky(self) -> bool:
        return self._metric is not None

    @property
    def width(self) -> int:
        """Of a token."""
        return int(self._views.backbone.pretrained.embed_dim)

    def estimate(self, indices: range, pictures: Array) -> list[Estimate]:
        """`pictures` are uint8 RGB (n, height, width, 3), with sides that are multiples of 14."""
        normalised = ((pictures / 255 - IMAGENET_MEAN) / IMAGENET_STD).astype(np.float32)
        batch = torch.from_numpy(normalised).permute(0, 3, 1, 2)[None].contiguous().to(self.device)
        # In a video the middle frame shares most with the rest.
        found = self._run(self._views, batch, ref_view_strategy="middle")
        if not all(np.isfinite(found[name]).all() for name in ("extrinsics", "intrinsics")):
            raise WCrafterError.coded("no_cameras_found")
        estimates = []
        for row, index in enumerate(indices):
            pose = found["extrinsics"][row].astype(np.float64)
            camera = Camera(
                (pictures.shape[2], pictures.shape[1]),
                found["intrinsics"][row].astype(np.float64),
                rigid(pose[:3, :3], pose[:3, 3]),
            )
            estimate = Estimate(index, camera, found["depth"][row], found["depth_conf"][row])
            estimates.append(self._measured(estimate, batch[:, row : row + 1]) if self._metric else estimate)
        return estimates

    def _measured(self, estimate: Estimate, picture: torch.Tensor) -> Estimate:
        found = self._run(self._metric, picture)
        depth = np.where(found["sky"][0] >= SKY_THRESHOLD, np.inf, estimate.depth)
        metres = found["depth"][0] * (estimate.camera.intrinsics.diagonal()[:2].mean() / METRIC_FOCAL_PX)
        return replace(estimate, depth=depth, metres_per_unit=depth_ratio(depth, metres, estimate.conf))

    def _run(self, network: torch.nn.Module, batch: torch.Tensor, **options: str) -> dict[str, Array]:
        on_gpu = self.device == "cuda"
        half = torch.float16 if on_gpu and not torch.cuda.is_bf16_supported(False) else torch.bfloat16
        with torch.inference_mode(), torch.autocast(self.device, half, enabled=on_gpu):
            found = network(batch, **options)
        return {
            name: value[0].float().cpu().numpy() for name, value in found.items() if torch.is_tensor(value)
        }
