"""What a constraint expects, why it refused something, and how lark parsed the reply."""

from __future__ import annotations

from html import escape
from itertools import groupby, pairwise

from playground.base.tokens import Token
from playground.constraints.compiled import Expectation, Parse
from playground.constraints.language import Verdict
from playground.views.text import code, listing, marked_up, shorten


def allowed_next(verdict: Verdict) -> str:
    """The characters that may come next, with runs written as ranges."""
    options, listed = [], verdict.allowed
    missing = [chr(n) for n in range(32, 127) if chr(n) not in listed]
    if len(missing) < 15:
        options.append("any printable ASCII character" + f" but {' '.join(map(code, missing))}" * bool(missing))
        listed = [character for character in listed if not character.isascii()]
    for _, run in groupby(enumerate(listed), lambda entry: (ord(entry[1]) - entry[0], entry[1].isalnum())):
        characters = [character for _, character in run]
        ranged = len(characters) > 3 and (characters[0].isalnum() or not characters[0].isascii())
        options += [f"{code(characters[0])}–{code(characters[-1])}"] if ranged else map(code, characters)
    options[30:] = ["others"] * (len(options) > 30)
    options += ["one of many characters beyond ASCII"] * verdict.more_allowed + ["the end"] * verdict.may_end
    return listing(options, "or")


def _first_bad(text: bytes, good: int) -> str:
    bad = text[good:].decode(errors="surrogateescape")[:1].encode(errors="surrogateescape")
    return (
        f'<code class="verdict">{marked_up(text[:good])}<mark>{marked_up(bad)}</mark>'
        f'<span class="unread">{marked_up(text[good + len(bad) :][:200])}</span></code>'
    )


def why_masked(token: Token, before: bytes, verdict: Verdict) -> str:
    """`verdict` is the language's on the reply with the token appended."""
    if token.role == "end":
        return f"The reply is not complete yet, so it may not end. Allowed here: {allowed_next(verdict)}."
    if token.role == "special":
        return f"A constraint forbids every special token but the end. Allowed here: {allowed_next(verdict)}."
    whole = before + token.data
    good = len(whole.decode(errors="ignore")[: verdict.good_length].encode())
    start = min(good, len(before))  # a token can finish a character that an earlier one began
    place = len(whole[start:good].decode(errors="ignore")) + 1
    return (
        f"{_first_bad(whole[start:], good - start)} breaks the grammar at its character {place}. "
        f"Allowed there: {allowed_next(verdict)}."
    )


def acceptance(text: str, verdict: Verdict, spellable: bool) -> str:
    if verdict.accepted:
        unspellable = "✕ The text is valid, but this model has no token for one of its bytes."
        return '<span class="good">✓ Accepted.</span>' if spellable else f'<span class="bad">{unspellable}</span>'
    if verdict.good_length == len(text):
        return f'<span class="bad">… Valid so far, but not complete.</span> Next: {allowed_next(verdict)}.'
    start = max(0, verdict.good_length - 60)
    shown = _first_bad(text[start:].encode(), len(text[start : verdict.good_length].encode()))
    return (
        f'<span class="bad">✕ Rejected at character {verdict.good_length + 1}:</span> {shown} '
        f"Allowed there: {allowed_next(verdict)}."
    )


def expects(expectation: Expectation | None, verdict: Verdict, forced: bytes) -> str:
    rules = " › ".join(f"<code>{escape(name)}</code>" for name in (expectation.open_rules[-8:] if expectation else []))
    inside = f"Inside {rules}. " * bool(rules)
    if len(forced) > 1:
        return f"{inside}The only way on is {code(shorten(forced.decode(errors='ignore'), 60) or forced)}."
    return f"{inside}Next: {allowed_next(verdict)}."


def lit_source(source: str, expectation: Expectation) -> str:
    """The constraint's text with the open rule or terminal marked, to lie under the editor."""
    cuts = sorted({0, len(source), *(edge for start, end, _ in expectation.lit for edge in (start, end))})
    pieces = []
    for start, end in pairwise(cuts):
        covering = [around for low, high, around in expectation.lit if low <= start and end <= high]
        text = escape(source[start:end])
        pieces.append(f'<mark class="{"around" if all(covering) else "open"}">{text}</mark>' if covering else text)
    return "".join(pieces) + "\n"


def parse_tree(parse: Parse) -> str:
    rows = "".join(
        f'<li style="padding-left:{min(depth, 30) * 1.2}em"><b>{escape(name)}</b> '
        f"{'' if text is None else code(text)}</li>"
        for depth, name, text in parse.tree
    )
    tree = (
        '<details data-keep="parse"><summary>Parse tree of the finished reply</summary><ul class="parse">'
        f"{rows}</ul></details>"
    )
    caveat = f'<p class="warn">{escape(parse.caveat)}</p>' if parse.caveat else ""
    return caveat + tree * bool(rows)


def remarks(warnings: list[str], notes: list[str]) -> str:
    shown = "".join(f'<p class="warn">{escape(warning)}</p>' for warning in warnings)
    if notes:
        items = "".join(f"<li>{escape(note)}</li>" for note in notes)
        shown += (
            f'<details data-keep="notes"><summary>Where this mask differs ({len(notes)})</summary><ul>'
            f"{items}</ul></details>"
        )
    return shown
