"""What a watermark's detector found in a text."""

from playground.base.tokens import Token
from playground.base.validation import Record

THRESHOLD = 4  # the z at which Kirchenbauer et al. call a text marked


class MarkedToken(Token):
    green: bool | None  # None if it is not scored: the first token, or the second of a pair that has come before
    z: float  # of the text up to here


class Detection(Record):
    green: int
    scored: int
    ratio: float  # the share that would be green by chance
    z: float  # how many standard deviations `green` is above that
    p_value: float  # the exact chance that an unmarked text has this many green tokens, or more
    tokens: list[MarkedToken]

    def __repr__(self) -> str:
        return f"Detection(green={self.green}, scored={self.scored}, z={self.z:.2f}, p_value={self.p_value:.2g})"

    __str__ = __repr__
