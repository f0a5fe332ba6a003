"""Work on a few replies at a time, since most of it is waiting for the server."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

from playground.base import limits
from playground.formats.scenario import Scenario
from playground.interop.endpoint.probe import EndpointModel

Result = TypeVar("Result")
_PAUSE_SECONDS = 0.2


def in_order(
    model: EndpointModel, work: Callable[[Scenario], Result], scenarios: Sequence[Scenario], scores_options: bool
) -> Iterator[Result | None]:
    """Yield each result in turn, and None now and then. It runs only a few ahead of its caller."""
    width = 1 if scores_options and model.api().caches_one_prompt else limits.ENDPOINT_REQUESTS
    pool, waiting, running = ThreadPoolExecutor(width), iter(scenarios), deque[Future[Result]]()
    try:
        running += (pool.submit(work, one) for one in islice(waiting, 1))  # alone, since it may probe the server
        while running:
            if wait([running[0]], _PAUSE_SECONDS).not_done:
                yield None
                continue
            result = running.popleft().result()
            running += [pool.submit(work, one) for one in islice(waiting, 2 * width - len(running))]
            yield result
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
