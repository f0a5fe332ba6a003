"""A scenario as the source of a Python script."""

from pprint import pformat
from textwrap import indent

from playground.formats.scenario import Scenario
from playground.model.registry import AT_ENDPOINT

_ENDPOINT = """
# The server's address, such as http://localhost:11434. Its key, if any, is in PLAYGROUND_ENDPOINT_KEY.
endpoint = os.environ["ENDPOINT_URL"]
"""


def scenario_source(scenario: Scenario, at_endpoint: bool = False) -> str:
    """The start of a script: the scenario, without the settings that are at their defaults."""
    scenario = scenario.replace(model=scenario.model.removeprefix(AT_ENDPOINT))
    fields, blank = scenario.to_dict(), Scenario(prompt="", constraint=scenario.constraint).to_dict()
    fields["sampling"] = {key: one for key, one in fields["sampling"].items() if one != blank["sampling"].get(key)}
    kept = {key: one for key, one in fields.items() if one != blank[key] or key in ("model", "prompt", "constraint")}
    source = indent(pformat(kept, width=96, sort_dicts=False), "    ")
    start = f"import playground\n\nscenario = playground.Scenario.read(\n{source}\n)\n"
    return f"import os\n\n{start}{_ENDPOINT}" if at_endpoint else start


def run_script(scenario: Scenario, at_endpoint: bool = False) -> str:
    where = ", endpoint=endpoint" if at_endpoint else ""
    return scenario_source(scenario, at_endpoint) + f"print(playground.run(scenario{where}).text)\n"
