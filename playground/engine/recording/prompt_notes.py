"""Warnings for a prompt that the model reads differently than its writer may expect."""

from collections.abc import Iterator

from playground.base.phrases import listing
from playground.engine.decoder import Decoder

_MAX_NAMED = 5


def prompt_warnings(decoder: Decoder) -> Iterator[str]:
    scenario = decoder.scenario
    if scenario.wraps_a_template():
        yield "The text already holds a chat template, and is wrapped in the model's own again. Send it as raw text."
    if typed := _special_tokens_typed(decoder):
        yield (
            f"A chat turn holds {listing(typed[:_MAX_NAMED])}, which the model reads as a special token and not as "
            "text. That can end the turn early, or start another."
        )
    if scenario.token_healing and not decoder.healing:
        yield "Token healing has no effect: the prompt ends in a special token, or is only one token long."
    if not decoder.healing and (ending := _ends_in_a_space(decoder)):
        yield (
            f"The {ending} ends in a space. Most tokens begin with their own space, so the model now expects a digit, "
            "a symbol or part of a word. Remove the space, or turn on token healing, unless you mean that."
        )
    if unused := [name for name in scenario.chat_template_kwargs if name not in decoder.vocabulary.chat_template]:
        yield f"This model's chat template has no switch {', '.join(unused)}, so that has no effect."
    if scenario.corrector and decoder.masks:
        yield "The corrector reweighs the allowed tokens before the chain. The model's own figures leave that out."
    if decoder.max_steps < (steps := min(scenario.max_tokens, decoder.context_left)):
        wanted = len(decoder.full_sequence(())) + steps
        cause = f"with the prompt it could take {wanted:,}, but {decoder.kv_capacity.shortage(wanted)}"
        yield f"The reply stops at {decoder.max_steps:,} tokens at the most: {cause}"


def _special_tokens_typed(decoder: Decoder) -> list[str]:
    scenario, vocabulary = decoder.scenario, decoder.vocabulary
    if not scenario.chat:
        return []
    turns = [scenario.prompt, *(turn.content for turn in scenario.history)]
    special = sorted(vocabulary.special.intersection(decoder.prompt))
    names = [vocabulary.pieces[token].decode(errors="replace") for token in special]
    return [name for name in names if name and any(name in turn for turn in turns)]


def _ends_in_a_space(decoder: Decoder) -> str | None:
    """Name the text that the model continues, if it ends in a space. A chat prompt is followed by its template."""
    scenario = decoder.scenario
    if scenario.prefill:
        return "prefill" if scenario.prefill.endswith(" ") else None
    return "prompt" if scenario.prompt.endswith(" ") and not scenario.chat else None
