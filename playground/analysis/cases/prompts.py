"""Put each case into a scenario's prompt."""

from collections.abc import Mapping, Sequence

from playground.analysis.cases.reading import Case
from playground.base import limits
from playground.base.errors import InputError
from playground.formats.examples import fingerprint
from playground.formats.scenario import PLACEHOLDER, Scenario


class PlacementError(InputError):
    """The page offers buttons that mend it."""


def placeholders_of(*scenarios: Scenario) -> list[str]:
    return list(dict.fromkeys(name for scenario in scenarios for name in scenario.placeholders())) or ["input"]


def as_template(scenario: Scenario, cases: Sequence[Case], replaces_prompt: bool = False) -> Scenario:
    """With a placeholder for the input. A prompt is replaced unasked only if it is one of the inputs itself."""
    if set(scenario.placeholders()) & set(cases[0].inputs) or cases[0].reply is not None:
        return scenario.replace(path=())
    if not cases[0].inputs:
        raise InputError("No column feeds the prompt.", "cases")
    if list(cases[0].inputs) != ["input"]:
        raise InputError(f"The prompt needs a placeholder, such as {{{next(iter(cases[0].inputs))}}}.", "prompt")
    if replaces_prompt or scenario.prompt.strip() in ("", *(case.input for case in cases)):
        return scenario.replace(prompt=PLACEHOLDER, path=())
    raise PlacementError(
        f"The prompt does not say where each case's input goes. Write {PLACEHOLDER} there; "
        f"if the input is the whole prompt, write {PLACEHOLDER} alone.",
        "prompt",
    )


def for_case(template: Scenario, inputs: Mapping[str, str], index: int) -> Scenario:
    """The scenario that one case runs, with its examples written out, and never itself among them."""
    # Each case gets its own seed, since the same random numbers would push them all one way.
    seed = template.seed if template.is_deterministic() else (template.seed + index) % (limits.SEED + 1)
    scenario = template.with_inputs(inputs).with_examples_written()
    own, turns = fingerprint(scenario.prompt), list(scenario.history)
    for at in reversed(range(len(turns) - 1)):
        is_example = [turn.role for turn in turns[at : at + 2]] == ["user", "assistant"]
        if is_example and fingerprint(turns[at].content) == own:
            del turns[at : at + 2]
    return scenario.replace(seed=seed, history=tuple(turns))
