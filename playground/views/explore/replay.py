"""A trace by itself: one HTML file that replays it with no server or network."""

import math

from markupsafe import Markup

from playground.base.resources import styles
from playground.formats.trace import Position, Step, Trace
from playground.views.explore import consensus, endings
from playground.views.explore.captions import explain
from playground.views.explore.chart import token_chart
from playground.views.explore.funnel import funnel
from playground.views.explore.healing import healing_caption, healing_panel
from playground.views.explore.lookahead import decision_caption, decision_panel
from playground.views.explore.position_facts import after_name, cut_by, main_trap
from playground.views.explore.reply import Strip, reply_strip
from playground.views.explore.rounds import totals_card
from playground.views.explore.tree import Node, NodeKind, Tree, draw_tree
from playground.views.explore.watermark import watermark_caption, watermark_panel
from playground.views.markup import NOTHING, Caption, card, code, joined, render, say_counted
from playground.views.replay_frames import frame_values


def _branches(positions: list[Position], width: int, path: tuple[int, ...] = ()) -> list[Node]:
    """The likeliest removed and kept tokens of the first position, with the later ones below the chosen token."""
    candidates, chosen = positions[0].candidates, positions[0].chosen if isinstance(positions[0], Step) else None
    shown = [c for c in candidates if cut_by(c)][:width] + [c for c in candidates if not cut_by(c)][: 2 * width]
    nodes = []
    for candidate in (c for c in candidates if c in shown or c == chosen):
        kind: NodeKind = "masked" if not candidate.allowed else "cut" if cut_by(candidate) else "kept"
        nodes.append(node := Node(candidate, (*path, candidate.token_id), kind))
        if candidate == chosen:
            node.kind, node.children = "shown", _branches(positions[1:], 0, node.path) if positions[1:] else []
    return nodes


def recorded_tree(trace: Trace, position: int) -> Markup:
    before = [step.chosen for step in trace.steps[max(0, position - 12) : position]]
    context = b"".join(token.data for token in [*trace.prompt_tokens[-12:], *trace.prefill_tokens[-12:], *before][-12:])
    ahead: list[Position] = [*trace.steps[position : position + 3], *filter(None, [trace.dead_end_position])]
    return draw_tree(Tree(context, (), _branches(ahead[:3], 2)), None, clickable=False)


def replay_page(trace: Trace, most: int | None = None) -> str:
    beam, masked = not trace.scenario.strategy.draws or bool(trace.decisions), trace.scenario.constraint is not None
    settings, decided = trace.scenario.chain(), {decision.start: decision for decision in trace.decisions}
    frames = (
        {
            "caption": decision_caption(decided[index]).html() + decision_panel(decided[index])
            if index in decided
            else explain(position, settings, beam).html(),
            "whose": "the model's own probabilities",
            "tree": recorded_tree(trace, index),
            "chart": token_chart(position, after_name(settings, masked)),
            "funnel": funnel(position, settings, masked, None, healed=bool(trace.healing) and not index),
        }
        for index, position in enumerate(trace.recorded_positions()[:most])
    )
    slot = "dead_end" if trace.dead_end_position and len(trace.steps) < (most or math.inf) else ""
    page = render(
        "replay.html",
        styles=Markup(styles()),
        scenario=trace.scenario,
        reply=reply_strip(Strip(trace.prefill_tokens, list(enumerate(trace.steps[:most])), 0, masked, slot)),
        start=main_trap(trace.steps[:most]) or 0,
        **frame_values(frames, len(trace.steps), most),
        closing=endings.of_trace(trace),
        methods=_methods(trace),
        ranked=[[code(one.text), f"{one.total:.2f}", f"{one.score:.2f}"] for one in trace.beams or trace.samples],
    )
    return str(page)  # as plain text, for whatever embeds it to escape


def method_captions(trace: Trace) -> list[Caption]:
    """What a method has to say of the whole reply."""
    captions = [healing_caption(trace.healing)] if trace.healing else []
    if trace.search and trace.search.proved:
        proof = say_counted(
            "The search opened one prefix.", "The search opened {count:,} prefixes.", len(trace.search.opened)
        )
        captions.append(
            Caption("plain", "Proved the likeliest.", proof + " None that is left can lead to a likelier reply.")
        )
    if consensus.has_consensus(trace.samples):
        captions.append(consensus.consensus_caption(trace.samples))
    return [*captions, watermark_caption(trace.watermark)] if trace.watermark else captions


def _methods(trace: Trace) -> Markup:
    cards = [Caption("warning", NOTHING, note).html() for note in trace.notes]
    cards += [caption.html() for caption in method_captions(trace.replace(healing=None, watermark=None))]
    if trace.healing:
        cards.append(healing_panel(trace.healing, [*trace.prompt_tokens, *trace.prefill_tokens]))
    if consensus.has_consensus(trace.samples):
        cards.append(consensus.consensus_panel(trace.samples))
    if trace.speculation:
        cards.append(totals_card(trace.speculation.rounds))
    if found := trace.watermark:
        cards.append(
            card(
                "Watermark",
                "red tokens are underlined; faded ones do not count",
                watermark_panel(found, range(len(found.tokens))),
            )
        )
    return joined(cards)
