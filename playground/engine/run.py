"""A run joins a scenario to its strategy's loop. Explore, Compare, the command and the API all decode through it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch

import numpy as np

from playground.base.tokens import Tokens
from playground.engine.chain import ChainResult
from playground.engine.decoder import Decoder
from playground.engine.option_scoring import TokenPlan
from playground.engine.scores import Scores
from playground.engine.steps import DecodeStep
from playground.engine.usage import Usage, batched_logits
from playground.formats.scenario import Scenario
from playground.formats.strategy import Strategy
from playground.model.interface import Logits, Model


@dataclass(frozen=True)
class Run:
    """Everything that a strategy needs to write one reply."""

    decoder: Decoder
    start: Tokens  # the path to go on from
    usage: Usage
    sample: int = 0  # sample index; part of the random seed
    prefetched: dict[Tokens, Logits] = field(default_factory=dict)  # filled by batching.py
    # Given by the recorder, which would otherwise run the chain a second time at each position.
    latest_chain: dict[tuple[Decoder, Tokens, int], ChainResult] | None = None

    @classmethod
    def of(cls, scenario: Scenario, model: Model, *other_models: Model) -> Run:
        usage = Usage()
        decoder = Decoder(scenario, *map(usage.metered, (model, *other_models)))
        return cls(decoder, scenario.path[: decoder.max_steps], usage)

    def under(self, scenario: Scenario) -> Run:
        """A run of another scenario on the same models, with a count of its own."""
        others = (self.decoder.other_models[name] for name in scenario.model_names()[1:])
        return Run.of(scenario, self.decoder.model, *others)

    def resumed(self, start: Tokens) -> Run:
        return replace(self, start=start)

    def as_sample(self, sample: int) -> Run:
        """The same run with other random draws."""
        return replace(self, sample=sample, prefetched={})

    def next_logits(self, path: Tokens) -> Scores:
        """Return the model's logits for the token after `path`, and count the call."""
        if path not in self.prefetched:
            return self.logits(self.decoder, [path])[0]
        self.usage.count_call(self.decoder, 1)
        return self.prefetched.pop(path).astype(np.float64)

    def logits(self, decoder: Decoder, paths: Sequence[Tokens]) -> list[Scores]:
        """Return the logits after each path, and count them as one call."""
        return batched_logits([(self.usage, decoder, path) for path in paths])

    def filter(self, path: Tokens, logits: Scores) -> ChainResult:
        """Run the sampler chain on the model's logits after `path`, with this run's random numbers."""
        filtered = self.decoder.filter(path, logits, self.sample)
        if self.latest_chain is not None:
            self.latest_chain.clear()
            self.latest_chain[self.decoder, path, self.sample] = filtered
        return filtered

    def steps(self) -> Iterator[DecodeStep]:
        if not self.decoder.is_finished(self.start):
            yield from decode(self.decoder.scenario.strategy, self)


@singledispatch
def decode(strategy: Strategy, run: Run) -> Iterator[DecodeStep]:
    """Yield a step after each round, from a start that is not finished. Each strategy registers its loop here."""
    raise NotImplementedError(f"{strategy.label} has registered no loop.")


@singledispatch
def plan_ahead(strategy: Strategy, run: Run, logits: Scores) -> TokenPlan | None:
    """The next few tokens, if the strategy decides them all now.

    The logits processor asks for this, since transformers' loop takes only one token at a time.
    """
    return None


@singledispatch
def weighted_plans(strategy: Strategy, run: Run, logits: Scores) -> list[tuple[float, TokenPlan]]:
    """Every plan that `plan_ahead` could return at temperature 1, with its probability."""
    return []
