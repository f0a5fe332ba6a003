"""Record a course from start to finish."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import date
from functools import partial
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlsplit

from playground.base.caller import Caller
from playground.base.errors import InputError
from playground.core.scenario import Scenario
from playground.model.registry import Models
from playground.server.boot import boot_facts
from playground.server.course import measuring, site
from playground.server.course.exploring import Exploring
from playground.server.course.plan import Plan, Visit
from playground.server.course.recorder import Recorder
from playground.server.course.shelves import Shelves
from playground.server.events.every import every_event
from playground.server.lessons.catalogue import Listed

VERSION = 1
_AT_ONCE = 8  # pieces of work, whose tokens then share the model's passes

Task = tuple[str, Callable[[Recorder], None]]


def record_course(
    folder: Path,
    models: Models,
    lessons: Sequence[Listed],
    only: Sequence[str] | None,
    live: str | None,
    progress: Callable[[int, int, str], None],
) -> int:
    """Returns the site's size in bytes. `progress` hears how many pieces are done, of how many, and the last's name."""
    assert models.listed
    if live is not None and not (urlsplit(live).scheme in ("http", "https") and urlsplit(live).hostname):
        raise InputError(f"--live must be an address that starts with https:// or http://, not {live!r}.")
    lessons, boot = _chosen(lessons, boot_facts(models.listed, lessons), only)
    plan = Plan()
    for name, example in boot["examples"].items():
        plan.add_example(name, example)
    for listed in lessons:
        plan.add_lesson(listed)
    used = list(dict.fromkeys(name for scenario in plan.visits for name in scenario.model_names()))

    with site.replacing(folder) as draft:
        for name in used:
            models.model(name)  # so that one which cannot load is said now, and never recorded as an answer
        shelves = Shelves(draft.recordings)
        _work_through(list(_tasks(plan, lessons, boot)), models, lessons, shelves, progress)
        boot["course"] = shelves.close() | {
            "version": VERSION,
            "live": live and live.partition("#")[0],
            "models": [PurePath(name).name for name in used],
            "date": date.today().isoformat(),
            "dials": plan.dials,
            "questions": {one.id: _question(one) for one in lessons},
        }
        return draft.finish(models.listed, boot)


def _chosen(
    lessons: Sequence[Listed], boot: dict[str, Any], only: Sequence[str] | None
) -> tuple[Sequence[Listed], dict[str, Any]]:
    """The first example always stays, since the page opens on it. A lesson brings the comparisons that it shows."""
    if only is None:
        return lessons, boot
    wanted, names = {name.lower() for name in only}, [*(one.number for one in lessons), *boot["examples"]]
    if unknown := sorted(wanted - {name.lower() for name in names}):
        raise InputError(f"There is no lesson or example {unknown[0]!r}. Choose from: {', '.join(names)}.")
    kept = [one for one in lessons if one.number.lower() in wanted]
    wanted |= {next(iter(boot["examples"])), *(one.lesson.question.example or "" for one in kept)}
    shown = {card.comparison for one in kept for card in one.lesson.cards}
    return kept, boot | {
        "lessons": [one for one in boot["lessons"] if one["number"].lower() in wanted],
        "examples": {name: one for name, one in boot["examples"].items() if name in wanted},
        "comparisons": {name: one for name, one in boot["comparisons"].items() if name in shown},
    }


def _question(listed: Listed) -> dict[str, Any]:
    question = listed.lesson.question
    return {"scenario": listed.scenario_of(question).to_dict(), "position": question.position}


def _tasks(plan: Plan, lessons: Sequence[Listed], boot: dict[str, Any]) -> Iterator[Task]:
    """A teacher's lessons come first, where a mistake shows soon. Then the longest work, so that none is left alone."""
    typed = boot["inputs"]
    for listed in lessons:
        yield f"lesson {listed.number}", partial(measuring.record_lesson, listed=listed)
    for (scenario, cases), title in plan.audits.items():
        yield f"the audit of {title}", partial(measuring.record_audit, scenario=scenario, cases=cases)
    compare = partial(measuring.record_comparison, typed=typed)
    for place, (name, ready) in enumerate(boot["comparisons"].items()):
        yield f"the comparison {name}", partial(compare, ready=ready, sweeps=not place and not ready.get("questions"))
    for scenario, title in plan.compared.items():
        yield title, partial(compare, ready=measuring.against_other_temperature(scenario), sweeps=False)
    if boot["comparisons"]:
        yield "the surprisal of a passage", partial(measuring.record_surprisal, typed=typed)
    for scenario, visit in sorted(plan.visits.items(), key=lambda one: (not one[1].measured, not one[1].homes)):
        yield visit.title, partial(_record_visit, scenario=scenario, visit=visit)


def _record_visit(recorder: Recorder, scenario: Scenario, visit: Visit) -> None:
    exploring = Exploring(recorder, scenario, visit)
    if visit.homes:
        measuring.record_sidebar(recorder, scenario)
    exploring.record()
    raced = set(map(exploring.position, visit.raced))
    for position in set(map(exploring.position, visit.measured)):
        recorder.part.close()
        measuring.record_lab(recorder, exploring.reply, position, position in raced)


def _work_through(
    tasks: Sequence[Task],
    models: Models,
    lessons: Sequence[Listed],
    shelves: Shelves,
    progress: Callable[[int, int, str], None],
) -> None:
    events, stopped = every_event(lessons), threading.Event()

    def do(title: str, work: Callable[[Recorder], None]) -> str:
        try:
            with Caller(has_left=stopped.is_set).served(), shelves.filling() as part:
                work(Recorder(models, events, part))
        except InputError as error:
            raise InputError(f"{title[0].upper()}{title[1:]} cannot be recorded. {error}") from None
        return title

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            for count, done in enumerate(as_completed([pool.submit(do, *task) for task in tasks]), 1):
                progress(count, len(tasks), done.result())
        finally:
            stopped.set()
            pool.shutdown(cancel_futures=True)
