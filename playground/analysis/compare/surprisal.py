"""How surprising a person's text is to the model, token by token, beside the model's own continuations."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean, pstdev

from playground.algorithms.strategies.beam import Beam
from playground.analysis.compare.joining import joined
from playground.analysis.compare.metrics import in_loop
from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Token, Tokens
from playground.engine.recording.recorder import record_run, run_scenario
from playground.engine.run import Run
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.formats.trace import Trace
from playground.model.interface import Model


@dataclass(frozen=True)
class Surprisal:
    tokens: list[Token]
    bits: list[float]  # of each token
    loops: list[bool]  # whether each is in one
    mean: float
    spread: float
    looped: float  # the share of the tokens

    @classmethod
    def of(cls, trace: Trace) -> Surprisal:
        bits = [-step.logprob / math.log(2) for step in trace.steps]
        loops = in_loop(tuple(step.token_id for step in trace.steps))
        return cls([step.chosen for step in trace.steps], bits, loops, fmean(bits), pstdev(bits), fmean(loops))


def _tokens_of(passage: str, model: Model) -> Tokens:
    tokens = model.vocabulary.encode(passage.encode())
    if not 0 < len(tokens) <= limits.PASSAGE_TOKENS:
        raise InputError(f"The passage has {len(tokens):,} tokens; it must have from 1 to {limits.PASSAGE_TOKENS}.")
    return tokens


def as_reply(scenario: Scenario, passage: str, model: Model) -> Trace:
    """The passage, forced as the reply to the scenario's prompt, with no constraint, sampler or strategy."""
    keys = ("model", "prompt", "chat", "history", "chat_template_kwargs", "examples", "prefill")
    given = {key: getattr(scenario, key) for key in keys}
    if scenario.prefill or not scenario.chat:
        opening = "prefill" if scenario.prefill else "prompt"
        given[opening], passage = joined(given[opening], passage)
    tokens = _tokens_of(passage, model)
    return run_scenario(Scenario(**given, path=tokens, max_tokens=len(tokens)), model)


def continuations(scenario: Scenario, opening: str, passage: str, model: Model) -> Iterator[dict[str, Surprisal]]:
    """The texts so far, by who wrote them. Of the scenario, only the model and the seed are used."""
    opening, passage = joined(opening, passage)
    tokens = _tokens_of(passage, model)
    plain = Scenario(model=scenario.model, prompt=opening, seed=scenario.seed, max_tokens=len(tokens))
    writers = {
        "the passage": plain.replace(path=tokens),
        "beam search": plain.replace(strategy=Beam()),
        "greedy": plain.replace(sampling=Sampling().replace(temperature=0)),
        "sampling": plain,
    }
    texts: dict[str, Surprisal] = {}
    for name, written in writers.items():
        for trace in record_run(Run.of(written, model)):
            texts |= {name: Surprisal.of(trace)} if trace else {}
            yield texts
