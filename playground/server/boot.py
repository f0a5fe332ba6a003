"""What the page's scripts are told once, at the start. `Boot` in assets/js/types.js has the same shape."""

from collections.abc import Sequence
from typing import Any

from playground.algorithms.corrections.common.registry import method_names
from playground.algorithms.presets import ENGINES, TASKS
from playground.analysis.audit.report import DEFAULT_MAX_ERROR
from playground.analysis.compare.experiment import sweepable
from playground.analysis.fixes.registry import default_fixes
from playground.base import limits
from playground.base.resources import comparisons, examples, tour
from playground.formats.sampler_registry import SAMPLERS, Sampler
from playground.formats.scenario import TEMPLATE_MARK, Scenario
from playground.formats.settings import Setting
from playground.formats.strategy import Strategy, strategies
from playground.interop.requests.used_fields import used_fields
from playground.model.registry import FAMILIES

# The controls outside the scenario, by id. A link names those that differ from these, so an id is kept for good.
_INPUTS = {
    "guess": False,
    "follow": "",
    "try-text": "",
    "marked-text": "",
    "bias-query": "",
    "lesson-answer": "",
    "questions": "",
    "answer": "",
    "seeds": "12",
    "sweep-setting": "temperature",
    "sweep-values": "0, 0.5, 1, 1.5",
    "sweep-metric": "repetition",
    "opening": "Call me Ishmael. Some years ago, never mind how long precisely,",
    "passage": "having little or no money in my purse, and nothing particular to interest me on shore, "
    "I thought I would sail about a little and see the watery part of the world.",
    "budget": str(limits.DEFAULT_BUDGET),
    "race-samples": str(limits.DEFAULT_SAMPLES),
    "end-token": "counted",
    "cases": "",
    "audit-columns": "",  # JSON
    "audit-replies": "",
    "audit-try": ",".join(default_fixes()),
    "audit-variants": "",  # JSON
    "max-error": str(DEFAULT_MAX_ERROR),
    "audit-of": "",
    "audit-fix": "",
    "audit-show": "all",
    "audit-filter": "",
    "watch": "asap",
    "variant": "mlp",
    "labels": "kept_mass",
    "train-from": "here",
    "train-samples": str(limits.TRAINING_SAMPLES),
    "train-prompts": "",
}


def boot_data(models: Sequence[str], lesson_outlines: Sequence[dict[str, Any]]) -> dict[str, Any]:
    def filled_in(fields: dict[str, Any]) -> dict[str, Any]:
        """With its defaults, and on this server's first model if it does not offer the one named."""
        return Scenario.read(fields).with_models(lambda name: name if name in models else models[0]).to_dict()

    return {
        "blank": filled_in({"prompt": ""}),
        "inputs": _INPUTS,
        "examples": {name: {**one, "scenario": filled_in(one["scenario"])} for name, one in examples().items()},
        "comparisons": {
            name: {**one, "variants": list(map(filled_in, one["variants"]))} for name, one in comparisons().items()
        },
        "lessons": list(lesson_outlines),
        "tour": [{**step, "scenario": filled_in(step["scenario"])} for step in tour()],
        "families": [[name for name in family if name in models] for family in FAMILIES],
        "presets": {
            "engines": {name: f"{one.about_rules} {one.about_defaults}" for name, one in ENGINES.items()},
            "orders": {name: one.about_rules for name, one in ENGINES.items()},
            "tasks": {name: reason for name, (_, reason) in TASKS.items()},
        },
        "stages": {name: _stage_specs(stage, models) for name, stage in SAMPLERS.items()},
        "strategies": {kind: _strategy_spec(strategy, models) for kind, strategy in strategies().items()},
        "sweeps": {key: _sweep(one) for settings in sweepable().values() for key, one in settings.items()},
        "methods": method_names(),
        "limits": {
            "branches": limits.BRANCHES,
            "expansions": limits.TREE_EXPANSIONS,
            "file": limits.FILE_BYTES,
            "variants": limits.VARIANTS,
            "auditedVariants": limits.AUDITED_VARIANTS,
            "tokens": limits.MAX_TOKENS,
            "free": limits.FREE_TOKENS,
            "generous": limits.GENEROUS_TOKENS,
            "turns": limits.TURNS,
        },
        "usedFields": used_fields(Scenario.model_fields),
        "templateMark": TEMPLATE_MARK,
    }


def _setting_spec(setting: Setting, is_switch: bool = False) -> dict[str, Any]:
    words = {setting.default: "off"} if setting.slider and (is_switch or setting.default is None) else {}
    return {
        "kind": setting.kind,
        "default": setting.default,
        "start": setting.start,
        "whole": setting.bounds.get("whole", False),
        "switches": is_switch,
        "words": list({**words, **(setting.slider.words if setting.slider else {})}.items()),
    }


def _stage_specs(stage: Sampler, models: Sequence[str]) -> dict[str, Any]:
    return {
        key: _setting_spec(one, key in (stage.switches or stage.settings))
        | ({"start": models[0]} if one.kind == "model" and one.start not in models else {})
        for key, one in stage.settings.items()
    }


def _strategy_spec(strategy: type[Strategy], models: Sequence[str]) -> dict[str, Any]:
    first_model = {"default": models[0], "start": models[0]}
    return {
        "stepwise": strategy.stepwise,
        "correctsMask": strategy.corrects_mask,
        "roundsAreTokens": strategy.rounds_are_tokens,
        "uses": [name for name, stage in SAMPLERS.items() if strategy.uses(stage)],
        "settings": {
            key: _setting_spec(one) | (first_model if one.kind == "model" else {})
            for key, one in strategy.settings().items()
        },
    }


def _sweep(setting: Setting) -> dict[str, Any]:
    """Four values over its slider's range, to start from."""
    assert setting.slider
    low, high, step = setting.slider.low, setting.slider.high, setting.slider.step
    spread = (low + round((high - low) * n / 3 / step) * step for n in range(4))
    values = dict.fromkeys(f"{value:g}" for value in setting.slider.sweep or spread)
    return {"values": ", ".join(values), "whole": setting.bounds["whole"]}
