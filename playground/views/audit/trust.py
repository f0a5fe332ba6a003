"""Which answers to trust: the threshold in words, and the two charts behind it."""

from markupsafe import Markup

from playground.analysis.audit.report import Audit, Score, TriedFix
from playground.analysis.audit.summaries import judged_confidences
from playground.analysis.audit.trust import error_by_coverage, reliability
from playground.views.markup import NOTHING, render
from playground.views.text import count, share


def trust_sentence(score: Score, max_error: float) -> str:
    limit = f"{100 * max_error:g}%"
    if trust := score.trust:
        return (
            f"Trust an answer whose confidence is {trust.threshold} or more. That covers {share(trust.coverage)} "
            f"of the cases, and {share(trust.error)} of those were wrong: under {limit}, with 95% confidence."
        )
    if score.labels_needed:
        more = count(score.labels_needed, "more label")
        return f"No threshold can yet promise an error under {limit}. About {more} like these would give one."
    return f"No threshold keeps the error under {limit}: even the most confident answers are wrong too often."


def trust_panel(audit: Audit, name: str, beside: TriedFix | None) -> Markup:
    """For the scenario, and for the fix that is looked into or else the recommended one."""
    series = []
    for fix in (None, *filter(None, [beside or audit.fix(audit.recommended)])):
        score, (confidences, right) = (fix or audit).fields[name], judged_confidences(audit, name, fix)
        if confidences:
            series.append(
                {
                    "label": fix.label if fix else "Your scenario",
                    "sentence": trust_sentence(score, audit.max_error),
                    "trust": score.trust,
                    "bands": reliability(confidences, right),
                    "curve": error_by_coverage(confidences, right),
                }
            )
    return render("audit_trust.html", name=name, series=series, max_error=audit.max_error) if series else NOTHING
