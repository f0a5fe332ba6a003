"""Does an audit's recommendation hold on cases that it never saw? `python benchmarks/audit.py TABLE.csv…`

Each table has the columns input and intent. Its rows are shuffled with seed 0. The first 100 are audited, and the
scenario and the recommended one are then run on the rest. Thirty of those are timed through `playground.run`, in turns.

The skewed mix is all the cases of the alphabetically first intent, and enough others to make those 70%. It gets an
audit of its own. The balanced audit's recommendation is also scored on the held-out cases reweighted to such a mix.
"""

import argparse
import csv
import random
import statistics
import time
from pathlib import Path

import playground
from playground.model.registry import SERVED_MODELS

AUDITED, TIMED, SKEW = 100, 30, 0.7
SYSTEM = 'Classify the intent of the user\'s message. Reply with JSON: {"intent": "..."}'


def scenario_for(model, intents):
    schema = {"type": "object", "properties": {"intent": {"enum": intents}}, "required": ["intent"]}
    return {
        "model": model,
        "history": [{"role": "system", "content": SYSTEM}],
        "prompt": "{input}",
        "prefill": '{"intent": "',
        "constraint": {"source": schema | {"additionalProperties": False}},
        "sampling": {"temperature": 0},
    }


def seconds_a_case(scenarios, cases):
    """Each is timed on inputs of its own, or the second would find the first's rows cached."""
    totals = [0.0] * len(scenarios)
    for index, case in enumerate(cases):
        start = time.perf_counter()
        playground.run(scenarios[index % len(scenarios)].with_input(case["input"]))
        totals[index % len(scenarios)] += time.perf_counter() - start
    return [total * len(scenarios) / len(cases) for total in totals]


def marks(scenario, cases):
    return [case.fields["intent"].right for case in playground.audit(scenario, cases, fixes=()).cases]


def describe(name, audit):
    own = audit.fields["intent"]
    print(f"\n{name}: {own.accuracy:.0%} right, {own.kept_mass:.0%} kept, {own.verdict.kind} → {audit.recommended}")
    for fix in audit.fixes:
        new = fix.fields["intent"]
        counts = f"+{len(new.fixed)} −{len(new.broken)}"
        print(
            f"  {fix.name:24}{new.accuracy:5.0%} {counts:9} kept {new.kept_mass:4.0%}  cost {fix.cost:.2f}", flush=True
        )
    print(f"  skipped: {audit.skipped}")


def measure(model, path):
    with path.open(encoding="utf-8", newline="") as file:
        cases = list(csv.DictReader(file))
    random.Random(0).shuffle(cases)
    intents, name = sorted({case["intent"] for case in cases}), f"{Path(model).name}, {path.stem}"
    scenario, held_out = scenario_for(model, intents), cases[AUDITED:]
    playground.run(scenario)  # loading the model is no part of an audit

    start = time.perf_counter()
    audit = playground.audit(scenario, cases[:AUDITED])
    describe(f"{name}, audited in {time.perf_counter() - start:.0f} s", audit)
    both = [audit.scenario, next((f.scenario for f in audit.fixes if f.name == audit.recommended), audit.scenario)]
    plain_time, fixed_time = seconds_a_case(both, held_out[: 2 * TIMED])
    plain, fixed = (marks(one, held_out) for one in both)
    common = [case["intent"] == intents[0] for case in held_out]
    weights = [SKEW / sum(common) if is_common else (1 - SKEW) / common.count(False) for is_common in common]
    for title, own in (("held out", None), ("reweighted to the skewed mix", weights)):
        print(f"  {title}: {statistics.fmean(plain, own):.1%} → {statistics.fmean(fixed, own):.1%}")
    print(f"  a case: {plain_time:.2f} s → {fixed_time:.2f} s, {fixed_time / plain_time:.2f}×")

    most, others = ([case for case in cases if (case["intent"] == intents[0]) == side] for side in (True, False))
    describe(f"{name}, skewed", playground.audit(scenario, most + others[: round(len(most) * (1 - SKEW) / SKEW)]))
    return statistics.fmean(fixed) - statistics.fmean(plain)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--models", nargs="+", default=SERVED_MODELS[:2])
    arguments = parser.parse_args()
    gains = [measure(model, path) for model in arguments.models for path in arguments.tables]
    print(f"\nMean gain on the held-out cases: {100 * statistics.fmean(gains):.1f} points")
