"""Explore under a strategy that works in rounds: run some, and draw one of them by what its record holds."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from playground.algorithms.strategies.sample import Sample
from playground.core.recorder import build_trace
from playground.core.rounds import Round, record_round
from playground.core.run import Run
from playground.core.scenario import Scenario
from playground.model.function import Model
from playground.server import jobs
from playground.server.explore import round_panels
from playground.server.explore.records import reply_steps
from playground.server.explore.screen import Screen
from playground.server.explore.view import View
from playground.views import captions
from playground.views import rounds as views
from playground.views.reply import reply_strip, reply_text

_ROUND_BYTES = 80_000


def paint(view: View, run: Run, seconds: float | None) -> Screen:
    """`seconds` is None to add no round, and 0 to add one."""
    decoder, forced = run.decoder, len(run.start)
    rounds = _rounds(run, max(1, view.rounds + (seconds is not None)), seconds or 0)
    latest, current = rounds[-1], min(view.position, len(rounds) - 1) if seconds is None else len(rounds) - 1
    steps = reply_steps(decoder, latest.tokens, range(forced))
    if seconds and latest.last:
        current = round_panels.telling_round(run, rounds)
    panels = {name: str(markup) for name, markup in round_panels.panels(run, rounds, current).items()}
    drafts = [round_.speculation for round_ in rounds if round_.speculation]
    round_of = [number for number, draft in enumerate(drafts) for _ in draft.token_ids]

    trace = build_trace(decoder, steps, None, run.bill)
    if latest.last and decoder.is_finished(latest.tokens) and (ending := captions.ending(trace)):
        panels["caption"] += ending.html()
    prefill = trace.prefill_tokens + [step.chosen for step in steps[:forced]]
    strip = reply_strip(prefill, steps[forced:], current, decoder.masks is not None, positions=round_of)
    panels |= {"reply": strip, "reply-text": reply_text(trace), "tried": ""}
    status = f"round {current + 1} of {len(rounds)} · {'finished' if latest.last else 'more to come'}"
    shown = view.replace(tokens=latest.tokens, rounds=len(rounds), position=current)
    return Screen(shown, len(rounds), latest.last, status, panels)


def _rounds(run: Run, wanted: int, seconds: float) -> list[Round]:
    scenario = run.decoder.scenario
    # Without what the strategy ignores, so that moving such a slider starts no new job.
    essence = scenario.replace(sampling=run.decoder.settings, seed=scenario.seed * scenario.strategy.draws)

    def start() -> Iterator[Round]:
        return (record_round(run.decoder, move) for move in run.moves())

    made, _ = jobs.advance(("rounds", run.decoder.model, essence), start, _ROUND_BYTES, wanted, seconds)
    return made if seconds else made[:wanted]


def time_against_sampling(scenario: Scenario, models: Sequence[Model]) -> Iterator[str]:
    """Time the run, and plain sampling from its first model, past the cache of logits. The last item is the report."""
    own, plain = Run.of(scenario, *models), Run.of(scenario.replace(strategy=Sample()), models[0])
    for model in models:  # neither side pays for the prompt
        own.decoder.drafted_by(model).logits([own.start])
    measured = []
    for run in (own, plain):
        run.bill.cost.uncached = True
        seconds, tokens, began = 0.0, 0, time.perf_counter()
        for move in run.moves():
            seconds, tokens = seconds + time.perf_counter() - began, len(move.tokens) - len(run.start)
            yield ""
            began = time.perf_counter()
        measured.append((seconds, tokens))
    yield views.timing(measured[0], measured[1], models[0].description)
