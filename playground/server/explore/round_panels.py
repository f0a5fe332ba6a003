"""The screen for each kind of step that a strategy can yield."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from playground.constraints.language import Verdict, language_of
from playground.engine import steps
from playground.engine.decoder import Decoder
from playground.engine.recording.rounds import Round
from playground.engine.run import Run
from playground.formats.trace import Hypothesis
from playground.server.explore import beam_screen, search_screen
from playground.server.explore.records import refiltered, reply_steps
from playground.views.explore import consensus, diverse_beams, stochastic_beams
from playground.views.explore import rounds as views
from playground.views.explore.captions import explain
from playground.views.explore.chart import token_chart
from playground.views.explore.lookahead import decision_caption, decision_panel
from playground.views.explore.position_facts import after_name
from playground.views.explore.prompt_lookup import lookup_caption, lookup_panel
from playground.views.markup import Caption, card, say

Rounds = Sequence[Round]
Panels = dict[str, Markup]


def _last(run: Run, rounds: Rounds) -> int:
    return len(rounds) - 1


def _as_added(run: Run, rounds: Rounds) -> Sequence[int]:
    start, ends = len(run.start), [len(round_.tokens) for round_ in rounds]
    return [-1] * start + [bisect_right(ends, place) for place in range(start, ends[-1])]


def _one_each(run: Run, rounds: Rounds) -> Sequence[int]:
    """Beams and samples grow a token a round, whichever of them leads."""
    return range(-len(run.start), len(rounds[-1].tokens) - len(run.start))


@dataclass(frozen=True)
class RoundScreen:
    panels: Callable[[Run, Rounds, int], Panels]  # always a "caption"; then the beams' panels, or a "round"
    round_to_show: Callable[[Run, Rounds], int] = _last  # when a run finishes
    rounds_of_tokens: Callable[[Run, Rounds], Sequence[int]] = _as_added  # below 0 for a token that was given


def _one_token(run: Run, rounds: Rounds, current: int) -> Panels:
    """A round that only added tokens: what the chain made of its last."""
    decoder, tokens = run.decoder, rounds[current].tokens
    is_stuck = len(tokens) == len(rounds[current - 1].tokens if current else run.start)
    step = None if is_stuck else reply_steps(decoder, tokens, (), len(tokens) - 1)[0]
    here, _ = refiltered(decoder, tokens if is_stuck else tokens[:-1], step)
    chart = token_chart(here, after_name(decoder.settings, decoder.masks is not None))
    hint = say("round {number}: a single token", number=current + 1)
    return {"caption": explain(here, decoder.settings).html(), "round": card("Kept and masked", hint, chart)}


def _options(run: Run, rounds: Rounds, current: int) -> Panels:
    decision = rounds[current].decision
    assert decision
    return {"caption": decision_caption(decision).html(), "round": decision_panel(decision)}


def _first_changed_option(run: Run, rounds: Rounds) -> int:
    decided = [(n, round_.decision) for n, round_ in enumerate(rounds) if round_.decision]
    changed = [n for n, decision in decided if decision.chosen != decision.masked]
    return changed[0] if changed else decided[0][0] if decided else len(rounds) - 1


def _ranking(run: Run, rounds: Rounds, current: int) -> Panels:
    shown = rounds[current]
    ranked = shown.samples, shown.ranked_by, shown.last
    caption, panel = views.ranking_caption(*ranked), views.ranking_panel(*ranked, _refused(run.decoder, shown.samples))
    if consensus.has_consensus(shown.samples):
        caption, panel = consensus.consensus_caption(shown.samples), consensus.consensus_panel(shown.samples) + panel
    elif shown.note and shown.samples[0].passed is not False:
        caption = Caption("warning", "No winner.", shown.note)
    return {"caption": caption.html(), "round": panel}


def _refused(decoder: Decoder, ranking: Sequence[Hypothesis]) -> dict[int, tuple[str, Verdict]]:
    """By place, each text that failed the strategy's validator, and the validator's verdict on it."""
    found = {}
    for validator in filter(None, decoder.scenario.strategy.values_of("constraint").values()):
        for place, reply in enumerate(ranking):
            if reply.passed is False:
                language, data = language_of(validator), decoder.reply_bytes(tuple(reply.token_ids))
                # A valid start that was cut off inside a character is unfinished, not wrong.
                text = data.decode(errors="ignore") if language.valid_length(data) == len(data) else reply.text
                if not (verdict := language.check(data)).accepted:  # else jsonschema objected
                    found[place] = text, verdict
    return found


def _draft(run: Run, rounds: Rounds, current: int) -> Panels:
    drafts = [round_.speculation for round_ in rounds if round_.speculation]
    if lookup := drafts[current].lookup:
        caption, panel = lookup_caption(drafts[current], lookup, current + 1), lookup_panel(drafts, current, lookup)
    else:
        caption, panel = views.round_caption(drafts[current], current + 1), views.round_panel(drafts, current)
    return {"caption": caption.html(), "round": panel}


def _most_accepted(run: Run, rounds: Rounds) -> int:
    drafts = [round_.speculation.drafted for round_ in rounds if round_.speculation]
    return max(range(len(drafts)), key=lambda n: (sum(one.accepted for one in drafts[n]), len(drafts[n])))


def _parting_from_greedy(run: Run, rounds: Rounds) -> int:
    parting = beam_screen.search_of(run, rounds).parting
    return len(rounds) - 1 if parting is None else parting


def _first_pushed_out(run: Run, rounds: Rounds) -> int:
    return next((n for n, one in enumerate(rounds) if any(beam.pushed_out for beam in one.candidates or ())), 0)


SCREENS: dict[type[steps.DecodeStep], RoundScreen] = {
    steps.DecodeStep: RoundScreen(_one_token, _first_changed_option),
    steps.OptionStep: RoundScreen(_options, _first_changed_option),
    steps.RankingStep: RoundScreen(_ranking, _last, _one_each),
    steps.SpeculativeStep: RoundScreen(_draft),
    steps.LookupStep: RoundScreen(_draft, _most_accepted),
    steps.BeamStep: RoundScreen(beam_screen.beside_greedy, _parting_from_greedy, _one_each),
    steps.DiverseBeamStep: RoundScreen(partial(beam_screen.by_themselves, diverse_beams), _first_pushed_out, _one_each),
    steps.StochasticBeamStep: RoundScreen(
        partial(beam_screen.by_themselves, stochastic_beams), lambda *_: 0, _one_each
    ),
    steps.SearchStep: RoundScreen(search_screen.panels, _last, search_screen.rounds_of_tokens),
}


def screen_for(round_: Round) -> RoundScreen:
    """A new kind of step gets the screen of the kind that it is made from."""
    return next(SCREENS[kind] for kind in round_.kind.__mro__ if kind in SCREENS)
