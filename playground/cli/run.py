"""`decoding-playground run`: decode a scenario or a chat request."""

import argparse
import json
from typing import Any

from playground import service
from playground.cli.common import endpoint_flag, models_from, read_scenario, scenario_command
from playground.views.terminal.tables import trace_table


def add_parser(commands: Any) -> None:
    parser = scenario_command(commands, "run", "decode a scenario or a chat request", endpoint_flag())
    parser.set_defaults(command=main)


def main(arguments: argparse.Namespace) -> int:
    trace = service.run(models := models_from(arguments), read_scenario(arguments, models))
    print(json.dumps(trace.to_dict()) if arguments.json else trace_table(trace))
    return 0
