"""A scenario as a request in OpenAI's shape, with vLLM's and llama.cpp's fields for what OpenAI lacks."""

from __future__ import annotations

from typing import Any

from playground.constraints.choices_reader import choices_in
from playground.constraints.schema.document import read_document
from playground.constraints.schema.envelopes import unwrap
from playground.constraints.source import Constraint
from playground.core.requests.settings import GREEDY
from playground.core.sampler import SAMPLERS, STAGES, placed
from playground.core.strategy import DEFAULT_STRATEGY


def as_request(scenario: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """From a scenario's `to_dict`: the request, and each part of the scenario that no request can say."""
    request: dict[str, Any] = {"model": scenario["model"]}
    if scenario["chat"]:
        request["messages"] = [*scenario.get("history", []), {"role": "user", "content": scenario["prompt"]}]
        if scenario["prefill"]:
            request["messages"].append({"role": "assistant", "content": scenario["prefill"]})
            request |= {"continue_final_message": True, "add_generation_prompt": False}
    else:
        request |= {"prompt": scenario["prompt"] + scenario["prefill"], "stream": False}

    sampling, left_out = dict(scenario["sampling"]), []
    order, defaults = (
        sampling.pop("order"),
        {k: s.default for one in SAMPLERS.values() for k, s in one.settings.items()},
    )
    # Servers differ in their default temperature, so that one is always said.
    request |= {key: value for key, value in sampling.items() if key in GREEDY or value != defaults.get(key)}
    request |= {key: scenario[key] for key in ("max_tokens", "seed", "stop", "chat_template_kwargs") if key in scenario}
    if constraint := scenario["constraint"]:
        request |= _constraint(Constraint.read(constraint))
        left_out += [f"the constraint's {key}" for key in ("after", "fence", "check_afterwards") if key in constraint]
        left_out += ["the constraint's whitespace"] * (constraint.get("whitespace", "bounded") != "bounded")
    left_out += ["the prefill, which is joined to the prompt"] * bool(scenario["prefill"] and not scenario["chat"])
    left_out += ["the order of the stages"] * (list(order) != list(placed(STAGES, order)))
    left_out += ["the strategy"] * (scenario["strategy"] != {"kind": DEFAULT_STRATEGY})
    left_out += ["the corrector"] * ("corrector" in scenario)
    left_out += ["the forced tokens"] * bool(scenario["path"])
    left_out += ["the constraint that is switched off"] * ("constraint_off" in scenario)
    return request, left_out


def _constraint(constraint: Constraint) -> dict[str, Any]:
    source = constraint.text()
    match constraint.kind:
        case "json_schema":
            schema = unwrap(read_document(source, float).value)[1]
            return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}
        case "choices":
            return {"structured_outputs": {"choice": choices_in(source)}}
        case "regex":
            return {"structured_outputs": {"regex": source.strip("\n")}}
        case "lark":
            return {"structured_outputs": {"grammar": source}}
    return {"grammar": source}
