"""How surprising a person's text is to the model, token by token, beside the model's own continuations."""

from __future__ import annotations

from collections.abc import Iterator

from playground.algorithms.strategies.beam import Beam
from playground.base import limits
from playground.base.errors import InputError
from playground.core.recorder import unfold
from playground.core.run import Run
from playground.core.sampling import Sampling
from playground.core.scenario import Scenario
from playground.core.trace import Trace
from playground.model.function import Model


def continuations(scenario: Scenario, opening: str, passage: str, model: Model) -> Iterator[dict[str, Trace]]:
    """The traces so far, by who wrote them. Of the scenario, only the model and the seed are used."""
    opening, passage = opening.rstrip(" "), passage.rstrip()
    if opening and not opening[-1].isspace() and passage[:1].isalnum():
        passage = " " + passage
    tokens = model.vocabulary.encode(passage.encode())
    if not 0 < len(tokens) <= limits.PASSAGE_TOKENS:
        raise InputError(f"The passage has {len(tokens):,} tokens; it must have from 1 to {limits.PASSAGE_TOKENS}.")
    plain = Scenario(model=scenario.model, prompt=opening, seed=scenario.seed, max_tokens=len(tokens))
    writers = {
        "the passage": plain.replace(path=tokens),
        "beam search": plain.replace(strategy=Beam()),
        "greedy": plain.replace(sampling=Sampling().replace(temperature=0)),
        "sampling": plain,
    }
    traces: dict[str, Trace] = {}
    for name, written in writers.items():
        for trace in unfold(Run.of(written, model)):
            traces |= {name: trace} if trace else {}
            yield traces
