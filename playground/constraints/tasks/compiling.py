"""Compile a constraint for llguidance, or refuse it with the reason."""

import re
from dataclasses import replace
from functools import lru_cache

from playground.base import limits
from playground.base.errors import InputError
from playground.base.pasted_text import plain_lines
from playground.constraints.compiled import Compiled
from playground.constraints.grammars.choices_reader import read_choices
from playground.constraints.grammars.emit import after_marker, emit
from playground.constraints.grammars.gbnf_reader import read_gbnf
from playground.constraints.grammars.grammar import EMPTY_LANGUAGE, Grammar, prune
from playground.constraints.grammars.lark_reader import read_lark
from playground.constraints.grammars.regex_reader import read_regex
from playground.constraints.matcher import byte_table, new_matcher, raise_if_broken
from playground.constraints.schema.flat import Flat
from playground.constraints.schema.reader import read_schema
from playground.constraints.source import Constraint
from playground.constraints.wrong_kind import advice, is_pydantic

_READERS = {"lark": read_lark, "gbnf": read_gbnf, "regex": read_regex, "choices": read_choices}
_TOO_MANY_SYMBOLS = "symbols.len() < u16::MAX"


@lru_cache(maxsize=4)
def grammar_of(constraint: Constraint) -> Grammar:
    text = constraint.text()
    grammar = prune(_READERS[constraint.kind](text))
    if constraint.kind in ("regex", "choices") and text != plain_lines(constraint.source):
        hint = "write its backticks as \\x60" if constraint.kind == "regex" else "give the choices as a JSON list"
        grammar.warnings.append(f"The Markdown fence around this is left out. To have it in the reply, {hint}.")
    return grammar


@lru_cache(maxsize=4)
def flat_schema(source: str) -> Flat:
    return Flat(source)


def _compiled(constraint: Constraint, cautious: bool) -> Compiled:
    if constraint.kind == "json_schema":
        flat = flat_schema(constraint.text())
        if not flat.top and (cure := advice(constraint.kind, constraint.source)):  # some Lark is valid YAML
            raise InputError(cure)
        return read_schema(flat, constraint, cautious)
    if is_pydantic(constraint.source) and (cure := advice(constraint.kind, constraint.source)):  # valid as choices
        raise InputError(cure)
    grammar = grammar_of(constraint)
    # llguidance panics at a lexeme that spells one text in two ways, but accepts the same as rules.
    return Compiled(emit(grammar, by_character=cautious), grammar.warnings, list(dict.fromkeys(grammar.notes)))


def compile_constraint(constraint: Constraint) -> Compiled:
    for cautious in (False, True):
        compiled = _compiled(constraint, cautious)
        # A trial run, on a shallower stack than the server's: what would crash there crashes here first.
        matcher = new_matcher(compiled.grammar, byte_table(), stack_mb=128)
        if _TOO_MANY_SYMBOLS in matcher.get_error() or not (
            matcher.is_error() and (compiled.is_json or matcher.get_error().startswith("panic"))
        ):
            break
    if matcher.is_error():
        raise _refusal(matcher.get_error())
    can_start = any(matcher.compute_logit_bias()[:256])
    if not matcher.is_accepting() and not can_start and "NoExtension" in matcher.get_error():
        raise InputError(f"{EMPTY_LANGUAGE}.")
    raise_if_broken(matcher)
    if not constraint.after:
        return compiled
    marker, budget = constraint.after, constraint.free_tokens
    note = f"The reply is free text up to the first {marker!r}, which is forced after {budget:,} tokens."
    grammar_text = after_marker(compiled.grammar, marker)
    return replace(
        compiled, grammar=grammar_text, notes=[note, *compiled.notes], marker=marker.encode(), free_tokens=budget
    )


def _refusal(report: str) -> InputError:
    reason = re.sub(r"^at \d+\(\d+\): |failed to compile JSON schema: ", "", re.split(r"\n +\d+ \|", report)[0])
    reason = reason.rpartition("\nerror: ")[2].splitlines()[0][:300]
    if reason.startswith("Unsatisfiable schema"):
        return InputError(f"{EMPTY_LANGUAGE} ({reason.partition(': ')[2]}).")
    if _TOO_MANY_SYMBOLS in reason:
        return InputError(
            f"The constraint is over the mask engine's limit of {limits.SYMBOLS:,} grammar symbols. A schema's key "
            "takes 4 to 8, a listed number about 10, and each different range of numbers about 50. Leave out what "
            "the reply does not need."
        )
    if reason.startswith("panic"):
        return InputError("The mask engine fails on this constraint. Look for options that spell the same text twice.")
    if re.search("too (big|large|many|complex)|fuel|limit", reason):
        return InputError(f"The constraint is over the limit of what the mask engine can compile: {reason}.")
    return InputError(f"This is not supported by the mask engine: {reason}.")
