"""The Audit tab's events. Filtering and exporting draw the browser's saved result, or else the job as it stands."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

from playground import service
from playground.analysis.audit.auditor import Auditor, Plan
from playground.analysis.audit.report import Audit, TriedFix
from playground.analysis.audit.summaries import Show, matching, worst_field
from playground.analysis.cases.prompts import PlacementError, for_case
from playground.analysis.cases.reading import ColumnsError, as_typed
from playground.analysis.cases.targets import Targets
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import Format, Text, text_up_to
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events import explore
from playground.server.events.editor import upload_bytes
from playground.server.jobs import JobRequest
from playground.server.replies import Reply
from playground.server.saved_audit import SavedAudit
from playground.views.audit import report as views
from playground.views.audit.cases import column_menus, fault_in_table, placement_question, table_as_read
from playground.views.audit.fixes import fixes_panel
from playground.views.audit.script import script
from playground.views.audit.tables import cases_csv
from playground.views.audit.trust import trust_panel
from playground.views.inline import block

_JOB_BYTES, _CASE_BYTES = 8 * limits.MB, 40_000
_ROWS = 100  # of the table of cases; an export has them all
Cases = Annotated[str, text_up_to(limits.TABLE_CHARS)]


class CasesRequest(Format):
    scenario: Scenario
    cases: Cases
    options: service.AuditOptions = service.AuditOptions()


def _plan(models: Models, request: CasesRequest) -> Plan:
    return service.read_audit(
        models, request.scenario, request.cases, request.options, limits.SERVED_CASES, on_page=True
    )


def show_cases(models: Models, data: Any) -> Reply:
    """The table as it was read, or the question that must be answered first."""
    try:
        plan = _plan(models, CasesRequest.read(data))
    except ColumnsError as error:
        return Reply(panels={"cases-table": fault_in_table(error), "cases-columns": column_menus(error.columns)})
    except PlacementError:
        return Reply(panels={"cases-table": placement_question()})
    listed = block(plan.requests_note, "warn") + table_as_read(plan.table)
    return Reply(panels={"cases-table": listed, "cases-columns": column_menus(plan.table.columns)})


class TableUpload(Format):
    file: str
    constraint: Any = None  # whose fields tell which sheet of a workbook holds the cases


def read_table(_models: Models, data: Any) -> Reply:
    upload, targets = TableUpload.read(data if isinstance(data, dict) else {"file": data}), Targets(None)
    with suppress(InputError):  # the sidebar reports a constraint that is missing or half written
        targets = Targets(Constraint.read(upload.constraint))
    if len(text := as_typed(upload_bytes(upload.file), targets)) > limits.TABLE_CHARS:
        raise InputError(
            f"The table has {len(text):,} characters; the page takes {limits.TABLE_CHARS:,}. Audit it from the command "
            "line or Python."
        )
    return explore.Text(text=text)


class AuditRequest(JobRequest, CasesRequest):
    field: Text = ""  # the one to look into; by default, the worst
    fix: Text = ""  # whose replies stand beside the scenario's own
    show: Show = "all"
    filter: Text = ""
    saved: Annotated[str, text_up_to(limits.FILE_BYTES)] = ""  # from an earlier reply; it stands in for the job


@dataclass(frozen=True)
class Opening:
    """What opens one case in Explore."""

    template: int  # its place in the reply's `templates`
    inputs: dict[str, str]
    prompt: str
    history: list[dict[str, Any]]  # with the examples that were chosen for this case
    strategy: dict[str, Any]  # and with what their classifier made of it
    seed: int
    tokens: list[int]
    position: int
    round: int | None  # where to stop, if the case must run again


@dataclass(frozen=True, kw_only=True)
class AuditReply(Reply):
    templates: list[dict[str, Any]]  # the scenarios of the replies that are listed
    openings: dict[int, Opening]  # by case
    saved: str = ""


def _answer(models: Models, request: AuditRequest, draw: Callable[[Auditor, bool], Reply]) -> Reply:
    def running() -> Iterator[Auditor]:
        try:
            auditor = service.start_audit(models, _plan(models, request))
        except ColumnsError as error:  # its own words are for Python and the command
            raise InputError("Choose the columns above." if error.columns.doubts else "Mend the table first.") from None
        return (auditor for _ in auditor.run())

    size = _JOB_BYTES + _CASE_BYTES * min(limits.SERVED_CASES, request.cases.count("\n"))
    key = jobs.key_for("audit", models, request.scenario, request.cases, request.options)
    return jobs.answer(request, key, running, size, draw)


def audit(models: Models, data: Any) -> Reply:
    request = AuditRequest.read(data)
    if request.saved:
        return _draw_saved(request, SavedAudit.unpacked(request.saved))
    return _answer(models, request, partial(_draw_audit, request))


def _draw_audit(request: AuditRequest, auditor: Auditor, done: bool) -> Reply:
    if not auditor.seen:
        return Reply(done=done, progress=auditor.progress)
    if request.keep == "now" or (request.keep and done):
        saved = SavedAudit.whole(auditor)
        return replace(_draw_saved(request, saved), done=done, progress=auditor.progress, saved=saved.packed())
    field, fix, found = _selected(auditor.report(), request)
    listed = SavedAudit.of(auditor, [fix.name if fix else ""], [field], found[:_ROWS])
    return replace(_draw_saved(request, listed), done=done, progress=auditor.progress)


def _selected(report: Audit, request: AuditRequest) -> tuple[str, TriedFix | None, list[int]]:
    field, fix = request.field if request.field in report.fields else worst_field(report), report.fix(request.fix)
    return field, fix, matching(report, field, fix, request.show, request.filter)


def _draw_saved(request: AuditRequest, saved: SavedAudit) -> AuditReply:
    report = saved.report
    field, fix, found = _selected(report, request)
    openings, templates = {}, dict[int, int]()
    for index in found[:_ROWS]:
        reply = saved.replies[fix.name if fix else ""][index]
        if not reply.tokens and not reply.at_endpoint:  # it was logged, or could not be run
            continue
        inputs = report.cases[index].by_placeholder()
        scenario = for_case(saved.templates[reply.template], inputs, index)
        history = [turn.to_dict() for turn in scenario.history]
        place, position = templates.setdefault(reply.template, len(templates)), reply.positions[field]
        round_ = bisect_right(reply.round_ends, position) if reply.round_ends else None
        round_ = position if reply.at_endpoint else round_
        openings[index] = Opening(
            place,
            inputs,
            scenario.prompt,
            history,
            scenario.strategy.to_dict(),
            scenario.seed,
            reply.tokens,
            position,
            round_,
        )
    panels = {
        "audit-summary": views.summary(report, field, saved.total),
        "audit-field": views.field_panel(report, field),
        "audit-fixes": fixes_panel(report, field, fix, is_live=True),
        "audit-trust": trust_panel(report, field, fix),
        "audit-cases": views.cases_table(report, field, fix, found, _ROWS, openings),
    }
    scenarios = [saved.templates[number].to_dict() for number in templates]
    return AuditReply(done=saved.done, panels=panels, templates=scenarios, openings=openings)


class ExportRequest(AuditRequest):
    what: Literal["html", "csv", "json", "scenario", "request", "code"]
    of: Text = ""  # the fix
    finished: bool  # as the page has it


def export_audit(models: Models, data: Any) -> Reply:
    request = ExportRequest.read(data)
    if request.saved:
        saved = SavedAudit.unpacked(request.saved)
        return explore.Text(text=_exported(saved.report, saved.total, request))

    def draw(auditor: Auditor, done: bool) -> Reply:
        if not auditor.seen or (request.finished and not done):
            raise InputError("The server no longer holds this audit. Press Audit to run it again.")
        return explore.Text(text=_exported(auditor.report(), len(auditor.cases), request))

    # With no name, or the queue would take this look at a running audit for its visitor's Stop.
    return _answer(models, request.replace(job="", advance=False), draw)


def _exported(report: Audit, total: int, request: ExportRequest) -> str:
    if request.what in ("html", "json"):
        return views.report_page(report, total) if request.what == "html" else json.dumps(report.to_dict())
    if request.what == "csv":
        return cases_csv(report, _selected(report, request)[2])
    if request.what == "code" and (report.fix(request.of) or not request.of):
        return script(report, report.fix(request.of))
    if not (fix := report.fix(request.of)) or (request.what == "request" and not fix.request):
        raise InputError("The server no longer holds this audit. Press Audit to run it again.")
    return json.dumps(
        fix.request if request.what == "request" else fix.scenario.to_dict(), indent=2, ensure_ascii=False
    )
