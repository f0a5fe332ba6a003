"""The probability of each whole option of a closed field, from a server. Each option costs a request.

So the options are scored by branch and bound. The top tokens seen so far give each an upper bound, the most promising
is scored next, and the search ends when no other can beat the best.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from playground.constraints.closed_fields import WORD_BYTES, Closed, entered
from playground.engine.scores import Scores
from playground.formats.endpoint_reply import ReportedStep, ReportedSteps, ReportedToken, ScoreKind
from playground.formats.scenario import Scenario
from playground.interop.endpoint.apis import Api, Forced, UnscorableError
from playground.interop.endpoint.marking import Marker

Path = tuple[bytes, ...]  # tokens, from where the field is entered
_AHEAD = 3  # tokens to ask for, where the next one is needed
_LEAST = 1e-300


def closed_fields(marker: Marker, steps: ReportedSteps, first: int = 0) -> Iterator[tuple[int, Closed]]:
    """Each, with the step that enters it."""
    passed = -1
    for index, before in enumerate(marker.befores(steps)):
        if marker.constraint and before is not None and index >= first:
            piece = steps[index].token.piece
            if marker.allows(before, [steps[index].token])[0] and (closed := entered(marker.constraint, before, piece)):
                if closed.start > passed:
                    yield index, closed
                passed = closed.start


@dataclass
class OptionScorer:
    api: Api
    free: Scenario  # greedy, and with no constraint
    marker: Marker
    before: ReportedSteps
    closed: Closed
    own: ReportedSteps  # the reply's own steps from here
    _tops: dict[Path, tuple[ReportedToken, ...]] = field(default_factory=dict)
    _kinds: dict[int, ScoreKind] = field(default_factory=dict)
    _forced: dict[int, ReportedSteps] = field(default_factory=dict)

    def __post_init__(self) -> None:
        reply = self.marker.text(self.before)
        self._lead = (reply + self.marker.text(self.before + self.own[:1])[len(reply) :])[: self.closed.start]
        self.rests = [(self._lead + text)[len(reply) :] for text in self.closed.texts]
        if all(step.figures == "before_mask" for step in self.own):
            self._learn(self.own)

    def scores(self, offsets: Scores, everything: bool) -> tuple[Scores, list[ScoreKind]]:
        """The log-probabilities, and what each is. One that was not scored has its upper bound."""
        scored: dict[int, float] = {}
        while True:
            found = np.array([scored[n] if n in scored else self.upper_bound(n) for n in range(len(self.rests))])
            best = max((scored[n] - offsets[n] for n in scored), default=-math.inf)
            waiting = [n for n in range(len(found)) if n not in scored and (everything or found[n] - offsets[n] > best)]
            if not waiting:
                return found, [self._kinds.get(n, "at_most") for n in range(len(found))]
            option = max(waiting, key=lambda n: found[n] - offsets[n])
            scored[option] = self._score(option)

    def upper_bound(self, option: int) -> float:
        return _log(self._bound((), option))

    def taken(self) -> tuple[int, int] | None:
        """The option that the reply itself has, and the number of steps that write it."""
        ends = [len(self.marker.text(self.before + self.own[:n])) for n in range(min(len(self.own), 200) + 1)]
        written = self.marker.text(self.before + self.own)[ends[0] :]
        found = [n for n, rest in enumerate(self.rests) if written.startswith(rest)]
        if (option := max(found, key=lambda n: len(self.rests[n]), default=None)) is None:
            return None
        return option, sum(end < ends[0] + len(self.rests[option]) for end in ends)

    def steps(self, option: int) -> ReportedSteps:
        """Those that write an option that was scored. The model's likeliest allowed token closes it."""
        steps, left = list[ReportedStep](), self.rests[option]
        for step in self._forced[option]:
            step, piece = step._replace(by="lookahead", figures="before_mask"), step.token.piece
            if not piece or self._closes(step.token, left, option) or not left.startswith(piece):
                closers = [one for one in (*step.top, step.token) if self._closes(one, left, option)]
                marks = self.marker.allows(self.marker.text(self.before + tuple(steps)), closers)
                if closer := next((one for one, allowed in zip(closers, marks, strict=True) if allowed), None):
                    return *steps, step._replace(token=closer)
                break
            steps, left = [*steps, step], left.removeprefix(piece)
        return (*steps, ReportedStep(ReportedToken(left), by="lookahead")) if left else tuple(steps)

    def _score(self, option: int) -> float:
        text, language = self.closed.texts[option], self.marker.language
        is_json = self.closed.pointer is not None and language
        forced = Forced(self.rests[option], text, language.answer(self._lead + text) if language and is_json else None)
        steps = () if self.api.forces_usual_tokens else self._walk(option)
        self._kinds[option] = "exact" if steps or self.api.forces_usual_tokens else "at_least"
        steps = self._forced[option] = steps or self.api.force(self.free, self.before, forced)
        self._learn(steps)
        reached, closed, left = 1.0, 0.0, self.rests[option]
        for step in steps:
            tokens = [step.token, *(one for one in step.top if not one.is_same_as(step.token))]
            closed += reached * sum(_probability(one) for one in tokens if self._closes(one, left, option))
            piece = step.token.piece
            if not piece or self._closes(step.token, left, option) or not left.startswith(piece):
                return _log(closed)
            if step.token.logprob is None:
                raise UnscorableError(
                    f"The server gave no probability for a part of the option {self.closed.names[option]}."
                )
            reached, left = reached * _probability(step.token), left.removeprefix(piece)
        if left:
            raise UnscorableError("The server did not write the text that it was to score.")
        return _log(closed + reached)  # Ollama does not report the end of a reply

    def _walk(self, option: int) -> ReportedSteps:
        """Along the longest of the top tokens, if they spell the whole option. They are mostly its usual ones."""
        steps, left = ReportedSteps(), self.rests[option]
        while True:
            if _path(steps) not in self._tops:
                following = self.api.go_on(self.free.replace(max_tokens=_AHEAD), self.before + steps).steps
                self._learn(steps + following)
            top = self._tops.get(_path(steps), ())
            if not (leading := self._leading(top, left, option)):
                closers = [one for one in top if self._closes(one, left, option)]
                return (*steps, ReportedStep(closers[0], top)) if closers else ()
            token = max(leading, key=lambda one: len(one.piece))
            steps, left = (*steps, ReportedStep(token, top)), left.removeprefix(token.piece)

    def _leading(self, top: tuple[ReportedToken, ...], left: bytes, option: int) -> list[ReportedToken]:
        return [one for one in top if one.piece and left.startswith(one.piece) and not self._closes(one, left, option)]

    def _closes(self, token: ReportedToken, left: bytes, option: int) -> bool:
        """It writes all that is left of the option, and shows that the option ends there."""
        rest = self.rests[option]
        if token.role != "text":
            return not left and not token.is_partial
        if not token.data.startswith(left):
            return False
        after = token.data[len(left) :]
        if rest[-1] in WORD_BYTES and (not after or after[0] in WORD_BYTES):
            return False
        return not after or not any(other.startswith(rest + after[:1]) for other in self.rests)

    def _learn(self, steps: ReportedSteps) -> None:
        for count, step in enumerate(steps[:200]):
            if step.top:
                self._tops[_path(steps[:count])] = step.top

    def _bound(self, path: Path, option: int) -> float:
        if not (top := self._tops.get(path)):
            return 1.0
        left = self.rests[option][len(b"".join(path)) :]
        closing = sum(_probability(one) for one in top if self._closes(one, left, option))
        leading = self._leading(top, left, option)
        onward = sum(_probability(one) * self._bound((*path, one.piece), option) for one in leading)
        return min(1, closing + onward + _probability(top[-1]))  # a token that is not listed is below the last that is


def _path(steps: ReportedSteps) -> Path:
    return tuple(step.token.piece for step in steps)


def _probability(token: ReportedToken) -> float:
    return 0.0 if token.logprob is None else math.exp(token.logprob)


def _log(probability: float) -> float:
    return math.log(max(probability, _LEAST))
