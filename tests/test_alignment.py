"""The aligner's parts, on posteriors that are made up, so that the truth is known."""

import itertools
import random

import numpy as np
import pytest

from inversion.core.channels import Channel
from inversion.core.errors import InversionError
from inversion.core.tracks import Tracks
from inversion.recognition.boundaries import place_boundaries, spread_through
from inversion.recognition.doubts import judge_fit
from inversion.recognition.evidence import SOUNDS, sound_column, weigh_sounds
from inversion.recognition.following import FORCED, follow_transcript, recognise_phones
from inversion.recognition.hmm import NEVER, HmmBuilder, best_path
from inversion.recognition.numerals import read_numeral
from inversion.recognition.pronouncing import Pronouncer, english_dictionary, parse_dictionary
from inversion.recognition.spelling import Analogies
from inversion.recognition.word_graph import Segment

VOCABULARY = [word for word in english_dictionary() if word.isalpha() and 4 < len(word) < 9][::40]


def random_words(count, seed):
    return random.Random(seed).sample(VOCABULARY, count)


def said(words, seed=0):
    """Noisy evidence for words, and each one's first frame. A number stands for a pause of that many frames."""
    generator, columns, starts = np.random.default_rng(seed), [], []
    for word in words:
        if isinstance(word, int):
            columns += [0] * word
            continue
        starts.append(len(columns))
        for phone in english_dictionary()[word].split():
            columns += [sound_column(phone)] * generator.integers(4, 12)
    logits = generator.normal(0, 1, (len(columns), len(SOUNDS) - 1))
    logits[np.arange(len(columns)), columns] += 7
    return weigh_sounds(Tracks(tuple(map(Channel, SOUNDS[:-1])), np.exp(logits), 100)), starts


def followed(evidence, text, *leeway):
    """The words with their first frames, and the judgement."""
    terms = list(Pronouncer().terms(text))
    segments = follow_transcript(evidence, terms, *leeway)
    assert [one.first for one in segments] + [len(evidence)] == [0] + [one.end for one in segments]
    runs = itertools.groupby((one for one in segments if one.word), lambda one: (one.term, one.place))
    return [(one.word.text, one.first) for one in (next(run) for _, run in runs)], judge_fit(segments, evidence, terms)


@pytest.mark.parametrize("seed", range(8))
def test_the_best_path_is_the_best_of_all_paths(seed):
    generator, builder = np.random.default_rng(seed), HmmBuilder()
    arcs = np.where(generator.random((4, 4)) < 0.7, generator.normal(size=(4, 4)), NEVER)
    start, end, columns = generator.normal(size=4), generator.normal(size=4), generator.integers(3, size=4)
    scores = generator.normal(size=(1 + seed % 6, 3))
    for state in range(4):
        builder.add_state(columns[state], arcs[state, state], start[state], end[state])
    for source, target in itertools.permutations(range(4), 2):
        builder.add_arc(source, target, arcs[source, target])

    def total(path):
        path = np.array(path)
        emitted = scores[np.arange(len(path)), columns[path]].sum()
        return start[path[0]] + arcs[path[:-1], path[1:]].sum() + emitted + end[path[-1]]

    found = best_path(builder.build(), scores)
    assert found.score == pytest.approx(max(map(total, itertools.product(range(4), repeat=len(scores)))), abs=1e-4)
    assert total(found.states) == pytest.approx(found.score, abs=1e-4)


@pytest.mark.parametrize("pause", [0, 20, 700, 2000])
def test_a_long_transcript_is_followed_across_windows(pause):
    words = random_words(12 if pause > 100 else 150, pause)
    evidence, starts = said([item for word in words for item in (word, pause)])
    found, fit = followed(evidence, " ".join(words))
    assert [word for word, _ in found] == words and fit.misfit < 0.05 and not fit.doubts
    assert np.mean(np.abs(np.subtract([first for _, first in found], starts))) < 0.5


def test_a_carrier_phrase_is_counted_rightly():
    words = ["say", "heed", "again"] * 60
    evidence, starts = said(words)
    assert followed(evidence, " ".join(words))[0] == list(zip(words, starts))


@pytest.mark.parametrize("extra", [2, 30, 400])
@pytest.mark.parametrize("place", [0, 45, 90])
@pytest.mark.parametrize("reason", ["not heard", "not in the transcript"])
def test_a_passage_that_only_one_side_has_is_marked_and_the_rest_aligned(reason, place, extra):
    words = random_words(90 + extra, place + extra)
    shared = words[:place] + words[place + extra :]
    spoken, written = (shared, words) if reason == "not heard" else (words, shared)
    evidence, starts = said([10, *spoken, 10])
    found, fit = followed(evidence, " ".join(written))
    true_starts = dict(zip(spoken, starts))
    assert [word for word, _ in found] == shared
    assert max(abs(first - true_starts[word]) for word, first in found) <= 12
    assert [doubt.reason.partition(":")[0] for doubt in fit.doubts] == [reason] and not fit.is_wrong


@pytest.mark.parametrize("count", [1, 8, 120])
def test_a_wrong_transcript_is_told_and_can_be_forced(count):
    words = random_words(2 * count, count)
    evidence, _ = said([20, *words[:count], 20])
    assert followed(evidence, " ".join(words[count:]))[1].is_wrong
    assert [word for word, _ in followed(evidence, " ".join(words[count:]), FORCED)[0]] == words[count:]


@pytest.mark.parametrize("frames", [1, 2, 5])
def test_words_that_have_no_room_are_not_heard(frames):
    found, fit = followed(said([frames])[0], "far more words than could fit in here", FORCED)
    assert not found and fit.is_wrong


@pytest.mark.parametrize("spoken", ["nineteen oh five", "one thousand nine hundred and five", "one nine zero five"])
def test_the_audio_chooses_how_a_number_was_read(spoken):
    first, *rest = spoken.split()
    found, fit = followed(said(["in", first, 30, *rest, "too"])[0], "In 1905, too.")
    assert [word for word, _ in found] == ["in", first, *rest, "too"] and not fit.doubts


def test_the_audio_chooses_a_variant():
    for entry in ("either", "either(2)"):
        segments = follow_transcript(said([entry])[0], list(Pronouncer().terms("either")))
        assert [segment.label for segment in segments] == english_dictionary()[entry].split()


def test_phones_are_recognised_across_windows():
    words = random_words(50, 0)
    phones = " ".join(english_dictionary()[word] for word in words).split()
    found = [segment.label for segment in recognise_phones(said(words)[0])]
    assert found == [phone for phone, _ in itertools.groupby(phones)]


@pytest.mark.parametrize("true", [17, 18.5, 20, 23])
def test_a_boundary_moves_to_the_change_in_the_spectrum(true):
    frames = np.arange(40)[:, None]
    evidence = np.zeros((40, len(SOUNDS)))
    evidence[:, [sound_column("S"), sound_column("AA")]] = np.minimum((frames - 19.5) * [-0.5, 0.5], 0)
    share = np.clip(frames + 1 - true, 0, 1)
    log_bands = 5 * np.log(share * np.linspace(1, 0.2, 40) + (1 - share) * np.linspace(0.2, 0.6, 40))
    [found] = place_boundaries([Segment(0, 20, "S"), Segment(20, 40, "AA")], evidence, log_bands)
    assert found == pytest.approx(true - 0.5, abs=0.6)


@pytest.mark.parametrize("seed", range(5))
def test_boundaries_stay_in_order(seed):
    generator = np.random.default_rng(seed)
    edges = np.cumsum([0, *generator.integers(1, 9, 1500)]).tolist()
    segments = [Segment(first, end, generator.choice(SOUNDS)) for first, end in itertools.pairwise(edges)]
    segments = spread_through(segments, [slice(0, 30), slice(100, 102), slice(edges[-1] - 50, edges[-1])])
    assert all(segment.end > segment.first for segment in segments) and segments[-1].end == edges[-1]
    evidence, log_bands = -generator.exponential(3, (edges[-1], len(SOUNDS))), generator.normal(0, 3, (edges[-1], 40))
    assert np.diff([-0.5, *place_boundaries(segments, evidence, log_bands), edges[-1] - 0.5]).min() > 0.999


@pytest.mark.parametrize(
    ("numeral", "reading"),
    [
        ("0", "oh"),
        ("007", "oh oh seven"),
        ("101", "a hundred and one"),
        ("2000", "two thousand"),
        ("2024", "twenty twenty four"),
        ("1,200", "twelve hundred"),
        ("3,040,005", "three million forty thousand and five"),
        ("-2.50", "minus two point five zero"),
        ("0.5", "point five"),
        ("$1", "one dollar"),
        ("£3.01", "three pounds and one penny"),
        ("22nd", "twenty second"),
        ("40TH", "fortieth"),
        ("1960s", "nineteen sixties"),
        ("7:00", "seven o'clock"),
        ("3/4", "three quarters"),
    ],
)
def test_numbers_are_read_aloud(numeral, reading):
    assert reading in read_numeral(numeral)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\u201cDon\u2019t,\u201d she said\u2014'twice'... (Really?)", "don't she said twice really"),
        ("a [laughs] test-run <noise> {NS} well-known", "a test run well-known"),
        ("Cafe\u0301 & 5% of B12, 10-20", "café and five percent of b twelve ten twenty"),
        ("Dr. Smith's at 9 a.m.", "dr smith's at nine a.m."),
        ("say {K AE1 T}", "say K AE1 T"),
        ("... !", ""),
    ],
)
def test_a_transcript_is_read_as_people_type_it(text, words):
    assert " ".join(word.text for term in Pronouncer().terms(text) for word in term[0]) == words


def test_any_text_gets_phones_that_the_model_has():
    generator = random.Random(0)
    pieces = [*"abeinstxyzIK'-.,:/$£%{}[]\u2212 0123456789éßİ½²٣日\n", "st", "AH", "000", "'s"]
    for _ in range(150):
        text = "".join(generator.choices(pieces, k=12))
        for word in (word for term in Pronouncer().terms(text) for reading in term for word in reading):
            assert word.variants and all(phones and all(map(sound_column, phones)) for phones in word.variants), text


def test_most_hidden_words_are_guessed_exactly():
    dictionary, hidden = english_dictionary(), set(random_words(100, 0))
    analogies = Analogies({word: phones for word, phones in dictionary.items() if word not in hidden})
    assert sum(" ".join(analogies.guess(word)[0]) == dictionary[word] for word in hidden) >= 55


@pytest.mark.parametrize(
    "text",
    [
        ";;; mine\nTOMATO  T AH0 M AA1 T OW2\nTOMATO(1)  T AH0 M EY1 T OW2 # US",
        "tomato\t0.99\t0.1\t1.0\t1.0\tT AH0 M AA1 T OW2\n\ntomato\t1\tt ah0 m ey1 t ow2\n",
        'word,phones\nTomato,"T AH0 M AA1 T OW2"\ntomato;T AH0 M EY1 T OW2\n,\n',
    ],
)
def test_a_users_dictionary_replaces_the_built_in_one_and_keeps_its_stress(text):
    [[[tomato]], [[soup]]] = Pronouncer(parse_dictionary(text, "own.txt")).terms("Tomato soup")
    assert [" ".join(phones) for phones in tomato.variants] == ["T AH0 M AA1 T OW2", "T AH0 M EY1 T OW2"]
    assert soup.variants == (("S", "UW", "P"),)


def test_a_users_word_may_have_digits():
    terms = Pronouncer(parse_dictionary("R2-D2 AA R T UW", "own.txt")).terms("R2-D2, R3")
    assert [term[0][0].text for term in terms] == ["r2-d2", "r", "three"]


def test_a_dictionary_may_be_in_ipa_and_its_faults_are_named():
    assert parse_dictionary("thing θ \u026a ŋ", "own.txt") == {"thing": [("TH", "IH", "NG")]}
    for text, message in (("cat K AE T\ndog D OO G", "line 2: 'OO'"), ("cat", "line 1"), ("", "no pronunciations")):
        with pytest.raises(InversionError, match=f"own.txt: .*{message}"):
            parse_dictionary(text, "own.txt")
