"""Labelled cases as worked examples, for the two fixes that show some to the model."""

import json
from copy import deepcopy
from typing import Any

from playground.analysis.cases.reading import Case
from playground.analysis.cases.replies import ObservedReply, logged_reply
from playground.analysis.cases.scoring import alternatives, as_text
from playground.analysis.fixes.registry import Evidence
from playground.base.errors import InputError
from playground.constraints.closed_fields import REPLY, schema_fields
from playground.formats.examples import Example


def labelled_examples(evidence: Evidence, most: int) -> list[tuple[Case, Example]]:
    """One for each distinct case whose labels make a valid reply. The model's own reply supplies the other fields."""
    if evidence.constraint.after and evidence.constraint.free_tokens != 0:
        raise InputError("The reply starts with free text, which the labels do not give.")
    if evidence.scenario.examples:
        raise InputError("The scenario already has examples.")
    found: dict[str, tuple[Case, Example]] = {}
    for case, seen in zip(evidence.cases, evidence.seen, strict=True):
        if case.expected and not case.impossible and case.identity not in found and len(found) < most:
            reply = (evidence.constraint.after or "") + _right_reply(evidence, case, seen)
            if not seen.error and (logged := logged_reply(reply, evidence.constraint)).valid:
                prompt = evidence.scenario.with_inputs(case.inputs).prompt
                needs_space = not evidence.scenario.chat and seen.text.startswith(" ") and not reply.startswith(" ")
                found[case.identity] = case, Example(prompt=prompt, reply=f" {reply}" if needs_space else logged.text)
    if len(found) < 2:
        raise InputError("It needs cases whose labels make a valid reply.")
    return list(found.values())


def _right_reply(evidence: Evidence, case: Case, seen: ObservedReply) -> str:
    labels = {name: alternatives(label)[0] for name, label in case.expected.items()}
    if not evidence.targets.is_json:
        return as_text(labels.get(REPLY, ""))
    record = deepcopy(labels.pop(REPLY, seen.values.get(REPLY) if seen.valid else {}))
    for name, value in labels.items():
        *above, last = name.split(".") if name not in record else [name]
        parent = record
        for step in above:
            if isinstance(parent, dict) and parent.get(step) is None and value is not None:
                parent[step] = {}
            parent = parent.get(step) if isinstance(parent, dict) else None
        if isinstance(parent, dict):
            parent[last] = value
    return json.dumps(_as_the_schema_has_it(evidence, record, ()), ensure_ascii=False)


def _as_the_schema_has_it(evidence: Evidence, value: Any, pointer: tuple[str, ...]) -> Any:
    """Its keys in order, with none that the model invented. A key that cannot be null is left out for null."""
    members = [one for one in schema_fields(evidence.constraint) if one.pointer and one.pointer[:-1] == pointer]
    if not isinstance(value, dict) or not members:
        return value
    kept = [str(one.pointer[-1]) for one in members if value.get(one.pointer[-1]) is not None or "null" in one.types]
    return {name: _as_the_schema_has_it(evidence, value[name], (*pointer, name)) for name in kept if name in value}
