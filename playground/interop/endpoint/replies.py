"""A response to a whole scenario as its reply, whether it was asked for here or pasted."""

from playground.base import limits
from playground.base.errors import InputError
from playground.formats.endpoint_reply import EndpointReply, Figures, ReportedStep, ReportedToken, data_of
from playground.formats.scenario import Scenario
from playground.interop.endpoint.marking import marker_for, shows_forbidden
from playground.interop.endpoint.responses import Response


def as_reply(scenario: Scenario, response: Response, figures: Figures = "unknown") -> EndpointReply:
    sent, notes = response.reply, list[str]()
    if not sent.text.strip():
        if sent.thinking and sent.cut_off:
            raise InputError("The model spent all its tokens on reasoning, and wrote no reply. Raise max_tokens.")
        raise InputError("The server's reply is empty" + (", but for its reasoning." if sent.thinking else "."))
    steps = response.steps
    is_echo = not data_of(steps).startswith(scenario.prefill.encode())  # llama.cpp gives a prefill back
    own = sent.text.removeprefix(scenario.prefill) if is_echo else sent.text
    if sent.thinking:
        notes.append("The server sent the model's reasoning apart from the reply. It is no part of the text.")
    if response.unreal:
        notes.append(f"The server's log-probabilities are not real, and are left out: {response.unreal}.")
    elif steps and own.strip().encode(errors="replace") not in data_of(steps):
        notes.append("The server's log-probabilities are of other text than its reply, and are left out.")
        steps = ()
    steps, text = steps or (ReportedStep(ReportedToken(own.encode(errors="replace"))),), scenario.prefill + own
    if len(steps) > limits.MAX_TOKENS:
        raise InputError(f"The reply has {len(steps):,} tokens; the limit is {limits.MAX_TOKENS:,}.")
    if figures == "unknown" and shows_forbidden(marker_for(scenario, steps, text), steps):
        figures = "before_mask"
    return EndpointReply(
        text=text,
        finish="length" if sent.cut_off else "eos",
        steps=tuple(step._replace(figures=figures) for step in steps),
        thinking=sent.thinking,
        notes=tuple(notes),
        positions=response.positions,
    )
