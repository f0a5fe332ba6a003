"""Notes for the reader: on how an audit was set up, and on what only its run showed."""

from collections.abc import Iterator, Sequence
from itertools import islice

from playground.analysis.audit.answers import FieldColumn
from playground.analysis.audit.report import FieldReport, TriedFix
from playground.analysis.cases.reading import Case, impossible_note
from playground.base import limits
from playground.base.validation import brief
from playground.formats.scenario import PLACEHOLDER, Scenario

_OBJECTIONS = 3


def setup_notes(scenario: Scenario, cases: Sequence[Case]) -> list[str]:
    is_run, identities = cases[0].reply is None, [case.identity for case in cases if case.identity]
    notes = {
        f"{PLACEHOLDER} is filled in only in the prompt, not in the system prompt or earlier turns.": any(
            PLACEHOLDER in turn.content for turn in scenario.history
        ),
        "The replies are sampled, so some differences are chance. Temperature 0 gives a sharper audit.": (
            is_run and not scenario.is_deterministic()
        ),
        "Some inputs are repeated. The intervals, the verdicts and the tests count each once.": (
            len(set(identities)) < len(identities)
        ),
        "The forced tokens belong to one reply, and are left out.": bool(scenario.path),
    }
    return [note for note, applies in notes.items() if applies]


def run_findings(columns: Sequence[FieldColumn], max_tokens: int) -> Iterator[str]:
    cases, replies = columns[0].cases, columns[0].seen
    if failed := [(case.row, seen.error) for case, seen in zip(cases, replies, strict=True) if seen.error]:
        more = f" Nor could {len(failed) - 1:,} more." if len(failed) > 1 else ""
        yield f"Row {failed[0][0]} could not be run, and counts as wrong. {failed[0][1]}{more}"
    objections = (
        f"Row {case.row}'s reply is invalid. {seen.objection}"
        for case, seen in zip(cases, replies, strict=True)
        if seen.objection
    )
    yield from islice(objections, _OBJECTIONS)
    if unfinished := sum(not seen.finished and not seen.error for seen in replies):
        yield f"{unfinished:,} of the replies met a dead end or the limit of {max_tokens:,} tokens."
    for column in columns:
        flagged = [case for case, flag in zip(cases, column.impossible, strict=True) if flag]
        if flagged and not any(case.impossible for case in flagged):  # a grammar's options show only in a run
            yield impossible_note(column.name, flagged)
        if not any(column.name in seen.values for seen in replies):
            yield f"No reply has a value for {column.name}."
        elif not column.options and not any(column.right) and not flagged:
            yield from _unlike_note(column)
        if len(column.options) > limits.SCORED_OPTIONS:
            yield (
                f"{column.name} has over {limits.SCORED_OPTIONS} options, so only those that are left after its "
                "first tokens are weighed whole."
            )


def _unlike_note(column: FieldColumn) -> list[str]:
    """A spreadsheet rewrites dates and drops leading zeros, and then no text can be right."""
    wrong = [n for n, ok in enumerate(column.right) if ok is False and column.has_value(n) and column.values[n]]
    return [
        f"No answer for {column.name} is right. Check that the table writes it as the replies do: row "
        f"{column.cases[n].row} expects {brief(column.expected[n])}, and got {brief(column.got[n])}."
        for n in wrong[:1]
        if column.kind.is_text
    ]


def yardstick_findings(fields: dict[str, FieldReport], fixes: Sequence[TriedFix]) -> Iterator[str]:
    for name, field in fields.items():
        best = max(one.accuracy or 0 for one in (field, *(fix.fields[name] for fix in fixes)))
        if field.yardstick and field.yardstick.accuracy > best:
            yield (
                f"A plain text classifier, with no language model, gets {name} right in {field.yardstick.accuracy:.0%} "
                f"of the cases. The best here gets {best:.0%}."
            )
