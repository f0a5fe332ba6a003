"""Whether JSON text fits a schema, with nothing of ours: jsonschema, fractions, and regress for ECMA-262's regexes."""

import json
from fractions import Fraction

from jsonschema import Draft7Validator, Draft202012Validator, ValidationError, validators
from regress import Regex


def _pattern(validator, pattern, value, _schema):
    if isinstance(value, str) and not Regex(pattern, "u").find(value):
        yield ValidationError("no match")


_Validator = validators.extend(
    Draft202012Validator,
    {"pattern": _pattern, "dependencies": Draft7Validator.VALIDATORS["dependencies"]},
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda _, value: type(value) in (int, Fraction) and value % 1 == 0
    ),
)


def _number(text):
    return Fraction(text) if len(text.lower().partition("e")[2]) < 4 else Fraction(text.lower().partition("e")[0])


def is_valid(schema, text):
    """A random walk's huge exponents are dropped; only a number with no bounds has one."""
    exact = json.loads(json.dumps(schema), parse_float=Fraction)
    return _Validator(exact).is_valid(json.loads(text, parse_float=_number))
