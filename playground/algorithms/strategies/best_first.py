"""Best-first search: always open the likeliest prefix, until a finished reply beats every prefix that is left.

A reply is never likelier than its own start. So that reply is the likeliest of all, the mode, and the search has
proved it. Greedy decoding and beam search cannot promise that. With no constraint, the mode is often almost empty.

Stahlberg and Byrne, 2019, "On NMT Search Errors and Model Errors: Cat Got Your Tongue?", and Meister et al., 2020,
"Best-First Beam Search".
"""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from playground.base import limits
from playground.base.errors import InputError
from playground.engine.run import Run, decode
from playground.engine.search_tree import SearchTree, likeliest
from playground.engine.steps import DecodeStep, Node, SearchOutcome, SearchStep
from playground.formats.sampler_registry import MASK, Sampler
from playground.formats.settings import Slider
from playground.formats.strategy import Strategy

_SHOWN = 6  # of the frontier, and of the finished replies
_NOTES = {
    "best met": "The budget ended before the likeliest reply was proved. This is only the best that the search met.",
    "finished greedily": "The budget ended before any reply did. This is the likeliest prefix, finished greedily.",
}


class BestFirst(Strategy):
    """Opens the likeliest prefix again and again, until it has proved which reply is the likeliest."""

    label = "Best-first"
    group = "Search for a likely reply"
    purpose = "prove the likeliest reply"
    rank = 3
    draws = False
    unused = "under best-first search, which draws nothing and uses only bans and the mask"

    kind: Literal["best_first"] = "best_first"
    budget: Annotated[int, Slider(1, 200, 1)] = Field(
        default=1000, ge=1, le=limits.SEARCH_BUDGET, description="How many prefixes it may open."
    )

    @classmethod
    def uses(cls, stage: Sampler) -> bool:
        return stage.role == "ban" or stage.name == MASK


@decode.register
def best_first_search(strategy: BestFirst, run: Run) -> Iterator[DecodeStep]:
    decoder, tree = run.decoder, SearchTree(run, strategy.budget, spare=_SHOWN)
    if decoder.ban_shifts(run.start).max() > 0:
        raise InputError(
            "Best-first search needs every token to lower the total. Remove the positive bias.", "sampling"
        )
    frontier, finished = [Node(run.start, 0.0)], list[Node]()
    for opened in range(1, strategy.budget + 1):
        node, *frontier = frontier
        prefixes, replies = tree.children(node)
        frontier = likeliest(frontier + prefixes, strategy.budget + _SHOWN)  # no others could be opened in time
        finished = likeliest(finished + replies, _SHOWN)

        outcome: SearchOutcome = "searching"
        reply = node
        if finished and (not frontier or finished[0].total >= frontier[0].total):
            reply, outcome = finished[0], "proved"
        elif not frontier:
            reply, outcome = next(iter(tree.cut_off), node), "no reply"
        elif opened == strategy.budget and finished:
            reply, outcome = finished[0], "best met"
        elif opened == strategy.budget:
            reply, outcome = tree.finish_greedily(frontier[0]), "finished greedily"
            finished = [reply] if decoder.has_ended(reply.tokens) else []

        last, cost, note = outcome != "searching", (run.usage.calls, run.usage.positions), _NOTES.get(outcome, "")
        if outcome == "proved" and tree.cut_off and tree.cut_off[0].total > reply.total:
            note = "It is the likeliest reply that ends within the token limit. A longer one could be likelier."
        yield SearchStep(reply.tokens, last, node, frontier[:_SHOWN], finished, reply, outcome, cost, note=note)
        if last:
            return
