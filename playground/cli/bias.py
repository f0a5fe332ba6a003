"""`decoding-playground bias`: measure a constraint's bias."""

import argparse
import json
from typing import Any

from playground import service
from playground.algorithms.corrections.common.registry import method_names
from playground.base import files, limits
from playground.base.json_text import parse_json
from playground.cli.common import comma_separated, models_from, read_scenario, scenario_command
from playground.views.terminal.progress import showing_progress
from playground.views.terminal.tables import bias_table


def add_parser(commands: Any) -> None:
    parser = scenario_command(commands, "bias", "measure a constraint's bias")
    parser.add_argument("--methods", type=comma_separated, default=(), metavar="A,B", help=", ".join(method_names()))
    parser.add_argument("--samples", type=int, default=limits.DEFAULT_SAMPLES, help="for each method (%(default)s)")
    parser.add_argument("--budget", type=int, default=limits.DEFAULT_BUDGET, help="prefixes to search (%(default)s)")
    parser.add_argument("--group-by", help="a JSON field such as tag or a.0.b, or a /regex/ with a capture")
    parser.add_argument("--corrector", help="a file from `train`, for shim")
    parser.add_argument("--no-end-token", action="store_true", help="count a reply once its text is complete")
    parser.set_defaults(command=main)


def main(arguments: argparse.Namespace) -> int:
    options = {name: getattr(arguments, name) for name in ("methods", "samples", "budget", "group_by")}
    options["end_token"] = not arguments.no_end_token
    corrector = parse_json(files.read_text(arguments.corrector)) if arguments.corrector else None
    scenario = read_scenario(arguments, models := models_from(arguments))
    with showing_progress() as show:
        report = service.measure_bias(models, {"scenario": scenario, "corrector": corrector, **options}, show)
    print(json.dumps(report.to_dict()) if arguments.json else bias_table(report))
    return 0
