"""What a scenario really samples at temperature 1, once its own corrector or strategy corrects the mask.

That sampler is put in the model's place, so the search and the estimate measure it as they measure plain masking.
"""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from operator import attrgetter

import numpy as np

from playground.algorithms.corrections.common.masked_model import AllowedTokens, MaskedModel
from playground.algorithms.corrections.common.rollout import Rollout
from playground.analysis.bias.race import leaf_of
from playground.analysis.bias.report import ClosedField, Corrected, Outcome
from playground.analysis.bias.search import Leaf
from playground.analysis.bias.truth import Truth, divergences
from playground.base.tokens import Tokens
from playground.constraints.grouping import Grouping
from playground.engine.decoder import Decoder
from playground.engine.option_scoring import OptionTree, TokenPlan
from playground.engine.recording.decisions import masked_shares
from playground.engine.run import Run, weighted_plans
from playground.engine.scores import Scores, from_weights, keep, softmax
from playground.engine.usage import Usage
from playground.formats.scenario import Scenario

CORRECTED = "corrected"
_LEADING = 12
_Plans = list[tuple[float, TokenPlan | None]]  # the plans that the strategy may be following, each with its chance


def remedies_of(scenario: Scenario) -> list[str]:
    names = [scenario.strategy.kind] if scenario.strategy.corrects_mask else []
    return [*names, "corrector"] if scenario.corrector else names


class CorrectedModel(MaskedModel):
    """Its probabilities are the corrected sampler's. A path must be asked for after its parent."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder.mask_alone)
        self.usage = Usage()
        self._plans: dict[Tokens, _Plans] = {}  # only after paths on the way through a plan

    def allowed_after(self, path: Tokens, logits: Scores) -> AllowedTokens:
        whole, row = self.start + path, np.zeros(len(logits))
        ahead: dict[Tokens, _Plans] = {}
        for chance, plan in self._plans_at(path, logits):
            if plan and plan.path != whole:
                row[token := plan.path[len(whole)]] += chance
                ahead.setdefault((*path, token), []).append((chance, plan))
            else:
                filtered = self.decoder.filter(whole, keep(logits, plan.closers) if plan else logits)
                row += 0 if filtered.dead_end else chance * softmax(filtered.scores)
        for child, planned in ahead.items():  # Bayes' rule: the rest of the token's chance came with no plan
            posterior = [(chance / row[child[-1]], plan) for chance, plan in planned]
            self._plans[child] = [*posterior, (1 - sum(chance for chance, _ in posterior), None)]
        return AllowedTokens.among(row, row > 0)

    def _plans_at(self, path: Tokens, logits: Scores) -> _Plans:
        plans: _Plans = []
        for chance, plan in self._plans.get(path, [(1.0, None)]):
            if plan:
                plans.append((chance, plan))
            elif chance > 1e-12:
                run = Run(self.decoder, self.start + path, self.usage)
                new = weighted_plans(self.decoder.scenario.strategy, run, logits)
                plans += [(chance * share, plan) for share, plan in new if share] or [(chance, None)]
        return plans

    def rows(self, paths: Sequence[Tokens]) -> list[Scores]:
        rows = []
        for options in self([path[len(self.start) :] for path in paths]):
            row = np.zeros(len(self.decoder.vocabulary))
            row[options.tokens] = options.probabilities
            rows.append(from_weights(row))
        return rows


class CorrectedShares:
    """The corrected figures of one measurement."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self.masked_model = decoder, CorrectedModel(decoder)
        self._masked_models = [self.masked_model]
        self._own: Truth | None = None  # measured through `masked_model`, so its masked shares are the corrected ones
        self._met: list[Leaf] = []
        self._plain_positions = 0
        self.leading: list[Leaf] = []  # its likeliest replies, with the model's and masking's masses

    @property
    def positions(self) -> int:
        return self._plain_positions + sum(
            masked_model.positions + masked_model.usage.positions for masked_model in self._masked_models
        )

    def compare(self, own: Truth, truth: Truth) -> Iterator[None]:
        """Score each search's likeliest replies under the other, since the two may have found different ones."""
        self._own, plain = own, MaskedModel(self._decoder, truth.search.masked_model.end_token)
        for path in () if truth.exact else _likeliest(own):
            self.leading += _replayed(plain, path)
            yield None
        for path in () if own.exact else _likeliest(truth):
            self._met += _replayed(self.masked_model, path)
            yield None
        self._plain_positions = plain.positions

    def of_field(self, field: ClosedField, option_tree: OptionTree) -> ClosedField:
        scenario = self._decoder.scenario.replace(path=option_tree.path)
        self._masked_models.append(masked_model := CorrectedModel(Decoder(scenario, self._decoder.model)))
        shares = zip(field.options, masked_shares(option_tree, masked_model.rows).tolist(), strict=True)
        return field.replace(options=[option.replace(corrected=share) for option, share in shares])

    def added_to(self, outcomes: list[Outcome], grouping: Grouping | None = None) -> list[Outcome]:
        assert self._own
        if grouping:
            grouping.learn(outcome.text for outcome in self._own.outcomes(met=self._met))
        names = [outcome.text for outcome in outcomes]
        found = {one.text: dict(one) for one in self._own.outcomes(grouping, self._met, names)}
        merged = []
        for outcome in outcomes:
            old, new = dict(outcome), found[outcome.text]
            keys = (key for key in ("probability", "bounds", "interval") if new[key])
            merged.append(outcome.replace(**{key: (old[key] or {}) | {CORRECTED: new[key]["masked"]} for key in keys}))
        return sorted(merged, key=lambda outcome: -max(outcome.probability.values()))

    def result(self, listed: list[Outcome]) -> Corrected:
        assert self._own
        alive, true = 1 - self._own.dead_end_mass or 1, {one.text: one.probability["true"] for one in listed}
        kl, total_variation = divergences({one.text: one.probability[CORRECTED] / alive for one in listed}, true)
        by = remedies_of(self._decoder.scenario)
        return Corrected(by=by, precision=self._own.precision, kl=kl, total_variation=total_variation)


def _likeliest(truth: Truth) -> list[Tokens]:
    leaves = [*truth.search.leaves, *(probe.leaf for probe in truth.probes if probe.valid)]
    ranked = (nlargest(_LEADING, set(leaves), key=attrgetter(mass, "path")) for mass in ("masked", "model"))
    return list(dict.fromkeys(leaf.path for best in ranked for leaf in best))


def _replayed(masked_model: MaskedModel, path: Tokens) -> list[Leaf]:
    """The reply with its masses under this masked model, unless it has no chance there."""
    rollout = Rollout(0)
    for token, options in zip(path, masked_model([path[:length] for length in range(len(path))]), strict=True):
        if token not in options.tokens:
            return []
        rollout.add(masked_model, options, options.index(token))
    return [leaf_of(rollout)]
