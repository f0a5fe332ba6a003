"""Find the text model inside a model that also reads images or sound, such as `mistral3`."""

import copy
import re
from typing import Any

from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

# From a wrapper's names for its weights, in the older layout and the newer, to the text model's own.
TEXT_KEYS = {
    r"^language_model\.model\.": "model.",
    r"^model\.(?:language|text)_model\.": "model.",
    r"^language_model\.lm_head": "lm_head",
}
_NEEDS_TIMM = ("gemma3n",)  # for its vision tower


def text_config(config: Any) -> Any:
    """None if transformers loads this model as a causal language model already, or if it holds no such model."""
    inner = config.get_text_config()
    if type(config) in MODEL_FOR_CAUSAL_LM_MAPPING and config.model_type not in _NEEDS_TIMM:
        return None
    if type(inner) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        return None
    inner = copy.deepcopy(inner)
    for setting in ("tie_word_embeddings", "quantization_config"):  # the wrapper's hold for its text model
        if (value := getattr(config, setting, None)) is not None:
            setattr(inner, setting, value)
    return inner


def is_for_other_input(key: str) -> bool:
    return bool(re.search(r"vision|visual|audio|multi_modal|connector|image_", key))
