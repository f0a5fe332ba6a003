"""The view: all that a browser holds. The server keeps nothing about a visitor that it cannot rebuild."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from playground.base import limits
from playground.base.formats import Format, Version, between, text_up_to
from playground.base.tokens import TokenId
from playground.core.scenario import Scenario

Index = Annotated[int, between(0, limits.MAX_TOKENS, whole=True)]
Path = Annotated[tuple[TokenId, ...], Field(max_length=limits.MAX_TOKENS)]


class Branch(Format):
    tokens: Path = ()  # after the prefill
    forced: tuple[Index, ...] = ()  # the places of the tokens that the visitor picked
    unmasked: bool = False  # the constraint is switched off, though its text is kept


class View(Branch):
    version: Version = 1
    scenario: Scenario
    position: Index = 0  # a token of the reply; under beam search, a round
    open_end: bool = False  # the position after the last token is shown too, as at a dead end
    rounds: Index = 0  # of beam search, run so far
    branches: tuple[Branch, ...] = Field(default=(), max_length=limits.BRANCHES)
    expanded: tuple[Path, ...] = Field(default=(), max_length=limits.TREE_EXPANSIONS)
    selected: Path | None = None
    stage: Annotated[str, text_up_to(1000)] | None = None  # the one explained under the funnel, or "orders"
    follow: Annotated[str, text_up_to(100)] = ""  # a token searched for

    def active_scenario(self) -> Scenario:
        return self.scenario.replace(constraint=None) if self.unmasked else self.scenario
