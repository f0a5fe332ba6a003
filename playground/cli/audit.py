"""`decoding-playground audit`: audit a scenario on many inputs."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from playground import service
from playground.analysis.audit.report import DEFAULT_MAX_ERROR, Audit
from playground.analysis.audit.summaries import read_floors, shortfalls
from playground.analysis.fixes.registry import default_fixes, fixes
from playground.base import files
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.cli.checkpoint import Checkpoint
from playground.cli.common import (
    check_output_paths,
    comma_separated,
    endpoint_flag,
    models_from,
    read_scenario,
    scenario_command,
)
from playground.interop.endpoint.client import EndpointError
from playground.interop.requests.reading import ParsedRequest, document_in, read_input
from playground.model.registry import Models
from playground.views.audit.report import report_page
from playground.views.terminal.audit import audit_table, cases_as_read
from playground.views.terminal.progress import showing_progress
from playground.views.terminal.tables import printable


def add_parser(commands: Any) -> None:
    parser = scenario_command(commands, "audit", "audit a scenario on many inputs", endpoint_flag())
    parser.add_argument("--cases", required=True, metavar="FILE", help="CSV, TSV, JSON, JSON Lines, YAML or .xlsx")
    parser.add_argument(
        "--column", action="append", default=[], metavar="NAME=COLUMN",
        help="the column that feeds a placeholder or labels a field; may be repeated",
    )  # fmt: skip
    parser.add_argument("--replies", metavar="COLUMN", help="score the logged replies in this column, with no model")
    others = [name for name in fixes() if name not in default_fixes()]
    parser.add_argument(
        "--fixes", type=comma_separated, metavar="A,B",
        help=f"none, all, or some of these: {', '.join(default_fixes())} (the default), {', '.join(others)}",
    )  # fmt: skip
    parser.add_argument(
        "--variant", dest="variants", action="append", default=[], metavar="FILE",
        help="a scenario or request of your own, to test as the fixes are; may be repeated",
    )  # fmt: skip
    parser.add_argument(
        "--max-error", type=float, default=DEFAULT_MAX_ERROR, metavar="RATE",
        help=f"the error rate allowed among trusted answers (default: {DEFAULT_MAX_ERROR})",
    )  # fmt: skip
    parser.add_argument(
        "--fail-under", action="append", default=[], metavar="NAME=0.8",
        help="exit 1 if the scenario's own share is lower: of a field, of `records` or of `valid`; may be repeated",
    )  # fmt: skip
    parser.add_argument("--report", metavar="FILE", help="write the report as one HTML file")
    parser.add_argument("--out", metavar="FILE", help="write the recommended scenario, if there is one")
    parser.set_defaults(command=main)


def main(arguments: argparse.Namespace) -> int:
    given, cases = read_scenario(arguments, models := models_from(arguments)), files.read_bytes(arguments.cases)
    plan = service.read_audit(models, given, cases, _options(arguments, models))
    model_names = [name for one in (plan.scenario, *plan.variants.values()) for name in one.model_names()]
    check_output_paths(arguments, model_names)
    floors = read_floors(arguments.fail_under, plan.table.fields, has_constraint=bool(plan.scenario.constraint))
    _tell(cases_as_read(plan.table) + plan.requests_note)
    auditor, checkpoint = service.start_audit(models, plan), Checkpoint(arguments, model_names)
    if replies := checkpoint.load():
        auditor.known = replies
        _tell(f"Going on from {len(replies):,} {'reply' if len(replies) == 1 else 'replies'} of an interrupted run.")
    try:
        with showing_progress() as show:
            report = service.finish_audit(auditor, show)
    except (KeyboardInterrupt, EndpointError):
        try:
            if auditor.known:
                checkpoint.save(auditor.known)
                _tell("Interrupted. Run the same command to go on from here.")
        finally:
            if auditor.seen:
                _write(auditor.report(), len(plan.table.cases), arguments)
        raise
    _write(report, len(plan.table.cases), arguments)
    checkpoint.remove()
    if arguments.out and (fix := report.fix(report.recommended)):
        files.write_text(Path(arguments.out), json.dumps(fix.scenario.to_dict(), indent=2, ensure_ascii=False))
    elif arguments.out:
        _tell(f"No fix is recommended, so {arguments.out} was not written.")
    for name, share in (failed := shortfalls(report, floors)).items():
        _tell(f"Failed: {name} is at {share:.3f}, under {floors[name]:g}.")
    return int(bool(failed))


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _write(report: Audit, total: int, arguments: argparse.Namespace) -> None:
    if arguments.report:  # first, since the reader of a pipe may be gone
        files.write_text(Path(arguments.report), report_page(report, total))
    print(json.dumps(report.to_dict()) if arguments.json else audit_table(report, total))


def _options(arguments: argparse.Namespace, models: Models) -> service.AuditOptions:
    if bare := next((entry for entry in arguments.column if "=" not in entry), None):
        raise InputError(f"--column takes a placeholder or a field, and a column, as in team=truth, not {brief(bare)}.")
    variants = {Path(path).stem: _read_variant(path, arguments, models) for path in arguments.variants}
    if len(variants) < len(arguments.variants):
        raise InputError("A variant goes by its file's name, and two have the same one.")
    shorthands = {("none",): (), ("all",): tuple(fixes())}
    return service.AuditOptions(
        fixes=shorthands.get(tuple(arguments.fixes or ()), arguments.fixes),
        columns={name.strip(): column.strip() for name, _, column in (one.partition("=") for one in arguments.column)},
        replies=arguments.replies,
        variants=variants,
        max_error=arguments.max_error,
    )


def _read_variant(path: str, arguments: argparse.Namespace, models: Models) -> ParsedRequest:
    """--model stands in for the scenario's model, so it does in a variant that has the same one."""

    def read(file: str, model: str | None = None) -> ParsedRequest:
        return read_input(document_in(files.read_text(file)), models, arguments.tool, model)

    try:
        own = read(path)
        has_same_model = arguments.model and own.fields.get("model") == read(arguments.file).fields.get("model")
        return read(path, arguments.model) if has_same_model else own
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
