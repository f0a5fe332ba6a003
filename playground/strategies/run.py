"""Run a scenario's strategy to its end, and assemble the trace."""

from __future__ import annotations

from typing import Any

import numpy as np

from playground.constraints.runaway import find_runaway
from playground.model.function import Model
from playground.scenario import Beam, Scenario
from playground.strategies.beam import beam_search, beam_settings, leader
from playground.strategies.decoder import Decoder
from playground.strategies.record import Filtered, replay
from playground.strategies.sample import sample
from playground.trace import Position, Step, Trace


def run_scenario(scenario: Scenario, model: Model) -> Trace:
    decoder = Decoder(scenario, model)
    if isinstance(scenario.strategy, Beam):
        return _run_beam(decoder, scenario.strategy)

    forced = scenario.path[: decoder.max_steps]
    steps = replay(decoder, forced, by_visitor=len(forced))
    sampler = sample(decoder, forced)
    while True:
        try:
            steps.append(next(sampler))
        except StopIteration as stop:
            return build_trace(decoder, steps, dead_end=stop.value)


def _run_beam(decoder: Decoder, beam: Beam) -> Trace:
    forced = decoder.scenario.path[: decoder.max_steps]
    rounds = [] if decoder.has_ended(forced) else list(beam_search(decoder, beam, forced))
    winner = leader(rounds, forced, done=True)
    settings = beam_settings(decoder.scenario.sampling)
    dead_end = None
    if rounds and not rounds[-1].finished:
        dead_end = Filtered(decoder, winner, decoder.peek([winner])[0].astype(np.float64), settings).position()
    return build_trace(
        decoder,
        replay(decoder, winner, len(forced), settings),
        dead_end,
        beams=rounds[-1].finished if rounds else [],
        beam_rounds=[round_.candidates for round_ in rounds],
    )


def build_trace(decoder: Decoder, steps: list[Step], dead_end: Position | None, **extra: Any) -> Trace:
    """A reply that has neither ended nor died counts as cut off."""
    path = tuple(step.token_id for step in steps)
    ended, out_of_steps = decoder.has_ended(path), len(path) >= decoder.max_steps
    notes, valid, runaway = [], None, None
    if decoder.masks:
        language = decoder.masks.language
        notes += language.compiled.warnings + language.compiled.notes
        valid = ended or language.next_bytes(decoder.data(path))[1]
        runaway = find_runaway(language, decoder.data(path)) if out_of_steps and not ended else None
    if out_of_steps and not ended and decoder.room < decoder.scenario.max_tokens:
        notes.append(f"The reply reached the end of the model's context window ({decoder.model.context_window:,}).")
    return Trace(
        scenario=decoder.scenario,
        prompt_tokens=[decoder.vocabulary.token(token) for token in decoder.prompt],
        prefill_tokens=[decoder.vocabulary.token(token) for token in decoder.prefill],
        text=decoder.text(path),
        finish="eos" if ended else "dead_end" if dead_end else "length",
        steps=steps,
        dead_end=dead_end.stages if dead_end else None,
        dead_end_position=dead_end,
        valid=valid,
        runaway=runaway,
        notes=notes,
        model_calls=decoder.cost.calls,
        positions=decoder.cost.positions,
        model_passes=decoder.cost.passes,
        **extra,
    )
