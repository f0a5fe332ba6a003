"""What a server reported of one reply. An `EndpointTrace` is this with our grammar's marks."""

import base64
import zlib
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field

from playground.base import limits
from playground.base.errors import InputError
from playground.base.tokens import Tokens
from playground.base.validation import Record, Version
from playground.formats.trace import Finish

LOST_BYTE = "\ufffd".encode()  # Ollama writes it for each byte of a token that is only part of a character
Figures = Literal["before_mask", "after_mask", "unknown"]  # when the server took a step's log-probabilities
# mask: the server's token broke the constraint, so our mask chose among its top tokens, or wrote what had to follow
Chooser = Literal["server", "mask", "lookahead", "visitor"]
# at_least: the server wrote the option in unusual tokens. at_most: it could no longer win, so it was not scored.
ScoreKind = Literal["exact", "at_least", "at_most"]


class ReportedToken(NamedTuple):
    data: bytes
    logprob: Annotated[float, Field(le=1e-3, allow_inf_nan=False)] | None = None
    id: int | None = None  # the server's own, if it gives one
    role: Literal["text", "end", "special"] = "text"

    @property
    def key(self) -> int:
        """The page's stand-in for a token id, which not every server gives."""
        return zlib.crc32(self.data + self.role.encode()) >> 1

    @property
    def piece(self) -> bytes:
        """What it adds to the reply."""
        return self.data if self.role == "text" else b""

    @property
    def is_partial(self) -> bool:
        """It is a part of a character, whose bytes the server did not give."""
        return self.role == "special" and LOST_BYTE in self.data

    def rounded(self) -> "ReportedToken":
        """To six digits, which is as far as a server's 32-bit figures go."""
        return self._replace(logprob=self.logprob and float(f"{self.logprob:.6g}"))

    def is_same_as(self, other: "ReportedToken") -> bool:
        if self.id is not None and other.id is not None:
            return self.id == other.id
        return self.logprob == other.logprob if self.is_partial else self.data == other.data


class ReportedStep(NamedTuple):
    token: ReportedToken  # the one that the reply has
    top: tuple[ReportedToken, ...] = ()  # best first
    figures: Figures = "unknown"
    by: Chooser = "server"


ReportedSteps = tuple[ReportedStep, ...]


class ScoredOption(Record):
    text: str
    logprob: float  # the model's own
    kind: ScoreKind
    offset: float
    after: float  # its share after calibration. Among bounds, only the chosen one's has a meaning: its confidence.


class EndpointDecision(Record):
    start: int  # the steps before it
    field: str
    options: list[ScoredOption]
    chosen: int


class EndpointReply(Record):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    version: Version = 1
    text: str
    finish: Finish
    steps: tuple[ReportedStep, ...]
    thinking: str = ""
    decisions: tuple[EndpointDecision, ...] = ()
    notes: tuple[str, ...] = ()
    requests: int = 0
    positions: int = 0

    @property
    def keys(self) -> Tokens:
        return tuple(step.token.key for step in self.steps)

    def packed(self) -> str:
        """As the browser holds it, and a link: deflated JSON in base64."""
        steps = tuple(
            step._replace(token=step.token.rounded(), top=tuple(one.rounded() for one in step.top))
            for step in self.steps
        )
        return base64.b64encode(zlib.compress(self.replace(steps=steps).model_dump_json().encode())).decode()

    @classmethod
    def unpacked(cls, text: str) -> Self:
        try:
            plain = zlib.decompressobj().decompress(base64.b64decode(text), limits.ENDPOINT_BYTES)
            return cls.model_validate_json(plain)
        except (ValueError, zlib.error):
            raise InputError("The server's reply that this browser stored is damaged. Press Run.") from None


def data_of(steps: ReportedSteps) -> bytes:
    return b"".join(step.token.piece for step in steps)
