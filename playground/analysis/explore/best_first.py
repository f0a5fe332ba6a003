"""A best-first search: the part of its tree that is drawn, and what greedy decoding and beams find beside it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from playground.algorithms.strategies.beam import Beam
from playground.analysis.explore.beams import greedy_rival
from playground.base.tokens import Token, Tokens
from playground.engine.decoder import Decoder
from playground.engine.run import Run
from playground.engine.scores import log_softmax
from playground.engine.steps import DecodeStep, SearchStep
from playground.formats.trace import Finish

State = Literal["opened", "current", "frontier", "finished"]
_EARLIEST_OPENED, _FINISHED = 5, 2  # that are drawn, whatever the frontier holds
_RIVAL_TOKENS = 256  # greedy may loop for thousands


@dataclass
class Branch:
    tokens: list[Token]  # since its parent; a run of opened prefixes with no fork is one branch
    total: float
    state: State
    place: int = 0  # on the frontier, or among the finished, from 1
    children: list[Branch] = field(default_factory=list)


def drawn_tree(decoder: Decoder, steps: Sequence[SearchStep]) -> Branch:
    """As it stands after the last of these steps: the frontier, the best replies, and the way to each."""
    now, totals = steps[-1], {step.opened.tokens: step.opened.total for step in steps}
    marked: dict[Tokens, tuple[State, int]] = {step.opened.tokens: ("opened", 0) for step in steps[:_EARLIEST_OPENED]}
    marked[now.opened.tokens] = "current", 0
    marked |= {node.tokens: ("frontier", place) for place, node in enumerate(now.frontier, 1)}
    replies = [node for node in now.finished[:_FINISHED] if node.tokens[:-1] in totals]  # not one finished greedily
    marked |= {node.tokens: ("finished", place) for place, node in enumerate(replies, 1)}
    totals |= {node.tokens: node.total for node in (*now.frontier, *replies)}

    def branch(path: Tokens, first: int) -> Branch:
        while True:
            following = {other[len(path)] for other in marked if len(other) > len(path) and other[: len(path)] == path}
            if path in marked or len(following) > 1 or (*path, *following) in marked:
                break
            path += tuple(following)
        children = sorted((branch((*path, token), len(path)) for token in following), key=lambda one: -one.total)
        tokens = list(map(decoder.vocabulary.token, path[first:]))
        return Branch(tokens, totals[path], *marked.get(path, ("opened", 0)), children)

    return branch(steps[0].opened.tokens, len(steps[0].opened.tokens))


@dataclass(frozen=True)
class Found:
    """One method's reply, and what it cost."""

    method: str
    tokens: Tokens
    text: str
    finish: Finish
    total: float
    calls: int
    positions: int

    @classmethod
    def of(cls, method: str, decoder: Decoder, tokens: Tokens, total: float, calls: int, positions: int) -> Found:
        finish = decoder.finish(tokens) if decoder.is_finished(tokens) else "dead_end"
        return cls(method, tokens, decoder.text(tokens), finish, total, calls, positions)


def rivals(search: Run) -> Iterator[Found]:
    """Under the same bans and mask, and scored in the same way."""
    decoder, beam = search.decoder, Beam(length_penalty=0)
    greedy = greedy_rival(decoder).replace(max_tokens=min(decoder.max_steps, len(search.start) + _RIVAL_TOKENS))
    beams = greedy.replace(sampling=decoder.settings, strategy=beam)
    for method, scenario in {"greedy": greedy, f"{beam.width} beams": beams}.items():
        run = search.under(scenario)
        *_, last = DecodeStep(run.start, last=True), *run.steps()
        paths = [last.tokens[:length] for length in range(len(run.start), len(last.tokens))]
        rows = zip(paths, decoder.iter_logits(paths), strict=True)
        total = sum(float(decoder.filter(path, log_softmax(row)).scores[last.tokens[len(path)]]) for path, row in rows)
        yield Found.of(method, run.decoder, last.tokens, total, run.usage.calls, run.usage.positions)
