"""The Audit tab's events. Filtering and exporting draw the same job again, without going on with it."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from playground import service
from playground.analysis.audit.auditor import Auditor
from playground.analysis.audit.readings import Show, matching, worst_field
from playground.analysis.audit.report import Audit
from playground.analysis.cases.reading import as_typed
from playground.analysis.cases.targets import Targets
from playground.analysis.compare.experiment import read_questions
from playground.base import limits
from playground.base.errors import InputError
from playground.base.formats import Format, Text, text_up_to
from playground.constraints.source import Constraint
from playground.core.scenario import Scenario
from playground.model.registry import Models
from playground.server import jobs
from playground.server.events import explore
from playground.server.events.dispatch import Handler
from playground.server.events.editor import upload_bytes
from playground.server.jobs import JobRequest
from playground.server.replies import Reply
from playground.views import audit as views
from playground.views.cases import table_as_read
from playground.views.fixes import fixes_panel

_JOB_BYTES, _CASE_BYTES = 8 * limits.MB, 40_000
_ROWS = 100  # of the table of cases; an export has them all
Cases = Annotated[str, text_up_to(limits.TABLE_CHARS)]


class CasesRequest(Format):
    scenario: Scenario
    cases: Cases


def show_cases(models: Models, data: Any) -> Reply:
    request = CasesRequest.read(data)
    _, table = service.read_audit(models, request.scenario, request.cases, limits.SERVED_CASES)
    return Reply(panels={"cases-table": table_as_read(table)})


class QuestionsRequest(Format):
    questions: Text
    answer: Annotated[str, text_up_to(1000)]


def show_questions(_models: Models, data: Any) -> Reply:
    request = QuestionsRequest.read(data)
    return Reply(panels={"questions-table": table_as_read(read_questions(request.questions, request.answer))})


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


@dataclass(frozen=True)
class Opening:
    """What opens one case in Explore."""

    template: int  # its place in the reply's `templates`
    prompt: str
    seed: int
    tokens: list[int]
    position: int
    round: int | None  # that weighed the options there, if one did


@dataclass(frozen=True, kw_only=True)
class AuditReply(Reply):
    templates: list[dict[str, Any]]  # the scenarios of the replies that are listed
    openings: dict[int, Opening]  # by case


def _answer(models: Models, request: AuditRequest, draw: Callable[[Auditor, bool], Reply]) -> Reply:
    def running() -> Iterator[Auditor]:
        auditor = service.start_audit(
            models, *service.read_audit(models, request.scenario, request.cases, limits.SERVED_CASES)
        )
        return (auditor for _ in auditor.run())

    size = _JOB_BYTES + _CASE_BYTES * min(limits.SERVED_CASES, request.cases.count("\n"))
    return jobs.answer(request, jobs.key_for("audit", models, request.scenario, request.cases), running, size, draw)


def audit(models: Models, data: Any) -> Reply:
    request = AuditRequest.read(data)
    return _answer(models, request, partial(_draw_audit, request))


def _draw_audit(request: AuditRequest, auditor: Auditor, done: bool) -> Reply:
    if not auditor.seen:
        return Reply(done=done, progress=auditor.progress)
    report = auditor.report()
    field = request.field if request.field in report.fields else worst_field(report)
    fix = report.fix(request.fix)
    found = matching(report, field, fix, request.show, request.filter)
    openings, templates = {}, dict[Scenario, int]()
    for index, one in auditor.replies(found[:_ROWS], request.fix, field).items():
        place, ends = templates.setdefault(one.template, len(templates)), one.seen.round_ends
        round_ = bisect_right(ends, one.position) if ends else None
        tokens = list(one.seen.tokens)
        openings[index] = Opening(place, one.scenario.prompt, one.scenario.seed, tokens, one.position, round_)
    panels = {
        "audit-summary": views.summary(report, field, len(auditor.table.cases)),
        "audit-field": views.field_panel(report, field),
        "audit-fixes": fixes_panel(report, field, fix, is_live=True),
        "audit-cases": views.cases_table(report, field, fix, found, _ROWS),
    }
    scenarios = [template.to_dict() for template in templates]
    return AuditReply(done=done, progress=auditor.progress, panels=panels, templates=scenarios, openings=openings)


class ExportRequest(AuditRequest):
    what: Literal["html", "csv", "json", "scenario", "request"]
    of: Text = ""  # the fix
    finished: bool  # as the page has it


def export_audit(models: Models, data: Any) -> Reply:
    request = ExportRequest.read(data)

    def draw(auditor: Auditor, done: bool) -> Reply:
        if not auditor.seen or (request.finished and not done):
            raise InputError("The server no longer holds this audit. Press Audit to run it again.")
        return explore.Text(text=_exported(auditor.report(), request))

    # With no name, or the queue would take this look at a running audit for its visitor's Stop.
    return _answer(models, request.replace(job="", advance=False), draw)


def _exported(report: Audit, request: ExportRequest) -> str:
    if request.what in ("html", "json"):
        return views.report_page(report) if request.what == "html" else json.dumps(report.to_dict())
    if request.what == "csv":
        field = request.field if request.field in report.fields else worst_field(report)
        return views.cases_csv(report, matching(report, field, report.fix(request.fix), request.show, request.filter))
    if not (fix := report.fix(request.of)) or (request.what == "request" and not fix.request):
        raise InputError("The server no longer holds this audit. Press Audit to run it again.")
    return json.dumps(
        fix.request if request.what == "request" else fix.scenario.to_dict(), indent=2, ensure_ascii=False
    )


EVENTS: dict[str, Handler] = {
    "cases": show_cases,
    "questions": show_questions,
    "read_table": read_table,
    "audit": audit,
    "export_audit": export_audit,
}
