"""Users' text in the encodings that editors, spreadsheets and Praat save."""

import random

import pytest

from inversion.core.errors import InversionError
from inversion.core.files import read_text

WESTERN = [
    "",
    "a",
    "é",
    "µ",
    "café",
    "é\n",
    "time_s,LA (µm)\n0,1\n",
    "°",
    "“Zoë” €5",
    "Größe;Maß\n",
    "# coding: cp1251 é",
]
OTHERS = ["ʃ", "ð ə b ɔj", "t͡ʃʰ", "ɫ̩", "Łukasz", "0 0.1 ŋ\n", "北京", "Привет", "\u0303a", "🙂"]


def decoded(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)
    return read_text(tmp_path / "a.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_unicode_with_a_byte_order_mark(tmp_path, encoding):
    for text in WESTERN + OTHERS:
        assert decoded(tmp_path, f"\ufeff{text}".encode(encoding)) == text


def test_short_files_without_a_mark(tmp_path):
    for text in WESTERN + OTHERS:
        assert decoded(tmp_path, text.encode()) == text
    for text in WESTERN:
        assert decoded(tmp_path, text.encode("cp1252")) == text


def test_one_accent_anywhere_in_a_table(tmp_path):
    generator = random.Random(0)
    for _ in range(300):
        table = "".join(generator.choices("0123456789.,;\t\n LAtime", k=round(10 ** generator.uniform(0, 4))))
        place = generator.randint(0, len(table))
        text = table[:place] + generator.choice("éèµ°±äöüßñçÅøœ€“…½²") + table[place:]
        for encoding in ("cp1252", "utf-8", "utf-16"):
            assert decoded(tmp_path, text.encode(encoding)) == text


def test_line_ends_become_line_feeds(tmp_path):
    assert decoded(tmp_path, b"a\r\nb\rc\n") == "a\nb\nc\n"


@pytest.mark.parametrize("content", [b"RIFF\0\0\0\0WAVE", "time".encode("utf-16")[:-1]])
def test_what_is_not_text_is_refused(tmp_path, content):
    with pytest.raises(InversionError, match=r"a\.txt: not text"):
        decoded(tmp_path, content)
