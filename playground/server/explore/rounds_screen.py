"""Explore under a strategy that works in rounds: run some, and draw one of them."""

import time
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from playground.algorithms.strategies.sample import Sample
from playground.engine.recording.rounds import Round, record_round
from playground.engine.run import Run
from playground.formats.scenario import Scenario
from playground.formats.trace import Finish
from playground.model.interface import Cost, Model
from playground.server import jobs
from playground.server.explore.method_cards import method_cards
from playground.server.explore.round_panels import screen_for
from playground.server.explore.screen import Screen
from playground.server.explore.strip import ending, go_on, strip_panels
from playground.server.explore.tried import tried_panel
from playground.server.explore.view import View
from playground.views.explore import captions, small_panels
from playground.views.explore import rounds as views
from playground.views.markup import NOTHING, paragraph


def paint(asked: View, run: Run, seconds: float | None) -> Screen:
    """`seconds` is None to add no round, and 0 to add one."""
    decoder = run.decoder
    made = _rounds(run, max(1, asked.rounds + (seconds is not None)), seconds or 0)
    current = min(asked.position, len(made) - 1) if seconds is None else len(made) - 1
    if seconds and made[-1].last:
        current = screen_for(made[-1]).round_to_show(run, made)
    whole = asked.replace(tokens=made[-1].tokens, rounds=len(made), position=current)

    # A class that is guessing sees the search as it stood at that round, or just before it.
    rounds = made if asked.hide == "nothing" else made[: current + (asked.hide == "later")]
    view = whole.replace(tokens=rounds[-1].tokens if rounds else run.start, forced=(), borrowed=0)
    leads_to = screen_for(rounds[-1]).rounds_of_tokens(run, rounds) if rounds else [-1] * len(run.start)
    shown = min(current, len(rounds) - 1)
    panels = screen_for(rounds[shown]).panels(run, rounds, shown) if rounds else {}
    panels |= method_cards(decoder, view.tokens, None, hides_first=not rounds)
    more = NOTHING
    if asked.hide == "this":
        panels["caption"] = captions.guess().html()
    elif rounds[-1].last:
        panels["caption"] += (closing := ending(view, decoder))
        more = NOTHING if closing else go_on(view, decoder, "small")
    if not rounds:
        panels["round"] = small_panels.text_so_far(decoder.vocabulary.text(decoder.full_sequence(run.start)[-60:]))
    panels |= strip_panels(view, decoder, leads_to, "hidden" if asked.hide == "this" else "")
    finish: Finish | None = None
    if made[-1].last and asked.hide == "nothing":
        finish = decoder.finish(view.tokens) if decoder.is_finished(view.tokens) else "dead_end"
    panels["status"] = paragraph(small_panels.status("round", current, len(made), finish), more)
    panels["tried"] = tried_panel(view.replace(branches=()), decoder)
    starts = None
    if decoder.scenario.strategy.corrects_mask:
        starts = [len(run.start), *(len(one.tokens) for one in made[:-1])]
    return Screen.of(asked, whole, run, panels, positions=len(made), done=made[-1].last, round_starts=starts)


def _round_bytes(round_: Round) -> int:
    """A search has thousands of rounds, and each is small."""
    return 8000 + 150 * len(round_.tokens) if round_.search else 80_000


def _rounds(run: Run, wanted: int, seconds: float) -> list[Round]:
    scenario = run.decoder.scenario
    # Without what the strategy ignores, so that moving such a slider starts no new job.
    relevant = scenario.replace(sampling=run.decoder.settings, seed=scenario.seed if scenario.strategy.draws else 0)

    def start() -> Iterator[Round]:
        return (record_round(run.decoder, step) for step in run.steps())

    key = jobs.Key("rounds", (run.decoder.model, relevant))
    made, _ = jobs.advance(key, start, _round_bytes, wanted, seconds, polling=bool(seconds))
    return made if seconds else made[:wanted]


def time_against_sampling(scenario: Scenario, models: Sequence[Model]) -> Iterator[Markup]:
    """Time the run, and plain sampling from its first model, past the cache of logits. The last item is the report."""
    own = Run.of(scenario, *models)
    plain = own.under(scenario.replace(strategy=Sample()))
    own.usage.cost.uncached = plain.usage.cost.uncached = True
    for model in models:  # neither side pays for the prompt
        model.logits([own.decoder.full_sequence(own.start)], Cost(uncached=True))
    plain.decoder.logits([own.start])
    measured = []
    for run in (own, plain):
        seconds, tokens, began = 0.0, 0, time.perf_counter()
        for step in run.steps():
            seconds, tokens = seconds + time.perf_counter() - began, len(step.tokens) - len(run.start)
            yield NOTHING
            began = time.perf_counter()
        measured.append((seconds, tokens))
    yield views.timing(measured[0], measured[1], models[0].description)
