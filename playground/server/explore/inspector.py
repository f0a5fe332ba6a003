"""A closer look at the chain at one position: a stage's picture, the engines' orders, or a token followed."""

from __future__ import annotations

from typing import Any

import numpy as np

from playground.algorithms.presets import ORDERS
from playground.core.decoder import Decoder
from playground.core.recorder import Filtered
from playground.core.scores import Scores
from playground.model.vocabulary import Vocabulary
from playground.server.explore.view import View
from playground.views import stage


def search_tokens(vocabulary: Vocabulary, query: str, logits: Scores) -> list[int]:
    """By id (#123), or by text with or without a leading space: exact matches, then the likeliest that start so."""
    if query[:1] == "#" and query[1:].isdecimal():
        return [int(query[1:])] * (int(query[1:]) < len(vocabulary))
    wanted = query.replace("\\n", "\n").replace("·", " ").encode()
    exact = (wanted, b" " + wanted)
    found = [token for token, piece in enumerate(vocabulary.pieces) if piece.startswith(exact)]
    found += vocabulary.end_tokens if query == "end" else ()
    return sorted(found, key=lambda t: (bool(vocabulary.is_text[t]) and vocabulary.pieces[t] not in exact, -logits[t]))[
        :5
    ]


def inspect(view: View, decoder: Decoder, width: int) -> tuple[dict[str, str], dict[str, Any]]:
    """Panels and figures."""
    panels, figures = {"stage-text": "", "followed": ""}, {}
    if not view.stage and not view.follow:
        return panels, {}
    path, token, settings = view.tokens[: view.position], decoder.vocabulary.token, view.scenario.sampling
    logits = decoder.peek([path])[0].astype(np.float64)
    filtered = Filtered(decoder, path, logits)
    if view.follow:
        tokens = [token(found) for found in search_tokens(decoder.vocabulary, view.follow, logits)]
        panels["followed"] = stage.followed_table(tokens, logits, filtered.outputs)
    if view.stage == "orders":
        results = {
            name: Filtered(decoder, path, logits, settings.replace(order=order)).scores
            for name, (order, _) in ORDERS.items()
        }
        panels["stage-text"] = stage.orders_table(results, token)
    elif view.stage:
        before = [logits, *filtered.outputs.values()][settings.order.index(view.stage)]
        if before.max() == -np.inf:
            panels["stage-text"] = "<p>No token is left to enter this stage.</p>"
        else:
            work = stage.StageWork(view.stage, settings, filtered.context, before, filtered.outputs[view.stage], token)
            panels["stage-text"], figures["stage-chart"] = stage.explain_stage(work, width)
    return panels, figures
