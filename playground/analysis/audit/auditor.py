"""One audit from start to finish: the scenario on every case, then each fix on the same cases."""

import hashlib
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from propcache import cached_property

from playground.analysis.audit.answers import FieldColumn, field_names, whole_records
from playground.analysis.audit.endpoint_jobs import going_on, plain_requests
from playground.analysis.audit.findings import run_findings, yardstick_findings
from playground.analysis.audit.recommendation import best_of, change, conclusion, judged
from playground.analysis.audit.report import DEFAULT_MAX_ERROR, Audit, AuditedCase, FieldReport, Share, TriedFix, Wanted
from playground.analysis.audit.verdicts import verdict
from playground.analysis.audit.yardstick import yardstick
from playground.analysis.cases.endpoint_observations import observe_at
from playground.analysis.cases.observations import observe
from playground.analysis.cases.prompts import for_case
from playground.analysis.cases.reading import Case, Table
from playground.analysis.cases.replies import ObservedReply, failed_reply, logged_reply
from playground.analysis.cases.targets import Targets
from playground.analysis.fixes.registry import CONTENT_FREE, Evidence, Fix, fixes
from playground.base import limits
from playground.base.errors import BusyError, InputError
from playground.constraints.language import language_of
from playground.formats.scenario import Scenario
from playground.interop.endpoint.apis import Memo
from playground.interop.endpoint.probe import EndpointModel
from playground.interop.requests.writing import requests_for
from playground.model.interface import Model

FOLDS = 5
_MOST_WANTED = 10
Steps = Generator[None, None, list[ObservedReply]]


@dataclass(frozen=True)
class Plan:
    """All that an audit is given, read and checked."""

    scenario: Scenario  # with placeholders in its prompt, as the variants have
    table: Table
    fixes: Sequence[str] = ()
    variants: Mapping[str, Scenario] = field(default_factory=dict)
    max_error: float = DEFAULT_MAX_ERROR
    only: str | None = None  # the one field to mend
    requests_note: str = ""  # how many an endpoint will get


@dataclass(frozen=True)
class _Trial:
    fix: TriedFix
    columns: list[FieldColumn]
    templates: list[Scenario]  # by case: a fitted fix has one for each fold


@dataclass(frozen=True)
class CaseReply:
    template: Scenario
    seen: ObservedReply
    positions: dict[str, int]  # by field: the token that decided it


class Auditor:
    def __init__(
        self,
        plan: Plan,
        models_for: Callable[[Scenario], Sequence[Model]],
        endpoint_for: Callable[[Scenario], EndpointModel | None] = lambda _: None,
    ) -> None:
        self.plan, self.cases, self._models_for = plan, plan.table.cases, models_for
        self._endpoint_for, self._memo = endpoint_for, Memo()
        self._endpoint = endpoint_for(plan.scenario) if self.cases[0].reply is None else None
        self._targets, self._folds = Targets(plan.scenario.constraint), _folds(plan.table.cases)
        self.seen: list[ObservedReply] = []
        self.known: dict[bytes, ObservedReply] = {}  # every reply so far, by its scenario; none is run twice
        self._content_free: list[ObservedReply] = []
        self._trials: dict[str, _Trial] = {}
        self._skipped: dict[str, str] = {}
        self._yardsticks: dict[str, Share | None] = {}
        self.progress, self.done = "Starting", False
        self._reported: tuple[object, Audit] | None = None

    def run(self) -> Iterator[None]:
        """Yields after each model call. `report` works once `seen` has a reply."""
        scenario = self.plan.scenario
        if self.cases[0].reply is not None:
            for case in self.cases:
                self.seen.append(logged_reply(case.reply or "", scenario.constraint))
                self.progress = f"Scoring the replies: {len(self.seen):,} of {len(self.cases):,} cases"
                yield None
        else:
            for remote in filter(None, map(self._endpoint_for, self.plan.variants.values())):
                remote.api()  # so that a wrong name stops the audit now, and not at its end
            with going_on(self._endpoint, self.known):
                yield from self._observe([scenario] * len(self.cases), self.cases, "Running your scenario", self.seen)
                if all(seen.error for seen in self.seen):
                    raise InputError(f"No case could be run. Row {self.cases[0].row}: {self.seen[0].error}", "cases")
                yield from self._try_everything()
        self.done = True
        yield None

    @cached_property
    def _scores_all_options(self) -> bool:
        """At an endpoint that costs requests, so it is done only for the fixes that learn from it."""
        if not self._endpoint:
            return True
        is_needed = any(fixes()[name].scores_options == "all" for name in self.plan.fixes)
        return is_needed and not self._endpoint.why_no_scoring

    def _try_everything(self) -> Iterator[None]:
        scenario, blanks = self.plan.scenario, self._blank_cases()
        is_closed = any(observed.closed for seen in self.seen for observed in seen.observed_fields.values())
        if is_closed and (self._scores_all_options or not self.plan.table.fields):
            yield from self._observe([scenario] * len(blanks), blanks, "Running empty inputs", self._content_free)
        chosen = [one for one in fixes().values() if one.name in self.plan.fixes and scenario.constraint]
        labels = {one.name: one.label for one in chosen} | {name: name for name in self.plan.variants}
        for number, (name, label) in enumerate(labels.items(), 1):
            doing = f"Fix {number} of {len(labels)} ({label})"
            try:
                if name in self.plan.variants:
                    whole, templates = self.plan.variants[name], [self.plan.variants[name]] * len(self.cases)
                else:
                    whole, templates = yield from self._make(fixes()[name], doing)
                yield from self._try(name, label, whole, templates, doing)
            except BusyError:
                raise
            except InputError as reason:
                self._skipped[name] = str(reason)
        for column in self._columns(self.seen) if self._trials and self.plan.table.fields else ():
            self.progress = f"Training a plain classifier for {column.name}"
            yield None
            self._yardsticks[column.name] = yardstick(column, self._folds)

    def _blank_cases(self) -> list[Case]:
        return [Case(0, dict.fromkeys(self.cases[0].inputs, text)) for text in CONTENT_FREE]

    def _observe(
        self, templates: Sequence[Scenario], cases: Sequence[Case], doing: str, into: list[ObservedReply] | None = None
    ) -> Steps:
        """The replies in the cases' order. With `into`, they are inspected in detail, and added to it as they come."""
        waiting: dict[Scenario, dict[bytes, Scenario]] = {}  # by template, since a batch shares its strategy
        keys, found, steps = list[bytes](), [] if into is None else into, 0
        in_detail = into is not None and self._scores_all_options
        for index, (template, case) in enumerate(zip(templates, cases, strict=True)):
            try:
                scenario = for_case(template, case.inputs, index)
                keys.append(hashlib.sha256(f"{in_detail} {scenario.model_dump_json()}".encode()).digest())
                if keys[-1] not in self.known:
                    waiting.setdefault(template, {})[keys[-1]] = scenario
            except InputError as error:
                keys.append(str(error).encode())
                self.known[keys[-1]] = failed_reply(str(error), template.constraint)
        repeats, done = Counter(keys), sum(key in self.known for key in keys)
        for template, scenarios in waiting.items():
            due = iter(scenarios)
            if remote := self._endpoint_for(template):
                replies = observe_at(remote, list(scenarios.values()), self._memo, in_detail)
            else:
                replies = observe(list(scenarios.values()), self._models_for(template), in_detail)
            for seen in replies:
                if seen:
                    key = next(due)
                    self.known[key], done = seen, done + repeats[key]
                while len(found) < len(keys) and keys[len(found)] in self.known:
                    found.append(self.known[keys[len(found)]])
                steps = (
                    0 if seen or remote else steps + 1
                )  # a batch of long replies takes a while, and must be seen to move
                self.progress = f"{doing}: {done:,} of {len(keys):,} cases" + (
                    f", step {steps} of the next batch" if steps else ""
                )
                yield None
        found += [self.known[key] for key in keys[len(found) :]]
        return found

    def _make(self, fix: Fix, doing: str) -> Generator[None, None, tuple[Scenario, list[Scenario]]]:
        """The fix's scenario, and each case's: one that learns is fitted again without that case's fold."""
        scenario = self.plan.scenario
        assert scenario.constraint
        if fix.needs_labels and not self.plan.table.fields:
            raise InputError("It needs cases with expected values.")
        why_not = self._endpoint.why_no_scoring if self._endpoint and fix.scores_options != "none" else ""
        if why_not and fix.scores_options == "all":
            raise InputError(f"It needs a server that can score whole options. {why_not}")
        known = self.cases, self.seen, self._content_free, self._targets, self.plan.only
        evidence = Evidence(scenario, scenario.constraint, *known, can_score_options=not why_not)
        if fix.prepare and (prepared := fix.prepare(evidence)) != scenario:
            assert prepared.constraint
            seen = yield from self._observe([prepared] * len(self.cases), self.cases, f"{doing}, preparing", [])
            evidence = replace(evidence, scenario=prepared, constraint=prepared.constraint, seen=seen)
        if (whole := fix.make(evidence)) == scenario:
            raise InputError("The scenario already does that.")
        if not fix.fitted or len(set(self._folds)) == 1:
            return whole, [whole] * len(self.cases)
        fitted = {}
        for fold in set(self._folds):
            fitted[fold] = self._fit(fix, evidence, fold)
            yield None
        return whole, [fitted[fold] for fold in self._folds]

    def _fit(self, fix: Fix, evidence: Evidence, held_out: int) -> Scenario:
        """If the other folds give it nothing to go on, the scenario is unchanged."""
        others = [index for index, fold in enumerate(self._folds) if fold != held_out]
        try:
            return fix.make(
                replace(evidence, cases=[self.cases[n] for n in others], seen=[evidence.seen[n] for n in others])
            )
        except BusyError:
            raise
        except InputError:
            return self.plan.scenario

    def _try(self, name: str, label: str, whole: Scenario, templates: list[Scenario], doing: str) -> Iterator[None]:
        if whole.constraint:
            language_of(whole.constraint)
        seen = yield from self._observe(templates, self.cases, doing)
        if all(one.error for one in seen):
            raise InputError(str(seen[0].error))
        before, after = self._columns(self.seen), self._columns(seen, targets := Targets(whole.constraint))
        remote = self._endpoint_for(whole)
        requests = plain_requests(remote, whole) if remote else requests_for(whole.to_dict())
        server, request = next(iter(requests.items()), (None, None))
        is_edited, records = targets.constraint != self._targets.constraint, whole_records(after)
        validity = [
            (old.is_usable, new.is_usable and bool(new.valid)) for old, new in zip(self.seen, seen, strict=True)
        ]
        positions = sum(one.positions for one in seen)
        tried = TriedFix(
            name=name,
            label=label,
            scenario=whole,
            request=request,
            server=server,
            held_out=name in fixes() and fixes()[name].fitted and len(set(self._folds)) > 1,
            fields={
                old.name: change(old, new, is_edited and bool(old.options), self.plan.max_error)
                for old, new in zip(before, after, strict=True)
            },
            texts=[one.text for one in seen],
            valid=_valid_share(seen),
            records=records.accuracy if records else None,
            records_interval=records.interval if records else None,
            made_valid=[index for index, pair in enumerate(validity) if pair == (False, True)],
            made_invalid=[index for index, (was, _) in enumerate(validity) if was and not seen[index].is_usable],
            positions=positions,
            cost=positions / max(1, sum(one.positions for one in self.seen)),
            requests=fmean(one.requests for one in seen) or None,
        )
        self._trials[name] = _Trial(tried, after, templates)

    def _columns(self, seen: Sequence[ObservedReply], targets: Targets | None = None) -> list[FieldColumn]:
        own, order = targets or self._targets, self._targets.names
        return [
            FieldColumn(name, self.cases[: len(seen)], seen, own.type_of(name), order[: [*order, name].index(name)])
            for name in field_names(self.plan.table, self._targets, self.seen)
        ]

    def replies(self, places: Sequence[int], fix: str, fields: Sequence[str]) -> dict[int, CaseReply]:
        """The replies to some of the cases, under a fix or, if that is empty, under the scenario itself."""
        trial, found = self._trials.get(fix), {}
        columns = [one for one in (trial.columns if trial else self._columns(list(self.seen))) if one.name in fields]
        for n in places:
            positions = {column.name: column.deciding(n) or 0 for column in columns}
            found[n] = CaseReply(trial.templates[n] if trial else self.plan.scenario, columns[0].seen[n], positions)
        return found

    def report(self) -> Audit:
        """The report so far. Nothing is recommended until the audit is done."""
        stage = len(self.seen), len(self._content_free), len(self._trials), len(self._skipped), self.done
        if not self._reported or self._reported[0] != stage:
            self._reported = stage, self._report()
        return self._reported[1]

    def _report(self) -> Audit:
        tried, replies = [trial.fix for trial in list(self._trials.values())], list(self.seen)  # the work may go on
        cases, columns = self.cases[: len(replies)], self._columns(replies)
        inputs, records = [case.identity for case in cases], whole_records(columns)
        if self.done:
            tried = judged(tried, {name: trial.columns for name, trial in self._trials.items()}, inputs)
        best, best_request = best_of(tried), best_of([fix for fix in tried if fix.request])
        fields = {column.name: self._field_report(column) for column in columns}
        own = sum(seen.positions + seen.inspection_positions for seen in (*replies, *self._content_free))
        return Audit(
            scenario=self.plan.scenario,
            positions=own + sum(fix.positions for fix in tried),
            requests=self._memo.sent if self._endpoint else None,
            valid=_valid_share(replies),
            records=records.accuracy if records else None,
            records_interval=records.interval if records else None,
            max_error=self.plan.max_error,
            fields=fields,
            cases=[
                AuditedCase(
                    row=case.row,
                    input=case.input,
                    inputs=case.inputs if list(case.inputs) != ["input"] else {},
                    text=seen.text,
                    token_ids=list(seen.tokens),
                    valid=seen.valid,
                    error=seen.error,
                    fields={column.name: column.answer(index) for column in columns},
                )
                for index, (case, seen) in enumerate(zip(cases, replies, strict=True))
            ],
            fixes=tried,
            skipped=dict(self._skipped),
            recommended=best.name if best else None,
            recommended_request=best_request.name if best_request else None,
            conclusion=conclusion(tried, inputs) if self.done else "The audit is not finished, so no fix is judged.",
            notes=self.plan.table.notes,
            findings=[*run_findings(columns, self.plan.scenario.max_tokens), *yardstick_findings(fields, tried)],
        )

    def _field_report(self, column: FieldColumn) -> FieldReport:
        blanks = replace(column, cases=self._blank_cases()[: len(self._content_free)], seen=self._content_free)
        wanted = Counter(observed.wanted for observed in column.observed_fields if observed and observed.wanted)
        return FieldReport(
            **dict(column.score(self.plan.max_error)),
            options=column.options,
            confusion=column.confusion(),
            counts=dict(Counter(column.got).most_common(limits.SCORED_OPTIONS)),
            wanted=[Wanted(text=text, share=n / len(column.seen)) for text, n in wanted.most_common(_MOST_WANTED)],
            verdict=verdict(column.distinct, blanks),
            yardstick=self._yardsticks.get(column.name),
        )


def _folds(cases: Sequence[Case]) -> list[int]:
    """A case and its duplicates stay in one fold, or the fit would have seen it.

    The cases are dealt out label by label, so that a table whose labels come in turn does not fill a fold with one.
    """
    places: dict[str, int] = {}
    for case in sorted(cases, key=lambda case: repr(case.expected)):
        places.setdefault(case.identity, len(places))
    return [places[case.identity] % FOLDS for case in cases]


def _valid_share(seen: Sequence[ObservedReply]) -> float | None:
    return None if seen[0].valid is None else fmean(bool(one.valid) for one in seen)
