"""A fix as a whole script to take home."""

from pprint import pformat

from playground.analysis.audit.report import Audit, TriedFix
from playground.base import limits
from playground.views.script import scenario_source

_CASES = 5

_PROGRAM = '''
{about}
thresholds = {thresholds}


def answer(inputs, seed={seed}):
    """The reply to one input, and the fields of it that are not confident enough to trust."""
    trace = playground.run(scenario.with_inputs(inputs).replace(seed=seed){where})
    doubtful = [name for name, least in thresholds.items() if not trace.valid or trace.confidence.get(name, 0) < least]
    return trace.text, doubtful


if __name__ == "__main__":
    # The first cases of the audit. Put your own here.
    cases = {cases}
    for number, inputs in enumerate(cases):
        text, doubtful = answer(inputs{seeding})
        print(repr(text), *(f"(check {{name}})" for name in doubtful))
'''


def script(audit: Audit, fix: TriedFix | None) -> str:
    """For a fix, or for the scenario that was audited."""
    source = fix or audit
    scenario = source.scenario
    at_endpoint = bool(fix.requests) if fix else audit.requests is not None
    thresholds = {name: one.trust.threshold for name, one in source.fields.items() if one.trust}
    about = f"# At this confidence or more, under {100 * audit.max_error:g}% of a field's answers are wrong."
    cases = [case.by_placeholder() for case in audit.cases[:_CASES]]
    fitted = "# It is fitted to all the cases. The audit ran each case with a fit to the others.\n"
    return (
        (fitted if fix and fix.held_out else "")
        + scenario_source(scenario, at_endpoint)
        + _PROGRAM.format(
            about=about if thresholds else "# The audit found no confidence above which a field can be trusted.",
            thresholds=thresholds,
            seed=scenario.seed,
            where=", endpoint=endpoint" if at_endpoint else "",
            cases=pformat(cases, width=96, sort_dicts=False).replace("\n", "\n" + " " * len("    cases = ")),
            seeding="" if scenario.is_deterministic() else f", (scenario.seed + number) % {limits.SEED + 1}",
        )
    )
