"""A sampler's formula, filled in with one step's numbers."""

from collections import defaultdict
from collections.abc import Sequence
from string import Formatter
from typing import Any

from markupsafe import Markup

from playground.engine.explanation import Explanation
from playground.model.vocabulary import Vocabulary
from playground.views.digits import apart, chances_apart, setting, significant
from playground.views.markup import code, joined
from playground.views.text import count, percent, round_number


def filled_in(explanation: Explanation, vocabulary: Vocabulary) -> Markup:
    """Values that share a spec such as `close2` (at least 2 decimals) or `close_percent` are compared with each
    other, so they get enough digits to tell them apart."""
    formatter, pieces = Formatter(), []
    alike: defaultdict[str, list[Any]] = defaultdict(list)
    for words, name, spec, conversion in formatter.parse(explanation.formula):
        pieces.append((words, ""))
        if name is not None:
            value = formatter.convert_field(formatter.get_field(name, (), explanation.values)[0], conversion)
            pieces.append((value, spec or ""))
            alike[spec or ""].append(value)
    return joined(_written(value, spec, alike[spec], vocabulary) for value, spec in pieces)


def _written(value: Any, spec: str, rivals: Sequence[Any], vocabulary: Vocabulary) -> str:
    match spec:
        case "token":
            return code(vocabulary.token(int(value)))
        case "text":
            return code(value)
        case "tokens":
            return count(value, "token")
        case "percent":
            return percent(min(1.0, float(value)))
        case "close_percent":
            return chances_apart(rivals)(value)
        case "operand":  # after a sign, so a negative one goes in brackets
            return f"({value:.2f})" if value < 0 else f"{value:.2f}"
        case "factor":
            return round_number(min(value, 1e300)) if value >= 1000 else significant(value, 3)
        case "g":
            return setting(value)
    return apart(rivals, int(spec[-1]))(value) if spec.startswith("close") else format(value, spec)
