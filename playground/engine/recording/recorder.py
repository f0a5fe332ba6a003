"""Run a strategy to its end, and assemble the trace."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from playground.constraints.language import UNCHECKED
from playground.engine.decoder import Decoder
from playground.engine.detection import detection
from playground.engine.ineffective import ineffective_settings
from playground.engine.recording.confidence import confidences, rivals_of
from playground.engine.recording.endings import judge_ending
from playground.engine.recording.healing import record_healing
from playground.engine.recording.positions import record_position, replay
from playground.engine.recording.prompt_notes import prompt_warnings
from playground.engine.recording.rounds import Round, record_round, search_record
from playground.engine.run import Run
from playground.engine.steps import DecodeStep
from playground.engine.usage import Usage
from playground.formats.scenario import Scenario
from playground.formats.trace import Position, Speculation, Step, Trace
from playground.model.interface import Model


def run_scenario(scenario: Scenario, model: Model, *others: Model) -> Trace:
    return next(filter(None, record_run(Run.of(scenario, model, *others))))


def record_run(run: Run) -> Iterator[Trace | None]:
    """Yield None after each round, so that a caller can pause, and then the trace."""
    decoder, forced, run = run.decoder, len(run.start), replace(run, latest_chain={})
    decoded, steps, rounds = DecodeStep(run.start, last=True), list[Step](), list[Round]()
    for decoded in run.steps():
        if decoder.scenario.strategy.stepwise:  # its tokens are final, so record them while their rows are cached
            steps += replay(run, decoded, forced, len(steps))
        # A ranking replaces the one before, since a trace keeps only the last.
        if rounds and rounds[-1].samples:
            rounds.pop()
        rounds.append(record_round(decoder, decoded))
        yield None

    steps += replay(run, decoded, forced, len(steps))
    dead_end = None
    if not decoder.is_finished(decoded.tokens):
        dead_end = record_position(decoder, decoder.filter(decoded.tokens, sample=decoded.sample))
    drafts = [round_.speculation for round_ in rounds if round_.speculation]
    yield build_trace(
        decoder,
        steps,
        dead_end,
        run.usage,
        beams=rounds[-1].beams if rounds else [],
        beam_rounds=[round_.candidates for round_ in rounds if round_.candidates is not None],
        samples=rounds[-1].samples if rounds else [],
        search=search_record(rounds),
        note=decoded.note,
        speculation=Speculation.of(drafts) if drafts else None,
        decisions=[round_.decision for round_ in rounds if round_.decision],
    )


def recorded_steps(run: Run) -> Iterator[Step]:
    """The steps that a stepwise strategy adds to its start, as it takes them."""
    known, run = len(run.start), replace(run, latest_chain={})
    for decoded in run.steps():
        yield from replay(run, decoded, first=known)
        known = len(decoded.tokens)


def build_trace(decoder: Decoder, steps: list[Step], dead_end: Position | None, usage: Usage, **extra: Any) -> Trace:
    """A reply that has neither ended nor died counts as cut off."""
    path = tuple(step.token_id for step in steps)
    ended, out_of_steps = decoder.has_ended(path), len(path) >= decoder.max_steps
    notes = [*prompt_warnings(decoder), *ineffective_settings(decoder.scenario)]
    if decoder.masks:
        language = decoder.masks.language
        notes += language.compiled.warnings + language.compiled.notes
        if language.review(decoder.data(path)).unchecked:
            notes.append(UNCHECKED)
    if out_of_steps and not ended and len(path) >= decoder.context_left < decoder.scenario.max_tokens:
        notes.append(f"The reply reached the end of the model's context window ({decoder.model.context_window:,}).")
    if "\u00a0" in decoder.scenario.prompt + decoder.scenario.prefill:
        notes.append("The prompt or prefill holds a non-breaking space, which is not the token of a plain one.")
    notes += filter(None, [extra.pop("note", "")])
    choices = {one.field: (one.start, one.options[one.chosen].after) for one in extra.get("decisions", ())}
    return Trace(
        scenario=decoder.scenario,
        prompt_tokens=[decoder.vocabulary.token(token) for token in decoder.prompt],
        prefill_tokens=[decoder.vocabulary.token(token) for token in decoder.prefill],
        text=decoder.text(path),
        finish="dead_end" if dead_end else decoder.finish(path),
        steps=steps,
        dead_end=dead_end.stages if dead_end else None,
        dead_end_position=dead_end,
        confidence=confidences(decoder, path, list(map(rivals_of, steps)), choices),
        healing=record_healing(decoder),
        watermark=detection(decoder.settings, decoder.vocabulary, decoder.reply_bytes(path)),
        notes=notes,
        model_calls=usage.calls,
        positions=usage.positions,
        model_passes=usage.cost.passes,
        **dict(judge_ending(decoder, path)),
        **extra,
    )
