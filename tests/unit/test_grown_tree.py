"""A grown tree of any shape fits a screen, with every node once and none on top of another."""

import random
import re
from itertools import combinations

import pytest

from playground.formats.trace import Candidate
from playground.views.explore.grown_tree import draw_grown_tree
from playground.views.explore.tree import Node, Tree

WORDS = [b",", b" a", b" the", b" small", b" storm", b" collection", b"ing"]
PARENTS = {
    "flat": lambda chance, nodes: nodes[0],
    "deep": lambda chance, nodes: nodes[-1],
    "bushy": lambda chance, nodes: chance.choice(nodes),
    "top-heavy": lambda chance, nodes: chance.choice(nodes[:3]),
    "flat, then deep": lambda chance, nodes: nodes[0] if len(nodes) < 24 else nodes[-1],
    "trailing": lambda chance, nodes: chance.choice(nodes[-2:]),
}


def drawn(shape, count, seed):
    chance, nodes = random.Random(seed), [Node(None, (), "shown")]
    for token in range(count):
        parent = PARENTS[shape](chance, nodes)
        figures = {"rank": 1, "probability": 0.25, "after": 0.25, "removed_by": None, "allowed": True}
        candidate = Candidate(token_id=token, hex=chance.choice(WORDS).hex(), role="text", **figures)
        nodes.append(Node(candidate, (*parent.path, token), "kept", chance=0.25))
        parent.children.append(nodes[-1])
    return str(draw_grown_tree(Tree(b"Once upon a", (), nodes[0].children), None))


@pytest.mark.parametrize("shape", PARENTS)
def test_every_node_is_drawn_once_and_clear_of_the_others(shape):
    for seed, count in enumerate([30] * 20 + [300]):
        svg = drawn(shape, count, seed)
        assert svg.count('class="node kept') == count
        boxes = [tuple(map(float, box)) for box in re.findall(r'<rect x="(.*?)" y="(.*?)" width="(.*?)"', svg)]
        for (x, y, width), (other_x, other_y, other_width) in combinations(boxes, 2):
            assert abs(y - other_y) >= 26 or x + width < other_x or other_x + other_width < x
        width, height = map(int, re.search(r'viewBox="0 0 (\d+) (\d+)"', svg).groups())
        assert width <= 900 and (count > 30 or height <= 620)  # type of 14 px, at 1280×720
