"""The work that records a plan, in batches. A batch's tasks run side by side, and share the model's passes."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from playground.formats.scenario import Scenario
from playground.teaching.course import record_tabs
from playground.teaching.course.plan import Plan, ScenarioPlan
from playground.teaching.course.record_explore import ExploreRecorder
from playground.teaching.course.recorder import Recorder
from playground.teaching.lessons.catalogue import Listed

Task = tuple[str, Callable[[Recorder], None]]  # with what a message calls it
_LESSONS_AT_ONCE, _REPLIES_AT_ONCE = 4, 24


def batches(plan: Plan, lessons: Sequence[Listed], boot: dict[str, Any]) -> list[Sequence[Task]]:
    """A mistake in a teacher's lesson shows in the first few. A measurement fills the passes by itself."""
    texts = [(f"lesson {one.number}", partial(record_tabs.record_lesson, listed=one)) for one in lessons]
    # Those of one model and prompt go together, since they share its cache.
    scenarios = sorted(plan.scenarios.items(), key=lambda one: (not one[1].entry_points, one[0].model, one[0].prompt))
    replies = [
        (planned.title, partial(_explore, scenario=scenario, planned=planned)) for scenario, planned in scenarios
    ]
    return [
        *_split(texts, _LESSONS_AT_ONCE),
        *_split([*_measurements(plan, boot)], 1),
        *_split(replies, _REPLIES_AT_ONCE),
    ]


def _split(tasks: Sequence[Task], size: int) -> list[Sequence[Task]]:
    return [tasks[first : first + size] for first in range(0, len(tasks), size)]


def _measurements(plan: Plan, boot: dict[str, Any]) -> Iterator[Task]:
    for (scenario, cases, options), title in plan.audits.items():
        yield (
            f"the audit of {title}",
            partial(record_tabs.record_audit, scenario=scenario, cases=cases, options=options),
        )
    compare = partial(record_tabs.record_comparison, typed=boot["inputs"])
    for place, (name, ready) in enumerate(boot["comparisons"].items()):
        yield f"the comparison {name}", partial(compare, ready=ready, sweeps=not place and not ready.get("questions"))
    for scenario, title in plan.compared.items():
        variants = [one.to_dict() for one in record_tabs.default_pair(scenario)]
        yield title, partial(compare, ready={"variants": variants}, sweeps=False)
    if boot["comparisons"]:
        yield "the surprisal of a passage", partial(record_tabs.record_surprisal, typed=boot["inputs"])
    for scenario, planned in plan.scenarios.items():
        if planned.measured:
            yield f"the bias of {planned.title}", partial(_measure, scenario=scenario, planned=planned)


def _measure(recorder: Recorder, scenario: Scenario, planned: ScenarioPlan) -> None:
    explore = ExploreRecorder(recorder, scenario, planned)
    raced = set(map(explore.position, planned.raced))
    for position in set(map(explore.position, planned.measured)):
        record_tabs.record_lab(recorder, explore.reply, position, position in raced)


def _explore(recorder: Recorder, scenario: Scenario, planned: ScenarioPlan) -> None:
    if planned.entry_points:
        record_tabs.record_sidebar(recorder, scenario)
    ExploreRecorder(recorder, scenario, planned).record()
