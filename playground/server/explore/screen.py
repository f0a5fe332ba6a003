"""What Explore answers with: how the view has moved, and markup for each panel."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

from markupsafe import Markup

from playground.base.sequences import shared_length
from playground.base.tokens import Tokens
from playground.engine.ineffective import ineffective_settings
from playground.engine.recording.prompt_notes import prompt_warnings
from playground.engine.run import Run
from playground.server.explore.view import PASTED, View
from playground.server.replies import Reply
from playground.views.explore import captions
from playground.views.markup import NOTHING, Caption, joined


@dataclass(frozen=True, kw_only=True)
class Screen(Reply):
    """`done` says that Step has nothing more to generate."""

    keep: int  # so many of the tokens asked about stay
    add: Tokens  # and these follow them
    position: int
    open_end: bool
    rounds: int
    positions: int  # how many places the scrubber has
    model: str
    timeable: bool
    passes: int
    round_starts: list[int] | None = None  # the token at which each round begins, for the Trap lab to measure from
    served: tuple[str, ...] | None = None  # an endpoint's replies, if they have changed
    hints: dict[str, str] | None = None  # for an endpoint, in place of the tree's and the chart's own

    @classmethod
    def of(cls, asked: View, shown: View, run: Run, panels: dict[str, Markup], **fields: Any) -> Self:
        keep, decoder = shared_length(asked.tokens, shown.tokens), run.decoder
        warnings = [*prompt_warnings(decoder), *ineffective_settings(decoder.scenario, says_stop=False)]
        idle = joined(Caption("warning", NOTHING, Markup.escape(text)).html() for text in warnings)
        if shown.lender == PASTED and shown.borrowed:
            idle += captions.pasted(PurePath(decoder.scenario.model).name).html()
        return cls(
            keep=keep,
            add=shown.tokens[keep:],
            position=shown.position,
            open_end=shown.open_end,
            rounds=shown.rounds,
            panels=panels | {"idle": idle},
            model=decoder.model.description,
            timeable=decoder.scenario.strategy.drafts,
            passes=run.usage.cost.passes,
            **fields,
        )
