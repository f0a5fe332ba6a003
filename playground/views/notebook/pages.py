"""Results as HTML for a notebook. Each is a page in a frame of its own, so that no styles mix."""

from functools import singledispatch

from markupsafe import Markup

from playground.analysis.audit.report import Audit
from playground.analysis.bias.report import BiasReport
from playground.analysis.compare.report import CompareReport
from playground.base.resources import styles
from playground.formats.trace import Trace
from playground.views.audit import report as audit_views
from playground.views.audit.fixes import fixes_panel
from playground.views.audit.trust import trust_panel
from playground.views.bias import report as bias_views
from playground.views.bias.closed_fields import fields_panel
from playground.views.bias.race import race_table
from playground.views.compare import comparison as compare_views
from playground.views.inline import block
from playground.views.markup import NOTHING, card, code, joined, macro, say
from playground.views.text import count, shorten
from playground.views.traces import replay_page

_frame, _page, _folded, _stack = (macro("notebook.html", name) for name in ("frame", "page", "folded", "stack"))
_STEPS, _FIELDS, _CASES, _NOTES = 512, 6, 20, 12  # a notebook stores its outputs, so they are kept small


def html(result: object) -> str:
    return str(_frame(_page_of(result), type(result).__name__))


def _report(*cards: str) -> str:
    return str(_page(Markup(styles()), joined(cards)))


def _warnings(notes: list[str]) -> Markup:
    more = f"And {len(notes) - _NOTES:,} more, in its notes." if len(notes) > _NOTES else ""
    return joined(block(note, "warn") for note in [*notes[:_NOTES], more])


@singledispatch
def _page_of(result: object) -> str:
    raise NotImplementedError(f"{type(result).__name__} has no page.")


@_page_of.register
def _(trace: Trace) -> str:
    if trace.steps or trace.dead_end_position:
        return replay_page(trace, _STEPS)
    return _report(card("A recorded run", trace.scenario.model, block("It has no steps.") + _warnings(trace.notes)))


@_page_of.register
def _(report: BiasReport) -> str:
    shares = bias_views.headline(report, is_live=False) + bias_views.shares_table(report)
    return _report(
        card("Masked and true", report.scenario.model, _stack(shares + bias_views.summary_panel(report))),
        fields_panel(report),
        card("The deciding token", "", bias_views.deciding_table(report.deciding)),
        card("Corrections", "", race_table(report)) if report.methods else NOTHING,
    )


@_page_of.register
def _(audit: Audit) -> str:
    accuracies = {name: 1 if field.accuracy is None else field.accuracy for name, field in audit.fields.items()}
    worst = sorted(accuracies, key=accuracies.__getitem__)[:_FIELDS]
    cut = f"The {_FIELDS} least accurate fields are below. to_frame() has all." if len(accuracies) > _FIELDS else ""
    summary = audit_views.summary(audit, None, len(audit.cases)) + block(cut, "hint")
    fields = [_folded(say("Look into {field}", field=code(shorten(n, 60))), _field(audit, n)) for n in worst]
    return _report(card("An audit", audit.scenario.model, _stack(summary + joined(fields))))


def _field(audit: Audit, name: str) -> Markup:
    wrong_first = sorted(range(len(audit.cases)), key=lambda n: audit.cases[n].fields[name].right is not False)
    fixes = fixes_panel(audit, name, None)
    cases = audit_views.cases_table(audit, name, None, wrong_first[:_CASES])
    return (
        audit_views.field_panel(audit, name)
        + (card("Fixes", "each tried on the same cases", fixes) if fixes else NOTHING)
        + trust_panel(audit, name, None)
        + card("Cases", "any wrong ones first; to_frame() has all", cases)
    )


@_page_of.register
def _(report: CompareReport) -> str:
    columns, questions = report.columns, report.questions
    if report.sweep:
        title, listed = f"A sweep of {report.sweep.setting}", compare_views.sweep_table(report)
    else:
        title, listed = "Variants side by side", compare_views.columns_table(columns, questions, report.names)
        listed += compare_views.answers_table(columns, questions, report.names)
    hint = f"{count(sum(column.runs for column in columns), 'run')}; ranges are 95% intervals"
    surprisal = card("Surprisal", "", compare_views.surprisal_table(report.surprisals())) if report.passage else NOTHING
    return _report(card(title, hint, _stack(listed + _warnings(report.notes))), surprisal)
