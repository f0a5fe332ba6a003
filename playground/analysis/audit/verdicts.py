"""What the evidence on one field shows. With labels, that is the cause that accounts for most wrong answers."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher

from playground.analysis.audit.answers import ABSENT, INVALID, FieldColumn
from playground.analysis.audit.report import Cause, Verdict
from playground.analysis.audit.statistics import LEVEL, sign_test
from playground.analysis.cases.replies import ObservedReply
from playground.analysis.cases.scoring import folded, is_missing_option
from playground.base.validation import brief
from playground.constraints.closed_fields import REPLY

FEWEST = 10  # cases
_FEWEST_WRONG = 3
_MUCH = 1 / 3  # of the wrong answers or, with no labels, of the cases
_NEARLY_ALL = 0.8
_SURE = 0.6
_ALIKE = 0.8  # of two texts, by difflib

Finding = tuple[int, Cause, str]  # how many cases it accounts for


def verdict(column: FieldColumn, content_free: FieldColumn) -> Verdict:
    labelled = [index for index, right in enumerate(column.right) if right is not None]
    wrong = [index for index in labelled if not column.right[index]]
    if (count := len(labelled) or len(column.cases)) < FEWEST:
        noun = "labelled input" if labelled else "input"
        cases = f"{count} {noun}s" if count > 1 else f"{count} {noun}"
        return Verdict(kind="too_few", text=f"Too few cases to tell: {cases}, where {FEWEST} is the least.")
    if labelled and not wrong:
        return Verdict(kind="none", text=f"Nothing went wrong in {count:,} cases.")
    if labelled and len(wrong) < _FEWEST_WRONG and not any(column.impossible):
        return Verdict(kind="too_few", text=f"Too few wrong answers to tell why: {len(wrong)} of {count:,}.")
    findings = list(_with_labels(column, labelled, wrong) if labelled else _without_labels(column, content_free))
    findings = [finding for finding in findings if finding[0] >= _MUCH * (len(wrong) or count)]
    if findings:
        _, kind, text = max(findings, key=lambda finding: finding[0])
        return Verdict(kind=kind, text=text)
    if not labelled:
        return Verdict(kind="unclear", text="Nothing stands out. Only expected values can say what is right.")
    sure = sum(_is_own_choice(column, index) for index in wrong)
    if sure > len(wrong) / 2:
        text = f"in {sure:,} of {len(wrong):,} wrong answers, it would have written the same with no mask."
        return Verdict(
            kind="sure_and_wrong", text=f"The model is sure and wrong, and the schema is not the cause: {text}"
        )
    return Verdict(kind="unclear", text=f"No one cause stands out among the {len(wrong):,} wrong answers.")


def _best_options(column: FieldColumn) -> list[str]:
    """The option that lookahead would choose in each case or, where lookahead ran, the one that it chose."""
    shares = (None if seen.round_ends else column.probabilities(index) for index, seen in enumerate(column.seen))
    return [max(own, key=own.__getitem__) if own else got for own, got in zip(shares, column.got, strict=True)]


def _is_own_choice(column: FieldColumn, index: int) -> bool:
    observed, shares = column.observed_fields[index], column.probabilities(index)
    if not column.has_value(index) or not observed:
        return column.has_value(index) and bool(column.seen[index].tokens)  # of a logged reply, nothing is known
    return not observed.wanted and observed.kept >= 0.5 and (not shares or shares.get(column.got[index], 0) >= _SURE)


def _invalid(column: FieldColumn, among: list[int]) -> Iterator[Finding]:
    invalid = [seen for index in among if not (seen := column.seen[index]).is_usable]
    early = sum(not seen.finished and not seen.error and not _is_past(column, seen) for seen in invalid)
    if early > len(invalid) / 2:
        yield len(invalid), "cut_off", f"The reply was cut off before this field was whole, in {early:,} cases."
    else:
        yield len(invalid), "invalid", f"The reply as a whole is invalid, or failed, in {len(invalid):,} cases."


def _is_past(column: FieldColumn, seen: ObservedReply) -> bool:
    """The reply has the field, or skipped it: the mask writes the schema's keys in order, and then any others."""
    earlier = {name.partition(".")[0] for name in column.earlier} | {column.name.partition(".")[0], REPLY}
    begun = {name.partition(".")[0] for name in (*seen.values, *seen.observed_fields)}
    return column.name in seen.values or bool(column.kind.nullable and begun - earlier)


def _nulls(column: FieldColumn, labelled: list[int]) -> Iterator[Finding]:
    usable = [index for index in labelled if column.has_value(index)]
    has_none = [index for index in usable if column.labels[index] is None]
    invented = sum(not column.right[index] for index in has_none)
    yield invented, "invented", f"A value is invented in {invented:,} of the {len(has_none):,} cases that have none."
    missed = sum(column.values[index] is None and not column.right[index] for index in usable)
    text = f"It is null or missing in {missed:,} of the {len(usable) - len(has_none):,} cases that have one."
    yield missed, "left_out", f"The value is left out. {text}"


def _nearly_right(column: FieldColumn, wrong: list[int]) -> Iterator[Finding]:
    pairs = [(column.labels[index], column.values[index]) for index in wrong if column.has_value(index)]
    if near := [pair for pair in pairs if all(isinstance(text, str) for text in pair) and _is_near(*pair)]:
        text = f"in {len(near):,} of the {len(wrong):,} wrong answers, such as {brief(near[0][1])} for"
        yield len(near), "nearly_right", f"The text is nearly right {text} {brief(near[0][0])}."


def _is_near(label: str, answer: str) -> bool:
    """One is most of the other's words, or they differ by a few letters. A digit that differs is plainly wrong."""
    short, long = sorted((folded(label)[:200], folded(answer)[:200]), key=len)
    if list(filter(str.isdigit, short)) != list(filter(str.isdigit, long)):
        return False
    is_part = f" {short} " in f" {long} " and 2 * len(short.split()) >= len(long.split())
    return is_part or SequenceMatcher(None, short, long).ratio() >= _ALIKE


def _with_labels(column: FieldColumn, labelled: list[int], wrong: list[int]) -> Iterator[Finding]:
    of_wrong = f"of the {len(wrong):,} wrong answers"
    if missing := Counter(column.expected[index] for index in wrong if column.impossible[index]):
        what = "An option is missing" if column.options else "The constraint forbids the answer"
        text = f"{what}: {missing.total():,} {of_wrong} expect a value that it cannot produce, such as"
        yield missing.total(), "missing_option", f"{text} {brief(missing.most_common(1)[0][0])}."
    yield from _invalid(column, wrong)
    yield from _nulls(column, labelled)
    if not column.options:
        yield from _nearly_right(column, wrong)
        return
    possible, best = [n for n in labelled if column.has_value(n) and not column.impossible[n]], _best_options(column)
    mended = sum(best[index] == column.expected[index] != column.got[index] for index in possible)
    spoilt = sum(best[index] != column.expected[index] == column.got[index] for index in possible)
    if sign_test(mended, spoilt) < LEVEL:
        text = f"choosing among whole options would mend {mended:,} {of_wrong}, and spoil {spoilt:,}."
        yield mended - spoilt, "first_token", f"The first token decides wrongly: {text}"
    # What is left of an option's lead once whole options are weighed is the model's liking for it.
    leads = {}
    for option in {best[index] for index in possible} - {"null"}:
        undue = sum(best[index] == option != column.expected[index] for index in possible)
        missed = sum(best[index] != option == column.expected[index] for index in possible)
        if sign_test(undue, missed) * len(column.options) < LEVEL:
            leads[option] = undue - missed
    if leads:
        option = max(sorted(leads), key=leads.__getitem__)
        chosen, due = (sum(values[index] == option for index in possible) for values in (best, column.expected))
        text = f"{brief(option)} leads in {chosen:,} cases, but is expected in {due:,}."
        yield sum(leads.values()), "favoured", f"One option is favoured whatever the input: {text}"


def _without_labels(column: FieldColumn, content_free: FieldColumn) -> Iterator[Finding]:
    everyone, of_all = list(range(len(column.cases))), f"of {len(column.cases):,} cases"
    yield from _invalid(column, everyone)
    if not column.options:
        return
    wanted = Counter(observed.wanted for observed in column.observed_fields if observed and observed.wanted)
    for text, count in [entry for entry in wanted.most_common(5) if is_missing_option(entry[0], column.options)][:1]:
        finding = f"An option may be missing: the model wanted {brief(text)} in {count:,} {of_all}."
        if count >= _MUCH * len(everyone):
            yield len(everyone), "missing_option", finding  # it explains the other cases too
    best = _best_options(column)
    differing = sum(own != got for own, got in zip(best, column.got, strict=True))
    text = f"the likeliest whole option is another in {differing:,} {of_all}. Only labels can say which is right."
    yield differing, "first_token", f"The first token decides: {text}"
    [(option, count)] = Counter(best).most_common(1)
    if (
        count >= _NEARLY_ALL * len(best)
        and set(_best_options(content_free)) == {option}
        and option not in (ABSENT, INVALID)
    ):
        text = f"{brief(option)} leads in {count:,} {of_all}, and with an empty input too."
        yield count, "favoured", f"One option is favoured whatever the input: {text}"
