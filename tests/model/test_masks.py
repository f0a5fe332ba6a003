"""Masks over the real vocabulary."""

import json
import re

import pytest
from places import CASES
from toy import byte_masks, constraint

import playground
from playground import InputError
from playground.base.resources import GRAMMARS
from playground.constraints.masks import Masks
from playground.constraints.source import Constraint


def test_real_masks_equal_a_trial_of_every_token(smol):
    source = (GRAMMARS / "json.lark").read_text(encoding="utf-8")
    vocabulary = smol.vocabulary
    masks = Masks(byte_masks("lark", source).language, vocabulary)
    for prefix in (b'{"a', b'{"a": [1'):
        expected = [
            bool(is_text) and masks.language.valid_length(prefix + piece) == len(prefix + piece)
            for piece, is_text in zip(vocabulary.pieces, vocabulary.is_text, strict=True)
        ]
        assert masks.allowed(vocabulary.encode(prefix)).tolist() == expected


def test_one_mask_has_bounded_work(smol):
    from playground.constraints.masks import masks_for

    ambiguous = Constraint(kind="lark", source="start: start start | /./")
    masks = masks_for(ambiguous, smol.vocabulary)
    with pytest.raises(InputError, match="work for one mask"):
        masks.allowed(smol.vocabulary.encode(b"many words " * 400))
    assert masks.valid_length(smol.vocabulary.encode(b"a")) == 1


LINES = [json.loads(line) for line in (CASES / "constraints.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("case", LINES, ids=lambda case: ascii(case["source"][:40]))
def test_case(case):
    given = constraint(case["kind"], case["source"])
    if "refused" in case:
        cause = case["refused"].replace("curly quotes, with line and column", "Line 1, column 8: curly quotes")
        with pytest.raises(playground.InputError, match=re.escape(cause)):
            playground.accepts(given, "a")
    else:
        assert [text for text in case["accepts"] + case["rejects"] if playground.accepts(given, text)] == case[
            "accepts"
        ]
