"""What the benchmarks share: fresh prompts, a traced run, and `transformers.generate` to hold it against."""

import itertools
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from typing import Any

import playground
from playground.model.registry import DEFAULT_MODEL

ENDLESS = {"kind": "lark", "source": "start: SENTENCE ~ 200\nSENTENCE: /[A-Za-z ,']+\\./"}
GREEDY = {"constraint": ENDLESS, "sampling": {"temperature": 0}}
_chapters = itertools.count(100)


def fresh_prompt() -> str:
    """No cache has seen it past its first token."""
    return f"{str(next(_chapters))[::-1]}. The old lighthouse keeper opened the letter and"


def seconds(work: Callable[..., object], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def in_a_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


@cache
def plain(name: str) -> tuple[Any, Any]:
    from transformers import AutoModelForCausalLM, AutoTokenizer

    return AutoModelForCausalLM.from_pretrained(name, dtype="float32").eval(), AutoTokenizer.from_pretrained(name)


def generate(prompt: str, tokens: int, model: str = DEFAULT_MODEL, **options: Any) -> None:
    network, tokenizer = plain(model)
    inputs = tokenizer(prompt, return_tensors="pt")
    network.generate(**inputs, min_new_tokens=tokens, max_new_tokens=tokens, pad_token_id=0, **options)


def traced(prompt: str, tokens: int, **fields: Any) -> None:
    trace = playground.run({"prompt": prompt, "max_tokens": tokens, **fields})
    assert trace.model_calls == tokens == trace.model_passes, "the run ended early, so the comparison is unfair"
    trace.to_dict()


def seconds_a_token(decode: Callable[..., None], **fields: Any) -> float:
    """The median of three runs of 64 tokens, after one that loads the model."""
    decode(fresh_prompt(), 4, **fields)
    return statistics.median(seconds(decode, fresh_prompt(), 64, **fields) for _ in range(3)) / 64
