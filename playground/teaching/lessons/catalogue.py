"""The lessons that one server offers: their ids, their numbers, and the models that they run on."""

from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from playground.analysis.fixes.registry import default_fixes
from playground.base.errors import InputError
from playground.base.resources import ASSETS
from playground.constraints.language import language_of
from playground.formats.scenario import PLACEHOLDER, Scenario
from playground.model.registry import Models, full_name
from playground.teaching.lessons.lesson import Lesson, LessonPart, read_lessons


@dataclass(frozen=True)
class Listed:
    id: str  # from its file's name, so that a link outlives changes to the list
    number: str
    own: bool
    lesson: Lesson
    models: tuple[str, ...] = ()  # those that the server offers; with none, any

    def scenario_of(self, part: LessonPart) -> Scenario:
        """On the server's first model, wherever it does not offer the one named."""

        def offered(name: str) -> str:
            return full_name(name) if not self.models or full_name(name) in self.models else self.models[0]

        return self.lesson.scenario_of(part).with_models(offered)

    def audit_options(self) -> dict[str, Any]:
        """How the page's audit of the lesson's cases differs from the usual one."""
        parts = [part for part in self.lesson.parts().values() if part.audits()]
        named = [part.fix for part in parts if part.fix and part.fix not in default_fixes()]
        options: dict[str, Any] = {"fixes": sorted({*default_fixes(), *named})} if named else {}
        prompts = [self.scenario_of(part).prompt for part in parts]
        if any(PLACEHOLDER not in prompt and prompt not in self.lesson.own_cases() for prompt in prompts):
            options["replaces_prompt"] = True
        return options


def catalogue(own_folder: Path | None, models: Models) -> list[Listed]:
    """A teacher's own lessons come first, with letters, so that the built-in ones keep their numbers."""
    offered, listed = tuple(models.listed or ()), []
    for index, (path, lesson) in enumerate(read_lessons(own_folder).items() if own_folder else ()):
        for place, part in lesson.parts().items():
            try:
                _validate(lesson, part, models)
            except InputError as error:
                raise InputError(f"{path}: The lesson has a mistake in {place}: {error}") from None
        listed.append(Listed(f"own/{path.stem}", _letters(index), True, lesson, offered))
    built_in = enumerate(read_lessons(ASSETS / "lessons").items(), 1)
    return listed + [Listed(path.stem, str(number), False, lesson, offered) for number, (path, lesson) in built_in]


def _letters(index: int) -> str:
    """A to Z, then AA."""
    before, last = divmod(index, len(ascii_uppercase))
    return (_letters(before - 1) if before else "") + ascii_uppercase[last]


def _validate(lesson: Lesson, part: LessonPart, models: Models) -> None:
    """The checks that need the server's models or a worker process. Tests do these for the built-in lessons."""
    for name in lesson.models_named(part):
        models.resolve(name)
    scenario = lesson.scenario_of(part)
    for key, constraint in {"constraint": scenario.constraint, **scenario.strategy.values_of("constraint")}.items():
        try:
            if constraint:
                language_of(constraint)
        except InputError as error:
            raise InputError(f"its {key} cannot be used. {error}") from None
    prefill = scenario.prefill.encode()
    if scenario.constraint and language_of(scenario.constraint).valid_length(prefill) < len(prefill):
        raise InputError("its prefill breaks its constraint.")
