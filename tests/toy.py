"""Table-driven models, whose every probability can be worked out by hand or by brute force."""

import zlib
from functools import cache

import numpy as np
import pytest

from playground.constraints.masks import masks_for
from playground.constraints.source import Constraint
from playground.engine.chain import ChainResult, DecodeState
from playground.engine.recording.recorder import run_scenario
from playground.formats.sampling import Sampling
from playground.formats.scenario import Scenario
from playground.model.cache.kv_capacity import KVCapacity
from playground.model.vocabulary import Vocabulary

BYTES = Vocabulary([bytes([byte]) for byte in range(256)] + [b"<end>"], [256])


class ToyModel:
    """`table(reply tokens)` gives the next token's probabilities; by default they are seeded and arbitrary."""

    context_window = 1000
    description = "toy"
    kv_capacity = KVCapacity()

    def __init__(self, pieces, table=None, seed=0):
        self.vocabulary = Vocabulary([piece.encode() for piece in pieces] + [b"<end>"], [len(pieces)])
        self.end = len(pieces)
        self.seed = seed
        self.table = table or cache(self._arbitrary)

    def _arbitrary(self, reply):
        rng = np.random.default_rng([self.seed, zlib.crc32(repr(reply).encode())])
        return rng.dirichlet(np.full(self.end + 1, 2.0))

    def logits(self, paths, cost):
        cost.passes += 1
        with np.errstate(divide="ignore"):  # the prompt is empty, so it is one end token
            return [np.log(self.table(path[1:])).astype(np.float32) for path in paths]

    def run(self, *others, **fields):
        return run_scenario(Scenario(**{"prompt": "", **fields}), self, *others)


def chain(logits, prompt=(), reply=(), allowed=None, vocabulary=None, place=(), **settings):
    """The chain's work on one row of logits, with no model."""
    logits = np.array(logits, dtype=float)
    allowed = np.ones(len(logits), bool) if allowed is None else np.array(allowed, bool)
    where = DecodeState(
        tuple(prompt), tuple(reply), len(reply), allowed, vocabulary or lettered(len(logits)), **dict(place)
    )
    return ChainResult(logits, Sampling(**settings), where)


@cache
def lettered(size):
    """a, b, c and so on, and then the end token."""
    return Vocabulary([f"{chr(97 + n % 26)}{n // 26 or ''}".encode() for n in range(size - 1)] + [b"<end>"], [size - 1])


def left(scores):
    """The ids of the tokens still alive."""
    return np.flatnonzero(np.asarray(scores) > -np.inf).tolist()


def constraint(kind, source, **options):
    return {"kind": kind, "source": source, **options}


def byte_masks(kind, source, **options):
    return masks_for(Constraint(kind=kind, source=source, **options), BYTES)


def accepts(kind, source, text, **options):
    return byte_masks(kind, source, **options).accepts(tuple(text.encode()))


def random_text(masks, rng, limit=400):
    """A text that the masks let a random walk finish, or None if the walk ran past `limit` bytes."""
    reply = ()
    while len(reply) < limit:
        allowed = np.flatnonzero(masks.allowed(reply)).tolist()
        assert allowed, f"the masks led into a dead end at {bytes(reply)}"
        closers = [byte for byte in allowed if byte in (*b'"]},', 256)]
        token = rng.choice(closers if closers and rng.random() < 0.3 else allowed)
        if token == 256:
            return bytes(reply).decode()
        reply += (token,)
    return None


def near(stored, tolerance):
    """Equal to whatever has the same shape and texts, and numbers within the tolerance."""
    if isinstance(stored, dict):
        return {key: near(value, tolerance) for key, value in stored.items()}
    if isinstance(stored, list):
        return [near(value, tolerance) for value in stored]
    return pytest.approx(stored, rel=tolerance, abs=tolerance / 10) if isinstance(stored, float) else stored


def every_reply(model, most, allows=lambda text: True, path=(), total=0.0):
    """Each reply that ends or reaches `most` tokens, with its log-probability. `allows` is given its text so far."""
    if len(path) == most or path[-1:] == (model.end,):
        return {path: total}
    found = {}
    for token, chance in enumerate(model.table(path)):
        text = model.vocabulary.text((*path, token)) + ("$" if token == model.end else "")
        if chance and allows(text):
            found |= every_reply(model, most, allows, (*path, token), total + float(np.log(chance)))
    return found
