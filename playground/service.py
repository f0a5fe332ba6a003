"""The public operations, over a chosen set of models. Python, the command and the routes all call these."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

from pydantic import Field, StrictBool

from playground.algorithms.corrections.shim.corrector import Corrector
from playground.algorithms.corrections.shim.training import Trainer, Training
from playground.analysis.audit.auditor import Auditor, Plan
from playground.analysis.audit.endpoint_jobs import requests_note
from playground.analysis.audit.findings import setup_notes
from playground.analysis.audit.report import DEFAULT_MAX_ERROR, Audit
from playground.analysis.bias.lab import Lab, Measurement
from playground.analysis.bias.report import BiasReport
from playground.analysis.cases.columns import Choice
from playground.analysis.cases.prompts import as_template, placeholders_of
from playground.analysis.cases.reading import read_cases
from playground.analysis.cases.targets import Targets
from playground.analysis.compare.arguments import named_variants, questions_from, read_sweep
from playground.analysis.compare.experiment import Comparison, Experiment
from playground.analysis.compare.report import PASSAGE, CompareReport
from playground.analysis.compare.surprisal import as_reply
from playground.analysis.compare.wording import Wording
from playground.analysis.fixes.registry import FixName, default_fixes, fixes
from playground.base import limits
from playground.base.cancellation import current_caller
from playground.base.errors import BusyError, InputError
from playground.base.validation import Format, Text, between, brief, text_up_to
from playground.constraints.compiled import Compiled
from playground.constraints.language import Verdict, language_of
from playground.constraints.masks import masks_for
from playground.constraints.source import Constraint
from playground.engine.detection import detection
from playground.engine.ineffective import ineffective_settings
from playground.engine.recording import distributions
from playground.engine.recording.recorder import run_scenario
from playground.engine.run import Run
from playground.formats.detection import Detection
from playground.formats.endpoint_trace import EndpointTrace
from playground.formats.scenario import Scenario
from playground.formats.trace import Trace
from playground.interop.endpoint.decoding import Decoding
from playground.interop.endpoint.marking import explained
from playground.interop.endpoint.probe import EndpointModel, client_at, model_at, model_names
from playground.interop.requests.reading import ParsedRequest, read_input
from playground.model.gpu_lease import long_work
from playground.model.interface import Model
from playground.model.registry import AT_ENDPOINT, Endpoint, Models

ANY_MODEL = Models()


def add_endpoint(models: Models, address: str, has_all: bool) -> Models:
    """With `has_all`, every model is the server's."""
    models.endpoint = Endpoint(address, model_names(client_at(address)), has_all)
    return models


def endpoint_model(models: Models, scenario: Scenario) -> EndpointModel | None:
    """None if the scenario's model is local."""
    if not models.is_at_endpoint(scenario.model):
        return None
    name, endpoint = scenario.model.removeprefix(AT_ENDPOINT), models.endpoint
    if not endpoint or not (endpoint.has_all or name in endpoint.names):
        cure = "Choose another model" if models.listed else "Give its address with --endpoint, or endpoint="
        raise InputError(f"{brief(name)} is a model of a server that is not connected here. {cure}.", "model")
    if scenario.constraint:
        language_of(scenario.constraint)
    return model_at(client_at(endpoint.address), name)


def model_for(models: Models, scenario: Scenario) -> Model:
    if scenario.constraint:
        language_of(scenario.constraint)  # report a bad grammar before waiting for a model
    return models.model(scenario.model)


def models_for(models: Models, scenario: Scenario) -> list[Model]:
    """The scenario's model, then any that its strategy or its samplers need."""
    if scenario.constraint:
        language_of(scenario.constraint)  # report a bad grammar before waiting for a model
    return list(models.load_all(scenario.model_names()))


def read(models: Models, given: Any) -> tuple[Scenario, list[str]]:
    """A scenario, or a request with what was ignored or changed in it. As in vLLM, the template gets its tools."""
    parsed = given if isinstance(given, ParsedRequest) else read_input(given, models)
    scenario, notes = Scenario.read(parsed.fields), list(parsed.notes)
    if models.is_at_endpoint(scenario.model):
        return _checked_afterwards(scenario), notes
    if not parsed.tools:
        return scenario, notes
    if not scenario.chat or "tools" not in models.vocabulary(scenario.model).chat_template:
        unseen = "This model's template does not show it any tools: say in the prompt what it should know of them."
        return scenario, [*notes, unseen]
    template_kwargs = {"tools": list(parsed.tools), **scenario.chat_template_kwargs}
    return Scenario.read({**dict(scenario), "chat_template_kwargs": template_kwargs}), notes


def _checked_afterwards(scenario: Scenario) -> Scenario:
    """A server may take a schema that our mask cannot wholly enforce."""
    try:
        if scenario.constraint:
            language_of(scenario.constraint)
    except InputError as error:
        if scenario.constraint and error.remedy:
            return scenario.replace(constraint=scenario.constraint.replace(check_afterwards=True))
    return scenario


def run(models: Models, given: Any) -> Trace:
    scenario, notes = read(models, given)
    if remote := endpoint_model(models, scenario):
        trace: Trace = explained(scenario, Decoding(remote, scenario).reply())
    else:
        with long_work():
            trace = run_scenario(scenario, *models_for(models, scenario))
    return trace.replace(notes=list(dict.fromkeys(notes + trace.notes)))


def distribution(models: Models, trace: Trace, step: Any, after: Any) -> distributions.Distribution:
    if isinstance(trace, EndpointTrace):
        raise InputError(
            "A server reports only its top tokens, so its trace has no whole distribution. "
            "Those tokens are in trace.steps[step].candidates."
        )
    index = trace.index_of(step)
    distributions.check_stage(trace.recorded_positions()[index], after)
    decoder = Run.of(trace.scenario, *models_for(models, trace.scenario)).decoder
    return distributions.distribution(decoder, trace, index, after)


def validate_constraint(constraint: Any) -> Compiled:
    return language_of(Constraint.read(constraint)).compiled


class Question(Format):
    constraint: Constraint
    text: Text
    model: Annotated[str, text_up_to(1000)]


@dataclass(frozen=True)
class Answer:
    accepted: bool  # by the model's masks
    verdict: Verdict  # of the language itself
    spellable: bool  # in the model's tokens
    valid: bool | None = None  # by jsonschema, for a schema
    objection: str | None = None


def check(models: Models, constraint: Any, text: Any, model: Any) -> Answer:
    question = Question(constraint=constraint, text=text, model=model)
    language = language_of(question.constraint)
    verdict = language.check(data := question.text.encode())
    if models.is_at_endpoint(question.model):  # its tokens are not known
        answer = Answer(verdict.accepted, verdict, spellable=True)
    else:
        vocabulary = models.vocabulary(question.model)
        tokens = vocabulary.encode_if_possible(data)
        accepted = tokens is not None and masks_for(question.constraint, vocabulary).accepts(tokens)
        answer = Answer(accepted, verdict, tokens is not None)
    if not (review := language.judged(data)) or (review.unchecked and not review.objection):
        return answer
    return replace(answer, valid=not review.objection, objection=review.objection)


class MarkedText(Format):
    text: Text


def detect_watermark(models: Models, text: Any, given: Any) -> Detection:
    """It needs no weights."""
    if isinstance(given, dict) and given.keys() <= Scenario.model_fields.keys():
        given = {"prompt": "", **given}  # it is not used
    scenario, data = read(models, given)[0], MarkedText(text=text).text.encode()
    found = detection(scenario.sampling, models.vocabulary(scenario.model), data, when_off=True)
    assert found
    return found


def measure_bias(models: Models, fields: dict[str, Any], progress: Callable[[str], None] | None = None) -> BiasReport:
    scenario, notes = read(models, fields["scenario"])
    measurement = Measurement.read(fields | {"scenario": scenario})
    lab = Lab(measurement, model_for(models, measurement.scenario))
    with long_work():
        for _ in lab.run():
            current_caller().check()  # sampling can go on for long without asking the model
            if progress:
                progress(lab.progress)
    report = lab.report()
    return report.replace(notes=notes + report.notes)


Name = Annotated[str, text_up_to(1000)]


class AuditOptions(Format):
    fixes: tuple[FixName, ...] | None = None
    columns: dict[Name, Name] | None = None
    replies: Name | None = None
    variants: dict[Name, Any] | None = Field(default=None, max_length=limits.AUDITED_VARIANTS)
    max_error: Annotated[float, between(0.001, 0.5)] = DEFAULT_MAX_ERROR
    replaces_prompt: StrictBool = False  # as a lesson's cases do, where the prompt has no placeholder


def read_audit(
    models: Models, given: Any, cases: Any, options: AuditOptions, most: int = limits.AUDIT_CASES, on_page: bool = False
) -> Plan:
    """It needs no weights."""
    scenario, notes = read(models, given)
    if scenario.constraint:
        language_of(scenario.constraint)
    variants = {}
    for name, variant in (options.variants or {}).items():
        with _naming_the_variant(name):
            if not name or name in fixes():
                raise InputError("It needs a name that no fix has.")
            variants[name] = read(models, variant)[0]
    choice = Choice(options.columns or {}, options.replies or "", is_remembered=on_page)
    table = read_cases(cases, Targets(scenario.constraint), most, placeholders_of(scenario, *variants.values()), choice)
    if table.cases[0].reply is None:
        notes += ineffective_settings(scenario)
    elif (options.fixes or variants) and not on_page:
        raise InputError("Logged replies are scored with no model, so no fix or variant can be tried on them.")
    template = as_template(scenario, table.cases, options.replaces_prompt)
    for name, variant in variants.items():
        with _naming_the_variant(name):
            variants[name] = as_template(variant, table.cases)
    notes = list(dict.fromkeys([*table.notes, *setup_notes(scenario, table.cases), *notes]))
    wanted, requests = default_fixes() if options.fixes is None else options.fixes, ""
    if models.is_at_endpoint(scenario.model) and table.cases[0].reply is None:
        chosen = [fixes()[name] for name in wanted]
        requests = requests_note(table, Targets(scenario.constraint), chosen, len(variants))
    return Plan(template, replace(table, notes=notes), wanted, variants, options.max_error, requests_note=requests)


@contextmanager
def _naming_the_variant(name: str) -> Iterator[None]:
    try:
        yield
    except BusyError:
        raise
    except InputError as error:
        raise InputError(f"The variant {brief(name)} cannot be used. {error}") from None


def start_audit(models: Models, plan: Plan) -> Auditor:
    """Nothing has run yet."""
    return Auditor(plan, partial(models_for, models), partial(endpoint_model, models))


def finish_audit(auditor: Auditor, progress: Callable[[str], None] | None = None) -> Audit:
    with long_work():
        for _ in auditor.run():
            if progress:
                progress(auditor.progress)
    return auditor.report()


def audit(
    models: Models,
    given: Any,
    cases: Any,
    options: dict[str, Any],
    most: int = limits.AUDIT_CASES,
    progress: Callable[[str], None] | None = None,
) -> Audit:
    plan = read_audit(models, given, cases, AuditOptions.read(options), most)
    return finish_audit(start_audit(models, plan), progress)


class _Passage(Format):
    passage: Text


def compare(
    models: Models, variants: Any, options: dict[str, Any], progress: Callable[[str], None] | None = None
) -> CompareReport:
    """`options` are the keywords of `playground.compare`."""
    scenarios, notes = {}, []
    for name, variant in named_variants(variants).items():
        with _naming_the_variant(name):
            scenarios[name], own = read(models, variant)
            if constraint := scenarios[name].constraint:
                language_of(constraint)
        notes += [f"{name}: {note}" for note in own]
    sweep = read_sweep(options.get("sweep"), len(scenarios))
    own_fields = {key: options[key] for key in ("seeds", "answer") if key in options}
    experiment = Experiment.read(own_fields | {"variants": [*scenarios.values()], "sweep": sweep})
    comparison = Comparison(
        experiment,
        partial(models_for, models),
        partial(endpoint_model, models),
        questions_from(options.get("questions")),
        Wording.for_python([brief(name) for name in scenarios]),
    )
    with long_work():
        passage = _scored_passage(models, comparison, scenarios, options.get("passage"))
        for _ in comparison.run():
            if progress:
                progress(comparison.progress)
    return CompareReport.of(comparison, list(scenarios), notes, passage)


def _scored_passage(models: Models, comparison: Comparison, variants: dict[str, Scenario], given: Any) -> Trace | None:
    if given is None:
        return None
    passage, first = _Passage(passage=given).passage, next(iter(variants.values()))
    if comparison.experiment.sweep or comparison.questions.cases:
        raise InputError("A passage goes on from one prompt, so it cannot be used with a sweep or with questions.")
    if any(models.is_at_endpoint(variant.model) for variant in variants.values()):
        raise InputError("A server cannot score a passage. That needs a local model.", "passage")
    if PASSAGE in variants:
        raise InputError(f"With a passage, no variant can be called {PASSAGE!r}.", "variants")
    return as_reply(first, passage, model_for(models, first))


def train(models: Models, fields: dict[str, Any], progress: Callable[[str], None]) -> Corrector:
    training = Training.read(fields | {"scenario": read(models, fields["scenario"])[0]})
    trainer = Trainer(training, model_for(models, training.scenario))
    for _ in trainer.run():
        progress(trainer.progress)
    assert trainer.corrector
    return trainer.corrector
