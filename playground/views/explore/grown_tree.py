"""A grown tree, laid out to fit one screen at a size that can be read.

What would run off the right or the bottom is cut off, and goes on as a piece of its own, whose root is the text so far.
"""

from collections import deque
from dataclasses import dataclass, field

from markupsafe import Markup

from playground.base.tokens import Tokens
from playground.views.explore.tree import ROW, Box, Root, Tree, draw_boxes, place_column

_WIDTH, _ROWS = 860, 21  # of a screen, in pixels and in rows
_TIGHT_ROW, _GAP = 28, 28
_GOES_ON, _GOES_ON_WIDTH = "…", 20


@dataclass
class _Piece:
    root: Root
    boxes: list[Box] = field(default_factory=list)
    rows: int = 0

    @property
    def edges(self) -> list[float]:
        """How far right each row reaches."""
        return [max(box.right for box in self.boxes if box.y == row) for row in range(self.rows)]


def draw_grown_tree(tree: Tree, selected: Tokens | None) -> Markup:
    waiting = deque([(tree.context, [Box(node, tree.here) for node in tree.branches])])
    pieces, taken = [], list[float]()
    while waiting:
        context, branches = waiting.popleft()
        piece = _Piece(Root(context, is_start=not pieces))
        waiting += _fill(piece, context, branches, piece.root.right, 0)
        _place(piece, taken)
        pieces.append(piece)
    row = max(_TIGHT_ROW, min(ROW, _TIGHT_ROW * _ROWS // len(taken)))
    return draw_boxes(tree, [one.root for one in pieces], [box for one in pieces for box in one.boxes], selected, row)


def _fill(piece: _Piece, text: bytes, siblings: list[Box], origin: float, row: int) -> list[tuple[bytes, list[Box]]]:
    """Each leaf has a row, and a parent is level with its first child. Returns the rest, with the text before it."""
    place_column(siblings, origin, origin)
    left = []
    for index, box in enumerate(siblings):
        if index and piece.rows >= _ROWS:
            return [*left, (text, siblings[index:])]
        box.y, box.parent_y = piece.rows, row
        piece.boxes.append(box)
        if not box.children:
            piece.rows += 1
            continue
        longer = text + (box.node.candidate.data if box.node.candidate else b"")
        place_column(box.children, box.right, box.right)
        if max(child.right for child in box.children) + _GOES_ON_WIDTH <= _WIDTH:
            left += _fill(piece, longer, box.children, box.right, piece.rows)
        else:
            box.tail, piece.rows = _GOES_ON, piece.rows + 1
            left.append((longer, box.children))
    return left


def _place(piece: _Piece, taken: list[float]) -> None:
    """Move it below the others if the screen has room, or else to the highest place beside them where it fits.

    `taken` is how far right each row is filled.
    """

    def left_edge(top: int) -> float:
        return max((edge + _GAP for edge in taken[top : top + piece.rows]), default=0)

    edges, top = piece.edges, len(taken)
    if top + piece.rows > _ROWS:
        tops = range(max(_ROWS, top) - piece.rows + 1)
        top = next((one for one in tops if left_edge(one) + max(edges) <= _WIDTH), top)
    x = left_edge(top)
    piece.root.x, piece.root.y = piece.root.x + x, top
    for box in piece.boxes:
        box.origin, box.start, box.x = box.origin + x, box.start + x, box.x + x
        box.y, box.parent_y = box.y + top, box.parent_y + top
    taken[top : top + piece.rows] = [x + edge for edge in edges]
