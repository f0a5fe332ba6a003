"""`decoding-playground train`: train a SHIM corrector."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any, get_args

from playground import service
from playground.algorithms.corrections.shim.corrector import Labels, Variant
from playground.algorithms.corrections.shim.prompts import parse_prompts
from playground.base import files, limits
from playground.cli.common import check_output_paths, models_from, read_scenario, scenario_command
from playground.views.terminal.progress import showing_progress
from playground.views.terminal.tables import noted


def add_parser(commands: Any) -> None:
    parser = scenario_command(commands, "train", "train a SHIM corrector")
    parser.add_argument("--out", type=Path, default="corrector.json", help="default: %(default)s")
    parser.add_argument("--prompts", help="a file of prompts: one a line (plain or a JSON string), or a JSON list")
    parser.add_argument("--variant", choices=get_args(Variant), default="mlp")
    parser.add_argument("--labels", choices=get_args(Labels), default="kept_mass")
    parser.add_argument("--samples", type=int, default=limits.TRAINING_SAMPLES, help="default: %(default)s")
    parser.set_defaults(command=main)


def main(arguments: argparse.Namespace) -> int:
    out = arguments.out
    options = {name: getattr(arguments, name) for name in ("variant", "labels", "samples")}
    prompts = parse_prompts(files.read_text(arguments.prompts)) if arguments.prompts else []
    scenario = read_scenario(arguments, models := models_from(arguments))
    as_read, notes = service.read(models, scenario)
    check_output_paths(arguments, as_read.model_names())
    for note in noted(notes):
        print(note, file=sys.stderr)
    with showing_progress() as show:
        corrector = service.train(models, {"scenario": scenario, "prompts": prompts, **options}, show)
    files.write_text(out, json.dumps(corrector.to_dict(), separators=(",", ":")))
    summary = {"version": 1, "file": str(out), "trained": corrector.trained.to_dict()}
    print(json.dumps(summary) if arguments.json else f"Wrote {out}. {corrector.describe()}")
    return 0
