"""Run the chain at one position, and write down what happened. Nothing here affects the choice."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from playground.base.tokens import Tokens
from playground.constraints.language import last_word
from playground.core.chain import run_chain
from playground.core.decoder import Decoder
from playground.core.scenario import Sampling
from playground.core.scores import Scores, log_softmax, softmax
from playground.core.trace import Candidate, Position, Stage, Step

TOP_RAW = 8
TOP_SURVIVING = 10
TOP_ALLOWED = 6


def best(scores: Scores, count: int) -> list[int]:
    """The best tokens still alive, best first; the lower id on a tie."""
    # The best of a thin slice bounds the cut from below, which spares sorting the whole vocabulary.
    thinned = np.sort(scores[::16])
    floor = thinned[-count] if count <= len(thinned) else -np.inf
    tokens = np.flatnonzero(scores >= floor if floor > -np.inf else scores > floor)
    return [int(token) for token in tokens[np.argsort(-scores[tokens], kind="stable")[:count]]]


class Filtered:
    """The chain's work on one row of logits."""

    def __init__(self, decoder: Decoder, path: Tokens, logits: Scores, settings: Sampling | None = None) -> None:
        self.decoder, self.path, self.logits = decoder, path, logits
        self.settings = settings or decoder.scenario.sampling
        self.context = decoder.context(path)
        self.outputs = run_chain(logits, self.settings, self.context)
        self.scores = self.outputs[self.settings.order[-1]]
        self.dead_end = bool(self.scores.max() == -np.inf)

    def position(self, also: Iterable[int] = ()) -> Position:
        probabilities = softmax(self.logits)
        shown = self._shown_scores()
        after = softmax(shown) if shown.max() > -np.inf else np.zeros(len(shown))
        allowed = self.context.allowed
        tokens = {*best(self.logits, TOP_RAW), *best(shown, TOP_SURVIVING), *also}
        if self.decoder.masks:  # what the constraint would have liked, even if another stage cut it
            tokens.update(best(np.where(allowed, self.logits, -np.inf), TOP_ALLOWED))
        rest = np.ones(len(shown), dtype=bool)
        rest[list(tokens)] = False

        candidates = [self._candidate(token, probabilities[token], after[token]) for token in tokens]
        return Position(
            stages=self._stages(probabilities),
            candidates=sorted(candidates, key=lambda candidate: candidate.rank),
            vocabulary_size=len(shown),
            mask_kept=int(np.count_nonzero(allowed)),
            mask_mass=_mass(probabilities, allowed),
            after_kept=int(np.count_nonzero(shown > -np.inf)),
            rest_probability=_mass(probabilities, rest),
            rest_after=_mass(after, rest),
        )

    def step(self, token: int, by_visitor: bool = False, jumped: bool = False, also: Tokens = ()) -> Step:
        decoder, ends = self.decoder, token in self.decoder.vocabulary.end_tokens
        had_choice, real_choice, settles = True, True, ""
        before = decoder.data(self.path)
        if decoder.masks:
            language = decoder.masks.language
            piece = None if ends else decoder.vocabulary.pieces[token]
            had_choice, real_choice = language.choices(before, piece)
            settles = language.settled_word(before + piece) if piece else ""
        return Step(
            **dict(self.position(also=(token, *also))),
            token_id=token,
            logprob=float(log_softmax(self.logits)[token]),
            by="visitor" if by_visitor else "sampler" if had_choice else "grammar",
            jumped=jumped,
            real_choice=real_choice,
            begun=last_word(before),
            settles=settles,
        )

    def _shown_scores(self) -> Scores:
        """Greedy leaves one token at 100%, which shows nothing, so show what it chose from."""
        if self.settings.temperature > 0:
            return self.scores
        return [self.logits, *self.outputs.values()][self.settings.order.index("temperature")]

    def _stages(self, probabilities: Scores) -> list[Stage]:
        stages, previous, kept, mass = [], None, 0, 0.0
        for name, scores in self.outputs.items():
            if scores is not previous:
                alive = scores > -np.inf
                previous, kept, mass = scores, int(np.count_nonzero(alive)), _mass(probabilities, alive)
            stages.append(Stage(name=name, kept=kept, kept_mass=mass))
        return stages

    def _candidate(self, token: int, probability: float, after: float) -> Candidate:
        score = self.logits[token]
        ahead = np.count_nonzero(self.logits[:token] >= score) + np.count_nonzero(self.logits[token:] > score)
        return Candidate(
            **dict(self.decoder.vocabulary.token(token)),
            rank=int(ahead) + 1,
            probability=float(probability),
            after=float(after),
            removed_by=next((name for name, scores in self.outputs.items() if scores[token] == -np.inf), None),
            allowed=bool(self.context.allowed[token]),
        )


def _mass(probabilities: Scores, tokens: np.typing.NDArray[np.bool_]) -> float:
    return 1.0 if tokens.all() and probabilities.any() else min(1.0, float((probabilities * tokens).sum()))


def replay(decoder: Decoder, path: Tokens, by_visitor: int, settings: Sampling | None = None) -> list[Step]:
    """The steps of tokens that are already chosen, the first `by_visitor` of them by the visitor."""
    steps = []
    for start in range(0, len(path), 64):  # a few rows at a time, since each is 200 kB or more
        places = range(start, min(start + 64, len(path)))
        for index, row in zip(places, decoder.peek([path[:index] for index in places]), strict=True):
            filtered = Filtered(decoder, path[:index], row.astype(np.float64), settings)
            steps.append(filtered.step(path[index], by_visitor=index < by_visitor))
    return steps
