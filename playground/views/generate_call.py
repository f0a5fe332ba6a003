"""A scenario as a call to `transformers.generate` that keeps the same tokens, or why there is none."""

from __future__ import annotations

from typing import Any

from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.core.scenario import STAGE_SETTINGS, STAGES, Beam, BestOfN, Scenario, Speculative, StageName

_PROCESSORS: dict[StageName, str] = {
    "penalties": "RepetitionPenaltyLogitsProcessor",
    "temperature": "TemperatureLogitsWarper",
    "top_k": "TopKLogitsWarper",
    "top_p": "TopPLogitsWarper",
    "min_p": "MinPLogitsWarper",
    "typical": "TypicalLogitsWarper",
}


def generate_call(scenario: Scenario, forced: Tokens) -> str:
    """`forced` is the prefill's tokens and the path. Raises InputError with the reason if there is no such call."""
    settings, strategy = scenario.sampling, scenario.strategy
    if scenario.constraint:
        raise InputError("generate has no argument for a grammar. Switch the mask off to see the call for the rest.")
    if settings.frequency_penalty or settings.presence_penalty:
        raise InputError("transformers has no frequency or presence penalty.")

    on = [stage for stage in settings.order if settings.is_on(stage)]
    sampling = settings.temperature > 0 and not isinstance(strategy, Beam)
    if isinstance(strategy, Beam):
        on = [stage for stage in on if stage == "penalties"]
    elif not sampling:
        on = on[: on.index("temperature")]  # after greedy, one token is left
    values = {stage: getattr(settings, STAGE_SETTINGS[stage][0]) for stage in on}

    # generate fills in what is not given from the model's own defaults, and top_k with 50.
    arguments: dict[str, Any] = {"max_new_tokens": max(1, scenario.max_tokens - len(scenario.path))}
    arguments |= {"do_sample": sampling, "repetition_penalty": 1.0}
    arguments |= {"temperature": 1.0, "top_k": 0, "top_p": 1.0} if sampling else {}
    if on == sorted(on, key=STAGES.index) and (sampling or set(on) <= {"penalties"}):
        arguments |= {STAGE_SETTINGS[stage][0]: value for stage, value in values.items()}
    else:  # its keyword arguments always run in its own order
        listed = "".join(f"\n        transformers.{_PROCESSORS[stage]}({value!r})," for stage, value in values.items())
        arguments["logits_processor"] = f"[{listed}\n    ]"

    remark = "\n# The same tokens are kept at each step. The random draws are torch's own." * sampling
    if isinstance(strategy, Beam):
        arguments |= {"num_beams": strategy.width, "length_penalty": strategy.length_penalty, "early_stopping": False}
        arguments |= {"renormalize_logits": strategy.renormalise}
    elif isinstance(strategy, BestOfN) and sampling:
        arguments["num_return_sequences"] = strategy.n
        remark += "\n# generate returns the samples unranked."
    elif isinstance(strategy, Speculative):
        arguments["assistant_model"] = f"transformers.AutoModelForCausalLM.from_pretrained({strategy.draft_model!r})"

    if scenario.chat:
        message = [{"role": "user", "content": scenario.prompt}]
        encoded = f'tokenizer.apply_chat_template({message!r}, add_generation_prompt=True)["input_ids"]'
    else:
        encoded = f'tokenizer({scenario.prompt!r})["input_ids"]' if scenario.prompt else "[tokenizer.bos_token_id]"
    return (
        "import torch, transformers\n\n"
        f"tokenizer = transformers.AutoTokenizer.from_pretrained({scenario.model!r})\n"
        f"model = transformers.AutoModelForCausalLM.from_pretrained({scenario.model!r}, dtype=torch.float32)\n"
        f"ids = torch.tensor([{encoded}{f' + {list(forced)}' * bool(forced)}]){remark}\n"
        "output = model.generate(\n    ids,\n    attention_mask=torch.ones_like(ids),\n"
        + "".join(f"    {name}={value},\n" for name, value in arguments.items())
        + ")\nprint(tokenizer.batch_decode(output[:, ids.shape[1] :]))\n"
    )
