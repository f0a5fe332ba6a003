"""What the server sends back: the view as it now stands, and markup for each panel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from playground.explore.view import View
from playground.strategies.decoder import Decoder
from playground.views.captions import Caption, idle_controls
from playground.views.reply import prompt_tokens


@dataclass
class Screen:
    view: View
    positions: int  # how many places the scrubber has
    done: bool  # Step has nothing more to generate
    status: str
    panels: dict[str, str]
    figures: dict[str, Any] = field(default_factory=dict)

    def to_dict(self, decoder: Decoder) -> dict[str, Any]:
        shared = {
            "prompt-tokens": prompt_tokens([decoder.vocabulary.token(token) for token in decoder.prompt]),
            "idle": "".join(Caption("warning", "", text).html() for text in idle_controls(decoder.scenario)),
        }
        return {
            **vars(self),
            "view": self.view.to_dict(),
            "panels": self.panels | shared,
            "model": decoder.model.description,
            "passes": decoder.cost.passes,
        }
