"""How a comparison's messages name its inputs: as the page's controls, or as Python's arguments."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase


@dataclass(frozen=True)
class Wording:
    variants: Sequence[str] = ascii_uppercase
    name_the_answer: str = 'After "The answer is", name'
    where_to_set: str = "in the sidebar, and press Set on A"
    add_the_answer: str = "Write: input => answer"

    @classmethod
    def for_python(cls, names: Sequence[str]) -> "Wording":
        add = 'Give it one under "expected" or, in a text, write: input => answer'
        return cls(names, "With answer=, name", "in its sampling", add)


ON_THE_PAGE = Wording()
