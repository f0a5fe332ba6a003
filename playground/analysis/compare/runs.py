"""Run a variant over many seeds and prompts, as one batch where its strategy allows."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

from playground.base.tokens import Tokens
from playground.engine.batching import decode_batch
from playground.engine.run import Run
from playground.engine.scores import log_softmax
from playground.engine.steps import DecodeStep, RankingStep
from playground.formats.scenario import Scenario
from playground.interop.endpoint.apis import Memo
from playground.interop.endpoint.decoding import Decoding
from playground.interop.endpoint.marking import explained
from playground.interop.endpoint.pool import in_order
from playground.interop.endpoint.probe import EndpointModel
from playground.model.interface import Model

_BATCH = 32


@dataclass(frozen=True)
class Result:
    text: str
    tokens: Tokens  # those that the strategy chose
    valid: bool | None
    total: float | None  # the model's own log-probability of them; an endpoint may not give it
    calls: int | None  # what this run would cost by itself


def run_many(scenarios: Sequence[Scenario], models: Sequence[Model]) -> Generator[int, None, list[Result]]:
    """The scenarios differ only in seed and prompt. Yields the number of runs finished, after each round."""
    results: list[Result] = []
    while runs := [Run.of(scenario, *models) for scenario in scenarios[len(results) :][:_BATCH]]:
        finished: dict[int, Result] = {}
        for steps in decode_batch(runs):
            for index, step in enumerate(steps):
                if step.last and index not in finished:  # at once, while its rows are cached
                    finished[index] = _result(runs[index], step)
            yield len(results) + len(finished)
        results += (finished[index] for index in range(len(runs)))
    return results


def run_many_at(model: EndpointModel, scenarios: Sequence[Scenario], memo: Memo) -> Generator[int, None, list[Result]]:
    """The same at an endpoint. A reply that came as bare text has no tokens."""

    def result(scenario: Scenario) -> Result:
        reply = Decoding(model, scenario, memo).reply()
        logprobs = [step.token.logprob for step in reply.steps if step.figures == "before_mask"]
        total = sum(filter(None, logprobs)) if len(logprobs) == len(reply.steps) and None not in logprobs else None
        tokens = reply.keys if any(step.top for step in reply.steps) else ()
        return Result(reply.text, tokens, explained(scenario, reply).valid, total, None)

    results: list[Result] = []
    for done in in_order(model, result, scenarios, scenarios[0].strategy.chooses_options):
        results += [done] if done else []
        yield len(results)
    return results


def _result(run: Run, step: DecodeStep) -> Result:
    decoder, chosen, total = run.decoder, step.tokens[len(run.start) :], step.total
    if total is None:
        rows = decoder.iter_logits([run.start + chosen[:length] for length in range(len(chosen))])
        total = sum(float(log_softmax(row)[token]) for row, token in zip(rows, chosen, strict=True))
    valid = decoder.is_valid(step.tokens)
    if isinstance(step, RankingStep) and (passed := step.ranking[0].passed) is not None:
        valid = passed and valid is not False
    return Result(decoder.text(step.tokens), chosen, valid, total, run.usage.calls)
