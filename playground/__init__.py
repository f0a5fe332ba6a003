"""Decoding Playground: run a real language model step by step. Importing it loads neither torch nor gradio."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from playground import algorithms as _algorithms
from playground.analysis.audit.report import DEFAULT_MAX_ERROR as _DEFAULT_MAX_ERROR
from playground.analysis.audit.report import Audit
from playground.analysis.bias.report import BiasReport
from playground.base import files as _files
from playground.base import limits as _limits
from playground.base.errors import InputError
from playground.engine.user_code import register_scorer as _register_scorer
from playground.formats import display as _display
from playground.formats.detection import Detection as _Detection
from playground.formats.endpoint_trace import EndpointTrace as _EndpointTrace
from playground.formats.sampler_registry import Function as _Function
from playground.formats.sampler_registry import register as _register
from playground.formats.scenario import Scenario
from playground.formats.trace import Trace
from playground.interop.requests.reading import read_input as _read_input
from playground.interop.requests.writing import as_request as _as_request
from playground.model.registry import DEFAULT_MODEL as _DEFAULT_MODEL
from playground.model.registry import Models as _Models

if TYPE_CHECKING:
    from playground.analysis.compare.report import CompareReport

__all__ = [
    "Audit",
    "BiasReport",
    "InputError",
    "Scenario",
    "Trace",
    "accepts",
    "audit",
    "compare",
    "detect_watermark",
    "logits_processor",
    "measure_bias",
    "run",
    "sampler",
    "scorer",
]
_Given = Scenario | dict[str, Any] | str


def sampler(function: _Function) -> _Function:
    """Make a function a stage of the chain: NumPy logits in, the same shape out, removed tokens at minus infinity.

    It takes `scores`, `context`, and its settings, each a key of `sampling`. The stage is off while all are at
    their defaults. docs/samplers.md has the rest.
    """
    return _register(function, is_random=True)


def scorer(function: _Function) -> _Function:
    """Make a function a reward for best of N: a prompt and a reply in, a number out, and higher is better.

    A scenario names it: `{"kind": "best_of_n", "score": "its_name"}`.
    """
    return _register_scorer(function)


def run(scenario: Scenario | dict[str, Any] | str, *, endpoint: str | None = None) -> Trace:
    """Decode a scenario, a chat request or a curl command that holds one, and return the record of every step.

    With `endpoint`, the server at that address decodes it. Its key, if any, is in PLAYGROUND_ENDPOINT_KEY.
    """
    from playground import service

    return service.run(_models_at(endpoint), scenario)


def _models_at(endpoint: str | None) -> _Models:
    from playground import service

    return service.ANY_MODEL if endpoint is None else service.add_endpoint(_Models(), endpoint, has_all=True)


def accepts(constraint: dict[str, Any], text: str, model: str = _DEFAULT_MODEL) -> bool:
    """Whether decoding under `constraint` could give `text`, judged by the very masks that it uses."""
    from playground import service

    return service.check(service.ANY_MODEL, constraint, text, model).accepted


def detect_watermark(text: str, scenario: Scenario | dict[str, Any] | str) -> _Detection:
    """Count a text's green tokens, under the scenario's tokenizer, `watermark_key` and `watermark_ratio`.

    The result has `green` of `scored` tokens, their `z`, and `p_value`, the chance of as many in an unmarked text.
    """
    from playground import service

    return service.detect_watermark(service.ANY_MODEL, text, scenario)


def measure_bias(
    scenario: Scenario | dict[str, Any] | str,
    methods: Sequence[str] = (),
    samples: int = _limits.DEFAULT_SAMPLES,
    *,
    group_by: str | None = None,
    budget: int = _limits.DEFAULT_BUDGET,
    corrector: dict[str, Any] | None = None,
    end_token: bool = True,
) -> BiasReport:
    """Each reply's probability under masking and under the model's own distribution, given validity.

    `methods` names corrections to draw `samples` from: rejection, asap, cars, smc, shim or lookahead. `group_by`
    is a JSON field or a /regex/. `budget` bounds the prefixes searched. `corrector` is the content of a file from
    `decoding-playground train`; without one, shim uses the scenario's or trains its own. With `end_token` false,
    a reply counts once its text is complete, however unlikely the model was to stop there.
    """
    from playground import service

    fields = {"scenario": scenario, "methods": methods, "samples": samples, "group_by": group_by, "budget": budget}
    return service.measure_bias(service.ANY_MODEL, {**fields, "corrector": corrector, "end_token": end_token})


def audit(
    scenario: Scenario | dict[str, Any] | str,
    cases: Iterable[Mapping[str, Any] | str] | str | os.PathLike[str],
    fixes: Sequence[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    replies: str | None = None,
    variants: Mapping[str, Scenario | dict[str, Any] | str] | None = None,
    max_error: float = _DEFAULT_MAX_ERROR,
    endpoint: str | None = None,
) -> Audit:
    """Run a scenario on many inputs, say which field goes wrong and why, and try fixes on the same cases.

    Each case is a dict: a value for each placeholder of the prompt, such as `input`, and optionally the expected value
    under each field's path. `cases` may also be a DataFrame or a file's path. `columns` maps a placeholder or a field
    to the column that holds it. `replies` names a column of logged replies, which are scored with no model.

    `fixes` names those to try in place of the usual ones, and `variants` are your own scenarios to try beside them.
    `max_error` is the error rate that you allow among the answers that you trust. `endpoint` is as in `run`.
    """
    from playground import service
    from playground.views.terminal.progress import in_a_notebook, showing_progress

    table = _files.read_bytes(os.fspath(cases)) if isinstance(cases, str | os.PathLike) else cases
    options = {"fixes": fixes, "columns": columns, "replies": replies, "variants": variants, "max_error": max_error}
    plan = service.read_audit(models := _models_at(endpoint), scenario, table, service.AuditOptions.read(options))
    if plan.requests_note:
        print(plan.requests_note, file=sys.stderr)
    with showing_progress() as show:
        return service.finish_audit(service.start_audit(models, plan), show if in_a_notebook() else None)


def compare(
    variants: Iterable[_Given] | Mapping[str, _Given] | _Given,
    seeds: int = 12,
    *,
    questions: Iterable[Mapping[str, Any]] | str | os.PathLike[str] | None = None,
    answer: str = "",
    sweep: Mapping[str, Iterable[float]] | None = None,
    passage: str | None = None,
    endpoint: str | None = None,
) -> "CompareReport":
    """Run up to four scenarios or requests over many seeds, and count validity, variety, repetition and cost.

    `variants` is a list, or a dict by name. `questions` fill `{input}` in each prompt and have expected answers: lines
    of `input => answer`, rows, a DataFrame or a file's path. `answer` is the JSON field or the `/regex/` that holds
    a reply's answer. `sweep`, such as `{"temperature": [0, 1, 2]}`, runs one variant at each value of a setting.
    `passage` is a person's text, whose surprisal is set beside the variants'. `endpoint` is as in `run`.
    """
    from playground import service
    from playground.views.terminal.progress import in_a_notebook, showing_progress

    options = {"seeds": seeds, "questions": questions, "answer": answer, "sweep": sweep, "passage": passage}
    with showing_progress() as show:
        return service.compare(_models_at(endpoint), variants, options, show if in_a_notebook() else None)


def logits_processor(scenario: Scenario | dict[str, Any] | str, model: Any, tokenizer: Any) -> Any:
    """The scenario's mask, chain, lookahead and corrector, for `model.generate(..., logits_processor=...)`.

    The prompts are those that `generate` is given, padded on the left. docs/audit.md has an example.
    """
    from playground import service
    from playground.interop.logits_processor import ProcessorList, ScenarioProcessor

    return ProcessorList([ScenarioProcessor(Scenario.read(scenario), model, tokenizer, service.ANY_MODEL)])


def _recompute(trace: Trace, step: int, after: str | None) -> Any:
    from playground import service

    return service.distribution(service.ANY_MODEL, trace, step, after)


def _notebook_views() -> _display.NotebookViews:
    from playground.views import notebook

    return notebook


# The formats may not import the layers above them, so their methods that need those are connected here.
Scenario.read_request = lambda given: _read_input(given, _Models()).fields
Scenario.write_request = _as_request
Trace.of_an_endpoint = _EndpointTrace
Trace.recompute = _recompute
_display.Displayable.load_views = _notebook_views
_algorithms.load_all()
