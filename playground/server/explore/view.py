"""The view: what the page asks Explore to draw. The server keeps nothing that it cannot rebuild from one."""

from typing import Annotated, Literal

from pydantic import Field

from playground.base import limits
from playground.base.validation import Format, Version, text_up_to
from playground.formats.scenario import Scenario

Index = Annotated[int, Field(ge=0, le=limits.MAX_TOKENS)]
Path = Annotated[tuple[Annotated[int, Field(ge=0)], ...], Field(max_length=limits.MAX_TOKENS)]

PASTED = "pasted"  # the `lender` of a reply that a visitor pasted


class Branch(Format):
    tokens: Path = ()  # after the prefill
    forced: tuple[Index, ...] = ()  # the places of the tokens that the visitor picked
    unmasked: bool = False  # the constraint is switched off, though its text is kept
    borrowed: Index = 0  # so many tokens from the start are another strategy's reply
    lender: Annotated[str, text_up_to(100)] = ""  # that strategy's kind


class View(Branch):
    version: Version = 1
    scenario: Scenario
    position: Index = 0  # a token of the reply; under beam search, a round
    open_end: bool = False  # the position after the last token is shown too, as at a dead end
    rounds: Index = 0  # of beam search, run so far
    # An endpoint's replies, packed. Its tokens are named by their keys.
    served: tuple[Annotated[str, text_up_to(limits.FILE_BYTES)], ...] = Field(
        default=(), max_length=2 * limits.BRANCHES
    )
    branches: tuple[Branch, ...] = Field(default=(), max_length=limits.BRANCHES)
    expanded: tuple[Path, ...] = Field(default=(), max_length=limits.TREE_EXPANSIONS)
    grown: tuple[Path, ...] = Field(default=(), max_length=limits.TREE_NODES)  # each from the position shown on
    selected: Path | None = None
    stage: Annotated[str, text_up_to(1000)] | None = None  # the one explained under the funnel, or "orders"
    follow: Annotated[str, text_up_to(100)] = ""  # a token searched for
    hide: Literal["nothing", "later", "this"] = "nothing"  # from a class that is guessing

    def active_scenario(self) -> Scenario:
        return self.scenario.replace(constraint=None) if self.unmasked else self.scenario
