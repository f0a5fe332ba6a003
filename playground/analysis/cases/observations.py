"""Run a scenario on many inputs, and see what each reply holds and what the mask did to it."""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial

from playground.analysis.cases.replies import ObservedField, ObservedReply, failed_reply, field_values
from playground.analysis.cases.unconstrained import FreeContinuation, first_wanted, write_freely
from playground.base.errors import BusyError, InputError
from playground.base.tokens import Tokens
from playground.constraints.closed_fields import REPLY, cursor_in, field_name
from playground.constraints.language import answer_in, language_of
from playground.constraints.source import Constraint
from playground.engine.admission import admit
from playground.engine.batching import decode_batch
from playground.engine.option_scoring import OptionTree
from playground.engine.recording.confidence import Rivals, confidences, places_in, rivals_in, token_offsets
from playground.engine.recording.decisions import options_left
from playground.engine.run import Run
from playground.engine.scores import Scores, keep, softmax
from playground.engine.steps import OptionStep
from playground.formats.scenario import Scenario
from playground.model.interface import Model

_BATCH = 16  # few enough that their logits are still cached for inspection
_REPLY_TOKENS = 100  # the room to leave in the KV cache for a reply and its options


def observe(scenarios: Sequence[Scenario], models: Sequence[Model], in_detail: bool) -> Iterator[ObservedReply | None]:
    """Yield each reply in turn, and None between model calls. `in_detail` adds the options and the wanted values.

    A batch's prompts all stay in the KV cache, so that inspecting its replies does not read them again.
    """
    done = 0
    while waiting := scenarios[done : done + _BATCH]:
        runs: list[Run] = []
        try:
            runs += (Run.of(scenario, *models) for scenario in waiting)
        except BusyError:
            raise
        except InputError as error:
            if not runs:
                done += 1
                yield failed_reply(str(error), waiting[0].constraint)
                continue
        batch = admit(runs, lambda run: (run.decoder, run.start), _REPLY_TOKENS)
        done += len(batch)
        yield from _observe_or_mark(batch, models, in_detail)


def _observe_or_mark(runs: Sequence[Run], models: Sequence[Model], in_detail: bool) -> Iterator[ObservedReply | None]:
    """If a batch fails, each of its cases runs alone, so that only the one at fault is lost."""
    try:
        yield from _observe_batch(runs, in_detail)
    except BusyError:
        raise
    except InputError as error:
        if len(runs) == 1:
            yield failed_reply(str(error), runs[0].decoder.scenario.constraint)
        for run in runs if len(runs) > 1 else ():
            yield from _observe_or_mark([Run.of(run.decoder.scenario, *models)], models, in_detail)


def _observe_batch(runs: Sequence[Run], in_detail: bool) -> Iterator[ObservedReply | None]:
    ends, choices = [set[int]() for _ in runs], [dict[str, tuple[int, float]]() for _ in runs]
    for steps in decode_batch(runs):
        paths = [step.tokens for step in steps]
        for step, lengths, chosen in zip(steps, ends, choices, strict=True):
            lengths.add(len(step.tokens))
            if isinstance(step, OptionStep):
                chosen[step.tree.closed.field] = len(step.tree.path), float(softmax(step.scores)[step.chosen])
        yield None
    batch, overruled = [], list[tuple[ObservedField, FreeContinuation]]()
    for run, path, lengths, chosen in zip(runs, paths, ends, choices, strict=True):
        batch.append(seen := _observed_reply(run, path))
        seen.round_ends = sorted(lengths - {len(run.start)}) if chosen else []
        overruled += yield from _inspect(run, seen, rivals := [{token: 1.0} for token in run.start], in_detail)
        seen.confidences = confidences(run.decoder, path, rivals, chosen)
    yield from write_freely([one for _, one in overruled])
    for observed, one in overruled:
        observed.wanted = one.wanted()
    for run, seen in zip(runs, batch, strict=True):
        seen.inspection_positions = run.usage.positions + len(run.decoder.full_sequence(())) - 1 - seen.positions
    yield from batch


def _observed_reply(run: Run, path: Tokens) -> ObservedReply:
    decoder, constraint = run.decoder, run.decoder.scenario.constraint
    text, valid = decoder.text(path), decoder.is_valid(path)
    values = field_values(answer := answer_in(text, decoder.masks.language if decoder.masks else None), constraint)
    finished = decoder.has_ended(path) or bool(valid)
    if not finished and constraint and values[REPLY] == answer:  # a part of an option is no answer
        del values[REPLY]
    seen = ObservedReply(text, path, finished, valid, values, run.usage.positions + len(decoder.full_sequence(())) - 1)
    return replace(seen, places=places_in(decoder, path), offsets=token_offsets(decoder, path))


def _inspect(
    run: Run, seen: ObservedReply, rivals: list[Rivals], in_detail: bool
) -> Generator[None, None, list[tuple[ObservedField, FreeContinuation]]]:
    decoder, path, overruled = run.decoder, seen.tokens, dict[int, tuple[ObservedField, FreeContinuation]]()
    constraint, closed_until, observed = decoder.scenario.constraint, 0, None
    postponed: dict[str, FreeContinuation] = {}  # by field: where whitespace took the place of a forbidden value
    paths = [path[:place] for place in range(len(run.start), len(path))]
    for before, logits in zip(paths, decoder.iter_logits(paths), strict=True):
        place, allowed, token = len(before), decoder.allowed(before), path[len(before)]
        reply, piece, kept = decoder.data(before), decoder.piece(before, token), float(softmax(logits) @ allowed)
        rivals.append(rivals_in(keep(logits, allowed), token))
        if not constraint or (answer := language_of(constraint).answer(reply)) is None:
            continue
        seen.wants_a_space |= not answer and decoder.piece(before, int(logits.argmax())).startswith(b" ")
        if place >= closed_until and (option_tree := _option_tree(run, before, logits, token)):
            observed, closed_until = _closed_field(option_tree, path, kept)
            if option_tree.closed.field:
                seen.observed_fields[option_tree.closed.field] = observed
            else:
                seen.words.append(observed)
            if in_detail:
                observed.log_probabilities = option_tree.log_probabilities(partial(run.logits, decoder))
                yield None
        elif place < closed_until:
            if observed and place <= max(observed.ruled_out_at) and kept < observed.kept:  # it still chooses
                observed.position, observed.kept = place, kept
        else:
            if in_detail and (awaited := _awaited_field(constraint, reply, piece)) and awaited not in postponed:
                postponed |= {awaited: one} if (one := first_wanted(run, before, logits, None)) else {}
            if (name := _open_field(constraint, reply, piece)) is None:
                continue
            observed = seen.observed_fields.setdefault(name, ObservedField(place, kept))
            if observed.closed or _close_alike(constraint, reply, piece, decoder.piece(before, int(logits.argmax()))):
                continue
            observed.position, observed.kept = (
                (place, kept) if kept < observed.kept else (observed.position, observed.kept)
            )
        if (
            in_detail
            and observed
            and id(observed) not in overruled
            and (one := first_wanted(run, before, logits, observed.closed))
        ):
            overruled[id(observed)] = observed, one
    for name, one in postponed.items():
        if own := seen.observed_fields.get(name):
            overruled[id(own)] = own, replace(one, closed=own.closed)
    if seen.words and REPLY not in seen.observed_fields:
        seen.observed_fields[REPLY] = ObservedField(
            *min(((one.position, one.kept) for one in seen.words), key=lambda one: one[1])
        )
    yield None
    return list(overruled.values())


def _option_tree(run: Run, path: Tokens, logits: Scores, taken: int) -> OptionTree | None:
    """Where lookahead would have found it, so that the options' figures are lookahead's."""
    favourite = int(keep(logits, run.decoder.allowed(path)).argmax())
    own = OptionTree.at(run.decoder, path, taken)
    return (OptionTree.at(run.decoder, path, favourite) or own) if own and favourite != taken else own


def _closed_field(option_tree: OptionTree, path: Tokens, kept: float) -> tuple[ObservedField, int]:
    """And the position after the option's last token."""
    first, left = len(option_tree.path), list(range(len(option_tree.rests)))
    observed = ObservedField(first, kept, closed=option_tree.closed, ruled_out_at=[first] * len(left))
    for end in range(first + 1, len(path) + 1):
        for option in left if len(left) > 1 else ():
            observed.ruled_out_at[option] = end - 1
        left = options_left(option_tree, path[first:end])
        if len(left) == 1 and len(option_tree.decoder.vocabulary.data(path[first:end])) >= len(
            option_tree.rests[left[0]]
        ):
            observed.taken = left[0]
            return observed, end
    return observed, len(path)


def _awaited_field(constraint: Constraint, reply: bytes, piece: bytes) -> str | None:
    """The value that is due, if the token is only whitespace ahead of it."""
    cursor = cursor_in(constraint, reply) if piece.isspace() else None
    return field_name(cursor.pointer) if cursor and cursor.value == b"" else None


def _close_alike(constraint: Constraint, reply: bytes, taken: bytes, favourite: bytes) -> bool:
    """Two tokens close a value in the same way, and differ only in what follows it, which is no part of the field."""
    if taken == favourite or not (cursor := cursor_in(constraint, reply)) or not cursor.value:
        return False
    closing = rb'[^"]*(?=")' if cursor.open_string else rb"[\w.+-]*(?=[\s,\]}])"
    one, other = re.match(closing, taken), re.match(closing, favourite)
    return bool(one and other and one[0] == other[0])


def _open_field(constraint: Constraint, reply: bytes, piece: bytes) -> str | None:
    """The value that a token adds to. Keys and layout belong to none."""
    if (cursor := cursor_in(constraint, reply)) is None:
        return REPLY if piece else None
    if cursor.value is None or (cursor.value.endswith(b'"') and not cursor.open_string):
        return None
    return field_name(cursor.pointer) if cursor.value or piece.strip(b' \t\r\n"[{') else None
