"""Each server's request and response, as a scenario and a reply; and a scenario as a request again."""

import base64
import json
import socket

import pytest
from places import CASES
from toy import ToyModel
from toy_page import Explorer, Toys, ask, send, words

from playground import InputError, Scenario, service
from playground.core.requests import curl
from playground.core.requests.reading import read_input
from playground.core.requests.responses import Written, reply_in
from playground.model.registry import DEFAULT_MODEL, Models

CUPS = {"type": "object", "properties": {"cups": {"type": "integer"}}, "required": ["cups"]}
TURNS = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
SYSTEM, ASK, PREFILL = (
    {"role": r, "content": c} for r, c in (("system", "Be brief"), ("user", "Tea?"), ("assistant", "{"))
)
MESSAGES = [SYSTEM, *TURNS, ASK, PREFILL]
SAME = {
    "history": [SYSTEM, *TURNS],
    "prompt": "Tea?",
    "prefill": "{",
    "constraint": {"source": CUPS},
    "sampling": {"temperature": 0.5, "top_p": 0.9},
    "max_tokens": 30,
    "stop": ["END"],
}
NUMBERS = {"temperature": 0.5, "top_p": 0.9}
OPENAI = {"messages": MESSAGES, **NUMBERS, "max_tokens": 30, "stop": "END"}
PARTS = [{"role": "model" if m["role"] == "assistant" else "user", "parts": [{"text": m["content"]}]} for m in MESSAGES]
SHAPES = {
    "openai": {
        **OPENAI,
        "messages": [{"role": "developer", "content": [{"type": "text", "text": "Be brief"}]}, *MESSAGES[1:]],
        "max_tokens": None,
        "max_completion_tokens": 30,
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": True, "schema": CUPS}},
    },
    "openai tool": {**OPENAI, "tools": [{"type": "function", "function": {"name": "f", "parameters": CUPS}}]},
    "responses": {
        "instructions": "Be brief",
        "input": [
            *TURNS,
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Tea?"}]},
            PREFILL,
        ],
        "text": {"format": {"type": "json_schema", "name": "n", "schema": CUPS}},
        "max_output_tokens": 30,
        "stop": ["END"],
        **NUMBERS,
    },
    "vllm": {
        **OPENAI,
        "top_k": -1,
        "min_p": None,
        "structured_outputs": {"json": CUPS},
        "continue_final_message": True,
    },
    "older vllm": {**OPENAI, "extra_body": {"guided_json": CUPS, "top_k": -1}},
    "llama.cpp": {
        **OPENAI,
        "max_tokens": None,
        "n_predict": 30,
        "json_schema": CUPS,
        "repeat_penalty": 1,
        "grammar": "",
    },
    "llama.cpp's format": {**OPENAI, "response_format": {"type": "json_object", "schema": CUPS}},
    "ollama": {"messages": MESSAGES, "format": CUPS, "options": {**NUMBERS, "num_predict": 30, "stop": ["END"]}},
    "anthropic": {
        "system": [{"type": "text", "text": "Be brief"}],
        "messages": MESSAGES[1:],
        "output_config": {"format": {"type": "json_schema", "schema": CUPS}},
        "max_tokens": 30,
        "stop_sequences": ["END"],
        **NUMBERS,
    },
    "anthropic tool": {
        **OPENAI,
        "tools": [{"name": "g", "input_schema": {}}, {"name": "f", "input_schema": CUPS}],
        "tool_choice": {"type": "tool", "name": "f"},
    },
    "gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief"}]},
        "contents": PARTS[1:],
        "generationConfig": {
            **{"temperature": 0.5, "topP": 0.9, "maxOutputTokens": 30, "stopSequences": ["END"]},
            **{"responseMimeType": "application/json", "responseSchema": CUPS},
        },
    },
    "gemini tool": {
        **OPENAI,
        "tools": [{"googleSearch": {}}, {"functionDeclarations": [{"name": "g"}, {"name": "f", "parameters": CUPS}]}],
        "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["f"]}},
    },
    "a batch's line": {"custom_id": "1", "url": "/v1/chat/completions", "body": {**OPENAI, "guided_json": CUPS}},
}


def notes_on(request, models=None):
    return list(read_input(request, models or Models()).notes)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_servers_shape_is_the_same_scenario(shape, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", None)
    assert Scenario.read(SHAPES[shape]) == Scenario.read(SAME) == Scenario.read(json.dumps(SHAPES[shape]))
    ignored = [note for note in notes_on(SHAPES[shape]) if note.startswith("Ignored")]
    assert ignored == ["Ignored: tools.0."] * (shape == "gemini tool")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"guided_choice": ["a", "b"]}, ("choices", "a\nb")),
        ({"structured_outputs": {"regex": "a+"}}, ("regex", "a+")),
        ({"grammar": 'root ::= "a"'}, ("gbnf", 'root ::= "a"')),
        ({"guided_grammar": 'start: "a"'}, ("lark", 'start: "a"')),
        ({"format": "json"}, ("json_schema", '{\n  "type": "object"\n}')),
        ({"config": {"response_mime_type": "text/x.enum", "response_schema": {"enum": ["a"]}}}, ("choices", "a")),
        (
            {"tools": [{"type": "custom", "name": "f", "format": {"syntax": "regex", "definition": "a"}}]},
            ("regex", "a"),
        ),
        ({"response_format": {"type": "text"}}, None),
        ({"tools": [{"name": "f", "input_schema": CUPS}], "tool_choice": "none"}, None),
    ],
)
def test_each_kind_of_constraint(given, expected):
    constraint = Scenario.read({"messages": [ASK], **given}).constraint
    assert (constraint and (constraint.kind, constraint.source)) == expected


def test_a_completion_request_is_told_from_a_scenario_with_a_misplaced_key():
    assert not Scenario.read({"prompt": "A", "n_predict": 3, "top_k": 2}).chat
    generate = Scenario.read({"model": "llama3", "prompt": "A", "system": "S", "options": {"repeat_penalty": 1.1}})
    assert (generate.chat, generate.history[0].content, generate.sampling.repeat_last_n) == (True, "S", 64)
    assert Scenario.read("""curl a.example/api/generate -d '{"prompt": "A"}'|jq""").chat
    assert Scenario.read({"model": "davinci", "prompt": "A", "temperature": 0}).sampling.temperature == 0
    with pytest.raises(InputError, match="unknown key 'temperature'"):
        Scenario.read({"prompt": "A", "temperature": 0})


def test_all_that_is_ignored_or_changed_is_listed_and_the_model_first():
    image = {"type": "image_url", "image_url": {"url": "http://localhost:9/a.png"}}
    request = {
        "stream": True,
        "messages": [{"role": "user", "name": "ada", "content": [{"type": "text", "text": "Tea?"}, image]}],
        "model": "meta-llama/Llama-3.1-70B-Instruct",
        **{"n": 3, "max_tokens": 9000, "seed": -1, "logit_bias": {"5": 1}, "api_key": "SECRET"},
        **{"options": {"num_ctx": 4096}, "guided_json": CUPS, "guided_regex": "a"},
    }
    first, *rest = notes_on(request)
    assert "Llama-3.1-70B-Instruct' was replaced by " + DEFAULT_MODEL in first
    named = ["stream", "n,", "messages.0.name", "messages.0.content.1 (image_url)", "options.num_ctx", "guided_regex"]
    named += ["max_tokens was lowered", "seed is -1", "logit_bias was left out", "api_key"]
    assert [name for name in named if name not in " ".join(rest)] == [] and "SECRET" not in " ".join(rest)
    assert Scenario.read(request).max_tokens == 4096


def test_a_server_keeps_a_model_that_it_lists():
    server = Models(["a/first", "b/Second"])
    assert [
        read_input({"model": m, "messages": [ASK]}, server).fields["model"] for m in ("second", "gpt2", "../x")
    ] == [
        "b/Second",
        "a/first",
        "a/first",
    ]


def test_llama_cpps_list_of_samplers_is_the_order():
    request = {"messages": [ASK], "samplers": ["min_p", "temperature"], "min_p": 0.1, "top_k": 40, "mirostat_tau": 3}
    sampling = Scenario.read(request).sampling
    assert (sampling.order[:3], sampling.min_p, sampling.top_k) == (("mask", "min_p", "temperature"), 0.1, 0)
    assert any("top_k had no effect" in note for note in notes_on(request))


def test_tool_calls_and_results_become_text():
    call = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"function": {"name": "f", "arguments": '{"cups":1}'}}],
    }
    scenario = Scenario.read({"messages": [ASK, call, {"role": "tool", "tool_call_id": "1", "content": "Done"}]})
    assert ([turn.content for turn in scenario.history], scenario.prompt) == (["Tea?", '{"cups":1}'], "Done")


TWO_TOOLS = {"messages": [ASK], "tools": [{"name": "pour", "input_schema": CUPS}, {"name": "stir"}]}


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (TWO_TOOLS, "2 tools: pour, stir. Pick the one"),
        ({**TWO_TOOLS, "tool_choice": {"function": {"name": "sip"}}}, "no tool 'sip'"),
        ({"messages": [ASK] * 300}, "history has 299 items; the limit is 200"),
        ({"messages": [SYSTEM]}, "no user message"),
        ({"messages": [{"role": "narrator", "content": "a"}]}, "messages.0.role is 'narrator'"),
        ({"messages": [{"role": "user", "content": 5}]}, "messages.0.content must be text"),
        ({"messages": [ASK], "top_p": 7}, "top_p must be"),
        ({"messages": [ASK], "response_format": {"type": "json_schema", "json_schema": {"name": "n"}}}, "no schema"),
        ({"prompt": "a", "chat": False, "history": [SYSTEM]}, "need chat to be true"),
        ("curl a.example -d @body.json", "no JSON body"),
        ("""curl a.example -d '{"messages": "It's"}'""", "apostrophe"),
    ],
)
def test_a_request_that_cannot_run_names_the_cause(request_, message):
    with pytest.raises(InputError, match=message):
        Scenario.read(request_)


COMMANDS = json.loads((CASES / "curl.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("way", COMMANDS["commands"])
def test_a_copied_curl_command(way):
    assert curl.body_of(COMMANDS["commands"][way]) == COMMANDS["body"]
    assert COMMANDS["secret"] not in str(read_input(COMMANDS["commands"][way], Models()))


@pytest.mark.parametrize(
    "fields",
    [
        SAME | {"seed": 3, "chat_template_kwargs": {"enable_thinking": False}},
        {"prompt": "A", "sampling": {"top_k": 5, "xtc_probability": 0.5, "logit_bias": {"7": -2}}},
        {"prompt": "A", "chat": True, "constraint": {"source": ["a", " b"]}},
        *(
            {"prompt": "A", "constraint": {"kind": k, "source": s}}
            for k, s in [("regex", "a+"), ("lark", 'start: "a"')]
        ),
        {"prompt": "A", "constraint": {"kind": "gbnf", "source": 'root ::= "a"'}},
    ],
)
def test_a_scenario_exports_as_a_request_that_reads_back(fields):
    scenario = Scenario.read(fields)
    assert Scenario.read(json.dumps(scenario.to_request())) == scenario


def test_what_no_request_can_say_is_named():
    scenario = Scenario(prompt="A", strategy={"kind": "beam"}, constraint={"source": CUPS, "after": "X"})
    with pytest.warns(UserWarning, match="the constraint's after; the strategy"):
        assert scenario.to_request()["response_format"]["json_schema"]["schema"] == CUPS


TEXT = '{"cups": 2}'


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": {"role": "assistant", "content": TEXT}, "finish_reason": "stop"}]},
        {"choices": [{"message": {"content": "Sure", "tool_calls": [{"function": {"name": "f", "arguments": TEXT}}]}}]},
        {"choices": [{"text": TEXT, "finish_reason": "stop"}]},
        {"output": [{"type": "reasoning"}, {"type": "message", "content": [{"type": "output_text", "text": TEXT}]}]},
        {"output": [{"type": "function_call", "arguments": TEXT}]},
        {"content": [{"type": "text", "text": "Sure"}, {"type": "tool_use", "input": {"cups": 2}}]},
        {"candidates": [{"content": {"parts": [{"text": TEXT}]}}]},
        {"candidates": [{"content": {"parts": [{"functionCall": {"args": {"cups": 2}}}]}}]},
        {"model": "m", "done": True, "message": {"role": "assistant", "content": TEXT}},
        {"model": "m", "done": True, "response": TEXT},
        {"content": TEXT, "tokens_predicted": 5},
    ],
)
def test_the_reply_in_each_servers_response(response):
    assert reply_in(json.dumps(response, indent=1)) == Written(TEXT)


def test_a_stream_is_joined_and_a_reply_is_not_taken_for_a_response():
    chunks = [
        {"choices": [{"delta": {"content": text}, "finish_reason": end}]}
        for text, end in (("a", None), ("b", "length"))
    ]
    assert reply_in("".join(f"data: {json.dumps(c)}\n\n" for c in chunks) + "data: [DONE]") == Written(
        "ab", cut_off=True
    )
    assert [reply_in(text) for text in ("Hello", '{"content": "a"}', '{"choices": ["a"]}', '{"response": 1}')] == [
        None
    ] * 4
    events = [
        {"type": "content_block_delta", "delta": {"text": "a"}},
        {"type": "response.output_text.delta", "delta": "b"},
    ]
    assert reply_in("".join(f"event: x\ndata: {json.dumps(event)}\n\n" for event in events)) == Written("ab")
    assert reply_in(json.dumps([{"candidates": [{"content": {"parts": [{"text": t}]}}]} for t in "ab"])) == Written(
        "ab"
    )
    with pytest.raises(InputError, match="holds an error, not a reply: Bad key"):
        reply_in('{"error": {"message": "Bad key"}}')


TOY = ToyModel([*map(chr, range(32, 127)), "\n"])
PAIR = {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "additionalProperties": False}


def pasted(text, **scenario):
    view = {"scenario": {"prompt": "", "constraint": {"source": PAIR | {"type": "object"}}, **scenario}}
    scored = ask(Toys(TOY), "read_reply", {"view": view, "text": text})
    return TOY.vocabulary.text(scored.tokens), scored.tokens[-1] == TOY.end, words(scored.remark)


def test_a_pasted_reply_is_shown_as_far_as_the_mask_allows():
    assert pasted('\n{"a": 1}\r\n') == ('{"a": 1}', True, "")
    assert pasted('{"a": 1}', prefill='{"a"') == pasted(": 1}", prefill='{"a"') == (": 1}", True, "")
    assert pasted(json.dumps({"choices": [{"text": '{"a', "finish_reason": "length"}]})) == ('{"a', False, "")
    text, ended, note = pasted('{"b": 1, "a": 2}')
    assert (text, ended) == ('{"b": 1', False) and "Valid, but the mask would not write it so" in note
    assert "Invalid. In the field a, 'x' is not of type 'integer'" in pasted('{"a": "x"}')[2]
    envelope = json.dumps({"choices": [{"text": '{"a', "finish_reason": "length"}]})
    assert pasted(envelope, constraint={"source": {"type": "object"}})[0] == '{"a'
    assert pasted('{"done": true, "model": "m"}', constraint={"source": {"required": ["done", "model"]}})[1]
    assert pasted("[1],[2]]", prefill="[", constraint={"source": {"type": "array"}}) == ("[1],[2]]", True, "")
    assert "first stop text" in pasted("a.b", constraint=None, stop=".")[2]
    thought = {"choices": [{"message": {"reasoning_content": "Hm", "content": "{}"}}]}
    assert pasted(json.dumps(thought), constraint={"source": PAIR, "after": "</t>"})[0] == "Hm</t>{}"


def test_the_page_says_whose_probabilities_a_pasted_reply_has():
    page = Explorer(TOY, {"tokens": [1, 2], "borrowed": 2, "lender": "pasted"}, model="some/Toy")
    assert "probabilities are Toy's, not those" in words(page.paint().panels["idle"])
    assert "The reply was pasted" in json.loads(page.export("json"))["notes"][0]


def test_the_page_asks_which_tool():
    file = base64.b64encode(json.dumps(TWO_TOOLS).encode()).decode()
    assert ask(Toys(TOY), "open_file", file).tools == ["pour", "stir"]
    opened = ask(Toys(TOY), "open_file", {"file": file, "tool": "pour"})
    assert json.loads(opened.view["scenario"]["constraint"]["source"]) == CUPS and "tool pour" in " ".join(opened.notes)
    assert "no tool" in send(Toys(TOY), "open_file", {"file": file, "tool": "sip"}).error.message


def test_a_template_that_shows_tools_is_given_them():
    toy, request = ToyModel("ab"), TWO_TOOLS | {"tool_choice": {"name": "pour"}}
    scenario, notes = service.read(Toys(toy), request)
    assert not scenario.chat_template_kwargs and "does not show it any tools" in notes[-1]
    toy.vocabulary.chat_template = "{{ tools }}"
    pour, _ = service.read(Toys(toy), request)[0].chat_template_kwargs["tools"]
    assert pour == {"type": "function", "function": {"name": "pour", "parameters": CUPS}}


def test_a_runs_notes_begin_with_the_requests():
    trace = service.run(Toys(TOY), {"model": "gpt-4o", "prompt": "", "n_predict": 2, "user": "u"})
    assert "'gpt-4o' was replaced" in trace.notes[0] and "Ignored: user." in trace.notes and len(trace.steps) <= 2
