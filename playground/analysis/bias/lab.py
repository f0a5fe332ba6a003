"""One measurement of bias: search the valid replies, estimate what is left, then run the corrections."""

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Annotated

from pydantic import StrictBool

from playground.algorithms.corrections.common.masked_model import MaskedModel
from playground.algorithms.corrections.common.registry import MethodName, corrections
from playground.algorithms.corrections.shim.corrector import Corrector
from playground.analysis.bias.by_field import measure_closed_fields, sway
from playground.analysis.bias.corrected import CorrectedShares, remedies_of
from playground.analysis.bias.deciding_position import explain_choice
from playground.analysis.bias.estimate import importance_sample
from playground.analysis.bias.probes import as_probes
from playground.analysis.bias.race import Runner
from playground.analysis.bias.report import BiasReport, ClosedField, Deciding, Outcome, Sway
from playground.analysis.bias.search import Search
from playground.analysis.bias.truth import Truth, divergences
from playground.analysis.cases.targets import Targets
from playground.base import limits
from playground.base.errors import InputError
from playground.base.validation import Format, between, text_up_to
from playground.constraints.closed_fields import REPLY
from playground.constraints.grouping import UNGROUPED, Grouping
from playground.engine.decoder import Decoder
from playground.formats.scenario import Scenario
from playground.model.interface import Model

PROBES = 256
_AT_A_FIELD = 4  # the second search, from a field behind other choices, is this many times smaller


class Measurement(Format):
    scenario: Scenario
    methods: tuple[MethodName, ...] = ()
    samples: Annotated[int, between(1, limits.BIAS_SAMPLES, whole=True)] = limits.DEFAULT_SAMPLES
    budget: Annotated[int, between(1, limits.BIAS_BUDGET, whole=True)] = limits.DEFAULT_BUDGET
    group_by: Annotated[str, text_up_to(1000)] | None = None
    corrector: Corrector | None = None
    end_token: StrictBool = True


class Lab:
    def __init__(self, measurement: Measurement, model: Model) -> None:
        self.measurement, self.model = measurement, model
        self.search = Search(self._masked_model(), measurement.budget)
        self.grouping = (
            Grouping(measurement.group_by, self.search.masked_model.language) if measurement.group_by else None
        )
        own = measurement.scenario.corrector
        self.corrector = measurement.corrector or (own if isinstance(own, Corrector) else None)
        if self.corrector:
            self.corrector.check_fits(self.search.masked_model.decoder)
        self.truth: Truth | None = None
        self._corrected = CorrectedShares(self._decoder()) if remedies_of(measurement.scenario) else None
        self.deciding: Deciding | None = None
        self.deciding_search = self.search
        self._fields: list[ClosedField] = []
        self._sway: Sway | None = None
        self._other_positions = 0
        self.runners: dict[str, Runner] = {}
        self.progress = "Starting"

    def _masked_model(self, onward: Sequence[int] = ()) -> MaskedModel:
        return MaskedModel(self._decoder(onward), self.measurement.end_token)

    def _decoder(self, onward: Sequence[int] = ()) -> Decoder:
        scenario = self.measurement.scenario
        return Decoder(scenario.replace(path=(*scenario.path, *onward)), self.model)

    def run(self) -> Iterator[None]:
        """Yields after each model call. `report` works once `truth` is set."""
        truth = yield from self._truth(self.search, PROBES)
        if truth.exact and not truth.valid_mass:
            raise InputError(
                "The model has no way to a valid reply from here: it lacks a token that the constraint needs, the "
                "context window ends first, or the probability is too small for a number to hold.",
                field="constraint",
            )
        yield from self._explain(truth)
        if self._corrected:
            own = yield from self._truth(Search(self._corrected.masked_model, self.measurement.budget), PROBES)
            yield from self._corrected.compare(own, truth)
        self.truth = truth
        yield None
        if self.measurement.methods:
            yield from self._race()

    def _truth(self, search: Search, probes: int) -> Generator[None, None, Truth]:
        for _ in search.run():
            self.progress = f"Searching: {len(search.prefixes):,} of at most {search.budget:,} prefixes"
            yield None
        truth = Truth(search, [])
        if truth.exact or truth.is_tight():
            return truth
        self.progress = "The bounds are wide, so sampling what is left"
        return Truth(search, as_probes(search, (yield from importance_sample(search, probes))))

    def _explain(self, truth: Truth) -> Iterator[None]:
        """The closed fields, and the deciding token: of the field that is grouped by, if there is one."""
        self.progress, masked_model = "Weighing the closed fields", self._masked_model()
        found = yield from measure_closed_fields(masked_model)
        self._fields, self._other_positions = [field for field, _ in found], masked_model.positions
        deciding = explain_choice(truth)
        if self._corrected:
            for index, (field, option_tree) in enumerate(found):
                self._fields[index] = self._corrected.of_field(field, option_tree)
                yield None
        chosen = next((field for field in self._fields if field.field == self.measurement.group_by), None)
        if chosen and (not deciding or len(deciding.path) < len(chosen.path)):
            self.deciding_search = Search(self._masked_model(chosen.path), max(1, self.search.budget // _AT_A_FIELD))
            truth = yield from self._truth(self.deciding_search, PROBES // _AT_A_FIELD)
            deciding = (own := explain_choice(truth)) and own.replace(path=chosen.path + own.path)
            self._other_positions += self.deciding_search.masked_model.positions
        if deciding:
            inside = [entry for entry in found if len(entry[0].path) <= len(deciding.path)]
            self.deciding, self._sway = deciding, sway(truth, deciding, inside[-1] if inside else None)

    def closed_names(self) -> list[str]:
        """The fields that replies can be grouped by."""
        listed = Targets(self.measurement.scenario.constraint).closed_names
        return [name for name in dict.fromkeys([*listed, *(field.field for field in self._fields)]) if name != REPLY]

    def _options(self) -> list[str]:
        """Of the field that is grouped by."""
        name, constraint = self.measurement.group_by or "", self.measurement.scenario.constraint
        met = [option.text for field in self._fields if field.field == name for option in field.options]
        return met or (Targets(constraint).options(name) if name in self.closed_names() else [])

    def _race(self) -> Iterator[None]:
        baseline = [name for name, method in corrections().items() if method.baseline]
        runners = {}
        for name in (*baseline, *self.measurement.methods):
            method = corrections()[name]
            if method.trainer and not self.corrector:
                trainer = method.trainer(self.measurement.scenario, self.model, self.measurement.end_token)
                for _ in trainer.run():
                    self.progress = f"{method.label}: {trainer.progress}"
                    yield None
                self.corrector = trainer.corrector
                self._other_positions += trainer.corrector.trained.positions
            runners[name] = Runner(method, self._masked_model(), self.measurement.samples, self.corrector)
        self.runners = runners

        while running := [runner for runner in self.runners.values() if not runner.done]:
            self.progress = f"Sampling: {len(self.runners) - len(running)} of {len(self.runners)} methods done"
            min(running, key=lambda runner: runner.masked_model.positions).step()  # all advance at the same cost
            yield None

    def report(self) -> BiasReport:
        truth, search = self.truth, self.search
        assert truth
        met = [leaf for runner in self.runners.values() for leaf in runner.leaves()]
        met += self._corrected.leading if self._corrected else []
        outcomes = truth.outcomes(met=met)
        groups: list[Outcome] = []
        if self.grouping:
            self.grouping.learn(outcome.text for outcome in outcomes)
            groups = truth.outcomes(self.grouping, met)
            if groups and all(group.text in UNGROUPED for group in groups):
                raise InputError(
                    f"No reply can be grouped by {self.measurement.group_by!r}: {groups[0].text[1:-1]}.", "group_by"
                )
            groups = truth.outcomes(self.grouping, met, self._options()[: limits.SCORED_OPTIONS])
        if self._corrected:
            outcomes = self._corrected.added_to(outcomes)
            groups = self._corrected.added_to(groups, self.grouping) if self.grouping else []
        name_of = self.grouping or str
        true = {outcome.text: outcome.probability["true"] for outcome in groups or outcomes}
        masked = {o.text: o.probability["masked"] / (1 - truth.dead_end_mass or 1) for o in groups or outcomes}
        kl, total_variation = divergences(masked, true)
        return BiasReport(
            scenario=self.measurement.scenario,
            exact=truth.exact,
            precision=truth.precision,
            outcomes=self._with_methods(outcomes, str),
            group_by=self.measurement.group_by,
            groups=self._with_methods(groups, name_of),
            valid_mass=truth.valid_mass,
            valid_mass_bounds=(truth.found, min(1.0, truth.found + float(truth.unexplored[0]))),
            dead_end_mass=truth.dead_end_mass,
            kl=kl,
            total_variation=total_variation,
            prefixes=len(search.prefixes),
            probes=len(truth.probes),
            effective_probes=truth.effective_probes,
            deciding=self.deciding,
            methods={name: runner.result(name_of, true) for name, runner in self.runners.items()},
            notes=self._notes(truth, sum(masked.values())),
            fields=self._fields,
            sway=self._sway,
            corrected=self._corrected.result(groups or outcomes) if self._corrected else None,
            end_token=self.measurement.end_token,
            positions=search.masked_model.positions
            + self._other_positions
            + (self._corrected.positions if self._corrected else 0)
            + sum(r.masked_model.positions for r in self.runners.values()),
        )

    def _with_methods(self, outcomes: list[Outcome], name_of: Callable[[str], str]) -> list[Outcome]:
        shares = {
            name: runner.frequencies(name_of) for name, runner in self.runners.items() if not runner.method.baseline
        }
        return [
            o.replace(probability=o.probability | {m: s.get(o.text, 0.0) for m, s in shares.items()}) for o in outcomes
        ]

    def _notes(self, truth: Truth, listed_mass: float) -> list[str]:
        notes = []
        if truth.is_rough():
            notes.append(
                f"The estimate is rough: its {len(truth.probes)} sampled replies weigh as much as only "
                f"{truth.effective_probes:.1f} equal ones. Measure from a later token for a sharper answer."
            )
        if cut := sum(probe.cut_off for probe in truth.probes):
            longest = self.search.masked_model.longest
            notes.append(f"{cut} sampled replies had not ended after {longest} tokens, and are left out.")
        if self.search.masked_model.language.compiled.partial:
            notes.append(
                "Here a reply counts as valid if the mask allows it: what is checked afterwards is not applied."
            )
        if listed_mass < 0.9 and not self.grouping:
            notes.append(
                "Most replies are too rare to list, so KL and total variation understate the bias. "
                "Group the replies by a field or a regex."
            )
        return notes
