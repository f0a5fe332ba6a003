"""The two ways to make markup: a template of assets/templates, or a sentence. Both escape every value."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from playground.base.resources import ASSETS
from playground.base.tokens import Token
from playground.views import text

NOTHING = Markup()
_compact_json = json.JSONEncoder(separators=(",", ":")).encode
Tone = Literal["plain", "trap", "warning"]

_templates = Environment(
    loader=FileSystemLoader(ASSETS / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)


def macro(template: str, name: str) -> Callable[..., Markup]:
    """One macro of a template, as a function. The template is read at its first use."""
    return lambda *values, **named: Markup(getattr(_templates.get_template(template).module, name)(*values, **named))


def render(template: str, **values: Any) -> Markup:
    return Markup(_templates.get_template(template).render(values))


def say(sentence: str, /, **values: Any) -> Markup:
    """A sentence as markup, with its values escaped. It is `Markup.format` in a tenth of the time."""
    safe = {name: value if isinstance(value, int | float) else escape(value) for name, value in values.items()}
    return Markup(sentence.format_map(safe))


def say_counted(one: str, many: str, /, count: int, **values: Any) -> Markup:
    return say(one if count == 1 else many, count=count, **values)


def paragraph(*sentences: str | None) -> Markup:
    """Those of the sentences that are not empty."""
    return Markup(" ").join(filter(None, sentences))


def joined(parts: Iterable[str | None]) -> Markup:
    return NOTHING.join(filter(None, parts))


@lru_cache(maxsize=8192)
def _token_markup(token: Token, as_code: bool) -> Markup:
    return _spelt([("⟨end⟩", True)] if token.role == "end" else text.runs(token.data), as_code)


def marked_up(shown: Token | bytes | str, as_code: bool = False) -> Markup:
    """With whitespace and partial characters spelt out."""
    if isinstance(shown, Token):
        return _token_markup(Token(token_id=0, hex=shown.hex, role=shown.role), as_code)
    return _spelt(text.runs(shown.encode() if isinstance(shown, str) else shown), as_code)


def code(shown: Token | bytes | str) -> Markup:
    return marked_up(shown, as_code=True)


def action(name: str, **details: Any) -> str:
    """The value of a `data-action` attribute: what a click asks the page to do."""
    return _compact_json({"name": name, **details})


@dataclass(frozen=True)
class Caption:
    tone: Tone
    title: str
    body: str

    def html(self, extra: Markup = NOTHING) -> Markup:
        return _caption(self, extra)


_spelt, _caption = macro("parts.html", "spelt"), macro("parts.html", "caption")
button, table, card = (macro("parts.html", name) for name in ("button", "table", "card"))

_templates.globals |= {"action": action, "as_json": json.dumps, "span": text.span}
_templates.filters |= {"code": code, "marked_up": marked_up, "label": text.label, "percent": text.percent}
_templates.filters |= {"shorten": text.shorten, "visible": text.visible, "count": text.count, "fmt": format}
