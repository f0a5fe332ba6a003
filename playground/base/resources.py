"""The files that ship with the package: beside it in a checkout, inside it in a wheel."""

import json
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).resolve().parent.parent
_ROOT = _PACKAGE if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent
ASSETS = _ROOT / "assets"
GRAMMARS = _ROOT / "grammars"


@cache
def examples() -> dict[str, dict[str, Any]]:
    """The examples by id, in menu order: `title`, `about`, `scenario`, and perhaps `position`, `cases`, `sliders`."""
    listed = json.loads((ASSETS / "examples.json").read_text(encoding="utf-8"))["examples"]
    for example in listed:
        scenario = example["scenario"]
        if "cases" in example:
            example["cases"] = (ASSETS / example["cases"]).read_text(encoding="utf-8")
        for constraint in (scenario.get("constraint", {}), scenario.get("strategy", {}).get("validator", {})):
            if "file" in constraint:
                constraint["source"] = (GRAMMARS / constraint.pop("file")).read_text(encoding="utf-8")
    return {example["id"]: example for example in listed}


def comparisons() -> dict[str, dict[str, Any]]:
    """The Compare tab's ready comparisons by id: `title`, `variants`, and perhaps `questions` and `answer`."""
    return dict(json.loads((ASSETS / "comparisons.json").read_text(encoding="utf-8"))["comparisons"])


def tour() -> list[dict[str, Any]]:
    """The tour's steps: `title`, `text`, the id of the `control` that it moves, and a change of the first example."""
    stored = json.loads((ASSETS / "tour.json").read_text(encoding="utf-8"))
    start = next(iter(examples().values()))["scenario"] | stored["scenario"]
    unmasked = start | {"constraint": None, "constraint_off": start["constraint"], "stop": ["\n"]}
    for step in stored["steps"]:
        step["scenario"] = (start if step.pop("grammar") else unmasked) | {"sampling": step.pop("sampling")}
    return list(stored["steps"])


def styles() -> str:
    """The page's style sheets, the base one first."""
    return "".join(sheet.read_text(encoding="utf-8") for sheet in sorted((ASSETS / "css").glob("*.css")))
