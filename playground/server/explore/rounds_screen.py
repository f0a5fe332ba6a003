"""Explore under best-of-N and speculative sampling: run rounds, and draw one of them."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from playground.algorithms.strategies.best_of_n import best_of_n
from playground.algorithms.strategies.speculative import speculate
from playground.algorithms.strategies.together import Reply, grow_together
from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.run import build_trace
from playground.core.scenario import BestOfN, Speculative
from playground.model.function import Model
from playground.server import jobs
from playground.server.explore.records import reply_steps
from playground.server.explore.screen import Screen
from playground.server.explore.view import View
from playground.views import captions, rounds
from playground.views.reply import reply_strip, reply_text

Item = TypeVar("Item")


def _rounds(
    view: View, decoder: Decoder, start: Callable[[], Iterator[Item]], seconds: float | None
) -> tuple[list[Item], int]:
    """The rounds to show, and the current one. `seconds` is None to add none, and 0 to add one."""
    wanted = max(1, view.rounds + (seconds is not None))
    made, _ = jobs.advance(("rounds", decoder.model, decoder.scenario), start, 60_000, wanted, seconds or 0)
    made = made if seconds else made[:wanted]
    return made, min(view.position, len(made) - 1) if seconds is None else len(made) - 1


def _screen(
    view: View,
    decoder: Decoder,
    tokens: Tokens,
    round_of: list[int],
    current: int,
    count: int,
    done: bool,
    panels: dict[str, str],
) -> Screen:
    forced = len(view.scenario.path)
    steps = reply_steps(decoder, tokens, range(forced))
    trace = build_trace(decoder, steps, None)
    prefill = trace.prefill_tokens + [step.chosen for step in steps[:forced]]
    if done and decoder.is_finished(tokens) and (ending := captions.ending(trace)):
        panels["caption"] += ending.html()
    strip = reply_strip(prefill, steps[forced:], current, decoder.masks is not None, positions=round_of)
    panels |= {"reply": strip, "reply-text": reply_text(trace), "tried": ""}
    status = f"round {current + 1} of {count} · {'finished' if done else 'more to come'}"
    return Screen(view.replace(tokens=tokens, rounds=count, position=current), count, done, status, panels)


def paint_best_of_n(view: View, decoder: Decoder, strategy: BestOfN, seconds: float | None) -> Screen:
    made, current = _rounds(view, decoder, lambda: best_of_n(decoder, strategy, view.scenario.path), seconds)
    (ranking, final), (latest, done) = made[current], made[-1]
    panels = {
        "caption": rounds.ranking_caption(ranking, strategy, final).html(),
        "round": rounds.ranking_panel(ranking, strategy, final),
    }
    tokens = tuple(latest[0].token_ids)
    return _screen(view, decoder, tokens, list(range(len(tokens))), current, len(made), done, panels)


def paint_speculative(
    view: View, decoder: Decoder, draft: Model, strategy: Speculative, seconds: float | None
) -> Screen:
    drafter, start = decoder.drafted_by(draft), view.scenario.path
    made, current = _rounds(view, decoder, lambda: speculate(decoder, drafter, strategy.k, start), seconds)
    tokens = start + tuple(token for round_ in made for token in round_.token_ids)
    round_of = [number for number, round_ in enumerate(made) for _ in round_.token_ids]
    panels = {
        "caption": rounds.round_caption(made[current], current + 1).html(),
        "round": rounds.round_panel(made, current),
    }
    done = made[-1].dead_end or decoder.is_finished(tokens)
    return _screen(view, decoder, tokens, round_of, current, len(made), done, panels)


def time_speculation(decoder: Decoder, draft: Model, strategy: Speculative) -> Iterator[str]:
    """Time the run with and without the draft, past the cache of logits. The last item is the report."""
    start, drafter = decoder.scenario.path, decoder.drafted_by(draft)
    for warmed in (decoder, drafter):  # neither side pays for the prompt
        warmed.peek([start])
    decoder.cost.uncached = True
    walks = (
        (len(round_.token_ids) for round_ in speculate(decoder, drafter, strategy.k, start)),
        (1 for _ in grow_together([Reply(decoder, 0, start)])),
    )
    measured = []
    for walk in walks:
        seconds, tokens, began = 0.0, 0, time.perf_counter()
        for added in walk:
            seconds, tokens = seconds + time.perf_counter() - began, tokens + added
            yield ""
            began = time.perf_counter()
        measured.append((seconds, tokens))
    yield rounds.timing(measured[0], measured[1], decoder.model.description)
