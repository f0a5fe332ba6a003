"""Lookahead: at a closed field, such as an enum, score the whole options and then choose one.

A mask commits to an option with its first token, which the model may have meant as the start of another word: the `s`
of `stormy` becomes `sunny`. Scoring whole options avoids that. It is how multiple-choice tasks are scored in Brown et
al., 2020, "Language Models are Few-Shot Learners".

The model still prefers some options whatever the input. Calibration measures that preference beforehand and subtracts
it: Zhao et al., 2021, "Calibrate Before Use: Improving Few-Shot Performance of Language Models".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field

from playground.base.phrases import listing
from playground.base.tokens import Tokens
from playground.base.validation import Frozen, between
from playground.constraints.closed_fields import Closed
from playground.engine.chain import ChainResult, DecodeState
from playground.engine.option_scoring import OptionTree, TokenPlan
from playground.engine.run import Run, decode, plan_ahead, weighted_plans
from playground.engine.scores import Scores, is_dead, keep, remove, softmax
from playground.engine.steps import DecodeStep, OptionStep
from playground.formats.examples import Priors
from playground.formats.sampler_registry import MASK, Sampler
from playground.formats.sampling import Sampling
from playground.formats.settings import Control
from playground.formats.strategy import Strategy

Offsets = dict[str, dict[str, Annotated[float, between(-1e6, 1e6)]]]
Scales = dict[str, Annotated[float, between(1e-6, 1e6)]]
_BAN_BIAS = -20  # a bias this strong counts as a ban, since OpenAI and vLLM have no other kind


class Lookahead(Strategy):
    """At an enum, a boolean or choices, scores the whole options in one pass, and then chooses."""

    label = "Lookahead"
    group = "Avoid a grammar's trap"
    purpose = "score the whole options"
    rank = 7
    corrects_mask = True
    chooses_options = True
    batches = True

    kind: Literal["lookahead"] = "lookahead"
    calibration: Annotated[Offsets | None, AfterValidator(Frozen.of), Control("json")] = Field(
        default=None,
        description="An offset to subtract from each option's log-probability, by field. An audit measures it.",
    )

    scales: Annotated[Scales | None, AfterValidator(Frozen.of), Control("json")] = Field(
        default=None,
        description="By field, what then multiplies the scores, so that an option's share is how often it is right.",
    )

    def calibration_of(self, closed: Closed) -> tuple[list[float], float]:
        known = (self.calibration or {}).get(closed.field, {})
        return [known.get(name, 0.0) for name in closed.names], (self.scales or {}).get(closed.field, 1)

    def with_priors(self, priors: Priors) -> Self:
        """Offsets that add each prior to its option's score."""
        offsets = {field: dict(own) for field, own in (self.calibration or {}).items()}
        for field, own in priors.items():
            known, scale = offsets.setdefault(field, {}), (self.scales or {}).get(field, 1)
            known |= {option: round(known.get(option, 0) - prior / scale, 3) for option, prior in own.items()}
        return self.replace(calibration=Frozen.of(offsets)) if priors else self

    def remarks(self, settings: Sampling, masked: bool) -> list[str]:
        if not masked:
            return ["Lookahead has no effect without a constraint."]
        running, sentences = settings.running(), []
        skipped = [
            stage.label for stage in running if stage.role in ("user", "steer", "constraint") and stage.name != MASK
        ]
        if skipped:
            sentences.append(f"Lookahead does not apply {listing(skipped)} inside a closed field.")
        from_first = dropwhile(lambda stage: not applies_to_options(stage), running)
        if late := [stage.short_name for stage in from_first if stage.role in ("ban", "penalty")]:
            sentences.append(f"Inside a closed field, lookahead applies {listing(late)} first, whatever the order.")
        return sentences


@dataclass(frozen=True)
class ScoredOptions:
    tree: OptionTree
    log_probabilities: Scores  # the model's own
    offsets: Scores
    scores: Scores  # after biases, bans, penalties and calibration


@decode.register
def look_ahead(strategy: Lookahead, run: Run) -> Iterator[DecodeStep]:
    """Each round writes one token or, at a closed field, one whole option."""
    step = DecodeStep(run.start, last=False)
    while not step.last:
        logits = run.next_logits(step.tokens)
        if options := score_options(strategy, run, step.tokens, logits):
            step = write_option(run, options, choose_option(run, options))
        else:
            step = _draw_token(run, step.tokens, logits)
        yield step


def score_options(strategy: Lookahead, run: Run, path: Tokens, logits: Scores) -> ScoredOptions | None:
    """Score every option, if the model's favourite allowed token would enter a closed field. Otherwise None."""
    decoder = run.decoder
    allowed = keep(decoder.penalised(path, logits), decoder.allowed(path))
    if is_dead(allowed) or not (tree := OptionTree.at(decoder, path, int(allowed.argmax()))):
        return None
    log_probabilities = tree.log_probabilities(partial(run.logits, decoder))
    if examples := decoder.scenario.examples:
        strategy = strategy.with_priors(examples.priors(decoder.scenario.prompt))
    offsets, scale = strategy.calibration_of(tree.closed)
    scores = (_penalised(tree, log_probabilities) - offsets) * scale
    if is_dead(scores):  # all are banned; token by token, another spelling may get round the bans
        return None
    return ScoredOptions(tree, log_probabilities, np.array(offsets), scores)


def choose_option(run: Run, options: ScoredOptions) -> int:
    """Filter and draw as usual, with options in the place of tokens."""
    decoder, path = run.decoder, options.tree.path
    all_allowed, memory = np.full(len(options.scores), True), partial(decoder.memory, path, run.sample)
    state = DecodeState((), (), len(path), all_allowed, decoder.vocabulary, decoder.scenario.seed, run.sample, memory)
    return ChainResult(options.scores, decoder.settings.only(applies_to_options), state).draw()


def write_option(run: Run, options: ScoredOptions, chosen: int) -> OptionStep:
    """Append the option's tokens, and let the model pick among the tokens that close it."""
    decoder, plan = run.decoder, options.tree.plan(chosen)
    step = DecodeStep(plan.path[: decoder.max_steps], last=True)
    if not decoder.is_finished(step.tokens):
        step = _draw_token(run, step.tokens, keep(decoder.logits([plan.path])[0], plan.closers))
    return OptionStep(
        step.tokens, step.last, options.tree, options.log_probabilities, options.offsets, options.scores, chosen
    )


@plan_ahead.register
def plan_option(strategy: Lookahead, run: Run, logits: Scores) -> TokenPlan | None:
    options = score_options(strategy, run, run.start, logits)
    return options.tree.plan(choose_option(run, options)) if options else None


@weighted_plans.register
def every_option(strategy: Lookahead, run: Run, logits: Scores) -> list[tuple[float, TokenPlan]]:
    if not (options := score_options(strategy, run, run.start, logits)):
        return []
    return [(share, options.tree.plan(option)) for option, share in enumerate(softmax(options.scores))]


def _penalised(tree: OptionTree, own: Scores) -> Scores:
    """The options' log-probabilities once biases and penalties have moved each token. A banned option has none."""
    decoder = tree.decoder
    if not any(stage.role in ("ban", "penalty") for stage in decoder.settings.running()):
        return own
    scores = tree.log_probabilities(lambda paths: map(decoder.penalised, paths, decoder.iter_logits(paths)))
    return remove(scores, [option for option in range(len(own)) if _is_banned(tree, tree.plan(option))])


def _is_banned(tree: OptionTree, plan: TokenPlan) -> bool:
    decoder = tree.decoder
    paths = (plan.path[:length] for length in range(len(tree.path), len(plan.path) + 1))
    shifts = (keep(decoder.ban_shifts(path), plan.allowed(path) & decoder.allowed(path)) for path in paths)
    return any(row.max() <= _BAN_BIAS for row in shifts)


def applies_to_options(stage: Sampler) -> bool:
    """Temperature and the cuts need only scores, so they work on options as on tokens."""
    return stage.role in ("scale", "tail", "cut")


def _draw_token(run: Run, path: Tokens, logits: Scores) -> DecodeStep:
    filtered = run.decoder.filter(path, logits, run.sample)
    if filtered.dead_end:
        return DecodeStep(path, last=True)
    tokens = (*path, filtered.draw())
    return DecodeStep(tokens, last=run.decoder.is_finished(tokens))
