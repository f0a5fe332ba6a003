"""A beam search beside greedy decoding, on one scale, and why its winner won."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from propcache import cached_property

from playground.algorithms.strategies.beam import Beam
from playground.algorithms.strategies.sample import Sample
from playground.base.sequences import shared_length
from playground.base.tokens import Token, Tokens
from playground.engine.decoder import Decoder
from playground.engine.run import Run
from playground.engine.scores import log_softmax
from playground.formats.sampler_registry import sampler_named
from playground.formats.scenario import Scenario
from playground.formats.trace import BeamCandidate, Finish, Hypothesis

Lineage = tuple[BeamCandidate, ...]


def ids(tokens: Sequence[Token]) -> Tokens:
    return tuple(token.token_id for token in tokens)


def greedy_rival(decoder: Decoder) -> Scenario:
    """Greedy decoding under the stages that the beams have."""
    order = sorted(decoder.settings.order, key=lambda name: sampler_named(name).role == "scale")  # it picks last
    sampling = decoder.settings.replace(temperature=0, order=tuple(order))
    return decoder.scenario.replace(sampling=sampling, strategy=Sample(), seed=0)


def greedy_steps(beams: Run, beam: Beam) -> Iterator[tuple[Token, float]]:
    """Each token that greedy writes, with the total that a beam of the same tokens would have by then."""
    decoder, total = beams.decoder, 0.0
    run = beams.under(greedy_rival(decoder))
    path = run.start
    for step in run.steps():
        for token in step.tokens[len(path) :]:
            scores = decoder.filter(path, log_softmax(decoder.logits([path])[0])).scores
            total += float((log_softmax(scores) if beam.renormalise else scores)[token])
            path += (token,)
            yield decoder.vocabulary.token(token), total


@dataclass(frozen=True)
class Greedy:
    tokens: Sequence[Token]  # from the beams' start
    totals: Sequence[float]  # after each
    finish: Finish | None  # None while it has further to go


@dataclass(frozen=True)
class PassedOver:
    """A complete reply whose total is better than the winner's."""

    lineage: Lineage
    place: int  # in its round, from 1
    score: float


@dataclass(frozen=True)
class Beams:
    """The rounds of any kind of beam search."""

    opening: bytes  # the prefill and the forced path
    given: int  # the tokens of that path
    rounds: Sequence[Sequence[BeamCandidate]]
    finished: Sequence[Hypothesis]
    leader: Tokens  # what the rounds added to the best running beam or, once they are done, to the winner
    done: bool
    has_ended: Callable[[Tokens], bool]  # by an end token or a stop text, given what the rounds added

    @cached_property
    def lineages(self) -> list[list[Lineage]]:
        """For each round, each candidate with its ancestors."""
        found: list[list[Lineage]] = []
        running: list[Lineage] = [()]
        for candidates in self.rounds:
            found.append([(*running[candidate.parent], candidate) for candidate in candidates])
            running = [lineage for lineage in found[-1] if lineage[-1].fate == "kept"]
        return found

    def fate(self, lineage: Lineage) -> str:
        """The search is done with a beam at the token limit too, but that one has not finished its reply."""
        fate = lineage[-1].fate
        return "cut_off" if fate == "finished" and not self.has_ended(ids(lineage)) else fate

    def text(self, tokens: Sequence[Token]) -> str:
        data = self.opening + b"".join(token.data for token in tokens if token.role != "end")
        return data.decode(errors="replace")


@dataclass(frozen=True)
class Search(Beams):
    """A plain beam search, beside greedy decoding."""

    beam: Beam
    greedy: Greedy

    def score(self, total: float, length: int) -> float:
        return float(total / length**self.beam.length_penalty)

    @property
    def greedy_score(self) -> float | None:
        """None at a dead end, which is no reply."""
        greedy = self.greedy
        return (
            self.score(greedy.totals[-1], len(greedy.tokens)) if greedy.tokens and greedy.finish != "dead_end" else None
        )

    @property
    def greedy_twin(self) -> int | None:
        """The place, from 0, of a finished reply that has greedy's text in other tokens."""
        text, path = self.text(self.greedy.tokens), ids(self.greedy.tokens)
        place = next((n for n, one in enumerate(self.finished) if one.text == text), None)
        if place is None or not self.greedy.finish or tuple(self.finished[place].token_ids[-len(path) :]) == path:
            return None
        return place

    @property
    def parting(self) -> int | None:
        """The round in which the leader parts from greedy."""
        shared = shared_length(self.leader, ids(self.greedy.tokens))
        return shared if shared < min(len(self.leader), len(self.greedy.tokens)) else None

    def greedy_place(self, index: int) -> int | None:
        """Where greedy's path stands in a round, from 0. None if it was pruned, or is no candidate."""
        path = ids(self.greedy.tokens[: index + 1])
        places = (n for n, one in enumerate(self.lineages[index]) if one[-1].fate != "pruned" and ids(one) == path)
        return next(places, None)

    @property
    def greedy_dropped(self) -> int | None:
        """The round in which the search lost greedy's path."""
        both = range(min(len(self.rounds), len(self.greedy.tokens)))
        return next((index for index in both if self.greedy_place(index) is None), None)

    @property
    def passed_over(self) -> PassedOver | None:
        """The best such reply."""
        complete = [
            PassedOver(lineage, place, self.score(lineage[-1].total, len(lineage)))
            for lineages in self.lineages
            for place, lineage in enumerate(lineages, 1)
            if (lineage[-1].role == "end" or lineage[-1].fate == "finished")
            and lineage[-1].total > self.finished[0].total
        ]
        return max(complete, key=lambda one: one.lineage[-1].total, default=None)
