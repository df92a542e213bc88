"""Label files of each kind. For TextGrids, Praat itself gives the answer."""

import random

import parselmouth
import pytest
from parselmouth.praat import call

from inversion.core.errors import InversionError
from inversion.corpora.labels.files import read_labels, tiers_as_written

LABELS = [
    "",
    " ",
    "a",
    "café",
    "ʃ",
    "🙂 北",
    'say "hi"',
    '"',
    "two\nlines",
    "item [2]:",
    "! no comment",
    "xmin = 3",
    "<exists>",
]
LABELS += ['text = "b"\nintervals [3]:', '"IntervalTier"', "-1", "\\sh"]
SAVES = ["Save as text file", "Save as short text file", "Save as chronological text file", "Save as binary file"]
SHORT = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n1\n<exists>\n1\n"IntervalTier"\n"t"\n0\n1\n2\n'
SHORT += '0\n0.5\n"café"\n0.5\n1\n"b"\n'


def praats_tiers(path):
    grid = parselmouth.read(str(path))
    tiers = []
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        if call(grid, "Is interval tier", tier):
            numbers = range(1, call(grid, "Get number of intervals", tier) + 1)
            queries = ("Get start time of interval", "Get end time of interval", "Get label of interval")
            tiers.append([tuple(call(grid, query, tier, number) for query in queries) for number in numbers])
    return tiers


def random_grid(generator):
    start, end = generator.choice([0, -0.5, 1e-5]), generator.uniform(1, 3)
    grid = call("Create TextGrid", start, end, "phones bell phones words", "bell")
    call(grid, "Set tier name", 4, generator.choice(["Zoë - words", 'a "b"', "phones 1"]))
    call(grid, "Insert point", 2, 0.5, generator.choice(LABELS))
    for tier in (1, 3, 4):
        for _ in range(3):
            call(grid, "Insert boundary", tier, generator.uniform(start, end))
        for number in range(1, 5):
            call(grid, "Set interval text", tier, number, generator.choice(LABELS))
    return grid


@pytest.mark.parametrize("save", SAVES)
def test_what_praat_saves(tmp_path, save):
    generator, path = random.Random(0), tmp_path / "a.TextGrid"
    for _ in range(15):
        call(random_grid(generator), save, str(path))
        assert list(tiers_as_written(path).values()) == praats_tiers(path)


@pytest.mark.parametrize(
    "content",
    [
        *(SHORT.encode(encoding) for encoding in ("latin-1", "utf-8-sig", "utf-16")),
        *(SHORT.replace("é", "e").encode(encoding) for encoding in ("utf-16-le", "utf-16-be")),
        *(
            SHORT.replace(old, new).encode()
            for old, new in [
                ("\n\n", "\n"),
                ("\n", "\r"),
                ("\n", "\r\n"),
                ("\n0\n", ' ! 3 "comments"\n0 '),
                ('ooTextFile"\nObject class =', 'ooTextFile short"\n'),
                ("0.5", "5e-1"),
                ("0.5", "1/2"),
                ("0\n0.5", "-0.25\n0.6"),
                ('"b"\n', '"b"'),
                ('"b"\n', '"b"\nnotes 3\n'),
                ('0\n0.5\n"café"\n0.5\n1\n"b"', '0.5 1 "b" 0 0.5 "a"'),
            ]
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Ignored .* null bytes")
def test_what_else_praat_opens(tmp_path, content):
    (tmp_path / "a.TextGrid").write_bytes(content)
    assert list(tiers_as_written(tmp_path / "a.TextGrid").values()) == [
        sorted(praats_tiers(tmp_path / "a.TextGrid")[0])
    ]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"b"', '"a "b""', "line 18: .*quotation mark"),
        ("0.5\n1", "0.5\n0.2", "from 0.5 to 0.2"),
        ("0.5", "0,5", "0,5 is not a number"),
        ("\n2\n", "\n2000000000\n", "ends before"),
        ("TextGrid", "Pitch 1", "not a TextGrid"),
    ],
)
def test_a_damaged_textgrid_names_the_cause(tmp_path, old, new, cause):
    (tmp_path / "a.TextGrid").write_text(SHORT.replace(old, new), "utf-8")
    with pytest.raises(InversionError, match=rf"a\.TextGrid: .*{cause}"):
        read_labels(tmp_path / "a.TextGrid")


def test_a_binary_textgrid_cut_anywhere_is_refused(tmp_path):
    path = tmp_path / "a.TextGrid"
    call(random_grid(random.Random(1)), "Save as binary file", str(path))
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(InversionError):
            read_labels(path)


PHONES = [(0, 0.25, "sil"), (0.25, 0.5, "b"), (0.5, 1, "oy")]
WORDS = [(0.25, 1, "boy")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0.25 sil\n0.25 0.5 b\n0.5 1 oy\n", None),
        ("start\tend\tphone\r\n0,0\t0,25\tsil\r\n\r\n0,25\t0,5\tb\r\n0,5\t1\toy", None),
        ("separator ;\nnfields 1\n#\n 0.25 26 sil\n 0.5 26 b\n 1.0 26 oy\n", None),
        ("0 2500000 sil\n2500000 5000000 b\n5000000 10000000 oy\n///\n0 10000000 ah\n", None),
        ("0 2500000 x^x-sil+b=oy@x_x/A:0\n2500000 5000000 sil-b+oy\n5000000 10000000 b-oy\n", None),
        ('#!MLF!#\n"*/a.lab"\n0 2500000 sil -9.5\n2500000 5000000 b -80.1 boy -99\n5000000 10000000 oy -7\n.\n', WORDS),
        ("0 1000000 s2 sil\n1000000 2500000 s3\n2500000 5000000 s2 b boy\n5000000 10000000 s2 oy\n", WORDS),
    ],
)
def test_lab_forms(tmp_path, text, words):
    (tmp_path / "a.lab").write_bytes(text.encode())
    assert read_labels(tmp_path / "a.lab") == {"phone": PHONES} | ({"word": words} if words else {})


@pytest.mark.parametrize("text", ["", "THE BOY\n", "10 20 people came", "1 2 3", "sil\nb\noy\n"])
def test_a_transcript_has_no_tiers(tmp_path, text):
    (tmp_path / "a.lab").write_text(text)
    assert read_labels(tmp_path / "a.lab") == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 3000 h#\n3000 6000 b\n", "neither seconds"),
        ("0 0.5 a\n0.5 b\n", "line 2"),
        ("0 .5 a\n1 .7 b", "line 2 ends"),
    ],
)
def test_an_unclear_lab_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.lab").write_text(text)
    with pytest.raises(InversionError, match=rf"a\.lab: .*{cause}"):
        read_labels(tmp_path / "a.lab")


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_timit_phones_bring_their_words(tmp_path, case):
    (tmp_path / case("a.phn")).write_text("0 4000 sil\n4000 8000 b\n8000 16000 oy\n")
    (tmp_path / case("a.wrd")).write_text("4000 12000 gas\n8000 16000 station\n")
    words = [(0.25, 0.75, "gas"), (0.75, 1, "station")]
    assert read_labels(tmp_path / case("a.phn")) == {"phone": PHONES, "word": words}


@pytest.mark.parametrize("name", ["a.phn", "a.lab"])
@pytest.mark.parametrize("rate", [1000, 8000, 16000, 44100])
def test_the_recordings_length_shows_the_rate_of_sample_numbers(tmp_path, name, rate):
    (tmp_path / name).write_text(
        "".join(f"{start * rate:.0f} {end * rate:.0f} {text}\n" for start, end, text in PHONES)
    )
    assert tiers_as_written(tmp_path / name, seconds=1.005) == {"phone": PHONES}
