"""Group replies by a JSON field or a regex capture."""

from collections.abc import Iterable

from playground.base.errors import InputError
from playground.constraints import sandbox
from playground.constraints.language import Language, answer_in

UNGROUPED = ("(no match)", "(not JSON)", "(no such field)")


class Grouping:
    """A visitor's regex could hang, so the names are worked out in a worker process, many at a time."""

    def __init__(self, group_by: str, language: Language | None) -> None:
        self._group_by, self._language = group_by, language
        self._names: dict[str, str] = {}
        self._ask([])

    def __call__(self, text: str) -> str:
        self.learn([text])
        return self._names[text]

    def learn(self, texts: Iterable[str]) -> None:
        if new := [text for text in dict.fromkeys(texts) if text not in self._names]:
            self._names.update(zip(new, self._ask(new), strict=True))

    def _ask(self, texts: list[str]) -> list[str]:
        answers = [answer_in(text, self._language) for text in texts]
        try:
            return list(sandbox.call("grouping.group_names", self._group_by, texts, answers))
        except sandbox.LimitError:
            raise InputError("The regex to group by takes too long to match. Simplify it.", "group_by") from None
        except InputError as error:
            raise InputError(str(error), field="group_by") from None
