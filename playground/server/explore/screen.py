"""What the server sends back: the view as it now stands, and markup for each panel."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from typing import Any

from playground.base.tokens import Tokens
from playground.core.run import Run
from playground.model.vocabulary import Vocabulary
from playground.server.explore.view import View
from playground.views.captions import Caption
from playground.views.idle import idle_controls
from playground.views.reply import prompt_tokens


@lru_cache(maxsize=64)
def _prompt_panel(vocabulary: Vocabulary, prompt: Tokens) -> str:
    return prompt_tokens([vocabulary.token(token) for token in prompt])


@dataclass
class Screen:
    view: View
    positions: int  # how many places the scrubber has
    done: bool  # Step has nothing more to generate
    status: str
    panels: dict[str, str]
    figures: dict[str, Any] = field(default_factory=dict)

    def to_dict(self, run: Run) -> dict[str, Any]:
        decoder = run.decoder
        shared = {
            "prompt-tokens": _prompt_panel(decoder.vocabulary, decoder.prompt),
            "idle": "".join(Caption("warning", "", escape(text)).html() for text in idle_controls(decoder.scenario)),
        }
        return {
            **vars(self),
            "view": self.view.to_dict(),
            "panels": self.panels | shared,
            "model": decoder.model.description,
            "timeable": bool(run.others),
            "passes": run.bill.cost.passes,
        }
