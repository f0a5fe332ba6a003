"""Supervised calibration: one scale, and an offset for each option, fitted to the labels by maximum likelihood.

It is temperature scaling with a bias (Guo et al., 2017, "On Calibration of Modern Neural Networks"). Unlike calibration
on the inputs alone, it learns how common each option really is. Null is an option like any other.
"""

import numpy as np
from numpy.typing import NDArray

from playground.algorithms.strategies.lookahead import Lookahead
from playground.analysis.cases.reading import Case
from playground.analysis.cases.replies import ObservedField
from playground.analysis.cases.scoring import alternatives, as_text, option_for
from playground.analysis.fixes.registry import Evidence, fix
from playground.analysis.fixes.require_keys import with_keys_required
from playground.base.errors import InputError
from playground.formats.scenario import Scenario

_FEWEST = 8  # labelled cases, for one field
_PENALTY = 0.25  # on the square of each parameter: a normal prior with a variance of 2
_FLOOR = -50  # a log-probability below this says no more than that it is negligible
Array = NDArray[np.float64]


@fix(
    "Lookahead, calibrated on the labels",
    rank=3,
    scores_options="all",
    fitted=True,
    needs_labels=True,
    prepare=with_keys_required,
)
def calibrate_on_labels(evidence: Evidence) -> Scenario:
    """Learns from your labels how much to favour each option, null included (supervised calibration)."""
    offsets, scales = {}, {}
    for name, observed_fields in evidence.observed_fields().items():
        options, scores, labels = _labelled_scores(name, observed_fields)
        if len(labels) >= _FEWEST:
            scales[name], own = fit(scores, labels)
            offsets[name] = dict(zip(options, own.round(3).tolist(), strict=True))
    if not offsets:
        raise InputError(f"It needs {_FEWEST} labelled cases of a closed field.")
    return evidence.scenario.replace(strategy=Lookahead(calibration=offsets, scales=scales))


def fit(scores: Array, labels: NDArray[np.intp]) -> tuple[float, Array]:
    """The scale and the offsets for which softmax(scale × (scores − offsets)) best predicts the labels."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    # With few labels, fall back on the offsets that would suit equally common options.
    centre = np.mean([scores[labels == label].mean(axis=0) for label in np.unique(labels)], axis=0)
    centred, is_label = scores - centre, np.eye(scores.shape[1])[labels]

    def loss(parameters: Array) -> tuple[float, Array]:
        scale, bias = np.exp(parameters[0]), parameters[1:]
        predicted = log_softmax(scale * centred + bias, axis=1)
        excess = np.exp(predicted) - is_label
        gradient = np.array([scale * (excess * centred).sum(), *excess.sum(axis=0)]) + 2 * _PENALTY * parameters
        return -(predicted * is_label).sum() + _PENALTY * (parameters**2).sum(), gradient

    bounds = [(-6, 6)] + [(None, None)] * scores.shape[1]
    log_scale, *bias = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    offsets = centre - np.array(bias) / np.exp(log_scale)
    return round(float(np.exp(log_scale)), 4), offsets - offsets.mean()


def _labelled_scores(
    name: str, observed_fields: list[tuple[Case, ObservedField]]
) -> tuple[list[str], Array, NDArray[np.intp]]:
    """The options; each labelled case's log-probability for each; and its label's place among them."""
    options = list(dict.fromkeys(one for _, seen in observed_fields if seen.closed for one in seen.closed.names))
    rows, labels = [], []
    for case, observed in observed_fields:
        if name in case.expected and observed.closed and observed.log_probabilities is not None:
            meant = [found for one in alternatives(case.expected[name]) for found in option_for(as_text(one), options)]
            scores = dict(zip(observed.closed.names, observed.log_probabilities, strict=True))
            if meant and meant[0] in scores:
                rows.append([max(_FLOOR, scores.get(option, _FLOOR)) for option in options])
                labels.append(options.index(meant[0]))
    return options, np.array(rows), np.array(labels)
