"""Record a course from start to finish."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path, PurePath
from typing import Any

from playground.base.errors import InputError
from playground.server.boot import boot_data
from playground.teaching.course import site
from playground.teaching.course.plan import Plan
from playground.teaching.course.recording_index import write_indexes
from playground.teaching.course.tasks import batches
from playground.teaching.course.workers import Setup, record_batches
from playground.teaching.lessons.catalogue import Listed
from playground.teaching.lessons.events import outline

VERSION = 1


def record_course(
    folder: Path, setup: Setup, only: Sequence[str] | None, live: str | None, progress: Callable[[int, int, str], None]
) -> int:
    """Returns the site's size in bytes. `progress` hears how many pieces are done, of how many, and the last's name."""
    models, every_lesson = setup()
    assert models.listed
    if live is not None and not re.fullmatch(r"https?://(\w|\[[\da-f:]+\])\S*", live, re.IGNORECASE):
        raise InputError(f"--live must be an address that starts with https:// or http://, not {live!r}.")
    lessons, boot = _chosen(every_lesson, boot_data(models.listed, list(map(outline, every_lesson))), only)
    plan = Plan()
    for name, example in boot["examples"].items():
        plan.add_example(name, example)
    for number, step in enumerate(boot["tour"], 1):
        plan.add_tour_step(number, step)
    for listed in lessons:
        plan.add_lesson(listed)
    used = list(dict.fromkeys(name for scenario in plan.scenarios for name in scenario.model_names()))

    with site.replacing(folder) as new_site:
        entries = record_batches(batches(plan, lessons, boot), setup, new_site.recordings, progress)
        boot["course"] = write_indexes(new_site.recordings, entries) | {
            "version": VERSION,
            "live": live and live.partition("#")[0],
            "models": [PurePath(name).name for name in used],
            "date": date.today().isoformat(),
            "sliders": plan.sliders,
            "questions": {one.id: _question(one) for one in lessons if _can_be_set_up(one)},
        }
        return new_site.finish(models.listed, boot)


def _chosen(
    lessons: Sequence[Listed], boot: dict[str, Any], only: Sequence[str] | None
) -> tuple[Sequence[Listed], dict[str, Any]]:
    """A lesson brings the comparisons that it shows, and its question's example. The page needs one to open on."""
    if only is None:
        return lessons, boot
    wanted, names = {name.lower() for name in only}, [*(one.number for one in lessons), *boot["examples"]]
    if unknown := sorted(wanted - {name.lower() for name in names}):
        raise InputError(f"There is no lesson or example {unknown[0]!r}. Choose from: {', '.join(names)}.")
    kept = [one for one in lessons if one.number.lower() in wanted]
    if wanted.isdisjoint(boot["examples"]):
        wanted.add(next(iter(boot["examples"])))
    wanted |= {one.lesson.question.example or "" for one in kept}
    shown = {card.comparison for one in kept for card in one.lesson.cards}
    return kept, boot | {
        "lessons": [one for one in boot["lessons"] if one["number"].lower() in wanted],
        "examples": {name: one for name, one in boot["examples"].items() if name in wanted},
        "tour": boot["tour"] if next(iter(boot["examples"])) in wanted else [],
        "comparisons": {name: one for name, one in boot["comparisons"].items() if name in shown},
    }


def _can_be_set_up(listed: Listed) -> bool:
    """Whether the question's scenario can be opened for a student. A sampled reply's screen shows no total."""
    question = listed.lesson.question
    return question.measure != "total" or not listed.scenario_of(question).strategy.stepwise


def _question(listed: Listed) -> dict[str, Any]:
    question = listed.lesson.question
    return {"scenario": listed.scenario_of(question).to_dict(), "position": question.position}
