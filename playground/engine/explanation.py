"""How a sampler explains one position: a formula with this step's numbers, and which picture suits it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from playground.constraints.masks import Mask
from playground.engine.chain import StageResult
from playground.engine.scores import Scores
from playground.formats.sampler_registry import SAMPLERS


@dataclass(frozen=True)
class Dots:
    """A dot for each token by rank, kept or removed. Its height is the probability entering, unless given."""

    heights: Scores | None = None
    axis: str = "probability entering"
    scale: Literal["log", "share", "linear"] = "log"
    levels: Mapping[str, float] = field(default_factory=dict)  # horizontal lines, by name
    band: tuple[float, float] | None = None
    cut: bool = False  # an upright line after the last token kept
    stairs: bool = False


@dataclass(frozen=True)
class Moved:
    """The few tokens that a stage acts on, before and after, against all the rest."""

    name: str
    tokens: Sequence[int]


@dataclass(frozen=True)
class Bars:
    """Whole distributions side by side, at their likeliest tokens."""

    distributions: Mapping[str, Scores]
    green: Mask | None = None  # colours the last distribution: these tokens green, and the rest red


Picture = Dots | Moved | Bars | None  # None draws the distribution before and after the stage


@dataclass(frozen=True)
class MemoryPlot:
    """The numbers that a stage remembers are plotted along the reply."""

    axis: str = "remembered"
    levels: Mapping[str, float] = field(default_factory=dict)


class Explanation:
    """`formula` is a format string. views/explore/formula.py has its own specs, such as `token` and `percent`."""

    def __init__(self, formula: str, picture: Picture = None, memory: MemoryPlot | None = None, **values: Any) -> None:
        self.formula, self.picture, self.memory, self.values = formula, picture, memory or MemoryPlot(), values


Explainer = Callable[[StageResult], Explanation]


def explains(function: Callable[..., Any], when_off: bool = False) -> Callable[[Explainer], Explainer]:
    """Give a sampler its own explanation. With `when_off`, it is also shown while the stage changes nothing."""

    def attach(explainer: Explainer) -> Explainer:
        SAMPLERS[function.__name__].explain = explainer
        SAMPLERS[function.__name__].explains_when_off = when_off
        return explainer

    return attach


def before_and_after(result: StageResult) -> Explanation:
    """For a sampler with no explanation of its own."""
    return Explanation(
        "Of {entering:tokens}, it leaves {left:,}, which held {held:percent}. "
        "The best entering, {best:token}, goes from {before:percent} to {after:percent}.",
        entering=result.input_count,
        left=result.output_count,
        held=result.p[result.kept].sum(),
        best=result.tokens[0],
        before=result.p[0],
        after=result.p_after[0],
    )
