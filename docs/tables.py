"""Write the manual's tables of algorithms from their own descriptions: `python docs/tables.py [--check]`."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import playground.analysis.fixes  # noqa: F401  (each registers itself)
from playground.algorithms.corrections.common.registry import corrections
from playground.analysis.fixes.registry import fixes
from playground.base.phrases import listing
from playground.base.validation import describe_range
from playground.formats.sampler_registry import DEFAULT_ORDER, SAMPLERS, Sampler
from playground.formats.settings import Setting, meaning_of
from playground.formats.strategy import strategies

DOCS = Path(__file__).parent


def described(setting: Setting) -> str:
    allowed = describe_range(**setting.bounds) if setting.bounds else " or ".join(f"`{c}`" for c in setting.choices)
    facts = "; ".join(
        filter(
            None,
            [
                f"`{json.dumps(setting.default)}`",
                allowed.removeprefix("a number ").removeprefix("a ").removeprefix("of "),
            ],
        )
    )
    return f"`{setting.name}` ({facts}). {setting.help}".strip()


def table(headings: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def sampler_row(stage: Sampler) -> list[str]:
    place = f"before `{stage.before}`" if stage.before else "first" if stage.is_first else "last"
    if stage.after:
        rest = ["the default stages"] if set(DEFAULT_ORDER) <= set(stage.after) else []
        place = "after " + listing(
            rest + [f"`{name}`" for name in stage.after if not rest or name not in DEFAULT_ORDER]
        )
    origin = [] if stage.name in DEFAULT_ORDER else [stage.engine, place]
    return [f"`{stage.name}`", stage.meaning, "<br>".join(map(described, stage.settings.values())), *origin]


def tables() -> dict[str, str]:
    headings = ["stage", "does", "settings (default; range)"]
    added = [stage for name, stage in SAMPLERS.items() if name not in DEFAULT_ORDER]
    return {
        "first stages": table(headings, (sampler_row(SAMPLERS[name]) for name in DEFAULT_ORDER)),
        "added stages": table([*headings, "as in", "goes"], map(sampler_row, added)),
        "strategies": table(
            ["`kind`", *headings[1:]],
            (
                [f"`{kind}`", meaning_of(one), "<br>".join(map(described, one.settings().values()))]
                for kind, one in strategies().items()
            ),
        ),
        "corrections": table(
            ["method", "does", "exact?", "pays with"],
            (
                [f"`{name}`", one.meaning, one.exact, one.price]
                for name, one in corrections().items()
                if not one.baseline
            ),
        ),
        "fixes": table(
            ["fix", "does", "learns from", "by default"],
            (
                [
                    f"`{name}`",
                    one.meaning,
                    "the labels" if one.needs_labels else "the cases" if one.fitted else "",
                    "yes" if one.by_default else "no",
                ]
                for name, one in fixes().items()
            ),
        ),
    }


if __name__ == "__main__":
    unused, stale = tables(), []
    for page in DOCS.glob("*.md"):
        old = page.read_text(encoding="utf-8")
        new = re.sub(r"(<!-- tables\.py: (.+?) -->\n)(\|.*\n)*", lambda found: found[1] + unused.pop(found[2]), old)
        if new != old and "--check" in sys.argv:
            stale.append(page.name)
        elif new != old:
            page.write_text(new, encoding="utf-8")
    if stale or unused:
        sys.exit(f"Out of date: {[*stale, *unused]}. Run python docs/tables.py.")
