"""A scenario as a logits processor for transformers' `generate`, which then keeps the tokens that `run` would."""

from __future__ import annotations

from itertools import dropwhile
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessor, LogitsProcessorList

from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.core.decoder import Decoder
from playground.core.run import Run, steer
from playground.core.scenario import Scenario
from playground.core.scores import Scores, keep
from playground.core.whole_options import Plan
from playground.model.borrowed import Borrowed


class ScenarioProcessor(LogitsProcessor):  # type: ignore[misc]
    """A row is known by its tokens alone, so rows may be reordered, as beams are, and it serves call after call."""

    def __init__(self, scenario: Scenario, model: Any, tokenizer: Any) -> None:
        bare = {"prompt": "", "chat": False, "history": (), "max_tokens": limits.MAX_TOKENS}  # those are generate's
        self._run = Run.of(scenario.replace(**bare), Borrowed(model, tokenizer))
        self._padding = {tokenizer.pad_token_id, model.generation_config.pad_token_id, tokenizer.eos_token_id}
        self._opening = (
            tuple(tokenizer("a")["input_ids"][:1]) if tokenizer.bos_token_id in tokenizer("a")["input_ids"] else ()
        )
        self._width, self._last = 0, set[Tokens]()
        self._prompts: dict[Tokens, tuple[Decoder, Tokens]] = {}
        self._plans: dict[Tokens, Plan] = {}

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = [tuple(row) for row in input_ids.tolist()]
        if not all(row[:-1] in self._last for row in rows):  # a new call of generate
            self._width, self._plans = len(rows[0]), {}
            self._prompts = {row: self._bound_to(row) for row in rows}
        logits, plans = scores.detach().cpu().double().numpy(), dict[Tokens, Plan]()
        result = np.stack([self._next(row, logits[index], index, plans) for index, row in enumerate(rows)])
        self._last, self._plans = set(rows), plans
        return torch.from_numpy(result).to(scores.dtype).to(scores.device)

    def _bound_to(self, row: Tokens) -> tuple[Decoder, Tokens]:
        """The decoder for a padded prompt, and the tokens of the prefill that the prompt does not yet have."""
        decoder = self._run.decoder
        if len(row) > 1 and row[-1] in self._padding and row[-2] in self._padding:
            raise InputError('A prompt is padded on the right. Set tokenizer.padding_side = "left".')
        prompt = tuple(dropwhile(self._padding.__contains__, row)) or row[-1:]
        if self._padding.intersection(self._opening) and prompt[:1] != self._opening:
            prompt = self._opening + prompt
        vocabulary, prefill = decoder.vocabulary, decoder.data(())
        if not prefill or not vocabulary.data(prompt).endswith(prefill):
            return decoder.after(prompt), decoder.prefill
        cut = next(n for n in reversed(range(len(prompt))) if len(vocabulary.data(prompt[n:])) >= len(prefill))
        return decoder.after(prompt[:cut] + vocabulary.encode(vocabulary.data(prompt[cut:]).removesuffix(prefill))), ()

    def _next(self, row: Tokens, logits: Scores, sample: int, plans: dict[Tokens, Plan]) -> Scores:
        (decoder, owed), written = self._prompts[row[: self._width]], row[self._width :]
        forced, path = owed + decoder.scenario.path, written[len(owed) :]
        if len(written) < len(forced):
            return _only(forced[len(written)], len(logits))
        ending = _only(decoder.vocabulary.end_tokens[0], len(logits))
        if decoder.has_ended(path) or decoder.valid_length(path) < len(path):  # padding, or a beam that has no chance
            return ending
        plan = self._plans.get(row[:-1])
        if not plan or path != plan.path[: len(path)]:
            luck = 0 if decoder.scenario.is_deterministic() else int(torch.randint(2**31, ()))
            plan = steer(decoder.scenario.strategy, Run(decoder, path, self._run.bill), logits, luck)
        if plan and path != plan.path:
            plans[row] = plan
            return _only(plan.path[len(path)], len(logits))
        filtered = decoder.filter(path, keep(logits, plan.closers) if plan else logits, sample)
        return ending if filtered.dead_end else filtered.scores


def _only(token: int, size: int) -> Scores:
    return np.where(np.arange(size) == token, 0.0, -np.inf)


class _AsList(LogitsProcessorList):  # type: ignore[misc]
    """It can be given to `generate` by itself, or in a list with others."""

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        return super().__call__(input_ids, scores)


def processor_for(scenario: Scenario, model: Any, tokenizer: Any) -> Any:
    return _AsList([ScenarioProcessor(scenario, model, tokenizer)])
