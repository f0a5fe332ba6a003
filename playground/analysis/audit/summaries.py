"""What is read off an audit: the field to look at first, the cases that a filter leaves, and a gate for CI."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from playground.analysis.audit.report import Audit, TriedFix
from playground.analysis.cases.scoring import as_text
from playground.analysis.cases.targets import plain_name
from playground.base.errors import InputError
from playground.base.validation import brief
from playground.formats.examples import fingerprint

Show = Literal["all", "wrong", "right", "changed"]


def worst_field(audit: Audit) -> str:
    """The least often right or, with no labels, the closed one where the mask keeps least."""

    def sort_key(name: str) -> tuple[float, bool, float]:
        field = audit.fields[name]
        return 2 if field.accuracy is None else field.accuracy, not field.options, field.kept_mass or 0

    return min(audit.fields, key=sort_key)


def matching(audit: Audit, field: str, fix: TriedFix | None, show: Show, text: str) -> list[int]:
    """Places in `cases`. `changed` is by the fix or, with none, by any."""
    changed = {index for one in ([fix] if fix else audit.fixes) for index in one.fields[field].changed}
    wanted, found = text.strip().casefold(), []
    for index, case in enumerate(audit.cases):
        answer = case.fields[field]
        is_shown = {"all": True, "wrong": answer.right is False, "right": answer.right, "changed": index in changed}
        texts = [case.input, answer.value, answer.expected, answer.wanted, fix and fix.fields[field].values[index]]
        if is_shown[show] and any(wanted in as_text(one).casefold() for one in texts if one is not None):
            found.append(index)
    return found


def judged_confidences(audit: Audit, field: str, fix: TriedFix | None) -> tuple[list[float], list[bool]]:
    """The confidence of each labelled answer, and whether it is right. A repeated input counts once."""
    own = [(case.fields[field].confidence, case.fields[field].right) for case in audit.cases]
    pairs = zip(fix.fields[field].confidences, fix.fields[field].right, strict=True) if fix else own
    found: dict[str, tuple[float, bool]] = {}
    for case, (confidence, right) in zip(audit.cases, pairs, strict=False):  # an older audit has none
        if confidence is not None and right is not None:
            found.setdefault(fingerprint(case.input), (confidence, right))
    return [confidence for confidence, _ in found.values()], [right for _, right in found.values()]


def read_floors(given: Sequence[str], labelled: Collection[str], has_constraint: bool) -> dict[str, float]:
    """Each is `name=0.8` or `name=80%`. A bare number is for every field that has expected values."""
    floors: dict[str, float] = {}
    for entry in given:
        name, _, number = (part.strip() for part in entry.rpartition("="))
        try:
            floor = float(number.removesuffix("%")) / (100 if number.endswith("%") else 1)
        except ValueError:
            floor = -1
        if not 0 <= floor <= 1:
            raise InputError(
                f"--fail-under takes a name and a share from 0 to 1, as in records=0.8, not {brief(entry)}."
            )
        name = name if name in labelled else {plain_name(one): one for one in labelled}.get(plain_name(name), name)
        if name == "valid" and name not in labelled:
            if not has_constraint:
                raise InputError("--fail-under valid needs a constraint, to say what is valid.")
        elif not labelled or name not in ("", "records", *labelled):
            known = f"They have them for: {', '.join(labelled)}." if labelled else "They have none."
            raise InputError(f"--fail-under needs expected values for {name or 'a field'} in the cases. {known}")
        floors |= dict.fromkeys([name] if name else labelled, floor)
    return floors


def shortfalls(audit: Audit, floors: Mapping[str, float]) -> dict[str, float]:
    """The shares that are under their floors. A labelled field that is called `valid` or `records` keeps its name."""
    shares = {"valid": audit.valid, "records": audit.records}
    shares |= {name: field.accuracy for name, field in audit.fields.items() if field.labelled}
    return {name: share for name, floor in floors.items() if (share := shares[name] or 0.0) < floor - 1e-12}
