"""The work on a visitor's constraint that could hang or crash. It runs only in a worker process."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any

from lark import Lark, Token, Tree
from lark.exceptions import LarkError

from playground.base.errors import InputError
from playground.base.files import JSON_STRING, parse_json, plain_spaces, tidy
from playground.constraints import earley, lalr
from playground.constraints.choices_reader import read_choices
from playground.constraints.compiled import Compiled, Expectation, Parse
from playground.constraints.emit import emit
from playground.constraints.gbnf_reader import read_gbnf
from playground.constraints.grammar import EMPTY_LANGUAGE, Grammar, prune
from playground.constraints.json_source import Pointer, scan
from playground.constraints.lark_reader import only_own_grammars, plain_lark, read_lark
from playground.constraints.matcher import byte_table, new_matcher, raise_if_broken
from playground.constraints.regex_reader import read_regex
from playground.constraints.schema_reader import read_schema, unwrap
from playground.constraints.schema_walk import children, resolve
from playground.constraints.source import Constraint

_READERS = {"lark": read_lark, "gbnf": read_gbnf, "regex": read_regex, "choices": read_choices}
_MOST_TREE_NODES = 400


@lru_cache(maxsize=4)
def _grammar(constraint: Constraint) -> Grammar:
    return prune(_READERS[constraint.kind](tidy(constraint.source)))


def compile_constraint(constraint: Constraint) -> Compiled:
    if constraint.kind == "json_schema":
        compiled = read_schema(tidy(constraint.source), constraint.whitespace)
    else:
        grammar = _grammar(constraint)
        compiled = Compiled(emit(grammar), grammar.warnings, list(dict.fromkeys(grammar.notes)))

    # A rehearsal, on a shallower stack than the server's: what would crash there crashes here first.
    matcher = new_matcher(compiled.grammar, byte_table(), stack_mb=32)
    if matcher.is_error():
        raise _refusal(matcher.get_error())
    can_start = any(matcher.compute_logit_bias()[:256])
    if not matcher.is_accepting() and not can_start and "NoExtension" in matcher.get_error():
        raise InputError(f"{EMPTY_LANGUAGE}.")
    raise_if_broken(matcher)
    return compiled


def _refusal(report: str) -> InputError:
    reason = re.sub(r"^at \d+\(\d+\): |failed to compile JSON schema: ", "", re.split(r"\n +\d+ \|", report)[0])
    reason = reason.rpartition("\nerror: ")[2].splitlines()[0][:300]
    if reason.startswith("Unsatisfiable schema"):
        return InputError(f"{EMPTY_LANGUAGE} ({reason.partition(': ')[2]}).")
    if re.search("too (big|large|many|complex)|fuel|limit", reason):
        return InputError(f"The constraint is over the limit of what the mask engine can compile: {reason}.")
    return InputError(f"This is not supported by the mask engine: {reason}.")


def expect(constraint: Constraint, text: str) -> Expectation:
    """Where the parser stands after `text`, which must be a valid prefix."""
    if constraint.kind != "json_schema":
        return earley.expectation(_grammar(constraint), text)

    source = plain_spaces(tidy(constraint.source), JSON_STRING)
    base, root = unwrap(parse_json(source))
    _, open_value = scan(text)
    governing: list[tuple[Pointer, Any]] = [((), root)]
    for step in open_value:
        wanted = [("properties", step), ("additionalProperties",)]
        wanted = wanted if isinstance(step, str) else [("prefixItems", step), ("items", step), ("items",)]
        inner = []
        for pointer, schema in _alternatives(root, governing):
            below = dict(children(schema))
            inner += [(pointer + steps, below[steps]) for steps in wanted if steps in below][:1]
        governing = inner
    spans, _ = scan(source)
    places = [base + pointer for pointer, _ in _alternatives(root, governing) if pointer]
    lit = [(*spans[place], False) for place in places if place in spans]
    names = [f"item {step + 1}" if isinstance(step, int) else step for step in open_value]
    return Expectation(["the value", *names], sorted(lit) or [(*spans[base], True)])


def _alternatives(root: Any, schemas: list[tuple[Pointer, Any]]) -> list[tuple[Pointer, Any]]:
    """These subschemas and all that they combine or refer to."""
    found = {pointer: schema for pointer, schema in schemas if isinstance(schema, dict)}
    for pointer, schema in (waiting := list(found.items())):
        more = [(pointer + steps, child) for steps, child in children(schema) if str(steps[0]).endswith("Of")]
        more += [resolve(root, schema["$ref"])] if "$ref" in schema else []
        waiting += (new := [(p, child) for p, child in more if p not in found and isinstance(child, dict)])
        found.update(new)
    return waiting


def parse(constraint: Constraint, text: str) -> Parse:
    """lark's tree for a finished reply, and a caveat where lark would not agree with the mask."""
    source = plain_lark(tidy(constraint.source))
    caveat = None
    for lexer in ("dynamic", "dynamic_complete"):
        try:
            parser = Lark(source, lexer=lexer, import_paths=[only_own_grammars], keep_all_tokens=True)
        except LarkError as error:
            return Parse([], f"lark itself cannot build a parser from this grammar: {str(error).splitlines()[0]}")
        try:
            return Parse(_flatten(parser.parse(text)), caveat)
        except LarkError:
            caveat = (
                "lark's default lexer would reject this reply, because it takes the longest match of each "
                'terminal. Parse it with lexer="dynamic_complete".'
            )
    return Parse(
        [],
        "lark would reject this reply with any lexer: it takes a regex's first match (7 before 77 in /7|77/, "
        "the shortest in .*?), while here a terminal stands for every text that it fully matches.",
    )


def _flatten(tree: Any) -> list[tuple[int, str, str | None]]:
    rows: list[tuple[int, str, str | None]] = []
    waiting = [(0, tree)]
    while waiting and len(rows) < _MOST_TREE_NODES:
        depth, node = waiting.pop()
        if isinstance(node, Tree):
            rows.append((depth, str(node.data), None))
            waiting += [(depth + 1, child) for child in reversed(node.children)]
        elif isinstance(node, Token):
            rows.append((depth, "" if node.type.startswith("__ANON") else str(node.type), str(node)))
    return rows + [(0, "… the rest is not shown", None)] * bool(waiting)


def lalr_tables(constraint: Constraint) -> dict[str, Any]:
    return lalr.lalr_tables(tidy(constraint.source))


def group_names(group_by: str, texts: list[str]) -> list[str]:
    """Each text's group: the first capture of a /regex/, or else the value of a dotted JSON field."""
    if not re.fullmatch("/.+/", group_by, re.DOTALL):
        return [_json_field(text, group_by) for text in texts]
    try:
        pattern = re.compile(group_by[1:-1])
    except re.error as error:
        raise InputError(f"The pattern to group by is not a valid regex: {error.msg}.") from None
    matches = map(pattern.search, texts)
    return [(found[min(1, pattern.groups)] or "") if found else "(no match)" for found in matches]


def _json_field(text: str, dotted: str) -> str:
    try:
        value = json.loads(text, strict=False)
        for step in dotted.split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except json.JSONDecodeError:
        return "(not JSON)"
    except (LookupError, TypeError, ValueError):
        return "(no such field)"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
