"""Recording everything, beside `transformers.generate` recording nothing: alternating runs, medians, cold caches."""

import itertools
import statistics
import time

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import playground
from playground import service
from playground.core.recorder import recorded_steps
from playground.core.run import Run
from playground.model.function import Cost
from playground.model.registry import DEFAULT_MODEL

ROUNDS = 3
ENDLESS = {"kind": "lark", "source": "start: SENTENCE ~ 200\nSENTENCE: /[A-Za-z ,']+\\./"}
network = AutoModelForCausalLM.from_pretrained(DEFAULT_MODEL, dtype=torch.float32).eval()
tokenizer = AutoTokenizer.from_pretrained(DEFAULT_MODEL)
model = service.ANY_MODEL.model(DEFAULT_MODEL)
chapters = itertools.count(100)


def fresh_prompt():
    """No cache has seen it past its first token."""
    return f"{str(next(chapters))[::-1]}. The old lighthouse keeper opened the letter and"


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def generate(prompt, tokens, **options):
    inputs = tokenizer(prompt, return_tensors="pt")
    network.generate(**inputs, min_new_tokens=tokens, max_new_tokens=tokens, **options)


def ours(prompt, tokens, **fields):
    trace = playground.run({"prompt": prompt, "max_tokens": tokens, **fields})
    assert trace.model_calls == tokens == trace.model_passes, "the run ended early, so the comparison is unfair"
    trace.to_dict()


def greedy():
    prompt = fresh_prompt()
    mine = seconds(lambda: ours(prompt, 64, constraint=ENDLESS, sampling={"temperature": 0}))
    return mine, seconds(lambda: generate(prompt, 64, do_sample=False))


def one_read():
    mine = seconds(lambda: ours(fresh_prompt(), 64, constraint=ENDLESS, sampling={"temperature": 0}))
    reads = [seconds(lambda: [weight.sum() for weight in network.parameters()]) for _ in range(9)]
    return mine / 64, statistics.median(reads)


def beams():
    prompt = fresh_prompt()
    mine = seconds(lambda: ours(prompt, 32, strategy={"kind": "beam"}))
    return mine, seconds(lambda: generate(prompt, 32, do_sample=False, num_beams=4))


def samples():
    prompt = fresh_prompt()
    mine = seconds(lambda: ours(prompt, 32, strategy={"kind": "best_of_n", "n": 16}))
    return mine, seconds(lambda: generate(prompt, 32, do_sample=True, top_k=0, num_return_sequences=16))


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


WORK = [
    ("64 greedy tokens, with a grammar and the full trace", "`generate`, no grammar", greedy),
    ("one of those tokens", "one read of the weights", one_read),
    ("4 beams, 32 steps", "`generate` with 4 beams", beams),
    ("16 samples of 32 tokens", "`generate` with 16 return sequences", samples),
    ("a 64-node tree", "one cached pass for each node", tree),
    ("token 500 of a run", "token 50", late_token),
]

if __name__ == "__main__":
    torch.set_grad_enabled(False)
    ours(fresh_prompt(), 4, constraint=ENDLESS)
    generate(fresh_prompt(), 4)
    print("| work | beside | ms | ms beside | ratio |\n| --- | --- | --- | --- | --- |")
    for work, beside, measure in WORK:
        mine, theirs = map(statistics.median, zip(*(measure() for _ in range(ROUNDS)), strict=True))
        print(f"| {work} | {beside} | {1000 * mine:.0f} | {1000 * theirs:.0f} | {mine / theirs:.2f} |", flush=True)
