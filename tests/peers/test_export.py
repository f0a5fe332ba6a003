"""An exported request gives `run`'s text on llama.cpp's real server, and on Ollama's: `make test-llama-cpp`."""

import json

import jsonschema
import pytest
from gguf_writer import write_gguf
from places import ROOT
from real_servers import llama_cpp_serving, ollama_serving

import playground
from playground import Scenario
from playground.interop.requests.responses import reply_in

# Each server is given defaults that would change every reply, so a request that leaves out an "off" fails.
PARAMETERS = ["repeat_penalty 3", "presence_penalty 2", "num_thread 1"]
FLAGS = ["--repeat-penalty", "3", "--presence-penalty", "2", "--mirostat", "2", "--dynatemp-range", "5", "-t", "1"]


@pytest.fixture(scope="module")
def send(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    write_gguf(folder / "model.gguf", "F32")
    with (
        llama_cpp_serving(folder / "model.gguf", *FLAGS) as llama_cpp,
        ollama_serving(folder / "model.gguf", *PARAMETERS) as ollama,
    ):

        def reply(scenario, server):
            body = scenario.to_request(server) | {"model": "m"}
            if server == "ollama":
                response = ollama.post("/api/chat" if scenario.chat else "/api/generate", json=body)
            else:
                response = llama_cpp.post("/v1/chat/completions" if scenario.chat else "/completion", json=body)
            text = reply_in(response.text).text
            return text if scenario.chat else scenario.prefill + text  # its chat route gives the prefill back

        yield reply


def keys(**properties):
    return {
        "source": {"type": "object", "properties": properties, "required": list(properties)},
        "object_keys": "named",
    }


def raw(**sampling):
    return {"prompt": "The sky is blue. The sky is blue. The sky is", "sampling": {"temperature": 0} | sampling}


def chat(constraint=None, **fields):
    history = [{"role": "system", "content": "Reply in JSON."}]
    return raw() | {"history": history, "prompt": "I was charged twice. Which team?", "constraint": constraint} | fields


def grammar(name, kind):
    return {"kind": kind, "source": (ROOT / "grammars" / name).read_text(encoding="utf-8")}


BLUE = 4461
TEAM = {"enum": ["billing", "transport"]}
ON_BOTH = {
    "greedy": raw(),
    "a repetition penalty": raw(repetition_penalty=1.6),
    "a frequency penalty": raw(frequency_penalty=1.5, repeat_last_n=64),
    "top-k 1": raw(temperature=1, top_k=1),
    "a stop text": raw() | {"stop": ["first"]},
    "a raw prefill": raw() | {"prefill": " not"},
    "a schema": chat(keys(team=TEAM)),
    "Gemini's schema": chat(keys(team={"type": "STRING", "nullable": True, **TEAM})),
    "a pattern": raw() | {"constraint": keys(code={"type": "string", "pattern": r"^\d{3}(?:-|\.)[\w\-]{2}$"})},
    "accents before a repeat": raw() | {"constraint": keys(a={"type": "string", "pattern": r"^€?\d{2}(é+|ü{2})$"})},
    "a negated class": raw() | {"constraint": keys(a={"type": "string", "pattern": r'^[^-b"T]{3}.$'})},
    "no keys": raw() | {"constraint": keys()},
    "an enum and a type": raw() | {"constraint": keys(a={"type": "string", "enum": [1, "zq", None]})},
    "30 February": raw()
    | {"prompt": '{"d": "2027-02-30"}\n' * 3, "constraint": keys(d={"type": "string", "format": "date"})},
    "a date and time": raw() | {"constraint": keys(d={"type": "string", "format": "date-time"})},
    "repeats of repeats": raw() | {"constraint": keys(a={"type": "string", "pattern": "^([A-Z]{1,20} ){1,100}$"})},
    "bounds": chat(keys(team={"type": "integer", "minimum": 17, "maximum": 19})),
}
ON_LLAMA_CPP = {
    "a ban": raw(logit_bias={BLUE: False}),
    "DRY": raw(dry_multiplier=3),
    "a prefill": chat(prefill="The team is"),
    "choices after a prefill": chat({"source": ["The team is billing", 'The team is "a\\b"']}, prefill="The team is"),
    "a regex": raw() | {"constraint": {"kind": "regex", "source": r" [a-c]{3}-\d\d(é|\])?"}},
    "a regex's repeats of repeats": raw() | {"constraint": {"kind": "regex", "source": "([A-Z]{1,20} ){1,100}"}},
    "GBNF's": raw() | {"constraint": {"kind": "gbnf", "source": 'root ::= ([A-Z]{1,20} " "){1,100}'}},
    "Lark": raw() | {"constraint": grammar("weather.lark", "lark")},
    "GBNF": raw() | {"constraint": grammar("chess.gbnf", "gbnf")},
    "our own GBNF": raw()
    | {"constraint": {"kind": "gbnf", "source": 'root ::= a_b\n  | " x"\na_b ::= " gre" [\\-ye]'}},
}


@pytest.mark.parametrize(
    ("server", "name"),
    [*(("llama.cpp", name) for name in ON_BOTH | ON_LLAMA_CPP), *(("ollama", name) for name in ON_BOTH)],
)
def test_the_server_writes_what_run_writes(send, server, name):
    scenario = Scenario.read((ON_BOTH | ON_LLAMA_CPP)[name] | {"max_tokens": 24})
    assert send(scenario, server).rstrip() == playground.run(scenario).text.rstrip()


LISTS = {
    "any value": keys(a=True, b={"type": "array", "items": {}}),
    "the longest": keys(a={"type": "array", "items": {"enum": ["x"]}, "maxItems": 1989}),
}


@pytest.mark.parametrize("server", ["llama.cpp", "ollama"])
@pytest.mark.parametrize("name", LISTS)
def test_a_list_starts_the_same_but_for_the_servers_own_whitespace(send, server, name):
    scenario = Scenario.read(raw() | {"constraint": LISTS[name], "max_tokens": 32})
    theirs, ours = ("".join(text.split())[:20] for text in (send(scenario, server), playground.run(scenario).text))
    assert theirs == ours and '["' in ours


@pytest.mark.parametrize("server", ["llama.cpp", "ollama"])
def test_keys_that_a_schema_does_not_name_are_written_there_exactly_when_here(send, server):
    closed = Scenario.read(chat(keys(team=TEAM), max_tokens=24))
    open_ = closed.replace(constraint=closed.constraint.replace(object_keys="any"))
    jsonschema.validate(json.loads(send(closed, server)), {"properties": {"team": TEAM}, "maxProperties": 1})
    assert send(open_, server).count('":') > 1 and playground.run(open_).invented_keys
