"""One text in each alphabet gives the same phones."""
# ruff: noqa: RUF001

import random

import numpy as np
import pytest

from inversion.core.channels import TRACT_VARIABLES
from inversion.core.phones import CONSONANTS, UNKNOWN, VOWELS, is_pause, plain_phone, to_arpabet
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora.labels.files import read_labels
from inversion.scoring.contrasts import ContrastTally

ARPABET = "AA AE AH AO AW AX AY EH ER EY IH IY OW OY UH UW B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH"
TWINS = {
    "lower case": ARPABET.lower(),
    "title case": ARPABET.title(),
    "IPA": "ɑ æ ʌ ɔ aʊ ə aɪ ɛ ɝ eɪ ɪ i oʊ ɔɪ ʊ u b tʃ d ð f ɡ h dʒ k l m n ŋ p ɹ s ʃ t θ v w j z ʒ",
    "narrow IPA": "ɑː æ̃ ɐ ɔː a͡ʊ ə̥ a͜ɪ ɛ ɜ˞ eɪ̯ ɪ iː əʊ ɔɪ ʊ uː b̥ t͡ʃ d̚ ð f g ɦ ʤ kʰ ɫ m̩ n̩ ŋ pʰ r s ʃ tʰ θ v w j z ʒ",
    "MFA": "ɑ æ ɐ ɒː aw ə aj ɛ ɚ ej ɪ iː ow ɔj ʊ ʉː bʲ tʃ dʲ ð fʲ ɟ ç dʒ cʰ ʎ ɱ ɲ ŋ pʷ ɹ s ʃ tʷ θ vʲ w j z ʒ",
    "X-SAMPA": "A { V O aU @ aI E 3` eI I i oU OI U u b tS d D f g h dZ k_h 5 m n= N p r\\ s S t T v w j z Z",
    "British SAMPA": "A: { V O: aU @ aI e 3: eI I i: @U OI U u: b tS d D f g h dZ k l m n N p r s S t T v w j z Z",
    "MOCHA": "aa a uh oo ow @ ai e @@ ei i ii ou oi u uu b ch d dh f g h jh k l m n ng p r s sh t th v w y z zh",
}


def tier(labels):
    return [Interval(index / 10, (index + 1) / 10, label) for index, label in enumerate(labels)]


def symbols(text):
    return " ".join(phone.text or "-" for phone in to_arpabet(tier(text.split())))


@pytest.mark.parametrize("alphabet", TWINS)
def test_random_sentences_equal_their_arpabet_twins_despite_a_stray_label(alphabet):
    generator, pairs = random.Random(0), list(zip(TWINS[alphabet].split(), ARPABET.split(), strict=True))
    assert symbols(TWINS[alphabet]) == ARPABET
    for _ in range(200):
        sentence = [*generator.choices(pairs, k=25), ("DON'T", UNKNOWN), ("sil", "")]
        generator.shuffle(sentence)
        written, expected = zip(*sentence)
        phones = to_arpabet(tier(written))
        assert phones == tier(expected) and to_arpabet(phones) == phones


@pytest.mark.parametrize("alphabet", TWINS)
def test_twins_give_the_same_contrasts(alphabet):
    tracks = Tracks(TRACT_VARIABLES, np.random.default_rng(0).normal(size=(401, 8)), 100)
    tallies = ContrastTally(), ContrastTally()
    for tally, text in zip(tallies, (ARPABET, TWINS[alphabet])):
        tally.add("anna", tier(text.split()), tracks)
    assert len(tallies[0].scores()) == 9 and tallies[0].scores() == tallies[1].scores()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("s V N", "S AH NG"),
        ("S V N", "S V N"),
        ("D I S", "DH IH SH"),
        ("<p:> b OI <p:>", "- B OY -"),
        ("b ah t en", "B AH T N"),
        ("B AH1 DX ER0 AH0", "B AH1 DX ER0 AX0"),
        ("b ˈʌ ɾ ɚ ˌeɪ ʔ", "B AH1 DX ER EY2 Q"),
        ('b "V 4 @` %eI ?', "B AH1 DX ER EY2 Q"),
        (r"\sh \ic p i\:f", "SH IH P IY"),
        ("b e t b ɛ t", "B EY T B EH T"),
        ("S IH NX", "S IH NG"),
        ("h# w ih nx axr q ax-h el em eng hv ux ix epi pau", "- W IH N ER Q AX L M NG HH UW IH - -"),
        ("K ? T spn breath", "K ? T ? -"),
        ("# @U l! m! o^ lw E@ @@", "- OW L M OW L EH ER"),
    ],
)
def test_a_tier_is_judged_as_a_whole(written, expected):
    assert symbols(written) == expected


def test_timits_closure_and_release_are_one_stop():
    phones = to_arpabet(tier(["kcl", "k", "tcl", "ch", "dcl", "b", "pcl", "pcl", "p", "p"]))
    expected = [(0, 2, "K"), (2, 4, "CH"), (4, 5, "D"), (5, 6, "B"), (6, 7, "P"), (7, 9, "P"), (9, 10, "P")]
    assert phones == [(start / 10, end / 10, text) for start, end, text in expected]


def test_single_labels():
    assert [plain_phone(label) for label in ("ah0", "AH1", "DX", " sh ", "ʃ", "")] == [
        "AX",
        "AH",
        "D",
        "SH",
        None,
        None,
    ]
    assert all(map(is_pause, (" ", "SIL", "<p:>", "h#"))) and not any(map(is_pause, ("breath", "silence", "s")))


def test_every_label_of_timit_and_mocha_is_understood(real_data):
    paths = [*real_data.glob("timit/*/*.phn"), real_data / "mocha/fsew0_001.lab"]
    found = {phone.text for path in paths for phone in to_arpabet(read_labels(path)["phone"])}
    assert found == VOWELS | CONSONANTS | {"DX", ""}
