"""Run a variant over many seeds and prompts, as one batch where its strategy allows."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass

from playground.algorithms.strategies.together import Reply, grow_together
from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.run import unfold
from playground.core.scenario import Beam, Sample, Scenario
from playground.core.trace import Trace
from playground.model.function import Model

_BATCH = 32
PLACEHOLDER = "{input}"


@dataclass(frozen=True)
class Run:
    text: str
    tokens: Tokens  # those that the strategy chose
    valid: bool | None
    total: float  # the model's own log-probability of them
    calls: int  # what this run would cost by itself


def is_deterministic(scenario: Scenario) -> bool:
    return isinstance(scenario.strategy, Beam) or scenario.sampling.temperature == 0


def with_input(scenario: Scenario, text: str) -> Scenario:
    """`text` fills the prompt's placeholder, or else is the prompt."""
    prompt = scenario.prompt.replace(PLACEHOLDER, text) if PLACEHOLDER in scenario.prompt else text
    return Scenario.read({**dict(scenario), "prompt": prompt})


def run_many(scenarios: Sequence[Scenario], model: Model, draft: Model | None) -> Generator[int, None, list[Run]]:
    """The scenarios differ only in seed and prompt. Yields the number of runs finished, after each model call."""
    runs: list[Run] = []
    while waiting := scenarios[len(runs) : len(runs) + _BATCH]:
        if waiting[0].strategy == Sample():
            replies = [Reply(Decoder(scenario, model), 0, scenario.path) for scenario in waiting]
            for replies in grow_together(replies):  # noqa: B020 (the last state is the result)
                yield len(runs) + sum(not reply.running for reply in replies)
            runs += map(_from_reply, replies)
        else:
            for trace in unfold(waiting[0], model, draft):
                runs += [from_trace(trace)] if trace else []
                yield len(runs)
    return runs


def _from_reply(reply: Reply) -> Run:
    decoder, chosen = reply.decoder, reply.tokens[len(reply.decoder.scenario.path) :]
    return Run(
        decoder.text(reply.tokens), chosen, decoder.is_valid(reply.tokens), reply.total, len(chosen) + reply.stuck
    )


def from_trace(trace: Trace) -> Run:
    steps = trace.steps[len(trace.scenario.path) :]
    passed = trace.samples[0].passed if trace.samples else None
    valid = trace.valid if passed is None else passed and trace.valid is not False
    return Run(trace.text, tuple(s.token_id for s in steps), valid, sum(s.logprob for s in steps), trace.model_calls)
