"""The panels for rounds that search: the beams, beside greedy's path."""

from __future__ import annotations

from collections.abc import Sequence

from playground.algorithms.strategies.sample import Sample
from playground.core.recorder import recorded_steps
from playground.core.rounds import Round
from playground.core.run import Run
from playground.core.sampling import Sampling
from playground.core.trace import Step
from playground.server import jobs
from playground.views import beams, captions
from playground.views.reading import is_trap


def search_of(run: Run, rounds: Sequence[Round]) -> beams.Search:
    scenario = run.decoder.scenario
    greedy = scenario.replace(sampling=run.decoder.settings.replace(temperature=0), strategy=Sample(), seed=0)
    steps, _ = jobs.advance(
        ("greedy", run.decoder.model, greedy),
        lambda: recorded_steps(Run.of(greedy, run.decoder.model)),
        30_000,
        len(rounds),
    )
    latest = rounds[-1]
    candidates = [round_.candidates or [] for round_ in rounds]
    leader = latest.tokens[len(run.start) :]
    return beams.Search(latest.length_penalty, candidates, latest.beams, steps[: len(rounds)], leader, latest.last)


def parting(search: beams.Search) -> int | None:
    """The round in which the winner parts from greedy."""
    pairs = enumerate(zip(search.leader, search.greedy, strict=False))
    return next((index for index, (token, step) in pairs if step.token_id != token), None)


def panels(search: beams.Search, current: int, steps: Sequence[Step], settings: Sampling) -> dict[str, str]:
    traps = [captions.explain(step, settings, beam=True) for step in steps[current:][:1] if is_trap(step)]
    return {
        "caption": "".join(caption.html() for caption in (beams.beam_caption(search, current), *traps)),
        "lattice": beams.lattice(search, current),
        "beam-candidates": beams.candidates_table(search, current),
        "beam-results": beams.results_table(search),
    }
