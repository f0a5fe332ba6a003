"""Bytes to text."""

import errno
import os
import random

import pytest
from places import CASES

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
    "a\u00a0b",
    "Ã©",
]


@pytest.mark.parametrize("text", WESTERN + OTHERS)
def test_unicode_opens_as_it_was_written(text):
    assert [decode(text.encode(encoding)) for encoding in UNICODE] == [text] * len(UNICODE)


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("cp1252", text) for text in ("Je veux un reçu détaillé", "Die Gebühr ist zu hoch", "I’d like £20 – now")),
        *((encoding, "Größe: 5 €") for encoding in ("utf-16-le", "utf-16-be")),
        ("cp1250", "Zapłaciłem dwa razy za pokój"),
        ("cp1251", "С меня списали деньги дважды"),
        ("cp1253", "Χρεώθηκα δύο φορές"),
        ("gbk", "我被扣了两次费"),
        ("cp932", "二重に請求されました"),
        ("cp949", "요금이 두 번 청구되었습니다"),
    ],
)
def test_a_table_opens_in_the_code_page_that_excel_saved_it_in(encoding, text):
    table = f"input,team\r\n{text},billing\r\n"
    assert decode(table.encode(encoding)) == table


def test_a_chinese_table_as_it_was_brought():
    assert "我被扣了两次费,billing" in decode((CASES / "brought" / "07-code-page.csv").read_bytes())


def test_an_accent_at_the_end_of_a_large_file_is_seen():
    text = "My card was charged twice,billing\n" * 20_000 + "The café bill is wrong,billing\n"
    assert decode(text.encode("cp1252")) == decode(text.encode()) == text


def test_any_utf_8_is_read_as_utf_8():
    rng, alphabet = random.Random(0), 'abc XYZ{}[]":,|*\\/\n\t019éüñßç€“”–茶はдα😀\u00a0'
    for _ in range(500):
        text = "".join(rng.choices(rng.sample(alphabet, rng.randint(1, 12)), k=rng.choice([1, 2, 3, 6, 30, 200])))
        assert decode(text.encode()) == text


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1", b"abc\0def\n", b"\xef\xbb\xbf\xe9"])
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
