"""What a strategy yields after each round: the bare facts of what it decided. The recorder does the rest."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple

from playground.base.tokens import Tokens
from playground.engine.option_scoring import OptionTree
from playground.engine.scores import Scores


@dataclass(frozen=True)
class DecodeStep:
    """One round of any strategy. The subclasses add what their own screens show."""

    tokens: Tokens  # the reply as it now stands, forced path included
    last: bool
    _: KW_ONLY
    sample: int = 0  # the sample index that these tokens were drawn with
    jumped: range = range(0)  # the positions that were just filled without asking the model
    total: float | None = None  # the model's own log-probability of the tokens after the path, if it is at hand
    note: str = ""  # a warning about the reply, for the trace


@dataclass(frozen=True)
class ScoredReply:
    """A reply that is ranked against others."""

    tokens: Tokens
    total: float  # its log-probability
    score: float  # what it is ranked by
    stuck: bool = False  # it met a dead end
    passed: bool | None = None  # by a validator
    answer: str | None = None  # the part of it that was compared with the other replies
    utilities: list[float] | None = None  # against each reply of the ranking
    group: int | None = None  # of diverse beams


@dataclass(frozen=True)
class RankingStep(DecodeStep):
    ranking: list[ScoredReply]  # best first
    by: str  # what the score is


@dataclass(frozen=True)
class Extension:
    """A beam, with its newest token."""

    tokens: Tokens
    total: float  # the sum of its step scores
    parent: int = 0  # its index among the beams of the round before
    step_score: float = 0.0
    offset: float = 0.0  # added to the total when beams are ranked: noise, or less the diversity penalties so far
    group: int | None = None
    penalty: float = 0.0  # the diversity penalty of its newest token
    pushed_out: bool = False  # but for that penalty, it would be among its group's best

    @property
    def score(self) -> float:
        return self.total + self.offset


@dataclass(frozen=True)
class BeamStep(DecodeStep):
    candidates: list[Extension]  # best first; none at a dead end
    kept: list[Extension]
    ended: list[Extension]
    finished: list[ScoredReply]  # the best of all rounds so far, best first


class DiverseBeamStep(BeamStep):
    """Its candidates come group by group."""


class StochasticBeamStep(BeamStep):
    """Each offset is noise."""


class Node(NamedTuple):
    """A prefix or a finished reply, in the tree of all replies."""

    tokens: Tokens
    total: float


SearchOutcome = Literal["searching", "proved", "best met", "finished greedily", "no reply"]


@dataclass(frozen=True)
class SearchStep(DecodeStep):
    opened: Node
    frontier: list[Node]  # the likeliest prefixes that are not yet opened, best first
    finished: list[Node]  # the likeliest replies met so far, best first
    reply: Node  # the prefix just opened or, at the last step, the result
    outcome: SearchOutcome
    cost: tuple[int, int]  # the calls and the positions so far


@dataclass(frozen=True)
class LookupStep(DecodeStep):
    """A draft that was copied from earlier in the text, and checked."""

    start: int  # the steps before this round
    drafted: Tokens
    p: list[Scores]  # the distribution of each token that it added
    source: int | None  # where the draft starts, in the prompt and reply together; None if nothing matched
    ngram: int  # how many tokens before that matched


@dataclass(frozen=True)
class SpeculativeStep(DecodeStep):
    """A draft, checked by the target. `p` and `q` have a distribution for each drafted position."""

    start: int  # the steps before this round
    drafted: Tokens
    p: list[Scores]
    q: list[Scores]
    uniforms: list[float]  # one draw for each token tested
    accepted: int  # how many
    residual: Scores | None  # the distribution of the token after the accepted ones


@dataclass(frozen=True)
class OptionStep(DecodeStep):
    """A closed field, chosen among its whole options."""

    tree: OptionTree
    log_probabilities: Scores  # the model's own, by option
    offsets: Scores
    scores: Scores  # after biases, bans, penalties and the offsets
    chosen: int
