"""A scenario bound to a model: the prompt's tokens, the masks and the sampler chain."""

from __future__ import annotations

import copy
import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import accumulate
from typing import Any, Literal

import numpy as np
from propcache import cached_property

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.constraints.masks import Mask, masks_for
from playground.engine.chain import ChainResult, DecodeState, Memory
from playground.engine.sampler_memory import Memories
from playground.engine.scores import Scores
from playground.engine.token_healing import Healing
from playground.formats.sampler_registry import Role
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.model.interface import Cost, Logits, Model, PairedModel

_ROWS_AT_ONCE = 64  # a row of logits is 200 kB or more
_mask_alone = cache(Sampling)  # made on first use, once the samplers have registered


class Decoder:
    """Every `path` here is the token ids after the prefill."""

    def __init__(self, scenario: Scenario, model: Model, *other_models: Model) -> None:
        """`other_models` follow `Scenario.model_names`. What needs only the model and the mask can leave them out."""
        self.scenario = scenario
        self.model = model
        self.other_models: Mapping[str, Model] = dict(zip(scenario.model_names()[1:], other_models, strict=False))
        self.vocabulary = vocabulary = model.vocabulary
        scenario.sampling.check_loaded()
        self.settings = scenario.chain()
        self.masks = masks_for(scenario.constraint, vocabulary) if scenario.constraint else None
        self.prompt = scenario.prompt_tokens(vocabulary)
        self.stop = () if self.masks else tuple(text.encode() for text in scenario.stop)  # ignored under a constraint
        self._min_tokens: int = self.settings.min_tokens
        try:
            self.prefill = self._whole_prefill = vocabulary.encode(scenario.prefill.encode())
        except InputError as error:
            raise InputError(f"The prefill cannot be used. {error}", field="prefill") from None
        self.healing = Healing.of(self.full_sequence(()), vocabulary) if scenario.token_healing else None
        if self.healing:
            self.prompt, self.prefill = (self.prompt, self.prefill[:-1]) if self.prefill else (self.prompt[:-1], ())
        self._healed = len(self.healing.text) if self.healing else 0  # bytes of the first token that were given
        self._latest_rows: dict[Tokens, Logits] = {}

        used = len(self.prompt) + len(self.prefill)
        self.context_left = model.context_window - used + 1  # the last token chosen is never fed back
        if self.context_left < 1:
            raise InputError(
                f"The prompt and prefill take {used:,} tokens, but this model's context window "
                f"holds {model.context_window:,}.",
                field="prompt",
            )
        self.max_steps, self.kv_capacity = scenario.max_tokens, model.kv_capacity
        for second in self.seconds.values():
            if second.context_left < 1:
                raise InputError("A sampler's own prompt does not fit the model's context window.", field="sampling")
            used, self.context_left = (
                max(used, len(second.full_sequence(()))),
                min(self.context_left, second.context_left),
            )
            token_bytes = self.kv_capacity.token_bytes + second.model.kv_capacity.token_bytes
            self.kv_capacity = replace(self.kv_capacity, token_bytes=token_bytes)  # the cache must hold both paths
        self.kv_capacity.check(used, min(scenario.max_tokens, self.context_left))
        self.max_steps = min(scenario.max_tokens, self.context_left, self.kv_capacity.longest - used + 1)
        if scenario.corrector and self.masks and self.healing:
            raise InputError("A corrector cannot weigh a healed token. Turn one of them off.", field="token_healing")
        self._correct = scenario.corrector.bind(self) if scenario.corrector and self.masks else None
        self._check_prefill()
        self.check_path(scenario.path)

    def logits(self, paths: Sequence[Tokens]) -> list[Scores]:
        """Return the logits after each path, from one call. A strategy uses `Run.logits`, which counts the call."""
        return [row.astype(np.float64) for row in logits_after([(self, path) for path in paths])]

    def iter_logits(self, paths: Sequence[Tokens]) -> Iterator[Scores]:
        """Yield the logits after each path, fetching a few at a time to bound the memory."""
        for first in range(0, len(paths), _ROWS_AT_ONCE):
            yield from self.logits(paths[first : first + _ROWS_AT_ONCE])

    def filter(self, path: Tokens, logits: Scores | None = None, sample: int = 0) -> ChainResult:
        """Run the sampler chain on the logits after `path`. The sample index is part of the random seed."""
        logits = self.logits([path])[0] if logits is None else logits
        filtered = self._filter(sample, path, logits, cache(partial(self.memory, path, sample)))
        if filtered.updates:
            self._memories.note_chain(path, filtered)
        return filtered

    def penalised(self, path: Tokens, logits: Scores, roles: tuple[Role, ...] = ("ban", "penalty")) -> Scores:
        """Apply only the biases, bans and penalties, for a strategy that writes tokens without drawing them."""
        if not (stages := [stage for stage in self.settings.running() if stage.role in roles]):
            return logits
        state = DecodeState(self.prompt, self.prefill + path, len(path), np.full(len(logits), True), self.vocabulary)
        return ChainResult(logits, self.settings.only(stages.__contains__), state).scores

    def ban_shifts(self, path: Tokens) -> Scores:
        """What the biases and bans add to each token's score after `path`. They need no logits."""
        return self.penalised(path, np.zeros(len(self.vocabulary)), ("ban",))

    def memory(self, path: Tokens, sample: int = 0) -> Memory:
        """What each stage with a memory recalls after `path`."""
        return self._memories.at(
            path,
            sample,
            self.iter_logits,
            lambda prefix, logits, memory: self._filter(sample, prefix, logits, lambda: memory),
        )

    def _filter(self, sample: int, path: Tokens, logits: Scores, memory: Callable[[], Memory]) -> ChainResult:
        reply, allowed, seed = self.prefill + path, self.allowed(path), self.scenario.seed
        correction = self._correct(self.data(path), logits, allowed) if self._correct else None
        second = cache(partial(self._second_logits, path))
        state = DecodeState(
            self.prompt, reply, len(path), allowed, self.vocabulary, seed, sample, memory, correction, second
        )
        return ChainResult(logits, self.settings, state)

    @cached_property
    def seconds(self) -> dict[str, Decoder]:
        """By stage, the other prompt or model whose logits it needs."""
        found = {stage.name: stage.second(self) for stage in self.settings.running() if stage.second}
        return {name: second.mask_alone for name, second in found.items() if second}

    @property
    def calls_per_token(self) -> int:
        """One for each model."""
        return len({self.model, *(second.model for second in self.seconds.values())})

    def _second_logits(self, path: Tokens, stage: str) -> Scores:
        second = self.seconds[stage]
        row = second._latest_rows.get(path)
        return second.logits([path])[0] if row is None else row.astype(np.float64)

    @cached_property
    def _memories(self) -> Memories:
        return Memories(self.cache_key)

    @cached_property
    def cache_key(self) -> object:
        """Everything but the path that the chain's result depends on."""
        stages = self.settings.running()  # a user's sampler may have been defined again
        seed = self.scenario.seed if any(stage.is_random for stage in stages) else 0
        # A digest, since it is looked up once for each token of a reply.
        healed = self.healing and self.healing.token
        inputs = repr((self.prompt, self.prefill, healed, self.scenario.constraint, self.stop, self.settings, seed))
        return (
            self.model,
            tuple(second.cache_key for second in self.seconds.values()),
            tuple(stages),
            self.scenario.corrector,
            hashlib.blake2b(inputs.encode(), digest_size=16).digest(),
        )

    def with_sampling(self, settings: Sampling) -> Decoder:
        return self._copy_with(settings=settings)

    @cached_property
    def mask_alone(self) -> Decoder:
        """This decoder with every stage but the mask off, so that no slider changes its results."""
        return self.with_sampling(_mask_alone())

    def with_prompt(self, prompt: Tokens) -> Decoder:
        left = self.context_left + len(self.prompt) - len(prompt)
        return self._copy_with(prompt=prompt, context_left=left, max_steps=min(self.scenario.max_tokens, left))

    def tokens_for_prompt(self, text: str) -> Tokens:
        """Another prompt in this one's place, after the same turns and healed in the same way."""
        tokens = self.scenario.replace(prompt=text, examples=None).prompt_tokens(self.vocabulary)
        if self._whole_prefill or not self.healing:
            return tokens
        if self.healing != Healing.of(tokens, self.vocabulary):
            ending = self.healing.text.decode(errors="replace")
            raise InputError(
                f"The reply starts by healing {ending!r}, so the negative prompt must end in that token too. "
                "End it so, or turn token healing off.",
                field="sampling",
            )
        return tokens[:-1]

    def with_other_model(self, name: str, field: str) -> Decoder | None:
        """The same prompt, masks and chain, on a model that `field` names. None if this decoder was not given it."""
        if not (other := self.other_models.get(name)):
            return None
        if other.vocabulary.pieces != self.vocabulary.pieces:
            raise InputError(
                f"{name} and {self.scenario.model} have different vocabularies, so their probabilities cannot be "
                "compared. Pair SmolLM2 135M with 360M, or distilgpt2 with gpt2.",
                field=field,
            )
        left = min(self.context_left, other.context_window - len(self.full_sequence(())) + 1)
        return self._copy_with(model=other, context_left=left, max_steps=min(self.max_steps, left))

    def as_draft(self, name: str, field: str) -> Decoder:
        """On another model that reads every path that this one does, so that the cache must hold both."""
        draft = self.with_other_model(name, field)
        assert draft
        paired, used = PairedModel(draft.model, self.model), len(self.full_sequence(()))
        paired.kv_capacity.check(used, self.max_steps)
        return draft._copy_with(model=paired, max_steps=min(draft.max_steps, paired.kv_capacity.longest - used + 1))

    def _copy_with(self, **changes: Any) -> Decoder:
        other = copy.copy(self)
        for derived in ("_memories", "cache_key", "mask_alone", "seconds"):
            vars(other).pop(derived, None)
        vars(other).update(changes, _latest_rows={})
        return other

    def full_sequence(self, path: Tokens) -> Tokens:
        return self.prompt + self.prefill + path

    def is_valid(self, path: Tokens) -> bool | None:
        """Whether the constraint, if there is one, accepts the reply as it stands."""
        return self.masks.language.is_valid(self.data(path)) if self.masks else None

    def allowed(self, path: Tokens) -> Mask:
        """Without a constraint, every id that has a token."""
        if self.healing and not path:
            constraint = self.scenario.constraint
            return self.healing.allowed(constraint, self.data(())) if constraint else self.healing.extensions
        return self.masks.allowed(*self._as_reply(path)) if self.masks else self.vocabulary.exists

    def _as_reply(self, path: Tokens) -> tuple[Tokens, int]:
        """Tokens that spell the whole reply, for the masks, and how many more of them there are than steps."""
        healed = self.vocabulary.encode(self.piece((), path[0])) if self.healing and path else path[:1]
        reply = self._whole_prefill + healed + path[1:]
        return reply, len(reply) - len(path)

    def pending_marker(self, path: Tokens) -> bytes:
        """The rest of the constraint's marker, which is forced once the free tokens before it are used up."""
        return self.masks.pending_marker(*self._as_reply(path)) if self.masks else b""

    def offers_choice(self, path: Tokens, token: int) -> tuple[bool, bool]:
        """Whether the constraint allowed other text than this token's; and whether it did so, whitespace aside."""
        if not self.masks:
            return True, True
        if token in self.vocabulary.end_tokens:
            return self.masks.language.choices(self.data(path), None)
        marker, piece = self.pending_marker(path), self.piece(path, token)
        if not piece:  # a healed token that adds nothing
            return True, False
        forced = (piece.index(marker) + len(marker) if marker in piece else len(piece)) if marker else 0
        return self.masks.language.choices(self.data(path) + piece[:forced], piece[forced:])

    def data(self, path: Tokens) -> bytes:
        return self.vocabulary.data(self._whole_prefill) + self._written(path)

    def _written(self, path: Tokens) -> bytes:
        return self.vocabulary.data(path)[self._healed :]

    def piece(self, path: Tokens, token: int) -> bytes:
        """What a token adds to the reply after `path`."""
        return self.vocabulary.data([token]) if path else self._written((token,))

    def encode(self, data: bytes, path: Tokens = ()) -> Tokens | None:
        """The usual tokens that would add these bytes after `path`, if there are any."""
        if path or not self.healing:
            return self.vocabulary.encode_if_possible(data)
        if (tokens := self.vocabulary.encode_if_possible(self.healing.text + data)) and self.healing.extensions[
            tokens[0]
        ]:
            return tokens
        rest = self.vocabulary.encode_if_possible(data)
        return None if rest is None else (self.healing.token, *rest)

    def reply_bytes(self, path: Tokens) -> bytes:
        """The reply's bytes, less a stop text and whatever shares its last token."""
        stops = self._stops_in(path)
        return self.data(()) + self._written(path)[: min(stops)[0] if stops else None]

    def text(self, path: Tokens) -> str:
        return self.reply_bytes(path).decode(errors="replace")

    def _stops_in(self, path: Tokens) -> list[tuple[int, int]]:
        """Where each stop text first stands in the path's bytes. As on a server, a prefill is not searched."""
        if not self.stop:
            return []
        # As in vLLM, one that is complete within the first `min_tokens` tokens does not count.
        data, protected = self._written(path), len(self._written(path[: self._min_tokens]))
        starts = ((data.find(text, max(0, protected - len(text) + 1)), len(text)) for text in self.stop)
        return [(start, start + length) for start, length in starts if start >= 0]

    def has_ended(self, path: Tokens) -> bool:
        return bool(path) and (path[-1] in self.vocabulary.end_tokens or bool(self._stops_in(path)))

    def finish(self, path: Tokens) -> Literal["eos", "stop", "length"]:
        """The finish reason of a reply that has not met a dead end."""
        return "stop" if self._stops_in(path) else "eos" if self.has_ended(path) else "length"

    def is_finished(self, path: Tokens) -> bool:
        return self.has_ended(path) or len(path) >= self.max_steps

    def valid_length(self, path: Tokens) -> int:
        """How many tokens from the start of the path the constraint, or a stop text, allows."""
        if self.healing and path and not self.allowed(())[path[0]]:
            return 0
        if self.masks:
            reply, given = self._as_reply(path)
            checked = given + 1 if self.healing and path else 0
            return self.masks.valid_length(reply, given, checked) - given
        if not (stops := self._stops_in(path)):
            return len(path)
        lengths = list(accumulate(len(self.vocabulary.pieces[token]) for token in path))
        return bisect_left(lengths, self._healed + min(end for _, end in stops)) + 1

    def check_tokens(self, path: Tokens) -> None:
        plain = max(path, default=0) < len(self.vocabulary) and self.vocabulary.not_text.isdisjoint(path[:-1])
        first = max(0, len(path) - 1) if plain else 0  # the page asks about the whole reply at every event
        for index, token in enumerate(path[first:], first):
            if token >= len(self.vocabulary) or not self.vocabulary.exists[token]:
                raise InputError(f"path.{index} is {token}, which is not a token of this model.", field="path")
            if index and path[index - 1] in self.vocabulary.end_tokens:
                raise InputError(f"path.{index} comes after an end token.", field="path")

    def check_path(self, path: Tokens) -> None:
        self.check_tokens(path)
        if (index := self.valid_length(path)) < len(path):
            if self.healing and not self.healing.extensions[path[0]]:
                raise InputError("path.0 does not start with the text that token healing took back.", field="path")
            if not self.masks:
                raise InputError(f"path.{index} comes after a stop text.", field="path")
            piece = self.vocabulary.pieces[path[index]].decode(errors="backslashreplace")
            raise InputError(
                f"path.{index} (token {path[index]}, {piece!r}) breaks the constraint "
                f"after {self.text(path[:index])[-40:]!r}.",
                field="path",
            )

    def _check_prefill(self) -> None:
        if self.masks and self.valid_length(()) < 0:
            text = self.scenario.prefill
            good = self.masks.language.check(text.encode()).good_length
            raise InputError(
                f"The prefill breaks the constraint at character {good + 1}, {text[good]!r}.", field="prefill"
            )


def logits_after(requests: Sequence[tuple[Decoder, Tokens]]) -> list[Logits]:
    """The logits after each path. Those that its stages will ask for come too, in one call to each model."""
    for_stages = [(second, path) for decoder, path in requests for second in decoder.seconds.values()]
    by_model: defaultdict[Model, list[tuple[Decoder, Tokens]]] = defaultdict(list)
    for decoder, path in (*requests, *for_stages):
        by_model[decoder.model].append((decoder, path))
    rows: defaultdict[Decoder, dict[Tokens, Logits]] = defaultdict(dict)
    for model, own in by_model.items():
        found = model.logits([decoder.full_sequence(path) for decoder, path in own], Cost())
        for (decoder, path), row in zip(own, found, strict=True):
            rows[decoder][path] = decoder.healing.conditioned(row) if decoder.healing and not path else row
    for second, _ in for_stages:
        second._latest_rows = rows[second]
    return [rows[decoder][path] for decoder, path in requests]
