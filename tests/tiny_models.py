"""Small random networks of many architectures, saved as folders that a user could name."""

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 64,
    "initializer_range": 0.3,
}
GROUPED = {**SIZES, "num_key_value_heads": 2}
ARCHITECTURES = {
    "llama": GROUPED,
    "qwen3": {**GROUPED, "head_dim": 8},
    "mistral": {**GROUPED, "sliding_window": 6},
    "gemma2": {**GROUPED, "head_dim": 8, "sliding_window": 6},
    "gpt2": SIZES,
    "gpt_neox": SIZES,
    "gpt_neo": {**SIZES, "attention_types": [[["global", "local"], 1]], "window_size": 6},
    "opt": {**SIZES, "ffn_dim": 48, "word_embed_proj_dim": 32, "init_std": 0.3},
    "phi3": {
        **GROUPED,
        "original_max_position_embeddings": 8,
        "rope_parameters": {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [3.0] * 4},
    },
    "bloom": {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3},
}


def sentencepiece():
    """Llama's scheme: a space before the text, a start token, and a token for each byte."""
    names = ["<unk>", "<s>", "</s>", "<stop>", *(f"<0x{byte:02X}>" for byte in range(256))]
    names += ["▁", "a", "b", "c", "▁a", "ab", "▁ab"]
    merges = [("▁", "a"), ("▁a", "b"), ("a", "b")]
    tokenizer = Tokenizer(models.BPE({n: i for i, n in enumerate(names)}, merges, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        eos_token="</s>",
        unk_token="<unk>",
        additional_special_tokens=["<stop>"],
        chat_template="<s>{{ messages[0].content }}c",
    )


def save(folder, architecture="llama", spare_logits=0, end_tokens=2, **settings):
    torch.manual_seed(0)
    tokenizer = sentencepiece()
    config = hf.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer) + spare_logits,
        bos_token_id=1,
        eos_token_id=end_tokens,
        pad_token_id=0,
        **ARCHITECTURES[architecture] | settings,
    )
    network = hf.AutoModelForCausalLM.from_config(config).eval()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network
