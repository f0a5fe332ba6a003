"""A real server on a GGUF file of the default model: llama.cpp under `make test`, Ollama under `make test-ollama`."""

import warnings

import pytest
from gguf_writer import write_gguf
from real_servers import llama_cpp_serving, ollama_serving, program

import playground
from playground.base.resources import examples

MESSAGES = [
    {"role": "system", "content": 'Name the colour: red, green or dark blue. Reply with JSON: {"colour": "..."}'},
    {"role": "user", "content": "Grass"},
]
SCHEMA = {"type": "object", "properties": {"colour": {"enum": ["red", "green", "dark blue"]}}, "required": ["colour"]}
SCENARIO = {"history": MESSAGES[:1], "prompt": "Grass", "constraint": {"source": SCHEMA, "object_keys": "named"}}
SLACK = 0.01  # the servers keep their KV cache in 16 bits


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not program("LLAMA_CPP", "llama-server") and not program("OLLAMA", "ollama"):
        warnings.warn(reason := "No real server was run: install micromamba, or set LLAMA_CPP.", stacklevel=1)
        pytest.skip(reason)
    write_gguf(file := tmp_path_factory.mktemp("server") / "model.gguf", "F32")
    is_ollama = program("OLLAMA", "ollama")
    with (
        ollama_serving(file, "num_thread 1", "num_ctx 1024")
        if is_ollama
        else llama_cpp_serving(file, "-t", "1", "-c", "1024") as client
    ):
        yield client
    file.unlink()


def run(server, scenario):
    return playground.run(scenario | {"model": "m"}, endpoint=str(server.base_url))


def test_the_reply_is_the_servers_own(server):
    wrapped = {"type": "json_schema", "json_schema": {"name": "Colour", "schema": SCHEMA}}
    request = {"model": "m", "messages": MESSAGES, "response_format": wrapped, "seed": 3, "max_tokens": 24}
    own = server.post("/v1/chat/completions", json=request).json()  # sampled, by the server's own defaults
    trace = run(server, request)
    assert trace.text == own["choices"][0]["message"]["content"] and trace.valid and trace.model_calls == 1


def test_the_trap_shows_and_the_bounds_hold_the_exact_values(server, smol):
    storm = examples()["storm-log"]["scenario"] | {"prefill": '{"desc": "A storm is brewing.", "tag":'}
    theirs, ours = run(server, storm), playground.run(storm)
    assert theirs.text == ours.text and theirs.text.endswith('"sunny"}')
    for one, exact in zip(theirs.steps[:2], ours.steps, strict=False):
        assert one.mask_mass_bounds[0] - SLACK <= exact.mask_mass <= one.mask_mass_bounds[1] + SLACK
        assert [c.probability for c in one.candidates[:3]] == pytest.approx(
            [c.probability for c in exact.candidates[:3]], abs=SLACK
        )
    assert theirs.steps[1].trap and theirs.steps[1].favourite.data == b"storm"


def test_whole_options_agree_with_the_local_ones(server, smol):
    scenario = SCENARIO | {"prefill": '{"colour": "', "strategy": {"kind": "lookahead"}}
    [theirs], [ours] = run(server, scenario).decisions, playground.run(scenario).decisions
    assert [one.after for one in theirs.options] == pytest.approx([one.share for one in ours.options], abs=0.02)
    greedy = run(server, scenario | {"sampling": {"temperature": 0}})
    assert greedy.valid and greedy.decisions[0].chosen == max(range(3), key=lambda n: ours.options[n].share)


def test_an_option_whose_tokens_are_parts_of_characters(server, smol):
    schema = SCHEMA | {"properties": {"colour": {"enum": ["red", "緑"]}}}
    scenario = SCENARIO | {
        "prefill": '{"colour": "',
        "constraint": {"source": schema},
        "strategy": {"kind": "lookahead"},
    }
    theirs, ours = (trace.decisions[0].options[1] for trace in (run(server, scenario), playground.run(scenario)))
    assert theirs.logprob == pytest.approx(ours.logprob, abs=0.1) or (
        theirs.kind == "at_least" and theirs.logprob < ours.logprob
    )


LONG = "It was a fine day. " * 180  # a little over the context


@pytest.mark.parametrize(
    "given",
    [
        {"prompt": LONG, "chat": True},
        {"messages": [{"role": "user", "content": LONG}]},
        {"prompt": LONG, "stream": False},
    ],
)
def test_a_prompt_beyond_the_context_is_named(server, given):
    with pytest.raises(playground.InputError, match="do not fit the server's context"):
        run(server, given | {"max_tokens": 1})
