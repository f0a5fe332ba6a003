"""The sampler chain: run each stage (the mask, top-p…) in order at one position, and keep its input and output."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from propcache import cached_property

from playground.base.tokens import Tokens
from playground.constraints.masks import Mask
from playground.engine.draw import draw
from playground.engine.scores import Scores, alive, is_dead, probabilities_or_zeros, softmax
from playground.engine.user_code import apply, guarded
from playground.formats.sampler_registry import SAMPLERS, Sampler
from playground.formats.sampling import Sampling
from playground.model.vocabulary import Vocabulary

Memory = Mapping[str, Any]  # by stage
Update = Callable[[int], Any]  # from the token chosen to a stage's next memory


@dataclass(frozen=True)
class DecodeState:
    """What the chain knows about the reply at one position."""

    prompt: Tokens
    reply: Tokens  # prefill included
    position: int  # the steps so far
    allowed: Mask
    vocabulary: Vocabulary
    seed: int = 0
    sample: int = 0
    memory: Callable[[], Memory] = dict  # a function, since most chains never ask
    correction: Scores | None = None  # a corrector's, added to the logits ahead of the first stage
    second_logits: Callable[[str], Scores] | None = None  # by stage


@dataclass
class _Shared:
    """What one position's stages share. If they pointed back at its `ChainResult`, the cycle would keep megabytes of
    scores alive until the next garbage collection.
    """

    logits: Scores
    settings: Sampling
    state: DecodeState
    is_second_try: bool
    updates: dict[str, Update]
    second_try: ChainResult | None = None


class Context:
    """What a stage may know besides the scores. docs/samplers.md lists the part that is public."""

    def __init__(self, chain: _Shared, stage: Sampler, last_to_run: StageResult | None) -> None:
        self._chain, self._stage, self._last_to_run, state = chain, stage, last_to_run, chain.state
        self.prompt, self.reply, self.position = state.prompt, state.reply, state.position
        self.allowed, self.vocabulary = state.allowed, state.vocabulary
        self.settings, self.logits = chain.settings, chain.logits

    def last_tokens(self, count: int) -> Tokens:
        """Of the prompt and the reply together. As in llama.cpp, -1 is all of them."""
        tokens = self.prompt + self.reply
        return tokens if count < 0 else tokens[max(0, len(tokens) - count) :]

    def second_logits(self) -> Scores:
        """After the same reply, the logits of the other prompt or model that this stage names as its `second`."""
        assert self._chain.state.second_logits
        return self._chain.state.second_logits(self._stage.name)

    @cached_property
    def rng(self) -> np.random.Generator:
        return self.fresh_rng()

    def fresh_rng(self) -> np.random.Generator:
        """Keyed by seed, sample, position and stage, so that stepping, branching and batching agree."""
        state, stream = self._chain.state, (zlib.crc32(self._stage.name.encode()), self._chain.is_second_try)
        return np.random.default_rng(
            np.random.SeedSequence([state.sample, state.position, state.seed], spawn_key=stream)
        )

    def recall(self, first: Any) -> Any:
        """What this stage remembered at the step before; at the first step, `first`."""
        # A copy, because the branches of a reply share their past.
        return copy.deepcopy(self._chain.state.memory().get(self._stage.name, first))

    def remember(self, update: Update) -> None:
        """`update(token)` is what the next step will recall, if that token is chosen."""
        self._chain.updates[self._stage.name] = update

    def remembered(self, token: int) -> Any:
        """What the next step will recall, if `token` is chosen."""
        return self._chain.updates[self._stage.name](token)

    def rerun(self, logits: Scores) -> Scores:
        """Run the stages before this one again, on other logits."""
        chain = self._chain
        chain.second_try = ChainResult(logits, chain.settings, chain.state, up_to=self._stage.name)
        return chain.second_try.scores

    @property
    def candidate_count(self) -> int:
        """The length of llama.cpp's list of candidates here. A cut shortens it; a mask or a ban does not."""
        earlier = self._last_to_run
        return earlier.stage.candidate_count(earlier) if earlier else len(self.logits)


@dataclass
class StageResult:
    """One stage at one position. Its arrays by rank have only the tokens that enter, best first."""

    stage: Sampler
    context: Context
    before: Scores
    after: Scores  # the very same array, if it did not run
    ran: bool
    chosen: int | None = None  # the token that the reply has here, for explanations

    @property
    def settings(self) -> Sampling:
        return self.context.settings

    @property
    def candidate_count(self) -> int:
        return self.context.candidate_count

    @cached_property
    def input_count(self) -> int:
        return int(np.count_nonzero(alive(self.before)))

    @cached_property
    def output_count(self) -> int:
        return int(np.count_nonzero(alive(self.after)))

    @cached_property
    def tokens(self) -> NDArray[np.intp]:
        """The tokens that enter, best first."""
        return np.argsort(-self.before, kind="stable")[: self.input_count]

    @cached_property
    def p(self) -> Scores:
        """The probabilities entering, by rank."""
        return softmax(self.before)[self.tokens]

    @cached_property
    def p_after(self) -> Scores:
        return probabilities_or_zeros(self.after)[self.tokens]

    @cached_property
    def kept(self) -> Mask:
        return alive(self.after[self.tokens])


class ChainResult:
    """Runs the chain on one row of logits. `scores` is what is left after the last stage."""

    def __init__(self, logits: Scores, settings: Sampling, state: DecodeState, up_to: str | None = None) -> None:
        self.logits, self.settings, self.state = logits, settings, state
        self.updates: dict[str, Update] = {}
        self.stages: dict[str, StageResult] = {}

        shared, last_to_run = _Shared(logits, settings, state, up_to is not None, self.updates), None
        scores, running = logits if state.correction is None else logits + state.correction, settings.running()
        self.dead_end = is_dead(scores)
        for stage in map(SAMPLERS.__getitem__, takewhile(lambda name: name != up_to, settings.order)):
            context, runs = Context(shared, stage, last_to_run), stage in running and not self.dead_end
            after = apply(stage, scores, context, settings.values_for(stage)) if runs else scores
            self.stages[stage.name] = StageResult(stage, context, scores, after, runs)
            if runs:
                scores, last_to_run, self.dead_end = after, self.stages[stage.name], is_dead(after)
        self.scores = scores
        self.second_try = shared.second_try  # if a stage ran the chain again

    @cached_property
    def _weights(self) -> tuple[Scores, float, float]:
        """exp(logit − the largest), their sum, and that largest."""
        largest = float(self.logits.max())
        weights = self.logits - largest
        np.exp(weights, out=weights)
        return weights, float(weights.sum()), largest

    def model_probabilities(self) -> Scores:
        """The model's own, before any stage."""
        weights, total, _ = self._weights
        return weights / total

    def model_logprob(self, token: int) -> float:
        _, total, largest = self._weights
        return float(self.logits[token] - largest - np.log(total))

    def draw(self, stream: int | None = None) -> int:
        """A token from what the chain left. A `stream` replaces the sample index in the seed."""
        state = self.state
        return draw(self.scores, state.seed, state.sample if stream is None else stream, state.position)

    def memory_updater(self) -> Callable[[int], Memory]:
        """A function from the token chosen to the next position's memory. It keeps far less alive than this result."""
        memory, first, second = self.state.memory, self.updates, self.second_try
        again = first | second.updates if second else first  # the stages after the second try ran only once
        # A token counts as drawn by the first try if that try could have drawn it.
        in_first = alive(list(self.stages.values())[len(second.stages)].before) if second else None

        def update_memory(token: int) -> Memory:
            updates = first if in_first is None or in_first[token] else again
            return {**memory(), **{name: guarded(SAMPLERS[name], update, token) for name, update in updates.items()}}

        return update_memory
