"""The fixes that were tried: over an audit's cases, or on the Trap lab's one prompt."""

from collections.abc import Mapping

from markupsafe import Markup

from playground.analysis.audit.report import Audit, Score, Share, TriedFix
from playground.analysis.audit.summaries import worst_field
from playground.analysis.cases.scoring import as_text
from playground.analysis.fixes.registry import fixes
from playground.interop.requests.servers import SERVERS
from playground.views.audit.cases import one_line
from playground.views.digits import significant
from playground.views.inline import block, bold, styled, with_hint
from playground.views.markup import NOTHING, Caption, button, code, joined, macro, paragraph, say, say_counted, table
from playground.views.text import count, share, span

_folded, _save_button, _choice_button = (macro("audit.html", name) for name in ("folded", "saver", "chooser"))


def with_interval(value: float | None, interval: tuple[float, float] | None) -> Markup:
    if value is None or interval is None:
        return styled("no labels", "hint")
    low, high = map(share, interval)
    return paragraph(bold(share(value)), styled(say("({low} to {high})", low=low, high=high), "hint"))


def accuracy(score: Score | Share) -> Markup:
    return with_interval(score.accuracy, score.interval)


def share_if_known(value: float | None) -> str:
    return "–" if value is None else share(value)


def kept_mass(score: Score) -> str:
    return span(*score.kept_mass_bounds) if score.kept_mass_bounds else share_if_known(score.kept_mass)


def cost(audit: Audit, fix: TriedFix) -> str:
    """At an endpoint, in requests for a case."""
    if audit.requests is None:
        return f"{fix.cost:.1f}×"
    return "–" if fix.requests is None else f"{fix.requests:.1f}"


def conclusion(audit: Audit) -> Caption:
    if best := audit.fix(audit.recommended):
        gain = None if best.records is None else f"It gets {share(best.records)} of the records right."
        plain = audit.fix(audit.recommended_request)
        if not any(fix.request for fix in audit.fixes):
            request = "No plain request can hold any of these fixes."
        elif not plain:
            request = "No fix that a plain request can hold was shown to help."
        elif plain is best:
            request = "A plain request can hold it."
        else:
            reach = "" if plain.records is None else f", with {share(plain.records)}"
            request = f"The best that a plain request can hold is “{plain.label}”{reach}."
        return Caption("plain", "Recommended.", paragraph(audit.conclusion, gain, request))
    return Caption("plain", "No fix is recommended." if audit.fixes else "", audit.conclusion)


def significance(audit: Audit, fix: TriedFix) -> Markup:
    if fix.p_value is None:
        return NOTHING
    chance = significant(fix.p_value, 1) if fix.p_value >= 0.001 else "<0.001"
    if fix.supported:
        title = say("✓ recommended") if fix.name == audit.recommended else say("✓ helps")
        return styled(title, "good", say("By chance alone: p = {p}", p=chance))
    return styled("not shown to help", "hint", say("By chance alone: p = {p}", p=chance))


def additions(fix: TriedFix) -> Markup:
    """The options that it adds, if that is what it does."""
    added = [(name, option) for name, field in fix.fields.items() for option in field.added]
    return paragraph(*(say("It adds {option} to {field}.", option=code(one), field=code(name)) for name, one in added))


def fixes_panel(audit: Audit, name: str, beside: TriedFix | None, is_live: bool = False) -> Markup:
    """The figures are one field's. A fix is judged on all of them together."""
    own = audit.fields[name]
    if not audit.fixes:
        return _skipped(audit)
    rows = [_row(audit, name, fix, fix is beside, is_live) for fix in (None, *audit.fixes)]
    if own.yardstick:
        title = with_hint(bold("No language model"), "A yardstick: TF-IDF and logistic regression, on the same folds.")
        rows.append({"fix": title, "right": accuracy(own.yardstick)})
    headings = {
        "fix": say("fix, for {field}", field=code(name)),
        "right": own.labelled and "right",
        "changes": "fixed, broken" if own.labelled else "would change",
        "records": audit.records is not None and len(audit.fields) > 1 and "whole records",
        "valid": bool({audit.valid, *(fix.valid for fix in audit.fixes)} - {1, None}) and "valid",
        "kept": "mask keeps",
        "cost": "cost" if audit.requests is None else "requests a case",
        "save": is_live and "save",
    }
    keys = [key for key, heading in headings.items() if heading]
    hint = paragraph(
        "Cost is in positions asked of the model, prompts included." if audit.requests is None else "",
        "A fix is judged on all fields together." if own.labelled and len(audit.fields) > 1 else "",
        "A fix that learns from the cases is tested on cases that it did not learn from.",
    )
    listed = table([headings[key] for key in keys], [[row.get(key, "") for key in keys] for row in rows], "wrap fixes")
    return listed + block(hint, "hint") + _offsets(audit, name) + _skipped(audit)


def _row(audit: Audit, name: str, fix: TriedFix | None, is_beside: bool, is_live: bool) -> dict[str, str]:
    source = fix or audit
    row = {
        "right": accuracy(source.fields[name]),
        "records": share_if_known(source.records),
        "valid": share_if_known(source.valid),
        "kept": kept_mass(source.fields[name]),
    }
    if not fix:
        return row | {
            "fix": bold("Your scenario"),
            "cost": "1×" if audit.requests is None else "",
            "save": _save_button("Code", "code", ""),
        }
    change, meaning = fix.fields[name], fixes()[fix.name].meaning if fix.name in fixes() else "Your own variant."
    counts = (
        f"+{len(change.fixed):,} −{len(change.broken):,}" if change.labelled else count(len(change.changed), "case")
    )
    label = say("Request for {server}", server=SERVERS[fix.server].label) if fix.server in SERVERS else say("Request")
    request = _save_button(label, "request", fix.name) if fix.request else None
    return row | {
        "fix": with_hint(paragraph(bold(fix.label), significance(audit, fix)), additions(fix) or meaning),
        "changes": _choice_button(counts, "audit-fix", fix.name, is_beside) if is_live else counts,
        "cost": cost(audit, fix),
        "save": paragraph(
            _save_button("Code", "code", fix.name), _save_button("Scenario", "scenario", fix.name), request
        ),
    }


def _offsets(audit: Audit, name: str) -> Markup:
    calibrated = [
        (fix.label, offsets[name])
        for fix in audit.fixes
        for offsets in fix.scenario.strategy.values_of("json").values()
        if offsets and isinstance(offsets.get(name), Mapping)
    ]
    if not calibrated:
        return NOTHING
    options = dict.fromkeys(option for _, offsets in calibrated for option in offsets)
    rows = [[code(option), *(f"{offsets.get(option, 0):+.2f}" for _, offsets in calibrated)] for option in options]
    hint = say(
        "Each is subtracted from that option's log-probability. A high one marks an option that the model favours."
    )
    listed = table(["option", *(label for label, _ in calibrated)], rows)
    return _folded("Calibration's offsets", listed + block(hint, "hint"))


def _skipped(audit: Audit) -> Markup:
    labels = {name: fix.label for name, fix in fixes().items()}
    reasons = [block(paragraph(bold(f"{labels.get(name, name)}:"), why)) for name, why in audit.skipped.items()]
    title = say_counted("{count} fix does not apply", "{count} fixes do not apply", len(reasons))
    return _folded(title, joined(reasons)) if reasons else NOTHING


def remedies_panel(audit: Audit, field: str | None) -> Markup:
    """For an audit of one prompt, with no label."""
    [case] = audit.cases
    name = field if field in audit.fields else worst_field(audit)
    own = case.fields[name]

    def written(value: object, is_new: bool = False) -> Markup:
        text = code(one_line(as_text(value), 40) or " ") if value is not None else styled("(none)", "hint")
        return paragraph(bold(text), styled("changed", "warn")) if is_new else text

    rows = [[bold("As it is"), written(own.value), share_if_known(audit.fields[name].kept_mass), "1×", ""]]
    for fix in audit.fixes:
        change, scenario = fix.fields[name], fix.scenario.with_inputs(case.by_placeholder()).replace(path=())
        adopt = button("Open in Explore", "openScenario", "small", scenario=scenario.to_dict())
        cells = [
            written(change.values[0], bool(change.changed)),
            share_if_known(change.kept_mass),
            f"{fix.cost:.1f}×",
            adopt,
        ]
        rows.append([styled(fix.label, "", fixes()[fix.name].meaning), *cells])
    headings = ["fix", say("greedy gives, for {field}", field=code(name)), "mask keeps", "cost", "go"]
    caution = paragraph(
        "One reply cannot show that a fix is better, and nor can the mass that the mask keeps.",
        button("Audit it on your own cases →", "tab", "small", tab="audit"),
    )
    return table(headings, rows, "wrap") + _skipped(audit) + block(caution)
