"""A scenario as the source of a Python script."""

from pprint import pformat
from textwrap import indent

from playground.formats.scenario import Scenario


def scenario_source(scenario: Scenario) -> str:
    """The start of a script: the scenario, without the settings that are at their defaults."""
    fields, blank = scenario.to_dict(), Scenario(prompt="", constraint=scenario.constraint).to_dict()
    fields["sampling"] = {key: one for key, one in fields["sampling"].items() if one != blank["sampling"].get(key)}
    kept = {key: one for key, one in fields.items() if one != blank[key] or key in ("model", "prompt", "constraint")}
    source = indent(pformat(kept, width=96, sort_dicts=False), "    ")
    return f"import playground\n\nscenario = playground.Scenario.read(\n{source}\n)\n"


def run_script(scenario: Scenario) -> str:
    return scenario_source(scenario) + "print(playground.run(scenario).text)\n"
