"""Explore under beam search: run rounds, and draw one of them."""

from __future__ import annotations

from collections.abc import Iterator

from playground.algorithms.strategies.beam import Round, beam_search, leader
from playground.algorithms.strategies.sample import sample
from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.run import build_trace
from playground.core.scenario import Beam
from playground.core.trace import Step
from playground.server import jobs
from playground.server.explore.records import reply_steps
from playground.server.explore.screen import Screen
from playground.server.explore.view import View
from playground.views import beams, captions
from playground.views.reading import is_trap
from playground.views.reply import reply_strip, reply_text


def _search(decoder: Decoder, beam: Beam, at_least: int, seconds: float = 0) -> list[tuple[Round, Step | None]]:
    """Each round so far, with greedy's step at the same position."""
    scenario = decoder.scenario.replace(sampling=decoder.scenario.sampling.for_beam_search(), seed=0)
    greedy = scenario.replace(sampling=scenario.sampling.replace(temperature=0))

    def rounds() -> Iterator[tuple[Round, Step | None]]:
        greedy_steps = sample(Decoder(greedy, decoder.model), scenario.path)
        for round_ in beam_search(Decoder(scenario, decoder.model), beam, scenario.path):
            yield round_, next(greedy_steps, None)

    return jobs.advance(("beam", decoder.model, scenario), rounds, 30_000 + 4000 * beam.width, at_least, seconds)[0]


def extend(view: View, decoder: Decoder, beam: Beam, seconds: float) -> View:
    """Add one round, or as many as `seconds` allow. A run comes to rest where the winner parts from greedy."""
    made = _search(decoder, beam, view.rounds + 1, seconds)[: None if seconds else view.rounds + 1]
    position = len(made) - 1
    if seconds and made[-1][0].last:
        winner = leader([round_ for round_, _ in made], view.scenario.path, done=True)[len(view.scenario.path) :]
        pairs = enumerate(zip(winner, made, strict=False))
        position = next((n for n, (token, (_, step)) in pairs if step and step.token_id != token), position)
    return view.replace(rounds=len(made), position=position)


def paint(view: View, decoder: Decoder, beam: Beam) -> Screen:
    start: Tokens = view.scenario.path
    made = _search(decoder, beam, max(1, view.rounds))[: max(1, view.rounds)]
    rounds = [round_ for round_, _ in made]
    done, current = rounds[-1].last, min(view.position, len(rounds) - 1)
    best = leader(rounds, start, done)
    search = beams.Search(
        beam,
        [round_.candidates for round_ in rounds],
        rounds[-1].finished,
        [step for _, step in made if step],
        best[len(start) :],
        done,
    )
    steps = reply_steps(decoder, best, range(len(start)))
    trace = build_trace(decoder, steps, None)
    shown = [beams.beam_caption(search, current)]
    shown += [
        captions.explain(s, view.scenario.sampling.for_beam_search(), beam=True)
        for s in steps[len(start) + current :][:1]
        if is_trap(s)
    ]
    if done and rounds[-1].finished and (ending := captions.ending(trace)):
        shown.append(ending)
    prefill = trace.prefill_tokens + [step.chosen for step in steps[: len(start)]]
    panels = {
        "reply": reply_strip(prefill, steps[len(start) :], current, decoder.masks is not None),
        "reply-text": reply_text(trace),
        "tried": "",
        "caption": "".join(caption.html() for caption in shown),
        "lattice": beams.lattice(search, current),
        "beam-candidates": beams.candidates_table(search, current),
        "beam-results": beams.results_table(search),
    }
    status = f"round {current + 1} of {len(rounds)} · {'finished' if done else 'more to come'}"
    return Screen(view.replace(tokens=best, rounds=len(rounds), position=current), len(rounds), done, status, panels)
