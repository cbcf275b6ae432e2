"""Each class's chance across a picture: DINOv2's features, read by a small head that the project fits."""

import torch
from safetensors.torch import load_file
from torch import nn
from transformers import Dinov2Model

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot.classes import CLASSES, HINTS

from .tensors import as_array, as_batch, placement, size_with_area
from .weights import FEATURES, HEAD_FILE

PATCH_PX = 14
CELLS_A_PATCH = 2  # each way: a patch's features also tell which side of it an edge lies on
PATCHES = 1100
_LAYERS = (8, 12)  # the earlier knows textures and edges, and the last knows things
_FEATURE_WIDTH = 768 * len(_LAYERS)
_HEAD_WIDTH = 192


class Features:
    def __init__(self) -> None:
        self._model = Dinov2Model.from_pretrained(FEATURES.folder).to(*placement())

    @torch.no_grad()
    def __call__(self, picture: Array, patches: int = PATCHES) -> torch.Tensor:
        """(rows, columns, features) of a uint8 RGB picture."""
        size = size_with_area((picture.shape[1], picture.shape[0]), patches * PATCH_PX**2, PATCH_PX)
        states = self._model(as_batch(picture, size), output_hidden_states=True).hidden_states
        tokens = torch.cat([self._model.layernorm(states[layer][0, 1:]) for layer in _LAYERS], dim=-1)
        return tokens.reshape(size[1] // PATCH_PX, size[0] // PATCH_PX, -1)


class Head(nn.Module):
    """A patch is read with its neighbours, since DINOv2 uses a few blank ones to think in."""

    def __init__(self, feature_width: int = _FEATURE_WIDTH) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_width))
        self.register_buffer("deviation", torch.ones(feature_width))
        self.narrow = nn.Linear(feature_width, _HEAD_WIDTH)
        self.around = nn.Conv2d(
            _HEAD_WIDTH, _HEAD_WIDTH, 5, padding=2, groups=_HEAD_WIDTH, padding_mode="replicate"
        )
        self.decide = nn.Sequential(
            nn.Linear(2 * _HEAD_WIDTH, _HEAD_WIDTH),
            nn.GELU(),
            nn.Linear(_HEAD_WIDTH, (len(CLASSES) + len(HINTS)) * CELLS_A_PATCH**2),
        )

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The classes' log chances and the hints' log odds, each over (cells down, cells across)."""
        own = nn.functional.gelu(self.narrow((features - self.mean) / self.deviation))
        around = self.around(own.permute(2, 0, 1)).permute(1, 2, 0)
        cells = self.decide(torch.cat([own, around], dim=-1)).permute(2, 0, 1)
        classes, hints = nn.functional.pixel_shuffle(cells.float(), CELLS_A_PATCH).split(
            [len(CLASSES), len(HINTS)]
        )
        return classes.log_softmax(dim=0), hints


class Classifier:
    def __init__(self) -> None:
        self._features, self._head = Features(), Head()
        self._head.load_state_dict(load_file(HEAD_FILE))
        self._head.to(placement()[0])

    @torch.no_grad()
    def __call__(self, picture: Array) -> tuple[Array, Array]:
        """As the head gives them, but as chances."""
        classes, hints = self._head(self._features(picture).float())
        return as_array(classes.exp()), as_array(hints.sigmoid())
