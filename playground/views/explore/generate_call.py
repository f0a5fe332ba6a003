"""A scenario as a call to `transformers.generate` that keeps the same tokens, or why there is none."""

from itertools import takewhile
from typing import Any

from playground.base.errors import InputError
from playground.engine.decoder import Decoder
from playground.formats.sampler_registry import DEFAULT_ORDER, Sampler, with_stages
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.model.loading.sources import auto_class, is_gguf, pretrained_arguments


def generate_call(decoder: Decoder) -> str:
    """A program that prints the reply. Raises InputError with the reason if there is no such call."""
    scenario, settings, vocabulary = decoder.scenario, decoder.settings, decoder.vocabulary
    if scenario.constraint:
        raise InputError("generate has no argument for a grammar, though it takes playground.logits_processor.")
    if decoder.healing:
        raise InputError("generate's own token healing strips the prompt's spaces, and favours the token taken back.")
    greedy = settings.greedy_stage()
    sampling = scenario.strategy.draws and not greedy
    on = list(takewhile(lambda stage: stage.name != greedy, settings.running(masked=False)))  # then one token is left
    if late := [stage for stage in settings.after_greedy() if stage.role in ("ban", "user")]:
        raise InputError(f"generate runs nothing after its greedy choice, and here {late[0].short_name} does.")
    values = {stage: _first_setting(stage, settings) for stage in on}

    if decoder.is_finished(scenario.path):
        raise InputError("the forced tokens are the whole reply, so nothing is left to generate.")
    arguments: dict[str, Any] = {"max_new_tokens": decoder.max_steps - len(scenario.path), "do_sample": sampling}
    arguments |= {"top_k": 0} if sampling else {}  # generate's own default is 50
    if (width := int(vocabulary.exists.nonzero()[0][-1]) + 1) < len(vocabulary):
        arguments["suppress_tokens"] = f"list(range({width}, {len(vocabulary)}))"  # ids that have no token
    # Its keyword arguments always run in its own order, and without a draw it skips the cuts.
    its_order = with_stages(DEFAULT_ORDER, [stage.name for stage in on])
    by_keyword = [s for s in on if not s.processor_arguments and (sampling or s.role in ("penalty", "ban"))]
    if on == sorted(by_keyword, key=lambda stage: its_order.index(stage.name)):
        arguments |= dict(values.values())
    else:
        codes = [s.processor_arguments(decoder) if s.processor_arguments else repr(values[s][1]) for s in on]
        listed = "".join(f"\n        transformers.{s.processor}({code})," for s, code in zip(on, codes, strict=True))
        arguments["logits_processor"] = f"[{listed}\n    ]"

    own, comment = scenario.strategy.generate_arguments(sampling)
    if own and decoder.seconds:
        raise InputError("generate's guidance follows one plain reply, and no other strategy.")
    arguments |= own | _stop_arguments(decoder)
    remarks = ["The same tokens are kept at each step. The random draws are torch's own." if sampling else "", comment]
    forced = list(decoder.prefill + scenario.path)
    lines = [
        *_loading(decoder),
        f"prompt = {_prompt(decoder)}",
        f"ids = torch.tensor([prompt + {forced}])" if forced else "ids = torch.tensor([prompt])",
        *(f"# {remark}" for remark in remarks if remark),
        "output = model.generate(",
        "    ids,",
        "    attention_mask=torch.ones_like(ids),",
        *(f"    {name}={value}," for name, value in arguments.items()),
        ")",
        *_printing(scenario),
    ]
    return "\n".join(lines) + "\n"


def _loading(decoder: Decoder) -> list[str]:
    name, ends = decoder.scenario.model, list(decoder.vocabulary.end_tokens)
    place, file = pretrained_arguments(name)
    source = repr(place) + "".join(f", {key}={value!r}" for key, value in file.items())
    lines = ["import torch, transformers", "", f"tokenizer = transformers.AutoTokenizer.from_pretrained({source})"]
    if is_gguf(name):
        from playground.model.loading.gguf.config import read_config  # imports torch
        from playground.model.loading.gguf.header import Header

        lines.append("# By itself, transformers skips some of a GGUF file's settings.")
        lines.append(f"config = transformers.AutoConfig.for_model(**{read_config(Header(name))!r})")
        source += ", config=config"
    return [
        *lines,
        f"model = transformers.{auto_class(name)}.from_pretrained({source}, dtype=torch.float32)",
        "# The model's own generation config would add its samplers to these.",
        f"ends = {ends}",
        "model.generation_config = transformers.GenerationConfig(eos_token_id=ends, pad_token_id=ends[0])",
    ]


def _prompt(decoder: Decoder) -> str:
    scenario = decoder.scenario.with_examples_written()
    if is_gguf(scenario.model) or not (scenario.chat or scenario.prompt):  # transformers would give other tokens
        return repr(list(decoder.prompt))
    if not scenario.chat:
        return f'tokenizer({scenario.prompt!r})["input_ids"]'
    messages = [*(turn.to_dict() for turn in scenario.history), {"role": "user", "content": scenario.prompt}]
    template_kwargs = f", **{dict(scenario.chat_template_kwargs)!r}" if scenario.chat_template_kwargs else ""
    return f'tokenizer.apply_chat_template({messages!r}, add_generation_prompt=True{template_kwargs})["input_ids"]'


def _stop_arguments(decoder: Decoder) -> dict[str, Any]:
    if not decoder.stop:
        return {}
    if decoder.settings.min_tokens:
        raise InputError("generate ends a reply at a stop text even before min_tokens.")
    before = b"".join(decoder.vocabulary.pieces[token] for token in decoder.full_sequence(()))
    if any(before.endswith(text[:length]) for text in decoder.stop for length in range(1, len(text))):
        raise InputError("the text before the reply ends as a stop text begins, and generate would count that part.")
    return {"stop_strings": list(decoder.scenario.stop), "tokenizer": "tokenizer"}


def _printing(scenario: Scenario) -> list[str]:
    """A tokenizer may strip the space that starts a text, so the reply is decoded after its prompt."""
    lines = [
        "for row in output.tolist():",
        "    reply = [token for token in row[len(prompt) :] if token not in ends]",
        "    before, text = tokenizer.decode([prompt, prompt + reply], clean_up_tokenization_spaces=False)",
    ]
    if not scenario.stop:
        return [*lines, "    print(text[len(before) :])"]
    start = f"len(before) + {len(scenario.prefill)}" if scenario.prefill else "len(before)"
    return [
        *lines,
        f"    stops = [text.find(stop, {start}) for stop in {list(scenario.stop)!r}]  # generate leaves them in",
        "    print(text[len(before) : min([at for at in stops if at >= 0], default=None)])",
    ]


def _first_setting(stage: Sampler, settings: Sampling) -> tuple[str, Any]:
    """The stage's first setting, which is all that most of transformers' processors take."""
    if not stage.processor:
        raise InputError(f"transformers has no {stage.short_name}.")
    first, *rest = settings.values_for(stage).items()
    for key, value in () if stage.processor_arguments else rest:
        if value != stage.settings[key].default:
            raise InputError(f"transformers has nothing like {key}.")
    return first
