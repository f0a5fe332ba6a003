"""The page's fixed markup, filled in from the scenario's own definitions."""

from __future__ import annotations

import json
from html import escape
from pathlib import PurePath
from string import Template
from typing import Any

from playground.algorithms.presets import ORDERS, TASKS
from playground.analysis.compare.experiment import STRATEGY_SETTINGS
from playground.analysis.compare.metrics import METRICS
from playground.base import limits
from playground.base.resources import ASSETS, comparisons, examples
from playground.core.scenario import STAGE_SETTINGS, STAGES, Sampling, Scenario, Speculative, StageName
from playground.server.events.lessons import outline
from playground.server.lessons.lesson import Lesson
from playground.views.race import METHODS
from playground.views.text import STAGE_LABELS, STAGE_MEANINGS

# A slider covers the useful range; the box beside it takes anything that a scenario does.
_SLIDERS = {
    "repetition_penalty": ("Repetition", 1, 2, 0.01),
    "frequency_penalty": ("Frequency", 0, 2, 0.05),
    "presence_penalty": ("Presence", 0, 2, 0.05),
    "temperature": ("Temperature", 0, 3, 0.05),
    "top_k": ("Top-k", 0, 100, 1),
    "top_p": ("Top-p", 0, 1, 0.01),
    "min_p": ("Min-p", 0, 1, 0.01),
    "typical_p": ("Typical", 0.01, 1, 0.01),
}


def page_markup(models: list[str], lessons: list[Lesson]) -> str:
    def filled_in(fields: dict[str, Any]) -> dict[str, Any]:
        """With its defaults, and on this server's first model if it does not offer the one named."""
        scenario = Scenario.read(fields)
        if isinstance(strategy := scenario.strategy, Speculative) and strategy.draft_model not in models:
            scenario = scenario.replace(strategy=strategy.replace(draft_model=models[0]))
        return scenario.replace(model=scenario.model if scenario.model in models else models[0]).to_dict()

    offered = {name: {**example, "scenario": filled_in(example["scenario"])} for name, example in examples().items()}
    ready = {name: {**one, "variants": list(map(filled_in, one["variants"]))} for name, one in comparisons().items()}
    boot = {
        "examples": offered,
        "comparisons": ready,
        "lessons": list(map(outline, lessons)),
        "presets": {"orders": ORDERS, "tasks": TASKS},
        "off": Sampling().to_dict(),
        "limits": {"branches": limits.BRANCHES, "expansions": limits.TREE_EXPANSIONS, "file": limits.FILE_BYTES},
    }
    sweepable = ["temperature", *(name for name in _SLIDERS if name != "temperature"), *STRATEGY_SETTINGS]
    compare = _template("compare.html").substitute(
        comparisons="".join(_option(name, one["title"]) for name, one in ready.items()),
        most_seeds=limits.SEEDS,
        settings="".join(_option(name, name) for name in sweepable),
        metrics="".join(_option(key, METRICS[key][0]) for key in sorted(METRICS, key=lambda key: key != "repetition")),
    )
    lab = _template("lab.html").substitute(
        budget=limits.DEFAULT_BUDGET,
        most_budget=limits.BIAS_BUDGET,
        samples=limits.DEFAULT_SAMPLES,
        most_samples=limits.BIAS_SAMPLES,
        training_samples=limits.TRAINING_SAMPLES,
        watch="".join(
            f'<label><input type="radio" name="watch" value="{name}"{" checked" * (name == "asap")}><span>'
            f"{title}</span></label>"
            for name, (title, _) in METHODS.items()
        ),
    )
    return _template("page.html").substitute(
        lab=lab,
        compare=compare,
        orders="".join(_option(f"orders:{name}", name) for name in ORDERS),
        tasks="".join(_option(f"tasks:{name}", name) for name in TASKS),
        best_of=limits.BEST_OF,
        draft_tokens=limits.DRAFT_TOKENS,
        boot=escape(json.dumps(boot)),
        examples="".join(_option(name, example["title"]) for name, example in offered.items()),
        models="".join(_option(name, PurePath(name).name) for name in models),
        chain="".join(map(_stage, STAGES)),
        beam_width=limits.BEAM_WIDTH,
    )


def _template(name: str) -> Template:
    return Template((ASSETS / name).read_text(encoding="utf-8"))


def _option(value: str, text: str) -> str:
    return f'<option value="{escape(value)}">{escape(text)}</option>'


def _stage(stage: StageName) -> str:
    name = STAGE_LABELS[stage]
    grip = (
        '<button type="button" class="grip" draggable="true" title="Drag, or press ↑ or ↓, to reorder" '
        f'aria-label="Move {name}: press up or down">⠿</button>'
    )
    sliders = "".join(map(_slider, STAGE_SETTINGS[stage]))
    if stage == "mask":
        sliders = (
            f'<label class="setting switch"><span>{name}</span><input type="checkbox" id="mask-on" checked></label>'
        )
    elif len(STAGE_SETTINGS[stage]) > 1:
        sliders = (
            f'<details><summary>{name} <span class="state" id="penalties-state"></span></summary>{sliders}</details>'
        )
    return f'<li data-stage="{stage}" title="{STAGE_MEANINGS[stage]}">{grip}<div>{sliders}</div></li>'


def _slider(setting: str) -> str:
    name, low, high, step = _SLIDERS[setting]
    return (
        f'<div class="setting" data-setting="{setting}"><label for="{setting}">{name}</label>'
        f'<input type="range" id="{setting}" min="{low}" max="{high}" step="{step}">'
        f'<input type="text" inputmode="decimal" id="{setting}-value" aria-label="{name}, exact value"></div>'
    )
