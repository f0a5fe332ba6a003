"""Read a list of choices, one a line. Each line is taken to the letter, a leading space included."""

from __future__ import annotations

import re

from playground.base import limits
from playground.base.errors import InputError
from playground.base.files import ODD_SPACES
from playground.constraints.grammar import Expr, Grammar, Ref, Span, choice, literal


def read_choices(source: str) -> Grammar:
    lines = [(n, line) for n, line in enumerate(re.finditer(r"(?m)^.*", source), 1) if line[0].strip()]
    if not lines:
        raise InputError("There are no choices. Write one on each line.")
    if len(lines) > limits.CHOICES:
        raise InputError(f"There are {len(lines):,} choices; the limit is {limits.CHOICES:,}.")
    rules: dict[str, Expr] = {f"line {number}": literal(line[0]) for number, line in lines}
    spans: dict[str, Span] = {f"line {number}": line.span() for number, line in lines}
    grammar = Grammar("choices", {"choices": choice([Ref(name) for name in rules]), **rules}, spans)

    if padded := [number for number, line in lines if line[0] != line[0].rstrip()]:
        grammar.warnings.append(f"Line {padded[0]} ends in a space, which is part of that choice.")
    if odd := [number for number, line in lines if ODD_SPACES.search(line[0])]:
        grammar.warnings.append(f"Line {odd[0]} holds a non-breaking space, which is part of that choice.")
    if len(lines) == 1 and re.search(r"[,;|\t]", lines[0][1][0]):
        grammar.warnings.append("This is a single choice, separators and all. Write one choice on each line.")
    return grammar
