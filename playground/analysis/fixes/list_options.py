"""A mask is never shown to the model. Telling it the options raises the kept mass, which is not the same as helping."""

import json
from collections.abc import Sequence

from playground.analysis.fixes.registry import Evidence, fix
from playground.base.errors import InputError
from playground.base.phrases import listing
from playground.constraints.closed_fields import REPLY, Closed
from playground.formats.scenario import Scenario


@fix("List the options in the prompt", rank=8)
def list_options(evidence: Evidence) -> Scenario:
    """Starts the prompt with each closed field's options."""
    fields = [
        [observed.closed for _, observed in observed_fields if observed.closed]
        for observed_fields in evidence.observed_fields().values()
    ]
    lines = "".join(dict.fromkeys(map(options_line, fields)))
    if lines in evidence.scenario.prompt:
        raise InputError("The prompt already lists them.")
    return evidence.scenario.replace(prompt=lines + evidence.scenario.prompt)


def options_line(places: Sequence[Closed]) -> str:
    """For one field. What is left of its options can differ from reply to reply."""
    pointer, is_named = places[0].pointer, places[0].field not in ("", REPLY)
    texts = (text.decode(errors="replace") for closed in places for text in closed.texts)
    options = dict.fromkeys(json.dumps(t.strip(), ensure_ascii=False) if pointer is None else t for t in texts)
    keys = [step for step in pointer or () if isinstance(step, str)]
    subject = f'"{keys[-1]}"' if is_named and keys else "The answer"
    return f"{subject} must be {listing(options, 'or')}.\n"
