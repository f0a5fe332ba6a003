"""Explore's small panels: the status, the branches tried, the node selected and what a grown tree covers."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from playground.formats.trace import Finish
from playground.views.explore.tree import Node
from playground.views.markup import NOTHING, code, macro, paragraph, say
from playground.views.text import percent

source_code, text_so_far, selected = (
    macro("explore.html", name) for name in ("source_code", "text_so_far", "selection")
)
_tried, _coverage = (macro("explore.html", name) for name in ("tried", "coverage"))

_DEPTHS = (1, 2, 3, 5, 10)
_ENDINGS = {"eos": "finished", "stop": "ended by a stop text", "length": "cut off", "dead_end": "dead end"}


def status(unit: str, position: int, positions: int, finish: Finish | None) -> Markup:
    """`unit` is what the scrubber counts: a token or a round."""
    end = _ENDINGS[finish] if finish else "more to come"
    return say("{unit} {number:,} of {count:,} · {end}", unit=unit, number=position + 1, count=positions, end=end)


@dataclass(frozen=True)
class Tried:
    branch: int
    fork: int
    label: Markup


def tried(branches: Sequence[Tried], mask_is_off: bool, is_pasted: bool) -> Markup:
    return _tried(branches, mask_is_off, is_pasted) if branches or mask_is_off else NOTHING


def selection(node: Node, offset: int, why_masked: Markup, can_take: bool, can_fold: bool) -> Markup:
    assert node.candidate
    about = say(
        "{token} is the model's number {rank:,} there, at {probability}.",
        token=code(node.candidate),
        rank=node.candidate.rank,
        probability=percent(node.candidate.probability),
    )
    if node.kind == "masked":
        about = why_masked
    elif why_masked:
        about = paragraph(about, "It lies past a masked token.", why_masked)
    elif node.chance and len(node.path) > 1:
        about = paragraph(
            about, say("Under the chain, the whole way to it has a chance of {chance}.", chance=percent(node.chance))
        )
    return selected(node, offset, about, bool(why_masked), can_take, can_fold)


def coverage(by_depth: Sequence[float], nodes: int, greedy: bool) -> Markup:
    """`by_depth` is as `tree_growth.coverage` gives it."""
    shown = [(depth, by_depth[depth - 1]) for depth in _DEPTHS if depth <= len(by_depth)][:4]
    return _coverage(shown, greedy) if nodes else NOTHING
