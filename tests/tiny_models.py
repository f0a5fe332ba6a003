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
COMPILED = {**GROUPED, "hidden_size": 64, "intermediate_size": 128, "head_dim": 64, "initializer_range": 0.2}
SHARED_KEYS = {
    **GROUPED,
    "head_dim": 8,
    "num_hidden_layers": 4,
    "num_kv_shared_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "sliding_window": 6,
    "hidden_size_per_layer_input": 8,
    "vocab_size_per_layer_input": 267,
}
MAMBA = {**GROUPED, "mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 8}
RECURRENT = {
    "qwen3_5_text": {
        **GROUPED,
        "head_dim": 16,
        "layer_types": ["linear_attention", "full_attention"],
        "linear_key_head_dim": 8,
        "linear_value_head_dim": 8,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
    },
    "lfm2": {**GROUPED, "layer_types": ["conv", "full_attention"]},
    "granitemoehybrid": {
        **MAMBA,
        "layer_types": ["mamba", "attention"],
        "num_local_experts": 0,
        "shared_intermediate_size": 48,
    },
    "bamba": {**MAMBA, "attn_layer_indices": [1]},
    "falcon_h1": {**MAMBA, "mamba_d_ssm": 64},
}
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
    "qwen2": GROUPED,
    "llama4_text": {
        **GROUPED,
        "head_dim": 8,
        "intermediate_size_mlp": 48,
        "num_local_experts": 2,
        "no_rope_layers": [1, 0],
        "floor_scale": 16,
    },
    "gemma3n_text": {**SHARED_KEYS, "laurel_rank": 4, "activation_sparsity_pattern": [0.0] * 4},
    "gemma4_text": {**SHARED_KEYS, "global_head_dim": 16},
    **RECURRENT,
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
        **ARCHITECTURES.get(architecture, GROUPED) | settings,
    )
    network = hf.AutoModelForCausalLM.from_config(config).eval()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return network


def plain(network, path):
    with torch.inference_mode():
        return network(torch.tensor([path])).logits[0, -1].numpy()


def random_tree(rng, count, longest=20):
    paths = [tuple(rng.choices(range(4, 200), k=3))]
    while len(paths) < count:
        stem = rng.choice(paths)
        paths.append((stem[: rng.randint(1, len(stem))] + tuple(rng.choices(range(4, 9), k=4)))[:longest])
    return paths
