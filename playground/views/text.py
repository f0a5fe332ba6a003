"""How tokens and numbers are written, as plain text."""

import codecs
import math
import unicodedata
from functools import lru_cache
from itertools import groupby

from playground.base.tokens import Token

_MARKS = {" ": "·", "\n": "⏎", "\t": "⇥", "\r": "␍"}
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def runs(data: bytes) -> list[tuple[str, bool]]:
    """Stretches of text, each flagged if it stands in for something invisible."""
    shown = []
    for character in codecs.decode(data, "utf-8", "surrogateescape"):
        if 0xDC80 <= ord(character) <= 0xDCFF:  # a byte that is only part of a character
            shown.append((f"‹{ord(character) - 0xDC00:02X}›", True))
        elif character in _MARKS:
            shown.append(("␣" if data == b" " else _MARKS[character], True))
        elif unicodedata.category(character)[0] in "CZ":
            shown.append((f"‹U+{ord(character):04X}›", True))
        else:
            shown.append((character, False))
    return [
        ("".join(text for text, _ in run).replace("›‹", " " if marked else "›‹"), marked)
        for marked, run in groupby(shown, key=lambda entry: entry[1])
    ]


def visible(data: bytes | str) -> str:
    """Plain text, not yet escaped, with whitespace and partial characters spelt out."""
    return "".join(text for text, _ in runs(data.encode() if isinstance(data, str) else data))


@lru_cache(maxsize=8192)
def _token_label(data: bytes) -> str:
    return visible(data)


def label(token: Token, most: int = 1000) -> str:
    return shorten("⟨end⟩" if token.role == "end" else _token_label(token.data), most)


def can_strike(token: Token) -> bool:
    """A line through a lone mark of punctuation or whitespace would make it unreadable."""
    return any(character.isalnum() for character in label(token))


def shorten(text: str, most: int, keep_end: bool = False) -> str:
    if len(text) <= most:
        return text
    return "…" + text[1 - most :] if keep_end else text[: most - 1] + "…"


def columns(text: str) -> int:
    """Width in a monospace font."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" or c in "⏎⇥␍" else 1 for c in text)


def percent(probability: float) -> str:
    """Never 0% or 100% for anything in between. Below 0.01% it is written as odds, "1 in 25,000"."""
    value = 100 * probability
    if probability == 0 or probability > 1 - 1e-14:  # a sum that is 1 but for rounding
        return f"{value:.0f}%"
    if value >= 99.95:
        return ">99.9%"
    if value >= 0.995:
        return f"{value:.1f}%"
    return f"{value:.2f}%" if value >= 0.01 else f"1 in {round_number(1 / max(probability, 1e-308))}"


def span(low: float, high: float) -> str:
    """A figure that is known only to lie between two bounds, which are rounded outwards."""
    if percent(low) == percent(high):
        return percent(high)
    if high < 0.001:
        return "≤0.1%" if high >= 9e-5 else f"≤{percent(1.05 * high)}"  # more than `percent` rounds off
    steps = 100 if high - low >= 0.02 and (low >= 0.01 or high >= 0.1) else 1000
    lower, upper = math.floor(low * steps) * 100 / steps, math.ceil(high * steps) * 100 / steps
    return f"{lower:g}–{upper:g}%" if lower else f"≤{upper:g}%"


def share(value: float) -> str:
    """Of a count: in whole percents, but never 0% or 100% for anything in between."""
    return f"{value:.0%}" if 0.01 <= value <= 0.99 else percent(value)


def spreadsheet_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def round_number(number: float) -> str:
    """To two digits, in words where there are any."""
    rounded = float(f"{number:.2g}")
    if rounded >= 1e15:
        return "10" + f"{math.log10(rounded):.0f}".translate(_SUPERSCRIPTS)
    for size, name in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if rounded >= size:
            return f"{rounded / size:g} {name}"
    return f"{rounded:,.0f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
