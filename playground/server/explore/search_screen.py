"""The panels for a best-first search."""

from collections.abc import Sequence
from functools import partial

from markupsafe import Markup

from playground.analysis.explore.best_first import Found, drawn_tree, rivals
from playground.engine.recording.rounds import Round
from playground.engine.run import Run
from playground.server import jobs
from playground.views.explore import best_first as views
from playground.views.markup import NOTHING


def panels(run: Run, rounds: Sequence[Round], current: int) -> dict[str, Markup]:
    decoder, steps = run.decoder, [round_.search for round_ in rounds if round_.search]
    step, last, captions, beside = steps[current], steps[-1], NOTHING, NOTHING
    if not step.last:
        texts = decoder.text(step.opened.tokens), decoder.text(step.frontier[0].tokens)
        captions = views.round_caption(step, current + 1, *texts, next(iter(rounds[current].beams), None)).html()
    if last.last:
        found = Found.of(decoder.scenario.strategy.label.lower(), decoder, last.tokens, last.reply.total, *last.cost)
        captions = captions or views.verdict(last, len(steps), found, decoder.masks is not None).html()
        scenario = decoder.scenario.replace(sampling=decoder.settings, seed=0)
        others, _ = jobs.advance(jobs.Key("rivals", (decoder.model, scenario)), partial(rivals, run), 20_000, 2)
        beside = views.comparison([found, *others])
    return {
        "caption": captions,
        "round": views.tree_card(drawn_tree(decoder, steps[: current + 1]), step.last) + beside,
    }


def rounds_of_tokens(run: Run, rounds: Sequence[Round]) -> Sequence[int]:
    """Each token leads to the round that opened the prefix which it ends, or else to the last round."""
    tokens, last = rounds[-1].tokens, len(rounds) - 1
    opened = {round_.search.opened.tokens: n for n, round_ in enumerate(rounds) if round_.search}
    return [-1 if n < len(run.start) else opened.get(tokens[: n + 1], last) for n in range(len(tokens))]
