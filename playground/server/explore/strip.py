"""The part of the reply that is drawn around one token, and what to say of its end. Neither grows with the reply."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

from markupsafe import Markup

from playground.constraints.runaway import find_runaway
from playground.core.decoder import Decoder
from playground.server.explore.records import remembered, reply_steps
from playground.server.explore.view import View
from playground.views import captions
from playground.views.markup import NOTHING
from playground.views.reply import Strip, reply_strip, reply_text

_SHOWN, _PAGE = 96, 32  # the window moves a page at a time, so that it stands still under most steps


def window(length: int, token: int) -> range:
    first = max(0, token // _PAGE - 1) * _PAGE if length > _SHOWN else 0
    return range(first, min(length, first + _SHOWN))


def strip_panels(view: View, decoder: Decoder, leads_to: Sequence[int], open_slot: str = "") -> dict[str, Markup]:
    """`leads_to` is the position that shows each token, or below 0 for one given before the strategy began."""
    shown = window(len(leads_to), bisect_left(leads_to, view.position))
    tokens, forced = view.tokens[: shown.stop], tuple(set(view.forced).intersection(shown))
    outside = [leads_to[n] if 0 <= n < len(leads_to) else None for n in (shown.start - 1, shown.stop)]

    def draw() -> dict[str, Markup]:
        steps = reply_steps(decoder, tokens, forced, shown.start, view.borrowed)
        strip = Strip(
            prefill=[] if shown.start else [decoder.vocabulary.token(token) for token in decoder.prefill],
            steps=list(zip(leads_to[shown.start : shown.stop], steps, strict=True)),
            position=view.position,
            masked=decoder.masks is not None,
            open_slot=open_slot if shown.stop == len(leads_to) else "",
            before=(shown.start, outside[0]),
            after=(len(leads_to) - shown.stop, outside[1]),
        )
        return {"reply": reply_strip(strip), "reply-text": reply_text(steps)}

    marks = forced, view.borrowed, decoder.scenario.strategy.jumps, open_slot
    places = view.position, shown, len(leads_to), tuple(leads_to[shown.start : shown.stop]), *outside
    size = 500 * (len(shown) + len(decoder.prefill) + 1)
    return dict(remembered(decoder, tokens, ("strip", marks, places), draw, size))  # callers add their own panels


def ending(view: View, decoder: Decoder) -> Markup:
    """Why a reply that was cut off is, or is not, a problem."""
    if decoder.has_ended(view.tokens) or not decoder.is_finished(view.tokens):
        return NOTHING
    by_limit = len(view.tokens) >= decoder.scenario.max_tokens

    def draw() -> Markup:
        runaway = find_runaway(decoder.masks.language, decoder.data(view.tokens)) if decoder.masks else None
        caption = captions.cut_off(by_limit, decoder.is_valid(view.tokens), runaway)
        return caption.html() if caption else NOTHING

    return remembered(decoder, view.tokens, ("ending", by_limit), draw, 1000)
