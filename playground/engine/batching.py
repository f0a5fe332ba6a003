"""Run many replies side by side, so that one forward pass serves them all.

A strategy's loop knows nothing of this. Before each round, the engine fetches the logits that every loop is about to
ask for, and `Run.next_logits` then finds them waiting.
"""

from collections.abc import Iterator, Sequence

from playground.base.tokens import Tokens
from playground.engine.admission import admit
from playground.engine.decoder import Decoder, logits_after
from playground.engine.jump_forward import with_forced_text
from playground.engine.run import Run, decode
from playground.engine.steps import DecodeStep
from playground.formats.strategy import Strategy


def decode_batch(runs: Sequence[Run], instead: Strategy | None = None) -> Iterator[list[DecodeStep]]:
    """After each pass, yield one list, updated in place, of every run's latest step.

    The runs share a model and a kind of strategy. Each follows its own scenario's, or else `instead`.
    """
    strategy = instead or runs[0].decoder.scenario.strategy
    latest = [DecodeStep(run.start, last=run.decoder.is_finished(run.start)) for run in runs]
    loops = [decode(instead or run.decoder.scenario.strategy, run) for run in runs]
    if all(step.last for step in latest):
        yield latest
    while running := [index for index, step in enumerate(latest) if not step.last]:
        if strategy.batches:
            batch = admit(running, lambda index: (runs[index].decoder, latest[index].tokens))
            prefetch(strategy, [(runs[index], latest[index].tokens) for index in batch])
        else:
            batch = running[:1]
        for index in batch:
            calls = runs[index].usage.calls
            latest[index] = next(loops[index])
            took_its_own_pass = runs[index].usage.calls > calls + runs[index].decoder.calls_per_token
            if took_its_own_pass or index == batch[-1]:
                yield latest


def prefetch(strategy: Strategy, replies: Sequence[tuple[Run, Tokens]]) -> None:
    """Fetch the logits for each reply's next draw, in one pass."""
    wanted, skipped = list[tuple[Run, Tokens]](), list[tuple[Decoder, Tokens]]()
    for run, tokens in replies:
        path = with_forced_text(run.decoder, tokens) if strategy.jumps else tokens
        if not run.decoder.is_finished(path):
            wanted.append((run, path))
            # The trace shows logits at the forced tokens too. They cost nothing more in this pass, and are cached.
            skipped += [(run.decoder, path[:length]) for length in range(len(tokens), len(path))]
    if wanted:
        rows = logits_after([(run.decoder, path) for run, path in wanted] + skipped)
        for (run, path), row in zip(wanted, rows, strict=False):  # the remaining rows are for `skipped`
            run.prefetched[path] = row
