"""The strip, the chart and the tree of a server's reply."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from playground.base.tokens import Tokens
from playground.formats.endpoint_trace import EndpointCandidate, EndpointStep
from playground.formats.trace import Candidate
from playground.interop.endpoint.top_chain import Fate
from playground.views.explore.chart import SIZES
from playground.views.explore.position_facts import short_name
from playground.views.explore.tree import Node, NodeKind, Tree
from playground.views.markup import macro
from playground.views.text import can_strike

strip, _chart, bare_text = (macro("endpoint.html", name) for name in ("strip", "chart", "bare_text"))
_HEADINGS = {"before_mask": "model's probability", "after_mask": "after its mask", "unknown": "as reported"}
_BEFORE, _AHEAD = 4, 3  # steps of the tree, before the one shown and from it on


@dataclass(frozen=True)
class Row:
    token: EndpointCandidate
    sizes: list[int]  # of the charts that hold it
    removed_by: str
    struck: bool
    bounds: tuple[float, float] | None


def chart(
    step: EndpointStep, fates: Sequence[Fate], after_name: str, at: int | None, can_take: bool = False, picked: int = -1
) -> Markup:
    """With `at`, its place in the reply, its rows can be clicked."""
    own, everyone = step.candidates.index(step.chosen), range(len(step.candidates))
    allowed = [n for n in everyone if step.candidates[n].allowed]
    listed = {
        size: list(dict.fromkeys([own, *everyone[:top], *allowed[: size - top], *everyone]))[:size]
        for size, top in SIZES.items()
    }
    rows = []
    for n, (token, fate) in enumerate(zip(step.candidates, fates, strict=True)):
        remover = "grammar" if token.allowed is False else short_name(fate.removed_by) if fate.removed_by else ""
        if sizes := [size for size, held in listed.items() if n in held]:
            rows.append(Row(token, sizes, remover, bool(remover) and can_strike(token), fate.bounds))
    others = {size: max(0, 1 - sum(step.candidates[n].probability or 0 for n in held)) for size, held in listed.items()}
    return _chart(rows, step.chosen, others, _HEADINGS[step.figures], after_name, at, can_take, picked)


def tree(steps: Sequence[EndpointStep], position: int, fates: Sequence[Fate], before: bytes, shows_all: bool) -> Tree:
    """`before` is the text ahead of the reply, and `fates` are those of the step at `position`."""
    first, keys = max(0, position - _BEFORE), tuple(step.chosen.reported.key for step in steps)

    def nodes(index: int) -> list[Node]:
        step, found = steps[index], []
        is_here = index == position
        for n in _shown_here(step, shows_all) if is_here else _rivals(step, index < position):
            token, remover = step.candidates[n], fates[n].removed_by if is_here else None
            kind: NodeKind = (
                "masked" if token.allowed is False else "cut" if remover else "kept" if is_here else "other"
            )
            node = Node(_drawn(token, remover), (*keys[first:index], token.reported.key), kind)
            node.has_figure = token.probability is not None
            if token == step.chosen:
                node.kind = "shown"
                node.children = nodes(index + 1) if index + 1 < min(len(steps), position + _AHEAD) else []
            found.append(node)
        return found

    context = before + b"".join(step.chosen.reported.piece for step in steps[:first])
    can_expand = not shows_all and len(steps[position].candidates) > len(_shown_here(steps[position], False))
    return Tree(context, keys[:first], nodes(first), Tokens(keys[first:position]), can_expand)


def _shown_here(step: EndpointStep, shows_all: bool) -> list[int]:
    everyone = range(len(step.candidates))
    removed = [n for n in everyone if step.candidates[n].allowed is False]
    wanted = [step.candidates.index(step.chosen), *removed[:2], *(n for n in everyone if n not in removed), *removed]
    return sorted(list(dict.fromkeys(wanted))[: None if shows_all else 6])


def _rivals(step: EndpointStep, is_past: bool) -> list[int]:
    likely = [
        n for n, one in enumerate(step.candidates[:3]) if (one.probability or 0) > 0.02 and (is_past or one.allowed)
    ]
    return sorted({*likely, step.candidates.index(step.chosen)})


def _drawn(token: EndpointCandidate, remover: str | None) -> Candidate:
    """As the tree takes it, which reads neither `after` nor, where there is no figure, `probability`."""
    return Candidate(
        token_id=token.reported.key,
        hex=token.hex,
        role=token.role,
        rank=token.rank or 0,
        probability=token.probability or 0,
        after=0,
        removed_by=token.removed_by or remover,
        allowed=token.allowed is not False,
    )
