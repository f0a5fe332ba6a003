"""Run a scenario's strategy to its end, and assemble the trace."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from typing import Any, TypeVar

import numpy as np

from playground.algorithms.strategies.beam import beam_search, leader
from playground.algorithms.strategies.best_of_n import best_of_n
from playground.algorithms.strategies.sample import sample
from playground.algorithms.strategies.speculative import speculate
from playground.constraints.runaway import find_runaway
from playground.core.decoder import Decoder
from playground.core.recorder import Filtered, replay
from playground.core.scenario import Beam, BestOfN, Scenario, Speculative
from playground.core.trace import Position, Speculation, Step, Trace
from playground.model.function import Model

Item = TypeVar("Item")


def run_scenario(scenario: Scenario, model: Model, draft: Model | None = None) -> Trace:
    return next(filter(None, unfold(scenario, model, draft)))


def unfold(scenario: Scenario, model: Model, draft: Model | None = None) -> Iterator[Trace | None]:
    """None after each step or round, so that a caller can pause; then the trace."""
    return unfold_with(Decoder(scenario, model), draft)


def unfold_with(decoder: Decoder, draft: Model | None) -> Iterator[Trace | None]:
    scenario, strategy = decoder.scenario, decoder.scenario.strategy
    path = forced = scenario.path[: decoder.max_steps]
    settings, extra = scenario.sampling, dict[str, Any]()
    chosen: list[Step] = []  # only sampling records its steps as it goes

    if decoder.is_finished(forced):
        pass
    elif isinstance(strategy, Beam):
        rounds = yield from _collect(beam_search(decoder, strategy, forced))
        path, settings = leader(rounds, forced, done=True), settings.for_beam_search()
        extra = {"beams": rounds[-1].finished, "beam_rounds": [round_.candidates for round_ in rounds]}
    elif isinstance(strategy, BestOfN):
        ranking, _ = (yield from _collect(best_of_n(decoder, strategy, forced), keep=1))[-1]
        path, extra = tuple(ranking[0].token_ids), {"samples": ranking}
    elif isinstance(strategy, Speculative):
        assert draft
        drafts = yield from _collect(speculate(decoder, decoder.drafted_by(draft), strategy.k, forced))
        path += tuple(token for round_ in drafts for token in round_.token_ids)
        extra = {"speculation": Speculation.of(drafts)}
    else:
        chosen = yield from _collect(sample(decoder, forced))

    steps = replay(decoder, path, len(forced), settings) + chosen
    path, dead_end = tuple(step.token_id for step in steps), None
    if not decoder.is_finished(path):
        dead_end = Filtered(decoder, path, decoder.peek([path])[0].astype(np.float64), settings).position()
    yield build_trace(decoder, steps, dead_end, **extra)


def _collect(items: Iterator[Item], keep: int | None = None) -> Generator[None, None, list[Item]]:
    collected: deque[Item] = deque(maxlen=keep)
    for item in items:
        collected.append(item)
        yield None
    return list(collected)


def build_trace(decoder: Decoder, steps: list[Step], dead_end: Position | None, **extra: Any) -> Trace:
    """A reply that has neither ended nor died counts as cut off."""
    path = tuple(step.token_id for step in steps)
    ended, out_of_steps = decoder.has_ended(path), len(path) >= decoder.max_steps
    notes, runaway = [], None
    if decoder.masks:
        language = decoder.masks.language
        notes += language.compiled.warnings + language.compiled.notes
        runaway = find_runaway(language, decoder.data(path)) if out_of_steps and not ended else None
    if out_of_steps and not ended and decoder.room < decoder.scenario.max_tokens:
        notes.append(f"The reply reached the end of the model's context window ({decoder.model.context_window:,}).")
    if "\u00a0" in decoder.scenario.prompt + decoder.scenario.prefill:
        notes.append("The prompt or prefill holds a non-breaking space, which is not the token of a plain one.")
    if (samples := extra.get("samples")) and samples[0].passed is False:
        notes.append(f"None of the {len(samples)} samples passed the validator; the reply is only the best scoring.")
    return Trace(
        scenario=decoder.scenario,
        prompt_tokens=[decoder.vocabulary.token(token) for token in decoder.prompt],
        prefill_tokens=[decoder.vocabulary.token(token) for token in decoder.prefill],
        text=decoder.text(path),
        finish="eos" if ended else "dead_end" if dead_end else "length",
        steps=steps,
        dead_end=dead_end.stages if dead_end else None,
        dead_end_position=dead_end,
        valid=decoder.is_valid(path),
        runaway=runaway,
        notes=notes,
        model_calls=decoder.cost.calls,
        positions=decoder.cost.positions,
        model_passes=decoder.cost.passes,
        **extra,
    )
