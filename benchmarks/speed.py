"""Recording everything, beside `transformers.generate` recording nothing: alternating runs, medians, cold caches."""

import itertools
import statistics
import tempfile
from functools import partial

import torch
from transformers import AutoConfig, AutoModelForCausalLM
from yardsticks import ENDLESS, GREEDY, fresh_prompt, generate, plain, seconds, traced

import playground
from playground import service
from playground.engine.recording.recorder import recorded_steps
from playground.engine.run import Run
from playground.model.interface import Cost
from playground.model.registry import DEFAULT_MODEL

ROUNDS = 5
model = service.ANY_MODEL.model(DEFAULT_MODEL)


def greedy(name=DEFAULT_MODEL):
    prompt = fresh_prompt()
    return seconds(traced, prompt, 64, model=name, **GREEDY), seconds(generate, prompt, 64, name, do_sample=False)


def one_read():
    weights = torch.ones(plain(DEFAULT_MODEL)[0].num_parameters())
    mine = seconds(traced, fresh_prompt(), 64, **GREEDY)
    return mine / 64, statistics.median(seconds(weights.sum) for _ in range(9))


def beams():
    prompt = fresh_prompt()
    mine = seconds(traced, prompt, 32, strategy={"kind": "beam"})
    return mine, seconds(generate, prompt, 32, do_sample=False, num_beams=4)


def samples():
    prompt = fresh_prompt()
    mine = seconds(traced, prompt, 32, strategy={"kind": "best_of_n", "n": 16})
    return mine, seconds(generate, prompt, 32, do_sample=True, top_k=0, num_return_sequences=16)


def tree():
    nodes = [path for depth in (1, 2, 3) for path in itertools.product(range(300, 304), repeat=depth)][:64]
    together, apart = (model.vocabulary.encode_prompt(fresh_prompt(), False) for _ in range(2))
    model.logits([together, apart], Cost())
    mine = seconds(model.logits, [together + node for node in nodes], Cost())
    return mine, sum(seconds(model.logits, [apart + node], Cost()) for node in nodes)


def late_token():
    scenario = playground.Scenario(prompt=fresh_prompt(), constraint=ENDLESS, max_tokens=520)
    filler = model.vocabulary.encode(b" The sea was calm, and the light went round." * 60)
    early, late = (recorded_steps(Run.of(scenario, model).resumed(filler[:start])) for start in (42, 492))
    times = [(seconds(next, late), seconds(next, early)) for _ in range(16)][1:]
    return tuple(statistics.median(column) for column in zip(*times, strict=True))


def beside_our_llama(name):
    return tuple(seconds(traced, fresh_prompt(), 64, model=one, **GREEDY) for one in (name, DEFAULT_MODEL))


def save_random(architecture: str, folder: str) -> str:
    """With the default model's sizes and tokenizer, in bfloat16."""
    network, tokenizer = plain(DEFAULT_MODEL)
    same = "vocab_size hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads"
    same += " head_dim eos_token_id tie_word_embeddings"
    sizes = {key: getattr(network.config, key) for key in same.split()}
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **sizes), dtype="bfloat16").save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        qwen2, qwen3 = (save_random(name, f"{folder}/{name}") for name in ("qwen2", "qwen3"))
        print("| work | beside | ms | ms beside | ratio |\n| --- | --- | --- | --- | --- |")
        for work, beside, measure in [
            ("64 greedy tokens, with a grammar and the full trace", "`generate`, no grammar", greedy),
            ("one of those tokens", "one read of the float32 weights, as one tensor", one_read),
            ("4 beams, 32 steps", "`generate` with 4 beams", beams),
            ("16 samples of 32 tokens", "`generate` with 16 return sequences", samples),
            ("a 64-node tree", "one cached pass for each node", tree),
            ("token 500 of a run", "token 50", late_token),
            ("64 greedy tokens on gpt2", "`generate`", partial(greedy, "openai-community/gpt2")),
            ("the same on a random Qwen2 of that size", "the default model", partial(beside_our_llama, qwen2)),
            ("the same on a random Qwen3", "the default model", partial(beside_our_llama, qwen3)),
        ]:
            measure()  # it loads the model
            mine, theirs = map(statistics.median, zip(*(measure() for _ in range(ROUNDS)), strict=True))
            print(f"| {work} | {beside} | {1000 * mine:.0f} | {1000 * theirs:.0f} | {mine / theirs:.2f} |", flush=True)
