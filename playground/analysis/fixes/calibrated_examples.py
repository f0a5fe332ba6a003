"""Examples show a small model that null is an answer, but it still gives null too seldom. Calibration corrects that."""

from dataclasses import replace

from playground.analysis.fixes.calibrate_on_labels import calibrate_on_labels
from playground.analysis.fixes.nearest_examples import nearest_examples
from playground.analysis.fixes.registry import Evidence, fix
from playground.analysis.fixes.require_keys import with_keys_required
from playground.base.errors import InputError
from playground.formats.examples import fingerprint
from playground.formats.scenario import Scenario


def _with_examples(evidence: Evidence) -> Scenario:
    nulls = {name for case in evidence.cases for name, label in case.expected.items() if label is None}
    if not any(map(evidence.targets.options, nulls)):
        raise InputError("It is for a closed field whose label is sometimes null.")
    required = with_keys_required(evidence)
    assert required.constraint
    return nearest_examples(replace(evidence, scenario=required, constraint=required.constraint))


@fix("Show the nearest labelled cases, and calibrate", rank=11, fitted=True, needs_labels=True, prepare=_with_examples)
def calibrated_examples(evidence: Evidence) -> Scenario:
    """Shows the nearest labelled cases, and then calibrates on the labels. It is for fields that can be null."""
    scenario, examples = calibrate_on_labels(evidence), evidence.scenario.examples
    assert examples
    own = {fingerprint(scenario.with_inputs(case.inputs).prompt) for case in evidence.cases}  # not the held-out ones
    pool = tuple(example for example in examples.pool if fingerprint(example.prompt) in own)
    return scenario.replace(examples=examples.replace(pool=pool) if pool else None)
