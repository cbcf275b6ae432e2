"""A local vision-language model that answers questions about pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wcrafter_addon.core.base.arrays import Array


@dataclass(frozen=True)
class Vlm:
    model: Any
    processor: Any

    def inputs(self, question: str, images: Sequence[Array] = ()) -> Any:
        """The tensors for a question about uint8 RGB pictures."""
        from PIL import Image

        content = [{"type": "image", "image": Image.fromarray(image)} for image in images]
        # Models that can reason aloud would spend the whole answer on it.
        thinks = "enable_thinking" in str(self.processor.chat_template)
        return self.processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": question}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **({"enable_thinking": False} if thinks else {}),
        ).to(self.model.device, self.model.dtype)

    def ask(self, question: str, images: Sequence[Array] = (), max_tokens: int = 300) -> str:
        """The most likely answer, so the same question gets the same one."""
        inputs = self.inputs(question, images)
        # Qwen3.5 ships no generation config, so only its tokenizer knows what ends a turn.
        ends = np.append(self.model.generation_config.eos_token_id, self.processor.tokenizer.eos_token_id)
        stops = [end for end in ends.tolist() if end is not None]
        tokens = self.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False, eos_token_id=stops)
        answer = tokens[0, inputs["input_ids"].shape[1] :]
        return str(self.processor.decode(answer, skip_special_tokens=True)).strip()


def load_vlm(source: str | Path, device: str = "cpu", dtype: str = "float32") -> Vlm:
    """`source` is a folder, or a name on the Hugging Face Hub, which downloads it."""
    from transformers import PROCESSOR_MAPPING, AutoModelForImageTextToText

    model = AutoModelForImageTextToText.from_pretrained(source, dtype=dtype, use_safetensors=True)
    general = PROCESSOR_MAPPING[type(model.config)]
    # The part for video needs torchvision, and we show only stills.
    parts = [part for part in general.get_attributes() if part != "video_processor"]
    stills = type(general.__name__, (general,), {"get_attributes": staticmethod(lambda: parts)})
    return Vlm(model.to(device), stills.from_pretrained(source))  # type: ignore[attr-defined]
