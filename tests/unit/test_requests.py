"""Each server's request, read as a scenario."""

import base64
import json
import re
import socket

import pytest
from places import CASES
from request_shapes import ASK, CUPS, SAME, SHAPES, SYSTEM
from toy import ToyModel, accepts, byte_masks
from toy_page import Toys, ask, send

from playground import InputError, Scenario, service
from playground.engine.recording.recorder import run_scenario
from playground.interop.requests import curl
from playground.interop.requests.curl import body_of
from playground.interop.requests.reading import document_in, read_input
from playground.model.registry import DEFAULT_MODEL, Models


def notes_on(request, models=None):
    return list(read_input(request, models or Models()).notes)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_servers_shape_is_the_same_scenario(shape, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", None)
    scenario, same = Scenario.read(SHAPES[shape]), Scenario.read(SAME)
    assert scenario == Scenario.read(json.dumps(SHAPES[shape]))
    if shape in ("llama.cpp", "ollama"):
        assert (scenario.sampling.temperature, scenario.sampling.top_p, scenario.sampling.redraw) == (0.5, 0.9, True)
        same = same.replace(
            sampling=scenario.sampling, constraint=same.constraint.replace(object_keys="required_first")
        )
    assert scenario == same
    ignored = [note for note in notes_on(SHAPES[shape]) if note.startswith("Ignored")]
    assert ignored == (["Ignored: tools.0."] if shape == "gemini tool" else [])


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


def test_a_tool_with_no_arguments_gets_none():
    empty = {"type": "object", "properties": {}}
    for schema, reply in ((empty, "%s"), ({"properties": {"a": empty}}, '{"a":%s}')):
        masks = byte_masks(**Scenario.read({"messages": [ASK], "json_schema": schema}).constraint.to_dict())
        assert [masks.accepts(tuple((reply % text).encode())) for text in ("{}", '{"x":1}')] == [True, False]


@pytest.mark.parametrize("switch", [{"continue_final_message": False}, {"add_generation_prompt": True}])
def test_a_closed_assistant_turn_is_not_taken_for_a_prefill(switch):
    with pytest.raises(InputError, match="a new assistant turn straight after another"):
        Scenario.read({"messages": [ASK, {"role": "assistant", "content": "So"}], **switch})


def test_a_completion_request_is_told_from_a_scenario_with_a_misplaced_key():
    assert not Scenario.read({"prompt": "A", "n_predict": 3, "top_k": 2}).chat
    generate = Scenario.read({"model": "llama3", "prompt": "A", "system": "S", "options": {"repeat_penalty": 1.1}})
    assert (generate.chat, generate.history[0].content, generate.sampling.repeat_last_n) == (True, "S", 64)
    assert Scenario.read("""curl a.example/api/generate -d '{"prompt": "A"}'|jq""").chat
    for route, fields in (("api/chat", {"raw": False}), ("api/chat/completions", {})):
        assert body_of(f"curl a.example/{route} -d '{{}}'") == fields
    assert not Scenario.read("""curl a.example/v1/completions -d '{"prompt": "Try /api/generate"}'""").chat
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


def brought(name):
    return (CASES / "brought" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["23-tgi-value.json", "24-bedrock.json", "25-windows-quotes.txt", "27-shell-prompt.txt", "28-piped-body.sh"]
)
def test_a_request_as_people_bring_it(name):
    scenario = Scenario.read(brought(name))
    assert (scenario.prompt, scenario.sampling.temperature, scenario.max_tokens) == ("Name a fruit", 0.2, 2)
    if name.endswith(".json"):
        teams = [accepts(**scenario.constraint.to_dict(), text=f'{{"team":"{team}"}}') for team in ("billing", "x")]
        assert teams == [True, False]


@pytest.mark.parametrize(("name", "cause"), COMMANDS["refused files"].items())
def test_a_form_that_is_not_read_is_refused_by_name(name, cause):
    for read in (Scenario.read, lambda text: Scenario.read(document_in(text))):
        with pytest.raises(InputError, match=re.escape(cause)):
            read(brought(name))


@pytest.mark.parametrize(("command", "cause"), COMMANDS["refused"].items())
def test_a_body_that_the_shell_would_make_is_refused_by_name(command, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        Scenario.read(command)


def writes(request, text):
    return accepts(**Scenario.read({"messages": [ASK], **request}).constraint.to_dict(), text=text)


def test_a_requests_schema_is_masked_as_a_server_masks_it_and_its_text_is_kept():
    nested = {"properties": {"note": {"type": "null"}, "cup": {"$ref": "#/$defs/c"}}, "required": ["cup"]}
    nested |= {"$defs": {"c": CUPS}}
    invented = ['{"cup":{"cups":1},"x":1}', '{"cup":{"cups":1,"x":1}}']
    in_order, required_first = '{"note":null,"cup":{"cups":1}}', '{"cup":{"cups":1},"note":null}'
    texts = [*invented, in_order, required_first]
    assert [accepts("json_schema", json.dumps(nested), text) for text in texts] == [True, True, True, False]
    assert [writes({"structured_outputs": {"json": nested}}, text) for text in texts] == [False, False, True, False]
    assert [writes({"format": nested}, text) for text in texts] == [False, False, False, True]
    assert writes({"format": CUPS | {"additionalProperties": True}}, '{"cups":1,"x":1}')
    assert writes({"format": "json"}, '{"x":1}')
    assert json.loads(Scenario.read({"messages": [ASK], "format": nested}).constraint.source) == nested


LOOSE = {"type": "json_schema", "json_schema": {"name": "n", "schema": CUPS}}
TOOL = {"type": "function", "function": {"name": "f", "parameters": CUPS, "strict": True}}


@pytest.mark.parametrize(
    ("given", "who"),
    [
        ({"response_format": LOOSE}, ["OpenAI applies"]),
        (SHAPES["openai"], []),
        (SHAPES["anthropic"], []),
        (SHAPES["ollama"], []),
        (SHAPES["anthropic tool"], ["OpenAI and Anthropic apply"]),
        ({"tools": [TOOL]}, ["vLLM and Gemini apply"]),
        ({"tools": [TOOL], "tool_choice": "required"}, []),
    ],
)
def test_a_note_says_which_server_would_apply_no_mask(given, who):
    assert [note.partition(" no mask")[0] for note in notes_on({"messages": [ASK]} | given) if "no mask" in note] == who


def test_the_grammar_starts_after_a_requests_prefill():
    request = {"messages": [ASK, {"role": "assistant", "content": "So: "}], "guided_choice": ["a", "b"]}
    scenario = Scenario.read(request).replace(chat=False, prompt="")
    trace = run_scenario(scenario, ToyModel("So: ab"))
    assert trace.text in ("So: a", "So: b") and trace.valid


@pytest.mark.parametrize(
    "beside", [{"response_format": {"type": "json_object"}}, {"format": "json"}, {"response_format": {"type": "text"}}]
)
@pytest.mark.parametrize("holder", [{"json_schema": CUPS}, {"extra_body": {"guided_json": CUPS}}])
def test_a_schema_beside_json_mode_is_found_in_a_request_and_in_a_constraints_source(beside, holder):
    request = {"messages": [ASK], **beside, **holder}
    assert not writes(request, "{}") and writes(request, '{"cups":1}')
    assert [accepts("json_schema", json.dumps(request), text) for text in ("{}", '{"cups":1}')] == [False, True]


def test_a_server_that_is_known_by_its_own_fields_brings_its_order_and_its_redraw():
    sampling = Scenario.read(SHAPES["ollama"]).sampling
    assert [stage.name for stage in sampling.running()] == ["top_p", "temperature", "redraw"]
    assert Scenario.read({"messages": [ASK], "options": {"presence_penalty": 1}}).sampling.repeat_last_n == 64


def test_another_model_does_not_inherit_token_ids():
    class Two(Models):
        def vocabulary(self, name):
            return ToyModel(name).vocabulary

    with pytest.raises(InputError, match="logit_bias holds token ids of ab"):
        read_input({"model": "ab", "prompt": "", "sampling": {"logit_bias": {"1": False}}}, Two(), model="ba")


TOY = ToyModel([*map(chr, range(32, 127)), "\n"])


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


def test_the_default_model_does_not_turn_a_scenario_into_a_request():
    with pytest.raises(InputError, match="unknown key 'temperature'"):
        service.read(Models(), {"prompt": "a", "temperature": 0})
