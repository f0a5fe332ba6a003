"""A flat schema as a grammar. llguidance has such a compiler, but it misreads decimal ranges, steps and patterns."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from playground.base import limits
from playground.base.errors import InputError
from playground.constraints.grammar import Alt, Expr, Ref, Repeat, Seq
from playground.constraints.schema import numbers, strings, walk
from playground.constraints.schema.finite import Finite
from playground.constraints.schema.keywords import BOUNDS, HARD
from playground.constraints.schema.rules import EMPTY, NEVER, Rules
from playground.constraints.schema.strings import Term, Texts
from playground.constraints.schema.walk import Parts, Schema, Union

# Told of a keyword that the mask cannot enforce, with its schema and why. If it returns, the keyword is left out.
Unenforceable = Callable[[Schema, str, str], None]

_KEYWORDS = {
    "number": (*BOUNDS, "multipleOf"),
    "string": ("minLength", "maxLength", "pattern", "format"),
    "array": ("prefixItems", "items", "minItems", "maxItems", "uniqueItems"),
    "object": (
        *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
        *("minProperties", "maxProperties"),
    ),
}


class Compiler:
    def __init__(self, root: Schema, gap: str | None, unenforceable: Unenforceable, notes: dict[str, None]) -> None:
        """`gap` is the terminal for whitespace between a value's parts."""
        self.root, self.unenforceable, self.notes = root, unenforceable, notes
        self.rules = rules = Rules()
        self.texts, self.finite = Texts(rules), Finite(root)
        self.gap: Expr = Repeat(rules.terminal(gap), 0, 1) if gap else EMPTY
        self.comma, self.colon = (Seq([self.gap, rules.text(sign), self.gap]) for sign in ",:")

    def value(self, schemas: Sequence[Any]) -> Ref:
        """The values that satisfy all of these."""
        found = walk.gather(self.root, schemas)
        asking = tuple(id(part) for part in found.parts if part.keys() - {"$ref", "allOf"})
        return self.rules.rule(("value", asking), lambda: Alt(list(self._ways(schemas))))

    def free_types(self, schema: Any) -> set[str]:
        """The types of which the mask allows every value."""
        ways = {way.name for way in self._ways([schema]) if isinstance(way, Ref)}
        return {kind for kind in walk.TYPES if self._typed([], kind).name in ways}

    def _ways(self, schemas: Sequence[Any]) -> Iterator[Expr]:
        for parts, chosen in walk.alternatives(self.root, schemas):
            is_listed = walk.listed_values(parts) is not None
            for kind in walk.possible_types(parts):
                hard = [] if is_listed else list(self._hard(parts, chosen, kind))
                if (is_listed or hard) and (values := self.finite.of_type(parts, kind)) is not None:
                    is_every = not is_listed and kind in ("null", "boolean") and len(values) == 1 + (kind == "boolean")
                    yield self._typed([], kind) if is_every else self._one_of(values)
                    continue
                for part, keyword, cause in hard:
                    self.unenforceable(part, keyword, cause)
                yield self._typed(parts, kind)

    def _hard(self, parts: Parts, chosen: dict[Union, int], kind: str) -> Iterator[tuple[Schema, str, str]]:
        typed = [*parts, {"type": kind}]
        for part in parts:
            rivals = (rival for n, rival in enumerate(part.get("oneOf", ())) if n != chosen[id(part), "oneOf"])
            if not all(walk.excludes(self.root, typed, rival) for rival in rivals):
                yield part, "oneOf", "oneOf is not supported where a value could match two of its options. anyOf is."
            for key in (key for key in part if key in HARD and HARD[key] in (None, kind)):
                if key == "uniqueItems" and self._members(parts) is None:
                    yield part, key, "uniqueItems is not supported unless the items come from a short list."
                elif key != "uniqueItems" and not (key == "not" and walk.excludes(self.root, typed, part[key])):
                    yield part, key, f"{key} is not supported unless the values are few."

    def _typed(self, parts: Parts, kind: str) -> Ref:
        def asks(part: Schema) -> bool:
            free = ("items", "additionalProperties")
            given = (key for key in _KEYWORDS.get(kind, ()) if key in part and part[key] not in ({}, []))
            return any(key not in free or part[key] is not True for key in given)

        asking, whole = [part for part in parts if asks(part)], kind == "number" and walk.is_whole(parts)
        makers: dict[str, Callable[[], Expr]] = {
            "null": partial(self.rules.text, "null"),
            "boolean": partial(self._one_of, [True, False]),
            "number": partial(self._number, asking, whole),
            "string": partial(self._string, asking),
            "array": partial(self._array, asking),
            "object": partial(self._object, asking),
        }
        return self.rules.rule((kind, whole, *map(id, asking)), makers[kind])

    def _one_of(self, values: list[Any]) -> Expr:
        if texts := list(dict.fromkeys(value for value in values if isinstance(value, str))):
            return self.rules.terminal(" | ".join(map(strings.exactly, texts)))  # one lexeme, however many
        return Alt([self._literal(value) for value in values])

    def _literal(self, value: Any) -> Expr:
        if isinstance(value, str):
            return self.rules.terminal(strings.exactly(value))
        if isinstance(value, list | dict):
            is_list = isinstance(value, list)
            items = [
                self._literal(v) if is_list else Seq([self._literal(v), self.colon, self._literal(value[v])])
                for v in value
            ]
            inside = [part for item in items for part in (self.comma, item)][1:]
            return self._bracketed("[]" if is_list else "{}", Seq([*inside, self.gap]) if items else EMPTY)
        if value is None or isinstance(value, bool):
            return self.rules.text(json.dumps(value))
        written = f"{Decimal(value):f}"
        shortest = written.rstrip("0").rstrip(".") if "." in written else written
        return Alt([Seq([self.rules.text(c) for c in text]) for text in dict.fromkeys([shortest, written])])

    def _bracketed(self, brackets: str, inside: Expr) -> Expr:
        """`inside` ends in its own gap, unless it is empty: two gaps in a row would double the whitespace."""
        return Seq([self.rules.text(brackets[0]), self.gap, inside, self.rules.text(brackets[1])])

    def _number(self, parts: Parts, whole: bool) -> Expr:
        (low, high), stepped = walk.bounds(parts), [part for part in parts if "multipleOf" in part]
        try:
            return numbers.number(self.rules, whole, low, high, numbers.common_step([p["multipleOf"] for p in stepped]))
        except numbers.TooManyStates:
            if not stepped:
                raise InputError("A number's bounds are over the limit of what a mask can follow.") from None
        if whole and all(isinstance(part[key], int) for part in parts for key in part if key in _KEYWORDS["number"]):
            return self._by_the_engine("integer", [{k: p[k] for k in p if k in _KEYWORDS["number"]} for p in parts])
        self.unenforceable(stepped[0], "multipleOf", "multipleOf is not supported with so many digits in its step.")
        return numbers.number(self.rules, whole, low, high, None)

    def _by_the_engine(self, kind: str, parts: Parts) -> Ref:
        options = {"whitespace_flexible": False, "json_allow_general_unicode_escapes": True}
        return self.rules.terminal("%json " + json.dumps({"type": kind, "allOf": parts, "x-guidance": options}))

    def _string(self, parts: Parts) -> Expr:
        if formatted := [part["format"] for part in parts if "format" in part]:
            asked = [{k: getattr(p[k], "written", p[k]) for k in p if k in _KEYWORDS["string"]} for p in parts]
            if (usable := self.rules.can_match(leaf := self._by_the_engine("string", asked))) is not None:
                return leaf if usable else NEVER
            self.notes[f"Beside a pattern with lookahead, only that pattern is enforced, and not {formatted[0]!r}."] = (
                None
            )
        least, most = walk.counted(parts, "Length")
        if most is not None and least > most:
            return NEVER
        if not (patterned := [part for part in parts if "pattern" in part]):
            return self.rules.terminal(_quoted(strings.free_text(least, most)))
        return self._checked(self._narrowed(strings.of_length(0, None), parts), patterned[0], "pattern") or NEVER

    def _narrowed(self, term: Term | None, parts: Parts) -> Term | None:
        """By the parts' patterns and lengths."""
        least, most = walk.counted(parts, "Length")
        if most is not None and least > most:
            return None
        terms = [self._matching(part, "pattern", part["pattern"]) for part in parts if "pattern" in part]
        terms += [strings.of_length(least, most)] if least or most is not None else []
        for other in terms:
            term = other if term == strings.of_length(0, None) else self.texts.both(term, other)
        return term

    def _matching(self, part: Schema, keyword: str, pattern: str) -> Term | None:
        try:
            return self.texts.matching(pattern)
        except InputError as error:
            self.unenforceable(part, keyword, f"in its pattern {repr(pattern)[:60]}, {error}")
            return strings.of_length(0, None)

    def _checked(self, term: Term | None, part: Schema, keyword: str) -> Ref | None:
        """The string's terminal, unless no text fits it: a mask must never lead into such a one."""
        leaf = term and self.rules.terminal(_quoted(term))
        if leaf and (usable := self.rules.can_match(leaf)) is None:
            self.unenforceable(part, keyword, f"this {keyword} is not supported: it is too much for the mask engine.")
            return self._typed([], "string")
        return leaf if leaf and usable else None

    def _array(self, parts: Parts) -> Expr:
        least, most = walk.counted(parts, "Items")
        most = None if most is None else min(most, limits.REPEAT_COUNT)
        if most is not None and least > most:
            return NEVER
        is_unique = any(part.get("uniqueItems") for part in parts) and (most is None or most > 1)
        members, key = self._members(parts) if is_unique else None, ("items", *map(id, parts))
        listed = max(1, *(len(part.get("prefixItems", ())) for part in parts), 0)

        def after(count: int, used: frozenset[int] = frozenset()) -> Expr:
            return self.rules.rule((key, count, used), partial(body, count, used))

        def body(count: int, used: frozenset[int]) -> Expr:
            lead, end = (self.comma, self.gap) if count else (EMPTY, EMPTY)
            ways: list[Expr] = [end] * (count >= least)
            if count == most:
                return Alt(ways)
            if members is not None:
                left = ((n, member) for n, member in enumerate(members) if n not in used)
                return Alt(
                    ways + [Seq([lead, self._literal(member), after(count + 1, used | {n})]) for n, member in left]
                )
            item = Seq([lead, self.value(walk.of_item(parts, count))])
            if count < listed:
                return Alt([*ways, Seq([item, after(count + 1)])])
            return Seq([Repeat(item, max(0, least - count), None if most is None else most - count), end])

        return self._bracketed("[]", after(0))

    def _members(self, parts: Parts) -> list[Any] | None:
        """What a list of unique items can hold, if a rule for each set of them is within the limit."""
        most = walk.counted(parts, "Items")[1]
        if most is not None and most < 2:
            return []
        values = None if any("prefixItems" in part for part in parts) else self.finite.values(walk.of_item(parts, 0))
        if values is None:
            return None
        count, longest = len(values), min(len(values), most or len(values), 20)
        moves = sum(math.comb(count, used) * (count - used) for used in range(longest))
        return values if moves <= limits.UNIQUE_MOVES else None

    def _object(self, parts: Parts) -> Expr:
        naming = [part["propertyNames"] for part in parts if "propertyNames" in part]
        few = self.finite.values([*naming, {"type": "string"}]) if naming else None
        names, required = list(dict.fromkeys(walk.named_keys(parts) + (few or []))), set(walk.required_names(parts))
        extras = [] if few is not None or walk.is_closed(parts) else self._extra_members(parts, names)
        least, most = walk.counted(parts, "Properties")
        if extras and least > len(required) + 1:
            owner = next(part for part in parts if part.get("minProperties") == least)
            self.unenforceable(owner, "minProperties", "minProperties is not supported where a key could repeat.")
            least = 0
        least, key = least * (least > len(required)), ("members", *map(id, parts))
        if most is not None and least > most:
            return NEVER

        def after(index: int, count: int) -> Expr:
            count = count if most is not None else min(count, max(1, least))  # more than that makes no difference
            return self.rules.rule((key, index, count), partial(body, index, count))

        def body(index: int, count: int) -> Expr:
            lead, has_room = self.comma if count else EMPTY, count != most
            if index < len(names):
                name, ways = names[index], list[Expr]()
                if has_room and self.finite.allows(naming, name):
                    member = [lead, self._literal(name), self.colon, self.value(walk.of_key(parts, name))]
                    ways.append(Seq([*member, after(index + 1, count + 1)]))
                return Alt(ways if name in required else [*ways, after(index + 1, count)])
            extra = self.rules.rule((key, "extra"), lambda: Alt(extras))
            if not count:
                return Alt([NEVER if least else EMPTY, Seq([extra, after(index, 1)]) if has_room else NEVER])
            room = None if most is None else min(most - count, limits.REPEAT_COUNT)
            return Seq([Repeat(Seq([lead, extra]), max(0, least - count), room), self.gap])

        return self._bracketed("{}", after(0, 0))

    def _extra_members(self, parts: Parts, names: list[str]) -> list[Expr]:
        """The members whose keys are not named: one for each set of patterns that such a key can match."""
        naming = [part for part in parts if "propertyNames" in part]
        patterns = [(part, pattern) for part in parts for pattern in part.get("patternProperties", {})]

        def member(key: Expr, matched: Sequence[str]) -> Expr:
            schemas = []
            for part in parts:
                own = [schema for pattern, schema in part.get("patternProperties", {}).items() if pattern in matched]
                schemas += own or [part.get("additionalProperties", True)]
            return Seq([key, self.colon, self.value(schemas)])

        key_schemas = [*(part["propertyNames"] for part in naming), _STRING]
        if not names and not patterns:
            return [member(self.value(key_schemas), ())]
        # A key with no \u escapes, since "\u0061" would dodge the schema of the property "a".
        asked = walk.gather(self.root, key_schemas)
        if asked.undecided or any(part.keys() & HARD.keys() for part in asked.parts):
            self.unenforceable(naming[0], "propertyNames", "this propertyNames is not supported beside named keys.")
        unnamed = self._narrowed(strings.of_length(0, None), asked.parts) if walk.possible_types(asked.parts) else None
        if not naming and not patterns:
            return [member(self.rules.terminal(_quoted(strings.ANY_KEY, but=names)), ())]
        kinds: list[tuple[Term | None, tuple[str, ...]]] = [(unnamed, ())]
        owner, keyword = (patterns[0][0], "patternProperties") if patterns else (naming[0], "propertyNames")
        for part, pattern in patterns:
            found = self._matching(part, "patternProperties", pattern)
            inside = [(self.texts.both(term, found), (*matched, pattern)) for term, matched in kinds]
            outside = [(self.texts.without(term, found), matched) for term, matched in kinds]
            kinds = [kind for kind in inside + outside if self._checked(kind[0], owner, keyword)]
        keys = [(self.rules.terminal(_quoted(term, but=names)), matched) for term, matched in kinds if term]
        return [
            member(key, matched) for key, matched in keys if (matched or not patterns) and self.rules.can_match(key)
        ]


_STRING = {"type": "string"}


def _quoted(term: Term, but: Sequence[str] = ()) -> str:
    string = f'"\\"" {term.written} "\\""'
    return f"({string}) & ~({' | '.join(map(strings.exactly, but))})" if but else string
