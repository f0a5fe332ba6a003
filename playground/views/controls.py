"""The sidebar's controls for samplers and strategies, made from their own descriptions."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import PurePath
from typing import Any

from playground.core.sampler import SAMPLERS, STAGES, Sampler
from playground.core.settings import Setting, meaning_of
from playground.core.strategy import DEFAULT_STRATEGY, Strategy

CONSTRAINT_KINDS = {
    "lark": "Lark",
    "json_schema": "JSON Schema",
    "regex": "Regex",
    "choices": "Choices",
    "gbnf": "GBNF",
}


def option(value: str, text: str, selected: bool = False, title: str = "") -> str:
    extra = " selected" * selected + f' title="{escape(title)}"' * bool(title)
    return f'<option value="{escape(value)}"{extra}>{escape(text)}</option>'


def option_group(title: str, options: Iterable[str]) -> str:
    return f'<optgroup label="{escape(title)}">{"".join(options)}</optgroup>'


def model_options(models: Sequence[str]) -> str:
    return "".join(option(name, PurePath(name).name) for name in models)


def stage_menu() -> str:
    """The stages that are not in every chain, an operator's own first."""
    spare = [stage for stage in SAMPLERS.values() if stage.name not in STAGES]
    groups = {
        "On this server": [stage for stage in spare if stage.role == "own"],
        "Against repeats and chosen tokens": [stage for stage in spare if stage.role in ("penalty", "ban")],
        "Cutting and reshaping": [stage for stage in spare if stage.role in ("tail", "cut", "scale")],
        "With a grammar": [stage for stage in spare if stage.role == "constraint"],
    }
    return "".join(
        option_group(title, (option(stage.name, stage.label, title=stage.meaning) for stage in stages))
        for title, stages in groups.items()
        if stages
    )


def stage_row(stage: Sampler) -> str:
    name = escape(stage.label)
    grip = (
        '<button type="button" class="grip" draggable="true" title="Drag, or press ↑ or ↓, to reorder" '
        f'aria-label="Move {name}: press up or down">⠿</button>'
    )
    controls = "".join(_setting_row(stage, setting) for setting in stage.settings.values())
    if not stage.settings:  # the mask, which the view switches and the scenario does not
        controls = (
            f'<label class="setting switch"><span>{name}</span><input type="checkbox" id="mask-on" checked></label>'
        )
    elif [(s.label, s.kind == "tokens") for s in stage.settings.values()] != [(stage.label, False)]:
        controls = f'<details><summary>{name} <span class="state"></span></summary>{controls}</details>'
    drop = f'<button type="button" class="drop" title="Remove {name}" aria-label="Remove {name}">✕</button>'
    return (
        f'<li data-stage="{escape(stage.name)}" title="{escape(stage.meaning)}">{grip}<div>{controls}</div>'
        f"{drop * (stage.name not in STAGES)}</li>"
    )


def _setting_row(stage: Sampler, setting: Setting) -> str:
    key, name = escape(setting.name), escape(setting.label)
    control = f"own-{key}" if stage.role == "own" else key  # a user's may be called `step`, as a button is
    row = f'data-setting="{key}" data-kind="{setting.kind}"' + f' title="{escape(setting.help)}"' * bool(setting.help)
    label, typed = f'<label for="{control}">{name}</label>', f'<input type="text" id="{control}" class="value">'
    if setting.kind == "tokens":
        return (
            f'<div class="biases" {row}><ul></ul><input type="text" id="{control}" maxlength="100" autocomplete="off" '
            'placeholder="A token\'s text, or #id" aria-label="Find a token to bias"><div class="chips"></div></div>'
        )
    if setting.kind == "switch":
        return f'<div class="setting switch" {row}>{label}<input type="checkbox" id="{control}" class="value"></div>'
    if setting.kind == "choice":
        choices = "".join(option(json.dumps(choice), str(choice)) for choice in setting.choices)
        typed = f'<select id="{control}" class="value">{choices}</select>'
    if slider := setting.slider:
        typed = (
            f'<input type="range" id="{control}" min="{slider.low}" max="{slider.high}" step="{slider.step}">'
            f'<input type="text" inputmode="decimal" id="{control}-value" class="value" '
            f'aria-label="{name}, exact value">'
        )
    return f'<div class="setting" {row}>{label}{typed}</div>'


def stage_facts(stage: Sampler) -> dict[str, Any]:
    """What the page's script needs to read and write a stage's controls."""

    def facts(setting: Setting) -> dict[str, Any]:
        is_switch = setting.name in (stage.switches or stage.settings)
        words = {setting.default: "off"} if setting.slider and (is_switch or setting.default is None) else {}
        words |= setting.slider.words if setting.slider else {}
        return {"default": setting.default, "start": setting.start, "switches": is_switch, "words": list(words.items())}

    return {key: facts(setting) for key, setting in stage.settings.items()}


def strategy_choice(kind: str, strategy: type[Strategy]) -> str:
    radio = f'<input type="radio" name="strategy" value="{kind}"{" checked" * (kind == DEFAULT_STRATEGY)}>'
    return f'<label title="{escape(meaning_of(strategy))}">{radio}<span>{escape(strategy.label)}</span></label>'


def strategy_panel(kind: str, strategy: type[Strategy], models: Sequence[str]) -> str:
    """Its small controls share a line, and each large one has its own."""
    small, large = [], []
    for key, setting in strategy.settings().items():
        name, help_, named = escape(setting.label), escape(setting.help), f'data-option="{key}"'
        if setting.kind == "switch":
            hint = f'<small class="hint">{help_[:1].lower()}{help_[1:].rstrip(".")}</small>'
            large.append(
                f'<label class="setting switch"><span>{name} {hint}</span><input type="checkbox" {named}></label>'
            )
        elif setting.kind == "constraint":
            kinds = "".join(option(value, text, value == "regex") for value, text in CONSTRAINT_KINDS.items())
            large.append(
                f'<div class="field-head"><label for="{key}" class="hint" title="{help_}">'
                f"{name}, applied afterwards</label>"
                f'<select id="{key}-kind" class="quiet" aria-label="Kind of {name.lower()}">{kinds}</select></div>'
                f'<textarea id="{key}" {named} rows="1" spellcheck="false" '
                f'placeholder="Empty: no {name.lower()}"></textarea>'
            )
        else:
            style = ' class="wide"' * (setting.kind == "model")
            small.append(f'<label{style} title="{help_}">{name}{_small_control(setting, named, models)}</label>')
    numbers = f'<div class="numbers">{"".join(small)}</div>' * bool(small)
    return f'<div data-strategy="{kind}"{" hidden" * (kind != DEFAULT_STRATEGY)}>{numbers}{"".join(large)}</div>'


def _small_control(setting: Setting, named: str, models: Sequence[str]) -> str:
    if setting.slider:
        low, high = setting.bounds["low"], setting.bounds["high"]
        most = f", up to {high}" * (setting.bounds["whole"] and math.isfinite(high))
        limits = f'min="{low}" max="{high}" step="{setting.slider.step}"'
        return f'{most} <input type="number" {named} value="{setting.default:g}" {limits}>'
    if setting.kind == "text":
        return f' <input type="text" {named} value="{escape(setting.default)}">'
    choices = "".join(option(choice, choice, choice == setting.default) for choice in setting.choices)
    return f" <select {named}>{choices or model_options(models)}</select>"
