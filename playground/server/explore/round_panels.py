"""The panels for one round of a strategy, by what its record holds."""

from __future__ import annotations

from collections.abc import Sequence

from markupsafe import Markup

from playground.core.rounds import Round
from playground.core.run import Run
from playground.server.explore import beam_screen
from playground.server.explore.records import reply_steps
from playground.views import rounds as views
from playground.views.markup import Caption, code, say


def telling_round(run: Run, rounds: Sequence[Round]) -> int:
    """Where a finished run comes to rest."""
    parting = beam_screen.parting(beam_screen.search_of(run, rounds)) if rounds[-1].candidates is not None else None
    return len(rounds) - 1 if parting is None else parting


def panels(run: Run, rounds: Sequence[Round], current: int) -> dict[str, Markup]:
    """Always a "caption"; then the beams' panels, or a "round"."""
    decoder, latest = run.decoder, rounds[-1]
    if latest.candidates is not None:
        steps = reply_steps(decoder, latest.tokens, ())[len(run.start) :]
        found = beam_screen.panels(beam_screen.search_of(run, rounds), current, steps, decoder.settings)
    elif latest.samples:
        ranked = rounds[current].samples, latest.ranked_by, rounds[current].last
        found = {"caption": views.ranking_caption(*ranked).html(), "round": views.ranking_panel(*ranked)}
    elif drafts := [round_.speculation for round_ in rounds if round_.speculation]:
        caption = views.round_caption(drafts[current], current + 1)
        found = {"caption": caption.html(), "round": views.round_panel(drafts, current)}
    else:
        so_far = say("The reply stands at {text}.", text=code(decoder.text(rounds[current].tokens)))
        found = {"caption": Caption("plain", say("Round {number}.", number=current + 1), so_far).html()}
    return {name: Markup(markup) for name, markup in found.items()}
