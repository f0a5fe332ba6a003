"""Numbers as people type them. assets/js/state/numbers.js has the same rule."""

import re
from decimal import Decimal

# With a decimal point, then with a decimal comma. The groups are sign, whole part, separator, fraction and exponent.
_NOTATIONS = {
    name: re.compile(
        rf"([-+]?)([1-9]\d{{0,2}}([{other}'’ ])\d{{3}}(?:\3\d{{3}})*|\d*)(?:{mark}(\d*))?(e[-+]?\d{{1,3}})?", re.A
    )
    for name, mark, other in (("decimal point", r"\.", ","), ("decimal comma", ",", "."))
}


def readings(text: str) -> list[Decimal]:
    """Every number that a text could mean, the English reading first: 1,000 is a thousand in London, one in Paris."""
    return list(dict.fromkeys(readings_by_notation(text).values()))


def readings_by_notation(text: str) -> dict[str, Decimal]:
    found = {}
    for name, notation in _NOTATIONS.items():
        if match := notation.fullmatch(text):
            sign, whole, _, fraction, exponent = match.groups("")
            if (whole := re.sub(r"\D", "", whole)) or fraction:
                found[name] = Decimal(f"{sign}{whole}.{fraction}{exponent}")
    return found
