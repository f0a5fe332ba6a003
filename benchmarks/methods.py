"""Each method beside `transformers.generate` with the same method or, where it has none, beside our plain run.

The two alternate, on new prompts, and the median of five is taken. Ours records the full trace.
"""

import statistics
from functools import partial

from transformers import WatermarkingConfig
from yardsticks import fresh_prompt, generate, plain, seconds

import playground
from playground.engine import search_tree
from playground.model.registry import DEFAULT_MODEL, SERVED_MODELS

ROUNDS, TOKENS = 5, 32
GREEDY, LARGER = {"temperature": 0}, SERVED_MODELS[1]
PASSAGE = (
    "The keeper climbed the stairs at dusk, lit the great lamp, wound the clockwork, and watched the ships go by "
    "until the sun came up over the grey water of the northern bay."
)
NEGATIVE = "A dull report about the weather"


def ours(prompt, sampling=GREEDY, **fields):
    fields = {"prompt": prompt, "max_tokens": TOKENS, "sampling": {"min_tokens": TOKENS, **sampling}, **fields}
    trace = playground.run(fields)
    assert len(trace.steps) == TOKENS, "the run ended early, so the comparison is unfair"
    trace.to_dict()


def theirs(prompt, **options):
    generate(prompt, TOKENS, **{"do_sample": False, **options})


def their_guidance(prompt):
    negative = plain(DEFAULT_MODEL)[1](prompt[:4] + NEGATIVE, return_tensors="pt").input_ids
    theirs(prompt, guidance_scale=2, negative_prompt_ids=negative)


def guided(prompt):
    ours(prompt, GREEDY | {"guidance_scale": 2, "negative_prompt": prompt[:4] + NEGATIVE})  # as new as the prompt


def copying(work, prompt, **options):
    work(f"{prompt[:4]} Text: {PASSAGE}\nThe same text again: The keeper", **options)


def searched(prompt, at_once):
    search_tree._MOST_AT_ONCE = at_once
    trace = playground.run({"prompt": prompt, "strategy": {"kind": "best_first", "budget": 300}})
    assert len(trace.search.opened) == 300


def strategy(kind, **settings):
    return partial(ours, sampling={}, strategy={"kind": kind, **settings})


@playground.scorer
def length(prompt, reply):
    return len(reply)


SIXTEEN = partial(theirs, do_sample=True, top_k=0, num_return_sequences=16)
FOUR_BEAMS = partial(theirs, num_beams=4)
ROWS = [
    ("guidance", "`generate` with guidance", guided, their_guidance),
    ("guidance", "our plain run", guided, ours),
    (
        "a watermark, and its detection",
        "`generate` with a watermark",
        partial(ours, sampling=GREEDY | {"watermark_bias": 2}),
        partial(theirs, watermarking_config=WatermarkingConfig()),
    ),
    (
        "prompt lookup, on a copy",
        "`generate` with prompt lookup",
        partial(copying, ours, strategy={"kind": "prompt_lookup"}),
        partial(copying, theirs, prompt_lookup_num_tokens=5),
    ),
    (
        "prompt lookup, on a copy",
        "our plain run",
        partial(copying, ours, strategy={"kind": "prompt_lookup"}),
        partial(copying, ours),
    ),
    (
        "token healing",
        "`generate` with token healing",
        partial(ours, token_healing=True),
        lambda prompt: theirs(prompt, token_healing=True, tokenizer=plain(DEFAULT_MODEL)[1]),
    ),
    ("token healing", "our plain run", partial(ours, token_healing=True), ours),
    ("4 diverse beams in 2 groups", "`generate` with 4 plain beams", strategy("beam", groups=2), FOUR_BEAMS),
    ("4 diverse beams in 2 groups", "our 4 plain beams", strategy("beam", groups=2), strategy("beam")),
    ("4 stochastic beams", "our 4 plain beams", strategy("stochastic_beam"), strategy("beam")),
    ("a vote among 16", "`generate` with 16 sequences, unranked", strategy("best_of_n", n=16, score="vote"), SIXTEEN),
    ("MBR among 16", "the same", strategy("best_of_n", n=16, score="mbr"), SIXTEEN),
    ("a scorer of one's own, among 16", "the same", strategy("best_of_n", n=16, score="length"), SIXTEEN),
    (
        "360M contrasted with 135M",
        "our plain run of 360M",
        partial(ours, sampling=GREEDY | {"contrast_model": DEFAULT_MODEL}, model=LARGER),
        partial(ours, model=LARGER),
    ),
    (
        "best-first, 300 prefixes",
        "the same with a pass for each",
        partial(searched, at_once=search_tree._MOST_AT_ONCE),
        partial(searched, at_once=1),
    ),
]

if __name__ == "__main__":
    print("| work | beside | ms | ratio |\n| --- | --- | --- | --- |")
    for work, beside, one, other in ROWS:
        times = [(seconds(one, fresh_prompt()), seconds(other, fresh_prompt())) for _ in range(1 + ROUNDS)][1:]
        mine, peer = map(statistics.median, zip(*times, strict=True))
        print(f"| {work} | {beside} | {1000 * mine:,.0f} ÷ {1000 * peer:,.0f} | {mine / peer:.2f} |", flush=True)
