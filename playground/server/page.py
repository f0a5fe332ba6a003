"""The page's fixed markup, filled in from the algorithms' own descriptions."""

import json
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from markupsafe import Markup

from playground.algorithms.corrections.common.registry import corrections
from playground.analysis.compare.experiment import sweepable
from playground.analysis.compare.metrics import METRICS
from playground.analysis.fixes.registry import fixes
from playground.base import limits
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS
from playground.formats.settings import meaning_of
from playground.formats.strategy import Strategy, strategies
from playground.interop.requests.servers import SERVERS
from playground.model.registry import AT_ENDPOINT
from playground.views.markup import render

_CONSTRAINT_KINDS = {
    "lark": "Lark",
    "json_schema": "JSON Schema",
    "regex": "Regex",
    "choices": "Choices",
    "gbnf": "GBNF",
}
_STAGE_GROUPS = {
    "On this server": ("user",),
    "Against repeats and chosen tokens": ("penalty", "ban"),
    "Cutting and reshaping": ("tail", "cut", "scale"),
    "Steering and marking": ("steer",),
    "With a grammar": ("constraint",),
}


def page_markup(models: Sequence[str], boot: dict[str, Any]) -> Markup:
    spare = [stage for stage in SAMPLERS.values() if stage.name not in DEFAULT_ORDER]
    menu: dict[str, dict[str, type[Strategy]]] = {}
    for kind, strategy in strategies().items():
        menu.setdefault(strategy.group, {})[kind] = strategy
    return render(
        "page/page.html",
        boot=json.dumps(boot, separators=(",", ":")),
        course=boot.get("course"),
        lessons=boot["lessons"],
        has_tour=bool(boot["tour"]),
        presets=boot["presets"],
        limits=limits,
        examples=[(name, example["title"]) for name, example in boot["examples"].items()],
        comparisons=[(name, one["title"]) for name, one in boot["comparisons"].items()],
        metrics=[(key, about[0]) for key, about in METRICS.items()],
        models=[(name, PurePath(name).name) for name in models if not name.startswith(AT_ENDPOINT)],
        endpoint_models=[
            (one, PurePath(one.removeprefix(AT_ENDPOINT)).name) for one in models if one.startswith(AT_ENDPOINT)
        ],
        sweepable=sweepable(),
        corrections=corrections(),
        fixes=fixes().values(),
        strategies=strategies(),
        strategy_menu=menu,
        meaning_of=meaning_of,
        constraint_kinds=_CONSTRAINT_KINDS,
        servers=SERVERS.values(),
        usual_stages=[SAMPLERS[name] for name in DEFAULT_ORDER],
        stage_menu={title: [one for one in spare if one.role in roles] for title, roles in _STAGE_GROUPS.items()},
    )
