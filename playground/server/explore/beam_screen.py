"""The panels for rounds of beams: plain ones beside greedy's path, diverse ones and stochastic ones."""

import re
from collections.abc import Sequence
from types import ModuleType
from typing import cast

from markupsafe import Markup

from playground.algorithms.strategies.beam import Beam
from playground.analysis.explore.beams import Beams, Greedy, Search, greedy_rival, greedy_steps, ids
from playground.base.tokens import Tokens
from playground.engine.recording.rounds import Round
from playground.engine.run import Run
from playground.formats.trace import Finish
from playground.server import jobs
from playground.server.explore.records import reply_steps
from playground.views.explore import beams as plain_beams
from playground.views.explore import captions
from playground.views.explore.lattice import lattice
from playground.views.markup import joined

# Greedy may loop for thousands of tokens after the beams have ended. One request follows it this far.
_FURTHER_TOKENS, _FURTHER_SECONDS = 256, 1


def beams_of(run: Run, rounds: Sequence[Round]) -> Beams:
    decoder, latest, given = run.decoder, rounds[-1], len(run.start)

    def has_ended(added: Tokens) -> bool:
        return decoder.has_ended(run.start + added)

    candidates, healed = [round_.candidates or [] for round_ in rounds], decoder.healing and not run.start
    opening = decoder.vocabulary.data(decoder.prefill) if healed else decoder.data(run.start)
    return Beams(opening, given, candidates, latest.beams, latest.tokens[given:], latest.last, has_ended)


def search_of(run: Run, rounds: Sequence[Round]) -> Search:
    """Greedy keeps pace with the rounds and, once they are over, runs on to its own end."""
    decoder, latest = run.decoder, rounds[-1]
    beam = cast(Beam, decoder.scenario.strategy)
    steps, over = jobs.advance(
        jobs.Key("greedy", (decoder.model, greedy_rival(decoder), beam.renormalise)),
        lambda: greedy_steps(run, beam),
        1000,
        len(rounds) + (_FURTHER_TOKENS if latest.last else 1),  # one more, to learn of a dead end
        _FURTHER_SECONDS if latest.last else 0,
    )
    shown = steps if latest.last else steps[: len(rounds)]
    tokens, totals = [token for token, _ in shown], [total for _, total in shown]
    path = run.start + ids(tokens)
    finish: Finish | None = "dead_end" if over and len(shown) == len(steps) else None
    if decoder.is_finished(path):
        finish = decoder.finish(path)
    return Search(**vars(beams_of(run, rounds)), beam=beam, greedy=Greedy(tokens, totals, finish))


def beside_greedy(run: Run, rounds: Sequence[Round], current: int) -> dict[str, Markup]:
    return _panels(plain_beams, search_of(run, rounds), run, current)


def by_themselves(views: ModuleType, run: Run, rounds: Sequence[Round], current: int) -> dict[str, Markup]:
    return _panels(views, beams_of(run, rounds), run, current)


def _panels(views: ModuleType, beams: Beams, run: Run, current: int) -> dict[str, Markup]:
    """`views` has `captions`, `candidates_table`, `results_table` and `HINTS`."""
    place = len(run.start) + current
    steps = (
        reply_steps(run.decoder, (run.start + beams.leader)[: place + 1], (), place)
        if current < len(beams.leader)
        else []
    )
    traps = [captions.explain(step, run.decoder.settings, beam=True) for step in steps if step.trap]
    hints = views.HINTS
    if not run.decoder.scenario.strategy.draws and any(one.role == "steer" for one in run.decoder.settings.running()):
        # Beams add up the scores as the stages leave them, and those can rise above 0.
        hints = {name: re.sub("log-probabilit(y|ies)", "after steering", hint) for name, hint in hints.items()}
    return {name: Markup(hint) for name, hint in hints.items()} | {
        "caption": joined(caption.html() for caption in (*views.captions(beams, current), *traps)),
        "lattice": lattice(beams, current),
        "beam-candidates": views.candidates_table(beams, current),
        "beam-results": views.results_table(beams),
    }
