"""Bytes to text."""

import errno
import os
import random

import pytest

import playground
from playground import InputError
from playground.base.files import decode, write_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
WESTERN = ["café", "é", "a", "Größe: 5 €", "naïve “quotes” – ok", '{"prompt": "¿Qué tal?"}', "sí\nno", "/[à-ÿ]+/", "Å"]
OTHERS = [
    "",
    "茶",
    "はい\nいいえ",
    "😀",
    "да\nнет",
    "# coding: latin-1\né",
    "((((*+?))))",
    "\x1b[31m",
    "a\u00a0b",
    "Ã©",
]


@pytest.mark.parametrize("text", WESTERN + OTHERS)
def test_unicode_opens_as_it_was_written(text):
    assert [decode(text.encode(encoding)) for encoding in UNICODE] == [text] * len(UNICODE)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
def test_western_text_opens_with_nothing_to_name_its_encoding(encoding):
    assert [decode(text.encode(encoding)) for text in WESTERN] == WESTERN


def test_any_utf_8_is_read_as_utf_8():
    rng, alphabet = random.Random(0), 'abc XYZ{}[]":,|*\\/\n\t019éüñßç€“”–茶はдα😀\u00a0'
    for _ in range(500):
        text = "".join(rng.choices(rng.sample(alphabet, rng.randint(1, 12)), k=rng.choice([1, 2, 3, 6, 30, 200])))
        assert decode(text.encode()) == text


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", b"abc\0def\n", b"Krak\xf3w\n\x8d", b"\xef\xbb\xbf\xe9"]
)
def test_what_is_not_text_is_named(data):
    with pytest.raises(InputError, match="not text"):
        decode(data)


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_text(path := tmp_path / "out.json", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(playground.InputError, match=r"Cannot write .*No space left"):
        write_text(path, "new")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
