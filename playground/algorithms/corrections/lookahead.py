"""Lookahead as a correction: at a closed field, score the whole options and then choose one. Elsewhere, just mask.

An option's probability stands in for gamma (see asap.py) as far as the end of the field. Masking is left uncorrected
after the field and in free text. Whole options are scored as in Brown et al., 2020, "Language Models are Few-Shot
Learners". strategies/lookahead.py has the same method as a strategy.
"""

from functools import lru_cache

from playground.algorithms.corrections.common.masked_model import AllowedTokens, MaskedModel
from playground.algorithms.corrections.common.registry import correction
from playground.algorithms.corrections.common.rollout import Method, Rollout, in_batches
from playground.base.tokens import Tokens
from playground.engine.option_scoring import OptionTree, TokenPlan
from playground.engine.scores import Scores, softmax


@correction("Lookahead", exact="only within a closed field", price="a position for each token of each option", rank=6)
def lookahead(model: MaskedModel) -> Method:
    """Draws a closed field's whole option by its whole probability, and masks the rest. It needs no training."""

    @lru_cache(maxsize=1024)
    def score_options(path: Tokens, favourite: int) -> tuple[OptionTree, Scores] | None:
        """Each option's probability among the options, if the favourite token would enter a closed field."""
        tree = OptionTree.at(model.decoder, path, favourite)
        return (tree, softmax(tree.log_probabilities(model.decoder.logits))) if tree else None

    def choose_option(rollout: Rollout, allowed: AllowedTokens) -> TokenPlan | None:
        scored = score_options(model.start + rollout.path, allowed.favourite) if allowed.kept else None
        if not scored:
            return None
        tree, probabilities = scored
        model.count([rollout.path + node for node in tree.nodes[1:]])
        return tree.plan(model.pick(probabilities, rollout.number, len(rollout.path)))

    unfinished: dict[int, TokenPlan] = {}  # by rollout: the option that it is writing

    def weigh(rollout: Rollout, allowed: AllowedTokens) -> Scores:
        plan = unfinished.pop(rollout.number, None) or choose_option(rollout, allowed)
        if not plan:
            return allowed.probabilities
        path = model.start + rollout.path
        if path != plan.path:
            unfinished[rollout.number] = plan
        weights: Scores = allowed.probabilities * plan.allowed(path)[allowed.tokens]
        return weights

    return in_batches(model, weigh)
