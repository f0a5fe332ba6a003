"""JSON numbers between bounds and on a step, as an automaton over their characters. The arithmetic is decimal.

Every number is read one character at a time. llguidance's lexer never backtracks, so a terminal for one option of a
union would swallow the digits of another's.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial

from playground.base import limits
from playground.constraints.grammar import Alt, Expr, Ref, Repeat, Seq
from playground.constraints.schema.rules import EMPTY, Rules
from playground.constraints.schema.walk import Bound

_DIGITS = "0123456789"
Progress = tuple[int, int]  # against a bound: below (-1), level or above; and how many of its digits are behind


class TooManyStates(Exception):
    pass


def common_step(steps: Sequence[Decimal]) -> Fraction | None:
    """The least number that is a multiple of them all."""
    exact = [Fraction(step) for step in steps]
    if not exact:
        return None
    return Fraction(math.lcm(*(step.numerator for step in exact)), math.gcd(*(step.denominator for step in exact)))


def number(rules: Rules, whole: bool, low: Bound | None, high: Bound | None, step: Fraction | None) -> Expr:
    minus = rules.text("-")
    if not (low or high or step):
        digit, first = rules.terminal("/[0-9]/"), rules.terminal("/[1-9]/")
        parts: list[Expr] = [Repeat(minus, 0, 1), Alt([rules.text("0"), Seq([first, Repeat(digit, 0, None)])])]
        fraction = Seq([rules.text("."), Repeat(digit, 1, None)])
        exponent = Seq([rules.terminal("/[eE]/"), Repeat(rules.terminal("/[-+]/"), 0, 1), Repeat(digit, 1, None)])
        return Seq(parts if whole else [*parts, Repeat(fraction, 0, 1), Repeat(exponent, 0, 1)])

    if not whole:
        low, high = _clear_of(low, math.inf), _clear_of(high, -math.inf)
    options: list[Expr] = []
    if not high or high[0] >= 0:
        options.append(_Magnitude(whole, low if low and low[0] >= 0 else None, high, step).rule(rules))
    if not low or low[0] < 0:  # a minimum of 0 gets no -0, which would be a trap
        least = (high[0].copy_negate(), high[1]) if high and high[0] <= 0 else None
        options.append(Seq([minus, _Magnitude(whole, least, low and (low[0].copy_negate(), low[1]), step).rule(rules)]))
    return Alt(options)


def _clear_of(bound: Bound | None, inwards: float) -> Bound | None:
    """Most parsers read 0.99999999999999999999 as 1, and would then find it outside an exclusive maximum of 1."""
    if not bound or not bound[1] or not 1e-300 < abs(bound[0]) < 2**52:
        return bound
    return Decimal(repr(math.nextafter(float(bound[0]), inwards))), False


@dataclass(frozen=True)
class _State:
    phase: str  # start, zero (a leading one), whole, point or fraction
    against: tuple[Progress, ...]  # for each bound
    remainder: int = 0  # of the digits so far, read as one integer, by the step's
    decimals: int = 0  # up to as many as the step has


class _Magnitude:
    """A number with no sign."""

    def __init__(self, whole: bool, low: Bound | None, high: Bound | None, step: Fraction | None) -> None:
        self.key, self.whole, self.step = ("number", whole, low, high, step), whole, step
        # Each bound's digits around the point, and the outcomes of a comparison with it that are allowed.
        self.bounds = [
            (*_digits_of(bound[0]), {side} if bound[1] else {side, 0})
            for bound, side in ((low, 1), (high, -1))
            if bound
        ]
        self.scale = next(n for n in range(2 * limits.NUMBER_DIGITS) if not step or (step * 10**n).denominator == 1)
        self.modulus = int(step * 10**self.scale) if step else 1
        self._alike: dict[tuple[bool, int, int], int] = {}

    def rule(self, rules: Rules) -> Ref:
        start = _State("start", ((0, 0),) * len(self.bounds))
        moves: dict[_State, dict[_State, str]] = {}
        waiting = [start]
        while waiting:
            if (state := waiting.pop()) not in moves:
                moves[state] = {}
                for character in _DIGITS + ".":
                    if after := self._after(state, character):
                        moves[state][after] = moves[state].get(after, "") + character
                waiting += moves[state]
                if len(moves) > limits.NUMBER_STATES:
                    raise TooManyStates

        def named(state: _State) -> Ref:
            return rules.rule((self.key, state), partial(body, state))

        def body(state: _State) -> Expr:
            onward = {after: rules.terminal(f"/[{characters}]/") for after, characters in moves[state].items()}
            loop = Repeat(onward.pop(state), 0, None) if state in onward else EMPTY
            ways: list[Expr] = [Seq([characters, named(after)]) for after, characters in onward.items()]
            return Seq([loop, Alt(ways + [EMPTY] * self._may_end(state))])

        return named(start)

    def _after(self, state: _State, character: str) -> _State | None:
        if character == ".":
            return None if self.whole or state.phase not in ("zero", "whole") else self._at_point(state)
        if state.phase == "zero":
            return None
        in_fraction, against = state.phase in ("point", "fraction"), []
        for (order, place), (whole, fraction, _) in zip(state.against, self.bounds, strict=True):
            digits = fraction if in_fraction else whole
            order = order or _compare(character, digits[place : place + 1] or "0")
            if in_fraction:
                against.append((order, 0 if order else min(place + 1, len(digits))))
            else:  # a longer whole part is the greater, whatever its digits
                against.append((1, len(digits) + 1) if place >= len(digits) else (order, place + 1))
        phase = "fraction" if in_fraction else "zero" if (state.phase, character) == ("start", "0") else "whole"
        moved = replace(state, phase=phase, against=tuple(against))
        if not self.step or (in_fraction and state.decimals == self.scale):
            return moved if not self.step or character == "0" else None
        remainder = (10 * state.remainder + int(character)) % self.modulus
        return self._simplest(replace(moved, remainder=remainder, decimals=state.decimals + in_fraction))

    def _simplest(self, state: _State) -> _State | None:
        """Remainders that the same shortest run of digits would make a multiple have the same future.

        So a step of a million takes seven states, not a million.
        """
        in_fraction, more = state.phase == "fraction", self.scale - state.decimals
        while (missing := -state.remainder * 10**more % self.modulus) >= 10**more:
            if in_fraction:
                return None
            more += 1
        return replace(state, remainder=self._alike.setdefault((in_fraction, more, missing), state.remainder))

    def _at_point(self, state: _State) -> _State:
        lengths = zip(state.against, self.bounds, strict=True)
        against = tuple((_compare(place, len(whole)) or order, 0) for (order, place), (whole, _, _) in lengths)
        return replace(state, phase="point", against=against)

    def _may_end(self, state: _State) -> bool:
        if state.phase in ("start", "point") or state.remainder * 10 ** (self.scale - state.decimals) % self.modulus:
            return False
        against = (state if state.phase == "fraction" else self._at_point(state)).against
        return all(
            (order or -(place < len(fraction))) in allowed
            for (order, place), (_, fraction, allowed) in zip(against, self.bounds, strict=True)
        )


def _digits_of(bound: Decimal) -> tuple[str, str]:
    whole, _, fraction = f"{bound.copy_abs():f}".partition(".")
    return whole, fraction.rstrip("0")


def _compare(one: str | int, other: str | int) -> int:
    return (int(one) > int(other)) - (int(one) < int(other))
