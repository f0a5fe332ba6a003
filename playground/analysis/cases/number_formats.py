"""What a spreadsheet shows for a number or a date, given the cell's format. openpyxl gives only the stored value."""

import datetime
import re
from decimal import ROUND_HALF_UP, Decimal

_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].|(?i:(am/pm|y+|m+|d+|h+|s+|.))')
_DATE_CODES = {
    "yyyy": "{:%Y}", "yy": "{:%y}", "mmmm": "{:%B}", "mmm": "{:%b}", "mm": "{:%m}", "m": "{0.month}",
    "dddd": "{:%A}", "ddd": "{:%a}", "dd": "{:%d}", "d": "{0.day}", "ss": "{:%S}", "s": "{0.second}", "am/pm": "{:%p}",
}  # fmt: skip


def _pieces(section: str) -> list[tuple[str, bool]]:
    """Each with whether it is a code, and not quoted text. Colours and padding are left out."""
    return [("".join(found.groups("")), bool(found[4])) for found in _PIECE.finditer(section)]


def shown_number(value: float, number_format: str) -> tuple[str, Decimal]:
    """The text, and the number as it is rounded there. A fraction or an exponent is written out as a decimal."""
    sections, number = number_format.split(";"), Decimal(f"{value:.15g}")  # a spreadsheet keeps 15 digits
    has_own_sign = value < 0 and len(sections) > 1
    pieces = _pieces(sections[has_own_sign])
    codes = "".join(text for text, is_code in pieces if is_code)
    if not re.search("[0#]", codes) or re.search("(?i)e[+-]|/", codes):
        return f"{number:f}", number
    decimals, shift = re.sub("[^0#]", "", codes.partition(".")[2]), 2 * codes.count("%")
    rounded = number.scaleb(shift + len(decimals)).to_integral_value(ROUND_HALF_UP).scaleb(-len(decimals))
    whole, _, fraction = format(abs(rounded), ",f" if re.search("[0#],[0#]", codes) else "f").partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")

    places = [at for at, (text, is_code) in enumerate(pieces) if is_code and text in "0#"]
    before_point = places[: len(places) - len(decimals)]
    texts = ["" if is_code and text in "0#,.?" else text for text, is_code in pieces]
    for at in reversed(before_point):  # the first place takes all the digits that are left
        digits, whole = (whole, "") if at == before_point[0] else (whole[-1:], whole[:-1])
        texts[at] = digits or pieces[at][0].replace("#", "")
    texts[places[-1]] += f".{fraction}" if fraction else ""
    return ("-" if rounded < 0 and not has_own_sign else "") + "".join(texts).strip(), rounded.scaleb(-shift)


def shown_date(value: datetime.datetime, number_format: str) -> str:
    pieces, texts = _pieces(number_format.split(";")[0]), []
    codes = [text.lower() if is_code else "" for text, is_code in pieces]
    hour = (value.hour % 12 or 12) if "am/pm" in codes else value.hour
    for at, code in enumerate(codes):
        near = "".join(codes[max(0, at - 2) : at + 3])
        if code in ("h", "hh") or (code in ("m", "mm") and re.search("h:?m|m:?s", near)):  # there, m is for minutes
            texts.append(f"{hour if code[0] == 'h' else value.minute:0{len(code)}}")
        else:
            texts.append(_DATE_CODES[code].format(value) if code in _DATE_CODES else pieces[at][0])
    return "".join(texts).strip()
