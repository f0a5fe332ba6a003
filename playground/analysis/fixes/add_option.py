"""For a field that lacks the answer. No way of choosing can find an option that is not there."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from playground.analysis.cases.reading import Case
from playground.analysis.cases.replies import ObservedField, ObservedReply
from playground.analysis.cases.scoring import alternatives, as_text, folded, is_missing_option
from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import BusyError, InputError
from playground.constraints import sandbox
from playground.constraints.closed_fields import Closed
from playground.constraints.grammars.choices_reader import choices_in
from playground.constraints.language import language_of
from playground.constraints.source import Constraint
from playground.formats.scenario import Scenario

_OFTEN, _FEWEST = 0.1, 3  # of the cases; once or twice may be an echo of an input
_MOST = 10  # options, for one field


@fix("Add the missing option", rank=4, fitted=True)
def add_option(evidence: Evidence) -> Scenario:
    """Adds to a closed field the labels that it lacks or, with no labels, the value that the model wanted most."""
    constraint, reason = evidence.constraint, "Neither the labels nor the model keep asking for a missing value."
    for name, observed_fields in evidence.observed_fields().items():
        first = observed_fields[0][1]
        seen = next(s for s in evidence.seen if any(own is first for own in (*s.observed_fields.values(), *s.words)))
        for missing in _missing(name, observed_fields):
            try:
                constraint = _with_option(constraint, first, seen, missing)
            except BusyError:
                raise
            except InputError as error:
                reason = str(error)
    if constraint == evidence.constraint:
        raise InputError(reason)
    return evidence.constrained_by(constraint.source)


def _missing(name: str, observed_fields: list[tuple[Case, ObservedField]]) -> list[str]:
    """A label that is given once may be a slip, so it counts only if the model wanted it too."""
    options = [option for _, observed in observed_fields if observed.closed for option in observed.closed.names]
    options = list(dict.fromkeys(options))
    wanted = Counter(s.wanted for _, s in observed_fields if s.wanted and is_missing_option(s.wanted, options))
    labels = [
        as_text(one)
        for case, _ in observed_fields
        if name in case.expected
        for one in alternatives(case.expected[name])
    ]
    if not any(name in case.expected for case, _ in observed_fields):
        least = min(len(observed_fields), max(_FEWEST, _OFTEN * len(observed_fields)))
        return [text for text, count in wanted.most_common(1) if count >= least]
    space = " " if all(option.startswith(" ") for option in options) else ""
    lacking = [label for label in labels if is_missing_option(label, options)]
    spelt = {folded(text): space + text.strip() for text in [*reversed(lacking), *wanted]}
    counts, also_wanted = Counter(map(folded, lacking)), set(map(folded, wanted))
    return [spelt[label] for label, count in counts.most_common(_MOST) if count > 1 or label in also_wanted]


def _with_option(constraint: Constraint, observed: ObservedField, seen: ObservedReply, wanted: str) -> Constraint:
    closed = observed.closed
    assert closed
    text, before = _as_written(closed, wanted), seen.text.encode()[: closed.start]
    if constraint.kind == "json_schema":
        sources = iter(
            [sandbox.call("schema_fields.with_option", constraint, closed.pointer, _json_value(text, wanted))]
        )
    elif constraint.kind == "choices":
        sources = iter([Constraint.read({"source": [*choices_in(constraint.text()), text]}).source])
    else:
        sources = _edits(constraint, closed.names, wanted.strip())
    for source in islice(sources, 8):
        with suppress(InputError):  # an edit by pattern may not even parse
            edited, target = constraint.replace(source=source), before + text.encode()
            if language_of(edited).valid_length(target) == len(target):
                return edited
    raise InputError(f"{wanted!r} is missing, but there is no plain list of options to add it to.")


def _as_written(closed: Closed, wanted: str) -> str:
    """Like the other options: in quotes, or with the space that they start with and the stop that they end in."""
    if closed.pointer is not None:
        is_bare = not any(text.startswith(b'"') for text in closed.texts) and re.fullmatch(r"-?\d[\d.]*|null", wanted)
        return wanted if is_bare else json.dumps(wanted, ensure_ascii=False)
    endings = {re.split(r"\w", name)[-1] for name in closed.names}
    return wanted + (endings.pop() if len(endings) == 1 else "")


def _json_value(text: str, wanted: str) -> object:
    try:
        return json.loads(text)
    except ValueError:
        return wanted


def _edits(constraint: Constraint, options: list[str], wanted: str) -> Iterator[str]:
    """The source with `wanted` beside each place where one of the options is written."""
    source = constraint.text()
    for option in filter(None, (re.sub(r"^\W+|\W+$", "", option) for option in options[:3])):
        word = rf"(?<!\w){re.escape(option)}(?!\w)"
        for found in re.finditer(word if constraint.kind == "regex" else r'"(?:[^"\\\n]|\\.)*"', source):
            head, tail = source[: found.start()], source[found.end() :]
            if constraint.kind == "regex":
                yield f"{head}(?:{found[0]}|{re.escape(wanted)}){tail}"
            elif re.search(word, found[0]):
                twin = re.sub(word, lambda _: json.dumps(wanted, ensure_ascii=False)[1:-1], found[0], count=1)
                is_alternative = re.search(r"[:|=(]\s*$", head[-20:]) and re.match(r"[ \t]*($|[|\n)])", tail)
                yield head + (f"{found[0]} | {twin}" if is_alternative else f"({found[0]} | {twin})") + tail
