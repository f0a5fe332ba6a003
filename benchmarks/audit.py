"""Does an audit's recommendation hold on cases that it never saw? `python benchmarks/audit.py TABLE.csv…`

A table with the columns input and intent is classified. Any other needs --request, whose fields its columns label.
The rows are shuffled with seed 0. The first 100 are audited with the default fixes. The scenario and the recommended
one are then run on the rest, and each threshold is tried there.

For the skewed mix, 70 of the audited cases of the alphabetically first intent are drawn with replacement, and the first
30 others are added. That gets an audit of its own, and its recommendation is scored on the held-out cases, weighted to
the same mix.
"""

import argparse
import csv
import random
import time
from pathlib import Path
from statistics import fmean

import playground
from playground.model.registry import DEFAULT_MODEL

AUDITED, SKEW = 100, 0.7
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


def audited(title, scenario, cases, fixes):
    start = time.perf_counter()
    audit = playground.audit(scenario, cases, fixes)
    print(f"\n{title}, audited in {time.perf_counter() - start:.0f} s: {audit.records:.0%} of the records")
    for fix in audit.fixes:
        print(f"  {fix.name:24}{fix.records:5.0%}  valid {fix.valid:4.0%}  cost {fix.cost:.1f}  {fix.supported}")
    for name, field in audit.fields.items():
        yardstick = f"{field.yardstick.accuracy:.0%}" if field.yardstick else "none"
        print(f"  {name}: {field.accuracy:.0%}, {field.verdict.kind}; the yardstick: {yardstick}")
    print(f"  recommended: {audit.recommended}; as a request: {audit.recommended_request}", flush=True)
    return audit


def held_out_run(audit, cases, plain):
    """The recommended scenario on these cases, with what became of its thresholds."""
    if not (fix := audit.fix(audit.recommended)):
        return plain
    fixed = playground.audit(fix.scenario, cases, fixes=[])
    for name, promised in fix.fields.items():
        before, after = (one.fields[name].accuracy for one in (plain, fixed))
        print(f"  held out, {name}: {before:.1%} → {after:.1%}; ", end="")
        answers = [case.fields[name] for case in fixed.cases]
        if not (trust := promised.trust):
            print(f"no threshold; more labels needed: {promised.labels_needed}")
        elif trusted := [one.right for one in answers if (one.confidence or 0) >= trust.threshold]:
            print(f"{trusted.count(False)} wrong of {len(trusted)} trusted; audited coverage {trust.coverage:.0%}")
    return fixed


def invented(audit):
    """The values that are given where the label is null, and the null labels."""
    nulls = [one for case in audit.cases for one in case.fields.values() if one.expected is None]
    return sum(one.value is not None for one in nulls), len(nulls)


def left_out(audit):
    return sum(one.value is None for case in audit.cases for one in case.fields.values() if one.expected is not None)


def measure(path, arguments):
    with path.open(encoding="utf-8", newline="") as file:
        cases = list(csv.DictReader(file))
    random.Random(0).shuffle(cases)
    intents, own, held_out = sorted({case.get("intent") for case in cases}), cases[:AUDITED], cases[AUDITED:]
    if "intent" in cases[0]:
        scenario = scenario_for(arguments.model, intents)
    else:
        scenario = playground.Scenario.read(arguments.request.read_text("utf-8")).replace(model=arguments.model)
    playground.run({"model": arguments.model, "prompt": "a", "max_tokens": 1})  # loading is no part of an audit

    audit = audited(path.stem, scenario, own, arguments.fixes)
    plain = playground.audit(scenario, held_out, fixes=[])
    fixed = held_out_run(audit, held_out, plain)
    print(
        f"  held out, records: {plain.records:.1%} → {fixed.records:.1%}; valid {plain.valid:.1%} → {fixed.valid:.1%}"
    )
    if "intent" not in cases[0]:
        print(f"  invented: {invented(plain)} → {invented(fixed)}; left out: {left_out(plain)} → {left_out(fixed)}")
    elif not arguments.balanced_only:
        most, others = ([case for case in own if (case["intent"] == intents[0]) == side] for side in (True, False))
        mix = random.Random(0).choices(most, k=round(SKEW * AUDITED)) + others[: round((1 - SKEW) * AUDITED)]
        fixed = held_out_run(audited(f"{path.stem}, skewed", scenario, mix, arguments.fixes), held_out, plain)
        common = [case["intent"] == intents[0] for case in held_out]
        weights = [SKEW / sum(common) if is_common else (1 - SKEW) / common.count(False) for is_common in common]
        before, after = (fmean([case.fields["intent"].right for case in one.cases], weights) for one in (plain, fixed))
        print(f"  held out, weighted to the mix: {before:.1%} → {after:.1%}", flush=True)


def long_inputs(model):
    """Seconds a case, for inputs of about 1,500 tokens that share no prefix."""
    words, rng = SYSTEM.lower().split()[:6], random.Random(0)
    for count in (1, 4, 16):  # the first is a warm-up
        cases, start = [" ".join(rng.choices(words, k=1300)) for _ in range(count)], time.perf_counter()
        playground.audit(scenario_for(model, ["refund", "other"]), cases, fixes=[])
        print(f"{count} long inputs: {(time.perf_counter() - start) / count:.2f} s a case", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", type=Path)
    parser.add_argument("--request", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--fixes", nargs="+")
    parser.add_argument("--balanced-only", action="store_true")
    parser.add_argument("--long-inputs", action="store_true")
    given = parser.parse_args()
    if given.long_inputs:
        long_inputs(given.model)
    for table in given.tables:
        measure(table, given)
