"""A scenario as a logits processor for transformers' `generate`, which then keeps the tokens that `run` would."""

import threading
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessor, LogitsProcessorList

from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.engine.decoder import Decoder
from playground.engine.option_scoring import TokenPlan
from playground.engine.run import Run, plan_ahead
from playground.engine.scores import Scores, is_dead, keep
from playground.formats.scenario import Scenario
from playground.interop.generate_call import GenerateCall
from playground.model.external_model import ExternalModel
from playground.model.registry import Models


@dataclass
class _CallState:
    """What the processor remembers during one call of `generate`."""

    config: Any  # tells it from the next call; None in a loop of the user's own
    prompts: dict[Tokens, tuple[Decoder, Tokens]]
    totals: dict[Tokens, float]  # the rows of the last step, each with its score so far
    scores: dict[Tokens, Scores] = field(default_factory=dict)  # what was returned for them
    plans: dict[Tokens, TokenPlan] = field(default_factory=dict)
    finished: set[Tokens] = field(default_factory=set)  # the prompts for which a beam has ended

    @property
    def width(self) -> int:
        return len(next(iter(self.prompts)))


class ScenarioProcessor(LogitsProcessor):  # type: ignore[misc]
    """Rows are identified by their tokens, so beams may be reordered and one processor serves many calls."""

    def __init__(self, scenario: Scenario, model: Any, tokenizer: Any, models: Models) -> None:
        """`models` has any other that a stage names."""
        if scenario.examples and any(example.labels for example in scenario.examples.pool):
            raise InputError("Its examples have labels, for a classifier that reads each prompt. Use playground.run.")
        if scenario.token_healing:
            raise InputError(
                "A logits processor cannot take back a token of the prompt. Use playground.run to heal it."
            )
        bare = scenario.replace(prompt="", max_tokens=limits.MAX_TOKENS)  # generate sets these
        if not any(stage.second for stage in scenario.chain().running()):  # a stage's own prompt needs the template
            bare = bare.replace(chat=False, history=())
        self._run = Run.of(bare, ExternalModel(model, tokenizer))
        self._run.decoder.other_models = {name: models.model(name) for name in scenario.chain().models().values()}
        self._padding = {tokenizer.pad_token_id, model.generation_config.pad_token_id, tokenizer.eos_token_id}
        self._start_token = (
            tuple(tokenizer("a")["input_ids"][:1]) if tokenizer.bos_token_id in tokenizer("a")["input_ids"] else ()
        )
        self._threads = threading.local()

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = [tuple(row) for row in input_ids.tolist()]
        state, plans = self._state_for(rows), dict[Tokens, TokenPlan]()
        logits = scores.detach().cpu().double().numpy()
        result = np.stack([self._next(state, row, logits[index], index, plans) for index, row in enumerate(rows)])
        if state.scores:
            state.totals = {row: state.totals[row[:-1]] + state.scores[row[:-1]][row[-1]] for row in rows}
        state.scores, state.plans = dict(zip(rows, result, strict=True)), plans
        self._refuse_dead_ends(state)
        return torch.from_numpy(result).to(scores.dtype).to(scores.device)

    def _state_for(self, rows: list[Tokens]) -> _CallState:
        call, scenario = GenerateCall.current(), self._run.decoder.scenario
        config, last = call and call.config, getattr(self._threads, "state", None)
        if isinstance(last, _CallState) and last.config is config and all(row[:-1] in last.scores for row in rows):
            return last
        if call:
            one_token_left, samples = bool(scenario.chain().greedy_stage()), not scenario.is_deterministic()
            call.check(_needed_by(scenario), one_token_left, samples)
        state = _CallState(config, {row: self._decoder_for(row) for row in rows}, dict.fromkeys(rows, 0.0))
        self._threads.state = state
        return state

    def _refuse_dead_ends(self, state: _CallState) -> None:
        """`generate` could only end such a reply as if it were complete. A beam may die while another goes on."""
        beams, ends = getattr(state.config, "num_beams", 1), list(self._run.decoder.vocabulary.end_tokens)
        for number, prompt in enumerate(state.prompts, 1):
            own = {row: scores for row, scores in state.scores.items() if row[: state.width] == prompt}
            dead = [row for row, scores in own.items() if is_dead(scores)]
            if beams > 1:
                onward = np.stack([state.totals[row] + scores for row, scores in own.items()])
                best_end = onward[:, ends].max()
                if best_end > -np.inf and (onward > best_end).sum() < beams:
                    state.finished.add(prompt)
                if prompt in state.finished or onward.max() > -np.inf:
                    continue
            if dead:
                text = self._run.decoder.vocabulary.text(dead[0][state.width :])
                raise InputError(
                    f"The reply to prompt {number} met a dead end after {text[-60:]!r}: no token is left "
                    "that the constraint allows. Pass a scenario whose bans and cuts leave one, or that puts the "
                    "mask first in `order`. playground.run names the stage that removed the last."
                )

    def _decoder_for(self, row: Tokens) -> tuple[Decoder, Tokens]:
        """The decoder for a padded prompt, and the tokens of the prefill that the prompt does not yet have."""
        decoder = self._run.decoder
        if len(row) > 1 and row[-1] in self._padding and row[-2] in self._padding:
            raise InputError('A prompt is padded on the right. Set tokenizer.padding_side = "left".')
        prompt = tuple(dropwhile(self._padding.__contains__, row)) or row[-1:]
        if self._padding.intersection(self._start_token) and prompt[:1] != self._start_token:
            prompt = self._start_token + prompt
        vocabulary, prefill = decoder.vocabulary, decoder.data(())
        if not prefill or not vocabulary.data(prompt).endswith(prefill):
            return decoder.with_prompt(prompt), decoder.prefill
        cut = next(n for n in reversed(range(len(prompt))) if len(vocabulary.data(prompt[n:])) >= len(prefill))
        return decoder.with_prompt(
            prompt[:cut] + vocabulary.encode(vocabulary.data(prompt[cut:]).removesuffix(prefill))
        ), ()

    def _next(
        self, state: _CallState, row: Tokens, logits: Scores, sample: int, plans: dict[Tokens, TokenPlan]
    ) -> Scores:
        (decoder, prefill), written = state.prompts[row[: state.width]], row[state.width :]
        forced, path = prefill + decoder.scenario.path, written[len(prefill) :]
        if len(written) < len(forced):
            return _force(forced[len(written)], len(logits))
        ending = _force(decoder.vocabulary.end_tokens[0], len(logits))
        if decoder.has_ended(path) or decoder.valid_length(path) < len(path):  # padding, or a beam that has no chance
            return ending
        plan = state.plans.get(row[:-1])
        if not plan or path != plan.path[: len(path)]:
            drawn = 0 if decoder.scenario.is_deterministic() else int(torch.randint(2**31, ()))
            plan = plan_ahead(decoder.scenario.strategy, Run(decoder, path, self._run.usage, sample=drawn), logits)
        if plan and path != plan.path:
            plans[row] = plan
            return _force(plan.path[len(path)], len(logits))
        return decoder.filter(path, keep(logits, plan.closers) if plan else logits, sample).scores


def _needed_by(scenario: Scenario) -> dict[str, Any]:
    """The settings of `generate` that stand for the strategy, such as a number of beams."""
    try:
        arguments, difference = scenario.strategy.generate_arguments(sampling=not scenario.is_deterministic())
    except InputError as error:
        if scenario.strategy.chooses_options:  # that is steered from here
            return {}
        arguments, difference = {}, str(error)
    if difference:
        raise InputError(
            f"A logits processor cannot run {scenario.strategy.label}: {difference} "
            'Pass a scenario whose strategy is "sample", or use playground.run.'
        )
    return {} if scenario.strategy.drafts else arguments  # drafting changes only the cost


def _force(token: int, size: int) -> Scores:
    return np.where(np.arange(size) == token, 0.0, -np.inf)


class ProcessorList(LogitsProcessorList):  # type: ignore[misc]
    """It can be given to `generate` by itself, or in a list with others."""

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        return super().__call__(input_ids, scores)
