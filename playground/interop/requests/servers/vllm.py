"""vLLM's OpenAI-compatible server. Where a request is silent, it fills in the model's generation config."""

from functools import partial

from playground.interop.requests.builder import Body, RequestBuilder, Server, unsupported_keywords
from playground.interop.requests.servers.openai import FORMS, shared_settings

_FORMS = (
    *FORMS,
    {"prefixItems", "items", "minItems", "maxItems"},
    {"properties", "required", "additionalProperties", "patternProperties", "minProperties", "maxProperties"},
)
_OFF = -1


def write(builder: RequestBuilder) -> Body:
    scenario = builder.scenario
    builder.check_chain(VLLM.order)
    body = {"model": scenario["model"], **builder.conversation(), **shared_settings(builder)}
    body |= builder.settings("top_k", "min_p", "min_tokens") | {"max_tokens": scenario["max_tokens"]}
    body["top_k"] = body["top_k"] or _OFF
    body["repetition_penalty"] = builder.settings("penalties")["repetition_penalty"]
    body["min_tokens"] = min(body["min_tokens"], body["max_tokens"])  # it refuses more, which would mean the same
    builder.refuse_if(builder.sampling.top_p == 0, "top-p 0")
    if scenario["chat"] and scenario["prefill"]:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    if builder.template_kwargs:
        body["chat_template_kwargs"] = builder.template_kwargs

    constraint = builder.check_constraint(["json_schema", "choices", "regex", "gbnf", "lark"])
    match constraint and constraint.kind:
        case "json_schema":
            schema = builder.schema(partial(unsupported_keywords, forms=_FORMS))
            named = {"name": "reply", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        case "choices":
            body["structured_outputs"] = {"choice": builder.choices()}
        case "regex" if constraint:
            body["structured_outputs"] = {"regex": constraint.text().strip("\n")}
        case "gbnf" | "lark" if constraint:
            body["structured_outputs"] = {"grammar": constraint.text()}
    return body


VLLM = Server(
    "vllm",
    "vLLM",
    write,
    ("mask", "logit_bias", "min_tokens", "penalties", "temperature", "min_p", "top_k", "top_p"),
    own_fields=frozenset(
        ["structured_outputs", "continue_final_message", "repetition_penalty", "min_tokens"]
        + [f"guided_{kind}" for kind in ("json", "regex", "choice", "grammar")]
    ),
)
