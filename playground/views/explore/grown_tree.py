"""A grown tree, laid out to fit one screen at a size that can be read.

What would run off the right or the bottom is cut off, and goes on as a piece of its own, whose root is the text so far.
"""

from collections import deque
from dataclasses import dataclass, field

from markupsafe import Markup

from playground.base.tokens import Tokens
from playground.views.explore.tree import ROW, Box, Node, Root, Tree, draw_boxes, place_column

_WIDTH, _ROWS = 860, 18  # of a screen, in pixels and in rows
_TIGHT_ROW, _GAP = 28, 28
_GOES_ON, _GOES_ON_WIDTH = "…", 20
Rest = tuple[bytes, list[Node]]  # branches that are not yet drawn, with the text before them


@dataclass
class _Piece:
    root: Root
    top: int  # its first row
    most_rows: int
    boxes: list[Box] = field(default_factory=list)
    rest: list[Rest] = field(default_factory=list)
    rows: int = 0

    def fill(self, text: bytes, siblings: list[Box], origin: float, row: int) -> None:
        """Each leaf has a row, and a parent is level with its first child."""
        place_column(siblings, origin, origin)
        for index, box in enumerate(siblings):
            if index and self.rows >= self.most_rows:
                return self.rest.append((text, [one.node for one in siblings[index:]]))
            box.y, box.parent_y = self.top + self.rows, row
            self.boxes.append(box)
            if not box.children:
                self.rows += 1
                continue
            longer = text + (box.node.candidate.data if box.node.candidate else b"")
            place_column(box.children, box.right, box.right)
            if max(child.right for child in box.children) + _GOES_ON_WIDTH <= _WIDTH:
                self.fill(longer, box.children, box.right, self.top + self.rows)
            else:
                box.tail, self.rows = _GOES_ON, self.rows + 1
                self.rest.append((longer, box.node.children))


def draw_grown_tree(tree: Tree, selected: Tokens | None) -> Markup:
    waiting: deque[Rest] = deque([(tree.context, tree.branches)])
    pieces, taken = list[_Piece](), list[float]()  # `taken` is how far right each row is filled
    while waiting:
        piece = _placed(*waiting.popleft(), taken)
        rows = range(piece.top, piece.top + piece.rows)
        taken[piece.top : rows.stop] = [max(box.right for box in piece.boxes if box.y == row) for row in rows]
        waiting += piece.rest
        pieces.append(piece)
    row = max(_TIGHT_ROW, min(ROW, _TIGHT_ROW * _ROWS // len(taken)))
    return draw_boxes(tree, [one.root for one in pieces], [box for one in pieces for box in one.boxes], selected, row)


def _placed(text: bytes, branches: list[Node], taken: list[float]) -> _Piece:
    """Below the others while the screen has room. Else beside them, where the most of it fits; else below after all."""

    def at(top: int, x: float, most_rows: int) -> _Piece:
        piece = _Piece(Root(text, is_start=not taken), top, most_rows)
        piece.root.x, piece.root.y = piece.root.x + x, top
        piece.fill(text, [Box(node, ()) for node in branches], piece.root.right, top)
        return piece

    below = at(len(taken), 0, _ROWS)
    if len(taken) + below.rows <= _ROWS:
        return below
    last = max(_ROWS, len(taken))
    beside = [
        at(top, max((edge + _GAP for edge in taken[top : top + rows]), default=0), rows)
        for top in range(last - _ROWS, min(last, len(taken) + 1))
        for rows in {min(below.rows, last - top), min(below.rows // 2 + 1, last - top), 1}
    ]
    fitting = [piece for piece in beside if max(box.right for box in piece.boxes) <= _WIDTH]
    return max(fitting, key=lambda piece: len(piece.boxes), default=below)
