"""What a scenario really samples at temperature 1, once its own corrector or strategy corrects the mask.

That sampler is put in the model's place, so the search and the estimate measure it as they measure plain masking.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from playground.algorithms.corrections.common.lookup import Lookup, Options
from playground.analysis.bias.grouping import Grouping
from playground.analysis.bias.report import Outcome
from playground.analysis.bias.truth import Truth
from playground.base.tokens import Tokens
from playground.core.bill import Bill
from playground.core.decoder import Decoder
from playground.core.run import Run, weighted_plans
from playground.core.scenario import Scenario
from playground.core.scores import Scores, from_weights, keep, softmax
from playground.core.whole_options import Plan

CORRECTED = "corrected"
_Belief = list[tuple[float, Plan | None]]  # the plans that the strategy may be following, each with its chance


def remedies_of(scenario: Scenario) -> list[str]:
    names = [scenario.strategy.kind] if scenario.strategy.corrects_mask else []
    return [*names, "corrector"] if scenario.corrector else names


class CorrectedLookup(Lookup):
    """Its probabilities are the corrected sampler's. A path must be asked for after its parent."""

    def __init__(self, decoder: Decoder) -> None:
        super().__init__(decoder.mask_alone)
        self._bill = Bill()
        self._beliefs: dict[Tokens, _Belief] = {}  # only after paths on the way through a plan

    def options_after(self, path: Tokens, logits: Scores) -> Options:
        whole, row = self.start + path, np.zeros(len(logits))
        ahead: dict[Tokens, _Belief] = {}
        for chance, plan in self._plans_at(path, logits):
            if plan and plan.path != whole:
                row[token := plan.path[len(whole)]] += chance
                ahead.setdefault((*path, token), []).append((chance, plan))
            else:
                filtered = self.decoder.filter(whole, keep(logits, plan.closers) if plan else logits)
                row += 0 if filtered.dead_end else chance * softmax(filtered.scores)
        for child, planned in ahead.items():  # Bayes' rule: the rest of the token's chance came with no plan
            posterior = [(chance / row[child[-1]], plan) for chance, plan in planned]
            self._beliefs[child] = [*posterior, (1 - sum(chance for chance, _ in posterior), None)]
        return Options.among(row, row > 0)

    def _plans_at(self, path: Tokens, logits: Scores) -> _Belief:
        belief: _Belief = []
        for chance, plan in self._beliefs.get(path, [(1.0, None)]):
            if plan:
                belief.append((chance, plan))
            elif chance > 1e-12:
                run = Run(self.decoder, self.start + path, self._bill)
                new = weighted_plans(self.decoder.scenario.strategy, run, logits)
                belief += [(chance * share, plan) for share, plan in new if share] or [(chance, None)]
        return belief

    def rows(self, paths: Sequence[Tokens]) -> list[Scores]:
        rows = []
        for options in self([path[len(self.start) :] for path in paths]):
            row = np.zeros(len(self.decoder.vocabulary))
            row[options.tokens] = options.probabilities
            rows.append(from_weights(row))
        return rows

    @property
    def planning_positions(self) -> int:
        return self._bill.positions


def with_corrected(outcomes: list[Outcome], corrected: Truth, grouping: Grouping | None = None) -> list[Outcome]:
    """`corrected` was measured through a `CorrectedLookup`, so its masked shares are the ones wanted."""
    if grouping:
        grouping.learn(outcome.text for outcome in corrected.outcomes())
    found = {one.text: one for one in corrected.outcomes(grouping, names=[outcome.text for outcome in outcomes])}
    merged = []
    for outcome in outcomes:
        own, added = dict(outcome), dict(found[outcome.text])
        keys = (key for key in ("probability", "bounds", "interval") if added[key])
        merged.append(outcome.replace(**{key: (own[key] or {}) | {CORRECTED: added[key]["masked"]} for key in keys}))
    return sorted(merged, key=lambda outcome: -max(outcome.probability.values()))
