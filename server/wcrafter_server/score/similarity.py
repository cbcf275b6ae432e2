"""The two measures that a CLIP-like model gives: the direction of an edit, and what it keeps of the scene."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.base.errors import WCrafterError


class Similarity(NamedTuple):
    direction: float  # cosine between the pictures' change and the texts' change; 0 for no change
    similarity: float  # cosine between the pictures; 1 for no change


class Embedder:
    """Any model of transformers that embeds pictures and texts in one space, such as CLIP or SigLIP."""

    def __init__(self, source: str, device: str = "cpu") -> None:
        from transformers import AutoModel, AutoProcessor

        self._model = AutoModel.from_pretrained(source, dtype="float32", use_safetensors=True).to(device)
        if not hasattr(self._model, "get_text_features") or not hasattr(self._model, "get_image_features"):
            raise WCrafterError(
                f"{source} is not a CLIP-like model: it does not embed both pictures and texts."
            )
        self._processor = AutoProcessor.from_pretrained(source)

    def pictures(self, pictures: Sequence[Array]) -> Array:
        """A unit vector for each uint8 RGB picture."""
        from PIL import Image

        inputs = (self._processor(images=Image.fromarray(each), return_tensors="pt") for each in pictures)
        return np.concatenate([self._embed(self._model.get_image_features, each) for each in inputs])

    def texts(self, texts: Sequence[str]) -> Array:
        # SigLIP reads its last token, and was trained on texts padded to full length.
        length = self._model.config.text_config.max_position_embeddings
        inputs = self._processor(
            text=list(texts), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        return self._embed(self._model.get_text_features, inputs)

    def _embed(self, features: Any, inputs: Any) -> Array:
        import torch

        with torch.inference_mode():
            return _unit(features(**inputs.to(self._model.device)).pooler_output.cpu().numpy())


def _unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)


def compare(before: Array, after: Array, texts: Array) -> Similarity:
    """Means over frames, from unit embeddings of the footage, of the take and of the two texts."""
    direction = _unit(after - before) @ _unit(texts[1] - texts[0])
    return Similarity(float(direction.mean()), float((before * after).sum(axis=1).mean()))
