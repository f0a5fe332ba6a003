"""The page's fixed markup, filled in from the scenario's own definitions."""

from __future__ import annotations

import json
from html import escape
from string import Template
from typing import Any

from playground.algorithms.corrections.common.correction import corrections, method_names
from playground.algorithms.presets import ENGINES, TASKS
from playground.analysis.compare.experiment import sweepable
from playground.analysis.compare.metrics import METRICS
from playground.base import limits
from playground.base.resources import ASSETS, comparisons, examples
from playground.core.sampler import SAMPLERS, STAGES
from playground.core.scenario import Scenario
from playground.core.settings import Setting
from playground.core.strategy import Strategy, strategies
from playground.server.events.lessons import outline
from playground.server.lessons.lesson import Lesson
from playground.views.controls import (
    CONSTRAINT_KINDS,
    model_options,
    option,
    option_group,
    stage_facts,
    stage_menu,
    stage_row,
    strategy_choice,
    strategy_panel,
)

_FIRST_WATCHED, _FIRST_SWEPT = "asap", "temperature"
_PRESET_GROUPS = {
    "engines": "An engine, with its defaults",
    "orders": "An engine, with your numbers",
    "tasks": "Settings for",
}


def page_markup(models: list[str], lessons: list[Lesson]) -> str:
    def filled_in(fields: dict[str, Any]) -> dict[str, Any]:
        """With its defaults, and on this server's first model if it does not offer the one named."""
        scenario = Scenario.read(fields)
        others = {key: models[0] for key, name in scenario.strategy.values_of("model").items() if name not in models}
        scenario = scenario.replace(strategy=scenario.strategy.replace(**others))
        return scenario.replace(model=scenario.model if scenario.model in models else models[0]).to_dict()

    offered = {name: {**example, "scenario": filled_in(example["scenario"])} for name, example in examples().items()}
    ready = {name: {**one, "variants": list(map(filled_in, one["variants"]))} for name, one in comparisons().items()}
    boot = {
        "examples": offered,
        "comparisons": ready,
        "lessons": list(map(outline, lessons)),
        "presets": _presets(),
        "stages": {name: stage_facts(stage) for name, stage in SAMPLERS.items()},
        "strategies": {kind: _strategy_facts(strategy) for kind, strategy in strategies().items()},
        "methods": method_names(),
        "limits": {"branches": limits.BRANCHES, "expansions": limits.TREE_EXPANSIONS, "file": limits.FILE_BYTES},
    }
    compare = _template("compare.html").substitute(
        comparisons="".join(option(name, one["title"]) for name, one in ready.items()),
        most_seeds=limits.SEEDS,
        settings=_sweep_menu(),
        metrics="".join(option(key, METRICS[key][0]) for key in sorted(METRICS, key=lambda key: key != "repetition")),
    )
    lab = _template("lab.html").substitute(
        budget=limits.DEFAULT_BUDGET,
        most_budget=limits.BIAS_BUDGET,
        samples=limits.DEFAULT_SAMPLES,
        most_samples=limits.BIAS_SAMPLES,
        training_samples=limits.TRAINING_SAMPLES,
        watch="".join(
            f'<label><input type="radio" name="watch" value="{name}"{" checked" * (name == _FIRST_WATCHED)}><span>'
            f"{method.label}</span></label>"
            for name, method in corrections().items()
        ),
    )
    return _template("page.html").substitute(
        lab=lab,
        compare=compare,
        presets="".join(
            option_group(title, (option(f"{group}:{name}", name) for name in _presets()[group]))
            for group, title in _PRESET_GROUPS.items()
        ),
        constraint_kinds="".join(option(*entry) for entry in CONSTRAINT_KINDS.items()),
        strategies="".join(strategy_choice(*entry) for entry in strategies().items()),
        strategy_panels="".join(strategy_panel(*entry, models) for entry in strategies().items()),
        boot=escape(json.dumps(boot)),
        examples="".join(option(name, example["title"]) for name, example in offered.items()),
        models=model_options(models),
        chain="".join(stage_row(SAMPLERS[name]) for name in STAGES),
        spare_stages="".join(stage_row(stage) for name, stage in SAMPLERS.items() if name not in STAGES),
        stage_menu=stage_menu(),
    )


def _template(name: str) -> Template:
    return Template((ASSETS / name).read_text(encoding="utf-8"))


def _presets() -> dict[str, dict[str, str]]:
    """Each preset's reason, by group and name."""
    return {
        "engines": {name: f"{one.about_rules} {one.about_defaults}" for name, one in ENGINES.items()},
        "orders": {name: one.about_rules for name, one in ENGINES.items()},
        "tasks": {name: reason for name, (_, reason) in TASKS.items()},
    }


def _strategy_facts(strategy: type[Strategy]) -> dict[str, Any]:
    uses = [name for name, stage in SAMPLERS.items() if strategy.uses(stage)]
    return {"stepwise": strategy.stepwise, "roundsAreTokens": strategy.rounds_are_tokens, "uses": uses}


def _sweep_menu() -> str:
    """Each option carries four values over its slider's range, to start from."""

    def entry(key: str, setting: Setting) -> str:
        assert setting.slider
        low, high, step = setting.slider.low, setting.slider.high, setting.slider.step
        values = dict.fromkeys(f"{low + round((high - low) * n / 3 / step) * step:g}" for n in range(4))
        chosen = " selected" * (key == _FIRST_SWEPT)
        return (
            f'<option value="{escape(key)}" data-values="{", ".join(values)}"{chosen}>{escape(setting.name)}</option>'
        )

    return "".join(
        option_group(label, (entry(*item) for item in settings.items())) for label, settings in sweepable().items()
    )
