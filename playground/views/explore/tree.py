"""The probability tree. The reply runs along one level; its alternatives hang above and below it, in rank order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from markupsafe import Markup

from playground.base.tokens import Tokens
from playground.formats.sampler_registry import MASK
from playground.formats.trace import Candidate
from playground.views.explore.position_facts import cut_by, short_name
from playground.views.markup import macro, say
from playground.views.text import can_strike, columns, label, percent, shorten, visible

# other: at a position that is drawn under the mask alone. pruned: below a token that the chain cut.
NodeKind = Literal["shown", "kept", "other", "cut", "pruned", "masked", "ghost", "hidden"]

_FATES = {
    "shown": "in the reply",
    "kept": "kept",
    "other": "not taken",
    "ghost": "beyond a masked token",
    "pruned": "beyond a token that the chain removed",
}
ROW, _CURVE, _CHARACTER, _SMALL_CHARACTER, _THICKEST = 33, 30, 8.6, 7.2, 11
_draw = macro("tree.html", "tree")


@dataclass
class Node:
    candidate: Candidate | None  # None for a token that the class has yet to guess
    path: Tokens  # from the tree's root
    kind: NodeKind
    children: list[Node] = field(default_factory=list)
    tried: bool = False
    leads_to: bytes = b""  # the text that it commits to
    chance: float | None = None  # of the whole path under the chain, in a grown tree
    has_figure: bool = True  # a server may not have reported its probability

    def descendants(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.descendants()


@dataclass
class Tree:
    context: bytes  # the text before the root
    path: Tokens  # the reply up to the root
    branches: list[Node]
    here: Tokens = ()  # from the root to the position shown
    can_expand: bool = False  # that position has more tokens to show

    def nodes(self) -> list[Node]:
        return [node for branch in self.branches for node in branch.descendants()]


class Box:
    """A node as it is drawn. `y` counts rows until the layout is done, and then pixels."""

    def __init__(self, node: Node, here: Tokens) -> None:
        self.node, self.children = node, [Box(child, here) for child in node.children]
        self.is_here = node.path[:-1] == here
        self.text = label(node.candidate, 16) if node.candidate else "?"
        self.share, self.tail = _share(node), _tail(node)
        self.width = _box_width(self.text)
        weight = node.candidate.probability if node.chance is None and node.candidate else node.chance or 0
        self.thickness = 1.3 + (_THICKEST - 1.3) * weight
        self.origin = self.start = self.x = self.y = self.parent_y = 0.0

    def descendants(self) -> Iterator[Box]:
        yield self
        for child in self.children:
            yield from child.descendants()

    @property
    def right(self) -> float:
        return self.x + self.width + (10 + _SMALL_CHARACTER * columns(self.tail) if self.tail else 0)

    @property
    def struck(self) -> bool:
        """A node with no rank is a single letter, which a line would hide."""
        token = self.node.candidate
        return bool(token and self.node.kind in ("masked", "cut") and can_strike(token) and token.rank > 0)

    @property
    def about(self) -> Markup:
        if not (token := self.node.candidate):
            return say("The next token is hidden")
        fate = _FATES.get(self.node.kind) or f"removed by {_remover(token)}"
        own = percent(token.probability) if self.node.has_figure else "no figure"
        return say("{token}: {own}, {fate}", token=label(token), own=own, fate=fate)


class Root:
    """The box with the end of the text that its branches go on from."""

    def __init__(self, context: bytes, is_start: bool = True) -> None:
        self.text = shorten(visible(context[-40:].decode(errors="ignore")), 9 if is_start else 16, keep_end=True)
        self.text, self.is_start = self.text or "start", is_start
        self.width, self.x, self.y = _box_width(self.text), 2.0, 0.0

    @property
    def right(self) -> float:
        return self.x + self.width


def draw_tree(tree: Tree, selected: Tokens | None, clickable: bool = True) -> Markup:
    root, tops = Root(tree.context), [Box(node, tree.here) for node in tree.branches]
    _place_columns(tops, root.right, root.right)
    root.y = _place_rows(tops)
    boxes = [box for top in tops for box in top.descendants()]
    for y, children in [(root.y, tops), *((box.y, box.children) for box in boxes)]:
        for child in children:
            child.parent_y = y
    here = [box for box in boxes if box.is_here]
    more = (
        (here[0].x, max(b.y for box in here for b in box.descendants()) + 0.85)
        if tree.can_expand and clickable
        else None
    )
    while more and any(abs(b.y - more[1]) < 0.8 and b.start < more[0] + 60 and b.right > more[0] for b in boxes):
        more = more[0], more[1] + 1
    return draw_boxes(tree, [root], boxes, selected, ROW, more, clickable)


def draw_boxes(
    tree: Tree,
    roots: list[Root],
    boxes: list[Box],
    selected: Tokens | None,
    row_height: int,
    more: tuple[float, float] | None = None,
    clickable: bool = True,
) -> Markup:
    """`more` is the place of the link that shows more tokens."""
    top = min(box.y for box in boxes) - 0.75
    for root in roots:
        root.y = round(row_height * (root.y - top))
    for box in boxes:
        box.y, box.parent_y = round(row_height * (box.y - top)), round(row_height * (box.parent_y - top))
    more = (more[0], round(row_height * (more[1] - top))) if more else None
    size = round(max(box.right for box in boxes) + 24), max(more[1] if more else 0, *(box.y for box in boxes)) + 20
    lit = selected[len(tree.path) :] if selected and selected[: len(tree.path)] == tree.path else ()
    return _draw(boxes, roots, size, more, len(tree.path), tree.here, lit, clickable, _CURVE)


def place_column(siblings: list[Box], origin: float, start: float) -> None:
    """Their edges leave the parent at `origin`, and part at `start`."""
    curve = _CURVE if len(siblings) > 1 else 0
    x = round(start + curve + 15 + _SMALL_CHARACTER * max(len(box.share) for box in siblings))
    for box in siblings:
        box.origin, box.start, box.x = origin, start, x


def _place_columns(siblings: list[Box], origin: float, start: float) -> None:
    place_column(siblings, origin, start)
    # The reply goes on past its rivals before it forks again, so that the next ones can use the same rows.
    clear = max((box.right + 4 for box in siblings if not box.children), default=0)
    for box in (box for box in siblings if box.children):
        forks = box.node.kind == "shown" and len(box.children) > 1
        _place_columns(box.children, box.right, round(max(clear, box.right) if forks else box.right))


def _place_rows(siblings: list[Box]) -> float:
    """Give each box its row, and return their parent's."""
    spine = next((n for n, box in enumerate(siblings) if box.node.kind in ("shown", "hidden")), None)
    if spine is None:
        _stack(siblings, 0)
        return (siblings[0].y + siblings[-1].y) / 2
    chosen = siblings[spine]
    if chosen.children:
        shift = _place_rows(chosen.children)
        for box in chosen.descendants():
            box.y -= shift
    chosen.y, placed = 0, list(chosen.descendants())
    for side, rivals in ((-1, siblings[:spine][::-1]), (1, siblings[spine + 1 :])):
        for rival in rivals:
            rows, block = _stack([rival], 0), list(rival.descendants())
            right = max(box.right for box in block)
            edge = max(side * box.y for box in placed if box.start < right)
            for box in block:
                box.y += edge + 1 if side > 0 else -edge - rows
            placed += block
    return 0


def _stack(siblings: list[Box], row: int) -> int:
    """Every leaf gets a row of its own, and a parent sits level with the middle of its children."""
    for box in siblings:
        if box.children:
            row = _stack(box.children, row)
            box.y = (box.children[0].y + box.children[-1].y) / 2
        else:
            box.y, row = row, row + 1
    return row


def _box_width(text: str) -> float:
    return round(max(34, 16 + _CHARACTER * columns(text)))


def _share(node: Node) -> str:
    if not node.candidate or node.chance == 0 or not node.has_figure:
        return ""
    return percent(node.candidate.probability if node.chance is None else node.candidate.after)


def _remover(token: Candidate) -> str:
    """Only a grown tree counts the tokens that greedy passed over as removed."""
    stage = cut_by(token) or (None if token.allowed else MASK)
    return short_name(stage) if stage else "greedy"


def _tail(node: Node) -> str:
    if not node.candidate or node.children:
        return ""
    if node.leads_to:
        text = shorten(visible(node.leads_to), 14)
        return f"tried → {text}" if node.tried else f"→ {text}"
    if node.kind == "cut" or (node.kind == "masked" and node.chance is not None):
        return f"✕ {_remover(node.candidate)}"
    return "tried" if node.tried else ""
