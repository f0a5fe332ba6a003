"""A scenario as a call to `transformers.generate` that keeps the same tokens, or why there is none."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.core.sampler import STAGES, Sampler, placed
from playground.core.sampling import Sampling
from playground.core.scenario import Scenario
from playground.model.sources import located


def generate_call(scenario: Scenario, forced: Tokens) -> str:
    """`forced` is the prefill's tokens and the path. Raises InputError with the reason if there is no such call."""
    settings = scenario.chain()
    if scenario.constraint:
        raise InputError(
            "generate has no argument for a grammar: give it playground.logits_processor(scenario, model, tokenizer), "
            "with this scenario exported. Or switch the mask off to see the call for the rest."
        )
    greedy = settings.greedy_stage()
    sampling = scenario.strategy.draws and not greedy
    on = list(takewhile(lambda stage: stage.name != greedy, settings.running(masked=False)))  # then one token is left
    if late := [stage for stage in settings.after_greedy() if stage.role in ("ban", "own")]:
        raise InputError(f"generate runs nothing after its greedy choice, and here {late[0].short_name} does.")
    values = {stage: _first_setting(stage, settings) for stage in on}

    # generate fills in what is not given from the model's own defaults, and top_k with 50.
    arguments: dict[str, Any] = {"max_new_tokens": max(1, scenario.max_tokens - len(scenario.path))}
    arguments |= {"do_sample": sampling, "repetition_penalty": 1.0}
    arguments |= {"temperature": 1.0, "top_k": 0, "top_p": 1.0} if sampling else {}
    # Its keyword arguments always run in its own order, and without a draw it skips the cuts.
    its_order = placed(STAGES, [stage.name for stage in on])
    by_keyword = [s for s in on if not s.processor_arguments and (sampling or s.role in ("penalty", "ban"))]
    if on == sorted(by_keyword, key=lambda stage: its_order.index(stage.name)):
        arguments |= dict(values.values())
    else:
        codes = [s.processor_arguments(scenario) if s.processor_arguments else repr(values[s][1]) for s in on]
        listed = "".join(f"\n        transformers.{s.processor}({code})," for s, code in zip(on, codes, strict=True))
        arguments["logits_processor"] = f"[{listed}\n    ]"

    own, comment = scenario.strategy.generate_arguments(sampling)
    arguments |= own | ({"stop_strings": list(scenario.stop), "tokenizer": "tokenizer"} if scenario.stop else {})
    place, file = located(scenario.model)
    source = repr(place) + "".join(f", {key}={name!r}" for key, name in file.items())
    remark = "\n# The same tokens are kept at each step. The random draws are torch's own." * sampling
    remark += f"\n# {comment}" * bool(comment)
    remark += "\n# generate leaves the stop text in the reply." * bool(scenario.stop)

    if scenario.chat:
        messages = [*(turn.to_dict() for turn in scenario.history), {"role": "user", "content": scenario.prompt}]
        switches = f", **{dict(scenario.chat_template_kwargs)!r}" * bool(scenario.chat_template_kwargs)
        encoded = f'tokenizer.apply_chat_template({messages!r}, add_generation_prompt=True{switches})["input_ids"]'
    else:
        encoded = f'tokenizer({scenario.prompt!r})["input_ids"]' if scenario.prompt else "[tokenizer.bos_token_id]"
    return (
        "import torch, transformers\n\n"
        f"tokenizer = transformers.AutoTokenizer.from_pretrained({source})\n"
        f"model = transformers.AutoModelForCausalLM.from_pretrained({source}, dtype=torch.float32)\n"
        f"ids = torch.tensor([{encoded}{f' + {list(forced)}' * bool(forced)}]){remark}\n"
        "output = model.generate(\n    ids,\n    attention_mask=torch.ones_like(ids),\n"
        + "".join(f"    {name}={value},\n" for name, value in arguments.items())
        + ")\nprint(tokenizer.batch_decode(output[:, ids.shape[1] :]))\n"
    )


def _first_setting(stage: Sampler, settings: Sampling) -> tuple[str, Any]:
    """That is all that a processor takes."""
    if not stage.processor:
        raise InputError(f"transformers has no {stage.short_name}.")
    first, *rest = settings.values_for(stage).items()
    for key, value in rest:
        if value != stage.settings[key].default:
            raise InputError(f"transformers has nothing like {key}.")
    return first
