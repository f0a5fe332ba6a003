"""Changes to a scenario that might undo a trap."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import islice

from playground.algorithms.strategies.sample import Sample
from playground.base.errors import InputError
from playground.constraints.language import language_of, last_word
from playground.constraints.source import Constraint
from playground.core.decoder import Decoder
from playground.core.moves import Move
from playground.core.run import Run
from playground.core.sampling import Sampling
from playground.core.scenario import Scenario

_PHRASE = re.compile(r"(\W*)(\w[\w'-]*(?: \w[\w'-]*)*)")


def greedy_twin(scenario: Scenario) -> Scenario:
    return scenario.replace(sampling=Sampling().replace(temperature=0), strategy=Sample())


def _greedy_text(decoder: Decoder, constraint: Constraint | None) -> str:
    start = decoder.scenario.path
    greedy = greedy_twin(decoder.scenario).replace(constraint=constraint, max_tokens=len(start) + 8)
    *_, last = Move(start, True), *Run.of(greedy, decoder.model).moves()
    return decoder.vocabulary.text(last.tokens[len(start) :])


def with_wanted_option(decoder: Decoder) -> tuple[Scenario, str]:
    """The scenario with what the model would have written added beside what it was made to write."""
    scenario, constraint = decoder.scenario, decoder.scenario.constraint
    assert constraint
    before = decoder.text(scenario.path)
    stem = last_word(before.encode())
    taken, wanted = (_PHRASE.match(stem + _greedy_text(decoder, given)) for given in (constraint, None))
    if taken and wanted:
        option = " ".join(wanted[2].split(" ")[: len(taken[2].split(" "))])
        if option == taken[2]:
            raise InputError(f"The model would write {option!r} here anyway, so no option is missing.")
        target = (before.removesuffix(stem) + taken[1] + option).encode()
        for source in islice(_edits(constraint, taken[2], option), 8):
            edited = constraint.replace(source=source)
            try:
                if language_of(edited).valid_length(target) == len(target):
                    return scenario.replace(constraint=edited), option
            except InputError:
                continue
    raise InputError("There is no list of options here that the model's own choice could simply be added to.")


def _edits(constraint: Constraint, taken: str, wanted: str) -> Iterator[str]:
    """The source with `wanted` beside each place where `taken` is written."""
    source, word = constraint.text(), rf"(?<!\w){re.escape(taken)}(?!\w)"
    if constraint.kind == "regex":
        for found in re.finditer(word, source):
            yield f"{source[: found.start()]}(?:{found[0]}|{re.escape(wanted)}){source[found.end() :]}"
        return
    for found in re.finditer(r".+" if constraint.kind == "choices" else r'"(?:[^"\\\n]|\\.)*"', source):
        if re.search(word, found[0]):
            twin = re.sub(word, lambda _: json.dumps(wanted, ensure_ascii=False)[1:-1], found[0], count=1)
            head, tail = source[: found.start()], source[found.end() :]
            both = found[0] + {"choices": "\n", "json_schema": ", "}.get(constraint.kind, " | ") + twin
            whole_alternative = re.search(r"[:|=(]\s*$", head[-20:]) and re.match(r"[ \t]*($|[|\n)])", tail)
            yield head + (f"({both})" if constraint.kind in ("lark", "gbnf") and not whole_alternative else both) + tail
