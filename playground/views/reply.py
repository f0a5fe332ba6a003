"""The reply strip: each token, who chose it, and the mass that the mask kept."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from playground.base.tokens import Token
from playground.core.trace import Step, Trace
from playground.views.reading import is_trap
from playground.views.text import action, count, label, marked_up, percent

_CHOOSERS = {"sampler": "chosen", "grammar": "forced by the grammar", "visitor": "forced by you"}


def reply_strip(
    prefill: Sequence[Token],
    steps: Sequence[Step],
    position: int,
    masked: bool,
    open_slot: str = "",
    positions: Sequence[int] = (),
) -> str:
    """`open_slot` labels a last position with no token. `positions` says where each step leads, if not to itself."""
    parts = [f'<span class="token prefill" title="prefill"><b>{marked_up(token)}</b></span>' for token in prefill]
    for index, step in zip(positions or range(len(steps)), steps, strict=False):
        trap = is_trap(step)
        about = f"{label(step.chosen)}: {'jumped forward' if step.jumped else _CHOOSERS[step.by]}"
        about += f"; the model gave it {percent(step.chosen.probability)}"
        about += f"; the mask kept {percent(step.mask_mass)}" * masked + "; a trap" * trap
        bar = f'<i class="kept-bar"><i style="width:{100 * step.mask_mass:.1f}%"></i></i>' * masked
        parts.append(
            f'<button type="button" class="token {step.by}{" trap" * trap}{" jumped" * step.jumped}" '
            f'{_current(index == position)} title="{escape(about)}" aria-label="{escape(about)}" '
            f"{action('go', position=index)}><b>{marked_up(step.chosen)}</b>{bar}</button>"
        )
    if open_slot:
        parts.append(
            f'<button type="button" class="token open" {_current(position == len(steps))} '
            f"{action('go', position=len(steps))}><b>{open_slot}</b></button>"
        )
    return "".join(parts)


def reply_text(trace: Trace) -> str:
    """Where tokens split characters, the strip shows bytes; this says what they spell."""
    split = any("\ufffd" in step.chosen.data.decode(errors="replace") for step in trace.steps)
    return f'<span class="hint">As text:</span> {escape(trace.text)}' * split


def _current(is_current: bool) -> str:
    return 'aria-current="step"' if is_current else 'tabindex="-1"'  # one tab stop; the arrow keys move it


def prompt_tokens(tokens: Sequence[Token]) -> str:
    chips = "".join(
        f'<span class="token prefill" title="token {token.token_id}"><b>{marked_up(token.data)}</b></span>'
        for token in tokens
    )
    return (
        f'<p class="hint">The model is given exactly {count(len(tokens), "token")}:</p><div class="strip">{chips}</div>'
    )
