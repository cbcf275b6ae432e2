"""A vision-language model's opinion of a take."""

from collections.abc import Sequence

from wcrafter_addon.core.base.arrays import Array

from ..engines.diffusion.vlm import Vlm

_QUESTION = "Does this look like {description}? Answer Yes or No."


def rating(vlm: Vlm, pictures: Sequence[Array], description: str) -> float:
    """The model's mean belief, 0 to 1, that uint8 RGB pictures fit a description.

    It is read from the odds of the answer's first token, so there is no reply to parse, and small
    models, which give every picture the same mark out of ten, still tell pictures apart.
    """
    import torch

    # In tiles, a picture takes seventeen times as long, and weather is plain from the whole.
    vlm.processor.image_processor.do_image_splitting = False
    tokenizer = vlm.processor.tokenizer
    yes, no = (
        list({tokenizer.encode(spelling, add_special_tokens=False)[0] for spelling in (word, f" {word}")})
        for word in ("Yes", "No")
    )
    beliefs = []
    for picture in pictures:
        with torch.inference_mode():
            inputs = vlm.inputs(_QUESTION.format(description=description), [picture])
            logits = vlm.model(**inputs, logits_to_keep=1).logits[0, -1].float()
        beliefs.append(float(torch.sigmoid(logits[yes].logsumexp(0) - logits[no].logsumexp(0))))
    return sum(beliefs) / len(beliefs)
