from dataclasses import replace

import numpy as np
import parselmouth
import pytest

import inversion
from inversion.core.channels import SENSOR_CHANNELS, SENSOR_NAMES, TV_NAMES, merge_channels
from inversion.core.phones import CONSONANTS, VOWELS
from inversion.core.utterance import Interval
from inversion.corpora.sensors import midsagittal_channels
from inversion.corpora.store import write_corpus
from inversion.reporting.mouth import mouth_of
from inversion.synthesis import flesh
from inversion.synthesis.anchoring import anchored_tracks
from inversion.synthesis.radial import radial_variables
from inversion.synthesis.speakers import Speaker, make_speaker
from inversion.synthesis.utterances import Prompt, TimedPhones, speak

CLOSERS = {"LA": {"P", "B", "M"}, "TTCD": {"T", "D", "N", "DX", "CH", "JH"}, "TBCD": {"K", "G", "NG"}}


def tier(*phones):
    """From (label, seconds), after 0.2 s of silence."""
    edges = 0.2 + np.cumsum([0, *(seconds for _, seconds in phones)])
    return [Interval(start, end, label) for start, end, (label, _) in zip(edges, edges[1:], phones)]


def middle(index, *phones):
    labels = tier(*phones)
    tracks = anchored_tracks(labels, labels[-1].end + 0.2)
    return dict(zip(tracks.names, tracks.at(np.array([(labels[index].start + labels[index].end) / 2]))[0]))


def between(phone, vowel="AH", seconds=0.1):
    return middle(1, (vowel, 0.12), (phone, seconds), (vowel, 0.12))


@pytest.fixture(scope="module")
def babble():
    """Random syllables, with every phone and lengths from an aligner's shortest to a drawl."""
    random, phones = np.random.default_rng(0), []
    for _ in range(1500):
        phones.append((random.choice(sorted(CONSONANTS | {"DX"})), random.uniform(0.03, 0.15)))
        phones.append((random.choice(sorted(VOWELS)), random.uniform(0.03, 0.25)))
    labels = tier(*phones)
    return labels, anchored_tracks(labels, labels[-1].end + 0.2)


@pytest.mark.parametrize("name", CLOSERS)
def test_every_stop_closes_and_no_other_phone_does(babble, name):
    labels, tracks = babble
    values = tracks[name]
    for start, end, phone in labels:
        if phone in CLOSERS[name]:
            assert values[round((start - 0.01) * 200) : round(end * 200) + 1].min() < 0, (phone, start)
        elif end - start > 0.06:
            assert values[round((start + end) * 100)] > 0, (phone, start)


def test_the_velum_opens_for_nasals_and_is_shut_in_other_vowels(babble):
    labels, tracks = babble
    velum = tracks.at(np.array([(start + end) / 2 for start, end, _ in labels]), ["VEL"])[:, 0]
    nasal = np.isin([phone.text for phone in labels], ["M", "N", "NG"])
    near_nasal = np.convolve(nasal, np.ones(3), "same") > 0
    assert velum[nasal].min() > 0.05 and velum[~near_nasal].max() < -0.05


def test_the_variables_agree_with_the_sensors(babble):
    tracks = babble[1]
    stand_ins = {
        "LA": np.hypot(tracks["UL_x"] - tracks["LL_x"], tracks["UL_y"] - tracks["LL_y"]),
        "LP": tracks["UL_x"] + tracks["LL_x"],
        "TTCD": -tracks["TT_y"],
        "TTCL": -tracks["TT_x"],
        "TBCD": -tracks["TB_y"] - tracks["TD_y"],
        "TBCL": -tracks["TB_x"] - tracks["TD_x"],
    }
    for name, values in stand_ins.items():
        assert np.corrcoef(tracks[name], values)[0, 1] > 0.9, name
    assert (tracks["UL_y"] > tracks["LL_y"]).all()
    assert (tracks["TT_x"] > tracks["TB_x"] + 5).all() and (tracks["TB_x"] > tracks["TD_x"] + 5).all()
    assert np.abs(np.diff(tracks.values[:, 8:], axis=0)).max() * tracks.rate < 1000  # mm/s


def test_closures_are_the_same_in_the_tubes_geometry(babble):
    variables = babble[1].values[:, :8]
    clear = np.abs(variables) > 0.01
    assert ((radial_variables(variables) > 0) == (variables > 0))[clear].all()


def test_a_path_is_the_least_squares_solution():
    random, motion, step = np.random.default_rng(1), flesh.Motion(0.02, 0.01, 0), 0.005
    targets, weights = random.normal(size=60), random.uniform(0, 3, 60)
    speed, acceleration = (np.diff(np.eye(60), order, axis=0) / step**order for order in (1, 2))
    rows = np.vstack([np.diag(weights**0.5), motion.drag * speed, motion.inertia**2 * acceleration])
    expected = np.linalg.lstsq(rows, np.r_[weights**0.5 * targets, np.zeros(117)])[0]
    np.testing.assert_allclose(flesh._smoothest(targets, weights, motion, step), expected, atol=1e-9)


def test_the_lips_protrude_and_free_parts_follow_the_vowels():
    assert min(between(phone)["LP"] for phone in ("W", "SH", "R", "P")) > between("AH")["LP"] + 1
    front, back = between("B", "IY"), between("B", "AA")
    assert front["TB_x"] > back["TB_x"] + 6 and front["JAW_y"] > back["JAW_y"] + 1
    assert between("K", "IY")["TBCL"] < between("K", "AO")["TBCL"] - 15


def test_allophones_are_inferred_where_the_labels_do_not_say():
    light, dark = between("L"), middle(1, ("AH", 0.12), ("L", 0.1), ("P", 0.1))
    assert dark["TBCL"] > light["TBCL"] + 10 and dark["TTCD"] > light["TTCD"] + 2
    assert between("T", seconds=0.035)["GLO"] < 0.25 < between("T")["GLO"]
    stressed, short, marked = (between(*vowel) for vowel in (("AH", "D", 0.12), ("AH", "D", 0.05), ("AH0", "D", 0.12)))
    assert stressed["JAW_y"] < min(short["JAW_y"], marked["JAW_y"]) - 1.5
    assert between("AA1", "D", 0.08)["LA"] > between("AA0", "D", 0.08)["LA"] + 0.5


def test_a_long_pause_rests_and_leaves_the_speech_as_it_was():
    word = tier(("M", 0.08), ("AA", 0.15), ("P", 0.1))
    later = [Interval(start + 600, end + 600, label) for start, end, label in word]
    alone, twice = anchored_tracks(word, 1), anchored_tracks(word + later, 601)
    times = np.arange(0.2, 0.53, 0.01)
    np.testing.assert_allclose(twice.at(times + 600), alone.at(times), atol=0.1)
    resting, breathing = twice.at(np.array([300, 600.05]), ["LA"])[:, 0]
    assert 0 < resting < breathing - 1


@pytest.mark.parametrize(
    "labels", [[], [(0, 0.001, "T")], [(0, 0, "AY"), (0, 0.3, "S")], [(0.1, 0.3, "K"), (0, 0.2, "OW")], [(0, 9, "M")]]
)
def test_odd_tiers_give_finite_tracks_over_all_of_the_audio(labels):
    tracks = anchored_tracks([Interval(*label) for label in labels], 0.3)
    assert tracks.names == TV_NAMES + SENSOR_NAMES and np.isfinite(tracks.at(np.array([0, 0.3]))).all()


def test_an_unknown_label_is_named():
    with pytest.raises(inversion.InversionError, match=r"'QQ' at 0\.300 s"):
        anchored_tracks(tier(("AA", 0.1), ("QQ", 0.1)), 1)


def test_virtual_and_measured_sensors_are_the_same_channels():
    assert merge_channels([*SENSOR_CHANNELS, *midsagittal_channels(["TT", "UL"])]) == SENSOR_CHANNELS


def test_imitated_vowels_have_peterson_and_barneys_formants():
    men = {"IY": (270, 2290), "EH": (530, 1840), "AA": (730, 1090), "AO": (570, 840), "UW": (300, 870)}
    prompts = [Prompt(vowel, vowel, TimedPhones(tier((vowel, 0.3)), 0.6)) for vowel in men]
    for expected, utterance in zip(men.values(), speak(prompts, Speaker(), tada=True)):
        formants = parselmouth.Sound(utterance.audio.astype(float), 16000).to_formant_burg(maximum_formant=5000)
        assert [formants.get_value_at_time(number, 0.35) for number in (1, 2)] == pytest.approx(expected, rel=0.2)
        np.testing.assert_array_equal(utterance.tracks.values, anchored_tracks(utterance.labels["phone"], 0.6).values)


def test_another_speaker_imitates_with_other_vowels_and_the_same_closures():
    prompt = Prompt("bad", "bad", TimedPhones(tier(("B", 0.08), ("AE", 0.2), ("D", 0.08)), 0.7))
    usual, other = (speak([prompt], make_speaker(number), tada=True)[0].tracks for number in (0, 3))
    assert np.abs(usual.values - other.values).max() > 0.5 and other["LA"].min() < 0 and other["TTCD"].min() < 0


def test_the_drawn_jaw_follows_its_sensor():
    tracks = anchored_tracks(tier(("S", 0.15), ("AA", 0.2), ("M", 0.1), ("IY", 0.2)), 1)
    teeth = next(part for part in mouth_of(tracks, tracks.times).parts if part.name == "lower teeth")
    assert np.ptp(teeth.points[:, 0, 1] - tracks["JAW_y"]) < 1e-3 < 5 < np.ptp(tracks["JAW_y"])


def test_a_vowel_is_nasalised_only_before_a_nasal():
    nasalised, oral = (anchored_tracks(tier(("B", 0.08), ("AE", 0.16), (end, 0.08)), 0.7) for end in "ND")
    late = np.array([0.4])
    assert oral.at(late, ["VEL"]) < -0.08 < 0 < nasalised.at(late, ["VEL"])


def test_the_command_imitates_a_labelled_corpus(cli, tmp_path):
    spoken = inversion.synthesize("a map", tada=True)
    labels = {"phone": [*spoken.labels["phone"][:-1], spoken.labels["phone"][-1]._replace(text="spn")]}
    write_corpus(tmp_path / "said.h5", [replace(spoken, labels=labels)], {})
    status, _ = cli("synthesize", "--imitate", tmp_path / "said.h5", "--out", tmp_path / "again.h5")
    with inversion.Corpus(tmp_path / "again.h5") as corpus:
        again = corpus.read(corpus.entries[0])
    assert status == 0 and again.tracks.names == TV_NAMES + SENSOR_NAMES and again.audio.std() > 0
    assert [phone.text.rstrip("012") for phone in again.labels["phone"]] == ["AX", "M", "AE"]
