"""Record what the other tabs show, and what the lessons say."""

import json
from collections.abc import Mapping
from typing import Any, get_args

from playground.algorithms.corrections.common.registry import corrections, method_names
from playground.algorithms.strategies.sample import Sample
from playground.analysis.audit.report import Audit
from playground.analysis.audit.summaries import Show
from playground.analysis.compare.metrics import METRICS
from playground.base import limits
from playground.formats.sampler_registry import SAMPLERS
from playground.formats.scenario import Scenario
from playground.server.explore.view import View
from playground.teaching.course.record_explore import without_sampling
from playground.teaching.course.recorder import Recorder
from playground.teaching.lessons.catalogue import Listed
from playground.teaching.lessons.events import answer_key


def record_lesson(recorder: Recorder, listed: Listed) -> None:
    for card in range(len(listed.lesson.cards)):
        recorder.record("lesson_card", {"lesson": listed.id, "card": card})
    recorder.part.add("lesson_answer", {"lesson": listed.id}, answer_key(recorder.models, listed))


def record_sidebar(recorder: Recorder, scenario: Scenario) -> None:
    fields = scenario.to_dict()
    prompt = {key: fields[key] for key in ("model", "prompt", "chat", "history", "chat_template_kwargs")}
    recorder.record("prompt_tokens", prompt | {"token_healing": scenario.token_healing and not scenario.prefill})
    if constraint := fields["constraint"] or fields.get("constraint_off"):
        recorder.record("validate", constraint)


def record_lab(recorder: Recorder, reply: View, position: int, in_full: bool) -> None:
    """The measurement from a position. In full, also the race, the remedies and the trap finder."""
    scenario, strategy = reply.scenario, reply.scenario.strategy
    length = position if strategy.stepwise else len(scenario.path) + (position if strategy.rounds_are_tokens else 0)
    if strategy.corrects_mask:
        length = recorder.ask("paint", {"view": reply.to_dict()}).round_starts[position]
    path = reply.tokens[: max(0, min(length, len(reply.tokens) - (not reply.open_end)))]
    measurement = {
        "scenario": scenario.replace(path=path).to_dict(),
        "budget": limits.DEFAULT_BUDGET,
        "end_token": True,
    }
    if not recorder.record_job("measure", {"measurement": measurement}, has_width=True) or not in_full:
        return
    race = measurement | {"methods": method_names(), "samples": limits.DEFAULT_SAMPLES}
    recorder.record_job("race", {"measurement": race}, [{"watch": name} for name in corrections()])
    for remedy in ("try_fixes", "try_beam"):
        recorder.record_job(remedy, {"measurement": measurement})
    recorder.record_job("scan", {"view": without_sampling(reply)})


def record_audit(recorder: Recorder, scenario: Scenario, cases: str, options: str) -> None:
    """`options` are in JSON."""
    data = {"scenario": scenario.to_dict(), "cases": cases} | ({"options": own} if (own := json.loads(options)) else {})
    recorder.record("cases", data)
    if not (job := recorder.record_job("audit", data, [{"show": "all"}])):
        return
    report = Audit.read(json.loads(recorder.ask("export_audit", job | {"what": "json", "finished": True}).text))
    for field in ("", *report.fields):
        for fix in ("", *(one.name for one in report.fixes)):
            for show in get_args(Show):
                look = {"field": field, "fix": fix, "show": show}
                recorder.part.add("audit", data | look, recorder.ask("audit", job | look))


def record_comparison(recorder: Recorder, ready: Mapping[str, Any], typed: Mapping[str, Any], sweeps: bool) -> None:
    """`typed` are the values that the tab's controls start with."""
    questions = {"questions": ready.get("questions", ""), "answer": ready.get("answer", "")}
    experiment = {"variants": ready["variants"], "seeds": int(typed["seeds"]), **questions}
    recorder.record("differences", {"variants": ready["variants"]})
    if questions["questions"]:
        recorder.record("differences", {"variants": ready["variants"], **questions})
        recorder.record("questions", {"variants": ready["variants"], **questions})
    recorder.record_job("compare", {"experiment": experiment})
    if sweeps:
        values = [float(value) for value in typed["sweep-values"].split(",")]
        swept = experiment | {"variants": ready["variants"][:1]}
        swept["sweep"] = {"setting": typed["sweep-setting"], "values": values}
        recorder.record_job("compare", {"experiment": swept}, [{"metric": metric} for metric in METRICS])


def record_surprisal(recorder: Recorder, typed: Mapping[str, Any]) -> None:
    scenario = {"model": recorder.models.default, "prompt": ""}
    recorder.record_job("surprisal", {"scenario": scenario, "opening": typed["opening"], "passage": typed["passage"]})


def default_pair(scenario: Scenario) -> list[Scenario]:
    """The variants that Compare starts with. `defaultPair` in assets/js/state/compare.js has the same rule."""
    uses_temperature = scenario.strategy.uses(SAMPLERS["temperature"])
    sampling = scenario.sampling.replace(temperature=float(uses_temperature and not scenario.sampling.temperature))
    other = scenario.replace(sampling=sampling, strategy=scenario.strategy if uses_temperature else Sample())
    return [scenario, other]
