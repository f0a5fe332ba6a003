"""The probability tree. Every leaf has a row of its own. A small tree may shrink a little to fit; a big one scrolls."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Literal

from playground.base.tokens import Tokens
from playground.core.sampler import MASK
from playground.core.trace import Candidate
from playground.views.reading import cut_by, short_name
from playground.views.text import action, can_strike, columns, label, percent, shorten, visible

NodeKind = Literal["shown", "kept", "cut", "masked", "ghost"]

_ROW, _BOX, _CURVE, _CHARACTER, _THICKEST = 38, 27, 40, 8.6, 15


@dataclass
class Node:
    candidate: Candidate
    path: Tokens
    kind: NodeKind
    children: list[Node] = field(default_factory=list)
    tried: bool = False
    leads_to: bytes = b""  # the text that it commits to
    x: float = 0
    y: float = 0

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass
class Tree:
    context: bytes  # the text before the root position
    path: Tokens
    branches: list[Node]
    more: int  # recorded tokens at the root that are folded away

    def nodes(self) -> list[Node]:
        return [node for branch in self.branches for node in branch.walk()]


def draw_tree(tree: Tree, selected: Tokens | None, clickable: bool = True) -> str:
    root_text = shorten(visible(tree.context[-40:].decode(errors="ignore")), 9, keep_end=True) or "start"
    root_width = _box_width(root_text)
    rows = _lay_out(tree.branches, root_width + 2)
    nodes = tree.nodes()
    root_y = (tree.branches[0].y + tree.branches[-1].y) / 2

    edges = [_edge(root_width + 2, root_y, branch, selected) for branch in tree.branches]
    edges += [_edge(node.x + _width(node), node.y, child, selected) for node in nodes for child in node.children]
    marks = [
        f'<g class="node root"><rect x="2" y="{root_y - _BOX / 2}" width="{root_width}" height="{_BOX}" rx="6"/>'
        f'<text x="{2 + root_width / 2}" y="{root_y}">{escape(root_text)}</text></g>',
        *(_node(node, selected, clickable) for node in nodes),
    ]
    if tree.more:
        marks.append(
            f'<text class="more" role="button" tabindex="0" x="{tree.branches[0].x}" y="{_ROW * (rows + 0.45)}" '
            f"{action('expand', path=list(tree.path))}>⊕ {tree.more} more</text>"
        )
    width = max(tree.branches[0].x + 90, *(node.x + _width(node) + 12 + 7.4 * columns(_tail(node)) for node in nodes))
    height = _ROW * (rows + 0.7 * bool(tree.more)) + 6
    fit = f"width:clamp({(0.82 if len(nodes) < 20 or not clickable else 1) * width:.0f}px,100%,{width:.0f}px)"
    return (
        f'<svg class="tree" viewBox="0 0 {width:.0f} {height:.0f}" style="{fit}" role="group" '
        f'aria-label="Probability tree">{"".join(edges)}{"".join(marks)}</svg>'
    )


def _lay_out(branches: list[Node], start: float) -> int:
    """Give each node its place, and return the number of rows. A parent sits level with the middle of its children."""
    rows = 0

    def place(siblings: list[Node], left: float) -> None:
        nonlocal rows
        x = left + _CURVE * (len(siblings) > 1) + 8 + 7.4 * max(len(percent(n.candidate.probability)) for n in siblings)
        for node in siblings:
            node.x = x + 4
            if node.children:
                place(node.children, node.x + _width(node))
                node.y = (node.children[0].y + node.children[-1].y) / 2
            else:
                node.y = _ROW * (rows + 0.5) + 8
                rows += 1

    place(branches, start)
    return rows


def _box_width(text: str) -> float:
    return round(max(34, 16 + _CHARACTER * columns(text)))


def _width(node: Node) -> float:
    return _box_width(label(node.candidate, 16))


def _edge(x: float, y: float, child: Node, selected: Tokens | None) -> str:
    thickness = 1.3 + (_THICKEST - 1.3) * child.candidate.probability
    lit = " lit" * (selected is not None and selected[: len(child.path)] == child.path)
    return (
        f'<path class="edge {child.kind}{lit}" stroke-width="{thickness:.1f}" d="M{x:.0f} {y:.0f} '
        f"C{x + _CURVE * 0.6:.0f} {y:.0f} {x + _CURVE * 0.4:.0f} {child.y:.0f} {x + _CURVE:.0f} "
        f'{child.y:.0f} H{child.x:.0f}"/>'
        f'<text class="share" x="{child.x - 5:.0f}" y="{child.y - thickness / 2 - 3:.0f}">'
        f"{escape(percent(child.candidate.probability))}</text>"
    )


def _tail(node: Node) -> str:
    if node.children:
        return ""
    stage = cut_by(node.candidate)
    if node.leads_to:
        return f"{'tried ' * node.tried}→ {shorten(visible(node.leads_to), 14)}"
    if node.kind == "cut" and stage:
        return f"✕ {short_name(stage)}"
    return "tried" if node.tried else "" if node.candidate.role == "end" else "⊕"


def _node(node: Node, selected: Tokens | None, clickable: bool) -> str:
    width, stage = _width(node), cut_by(node.candidate)
    fate = {"shown": "in the reply", "kept": "kept", "ghost": "beyond a masked token"}.get(node.kind)
    fate = fate or f"removed by {short_name(stage or MASK)}"
    about = f"{label(node.candidate)}: {percent(node.candidate.probability)}, {fate}"
    style = f"node {node.kind}{' tried' * node.tried}{' selected' * (node.path == selected)}"
    # A node with no rank is a single letter, which a line would hide.
    style += " struck" * (node.kind in ("masked", "cut") and can_strike(node.candidate) and node.candidate.rank > 0)
    behaviour = f'role="button" tabindex="0" {action("select", path=list(node.path))}' if clickable else 'role="img"'
    return (
        f'<g class="{style}" {behaviour} aria-label="{escape(about)}"><title>{escape(about)}</title>'
        f'<rect x="{node.x:.0f}" y="{node.y - _BOX / 2:.1f}" width="{width}" height="{_BOX}" rx="6"/>'
        f'<text x="{node.x + width / 2:.0f}" y="{node.y:.0f}">{escape(label(node.candidate, 16))}</text>'
        f'<text class="tail" x="{node.x + width + 7:.0f}" y="{node.y:.0f}">{escape(_tail(node))}</text></g>'
    )
