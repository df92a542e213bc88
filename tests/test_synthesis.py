import jax.numpy as jnp
import numpy as np
import parselmouth
import pytest
from scipy.integrate import solve_ivp
from scipy.io import loadmat
from scipy.signal import welch

import inversion
from inversion.core.channels import TV_NAMES
from inversion.core.phones import CONSONANTS, VOWELS
from inversion.core.utterance import Interval
from inversion.synthesis import resonance, tract
from inversion.synthesis.anchoring import anchored_tracks
from inversion.synthesis.dynamics import simulate
from inversion.synthesis.lexicon import pronounce
from inversion.synthesis.oscillators import settle
from inversion.synthesis.score import Gesture, Score, articulator_weights
from inversion.synthesis.score_files import read_score
from inversion.synthesis.speakers import Speaker, make_speaker
from inversion.synthesis.timing import plan
from inversion.synthesis.utterances import Prompt, default_words, make_prompts, speak

SCORES = ("bob", "demo", "demo2", "apa0")


def read_hl(path):
    table = {}
    for name, _, value in map(str.split, filter(str.strip, path.read_text().splitlines())):
        table.setdefault(name, []).append(float(value))
    return {name: np.array(values) for name, values in table.items()}


def during(utterance, phone):
    interval = next(i for i in utterance.labels["phone"] if i.text == phone)
    return utterance.audio[round(interval.start * 16000) : round(interval.end * 16000)]


def test_the_word_pipe_reproduces_tadas_own_trajectories(real_data):
    channels = loadmat(real_data / "tada/pipe_traj_mv.mat", simplify_cells=True)["pipe_traj_mv"]
    real = {channel["NAME"].replace("PRO", "LP"): channel["SIGNAL"] for channel in channels}
    ours = simulate([plan(pronounce("pipe"))], jaw_limit=False)[0].tracks
    for name in TV_NAMES:
        np.testing.assert_allclose(ours[name], real[name], atol=1e-4 if name in ("VEL", "GLO") else 0.01)


@pytest.mark.parametrize("name", SCORES)
def test_areas_match_tadas_hl_files(real_data, name):
    real = read_hl(real_data / f"tada/scores/{name}.HL")
    tracks = simulate([read_score(real_data / f"tada/scores/TV{name}.G")])[0].tracks
    steps = np.arange(len(real["al"])) * 2 + 1
    steps[4] -= 1  # TADA's rounding takes the 50 ms frame one step early

    def opening(gap):
        return np.where(gap <= 0, 0, np.minimum(100, 3 * np.pi * ((gap + 0.6) / 2) ** 2))[steps]

    np.testing.assert_allclose(opening(tracks["LA"]), real["al"], atol=0.05)
    np.testing.assert_allclose(
        np.where(tracks["TTCL"][steps] <= 35, 100, opening(tracks["TTCD"])), real["ab"], atol=0.05
    )
    phonating = real["ag"] > 0
    np.testing.assert_allclose(tract.glottal_area(tracks["GLO"][steps])[phonating], real["ag"][phonating], atol=0.05)


@pytest.mark.parametrize(("name", "time"), [("bob", 0.2), ("demo", 0.2), ("apa0", 0.2), ("apa0", 0.46)])
def test_praat_finds_tadas_formants_in_our_sound(real_data, name, time):
    real = read_hl(real_data / f"tada/scores/{name}.HL")
    audio = speak([Prompt(name, name, read_score(real_data / f"tada/scores/TV{name}.G"))], Speaker())[0].audio
    formants = parselmouth.Sound(audio.astype(float), 16000).to_formant_burg(maximum_formant=5000)
    for number in (1, 2):
        assert formants.get_value_at_time(number, time) == pytest.approx(
            real[f"f{number}"][round(time * 100) - 1], rel=0.1
        )


def test_old_scores_stay_stable(real_data):
    scores = [read_score(path) for path in (real_data / "tada/scores-old-parameters").glob("*.G")]
    values = np.concatenate([movement.variables for movement in simulate(scores)])
    # Locations are left out: a body that passes through the wall's centre has every angle.
    assert len(scores) == 70 and np.abs(values[:, [0, 1, 2, 4]]).max() < 40


def test_one_gesture_is_a_critically_damped_spring():
    lips = Gesture("LA", 0, 2, articulator_weights(JA=8, UY=5, LY=1), end=1)
    tracks = simulate([Score([lips], 1)], jaw_limit=False)[0].tracks
    phase = 4 * np.pi * tracks.times
    np.testing.assert_allclose(tracks["LA"], 7.759 * (1 + phase) * np.exp(-phase), atol=0.15)
    assert np.ptp(tracks["TTCD"]) > 0.1  # the idle tip rides on the jaw


def test_batching_changes_no_movement():
    scores = [plan(pronounce(text)) for text in ("strengths", "a", "she sells the shells")]
    for together, score in zip(simulate(scores), scores):
        np.testing.assert_allclose(together.variables, simulate([score])[0].variables, atol=0.01)


def test_oscillators_settle_where_integrating_them_does():
    couplings = [(0, 2, 0), (1, 2, 0), (0, 1, 90), (2, 3, 120), (3, 4, 45), (3, 5, 60), (5, 4, 45)]

    def pull(_, phases):
        rates = np.zeros(6)
        for leader, follower, lag in couplings:
            rates[[leader, follower]] += np.array([-1, 1]) * np.sin(np.radians(lag) - phases[follower] + phases[leader])
        return rates

    integrated = np.degrees(solve_ivp(pull, (0, 100), np.zeros(6), rtol=1e-8).y[:, -1])
    np.testing.assert_allclose(settle(6, couplings), integrated - integrated.min(), atol=0.01)


def test_an_onset_cluster_is_centred_on_the_vowel():
    starts = {(g.variable, g.target): g.start for g in plan(pronounce("spa")).gestures}
    vowel = starts["TBCL", 170]
    assert (starts["TTCD", 1.2] - vowel, starts["LA", -2] - vowel) == pytest.approx((-0.0417, 0.0417), abs=1e-3)


def test_text_and_arpabet_give_syllables():
    assert pronounce("extra")[0].syllables == (((), "EH", ("K",)), (("S", "T", "R"), "AX", ()))
    assert pronounce("K AE1 T")[0].syllables == pronounce("{k ae t}")[0].syllables == pronounce("Cat!")[0].syllables
    for text, cause in [("zzxq", "not in the dictionary"), ("{K XX}", "not an ARPAbet"), ("{S}", "no vowel")]:
        with pytest.raises(inversion.InversionError, match=cause):
            pronounce(text)


def test_the_default_words_cover_english_and_split_without_homophones():
    prompts = make_prompts(default_words())
    assert len({prompt.content[0].syllables for prompt in prompts}) == 420
    assert sum(prompt.split == "test" for prompt in prompts) == 105
    syllables = [s for prompt in prompts if prompt.split == "train" for s in prompt.content[0].syllables]
    assert {phone for s in syllables for phone in (*s.onset, s.vowel, *s.coda)} == (VOWELS | CONSONANTS) - {"Q"}


def test_transfer_functions_equal_a_dense_network_solve():
    random, hertz, sections = np.random.default_rng(0), np.array([150.0, 700, 2400, 6100]), tract.SECTIONS
    areas, resistance = random.uniform(20, 600, sections), random.uniform(0, 0.02, sections + 1)
    turbulence = np.eye(sections + 1)[31]
    air = resonance.medium(hertz, 1, 1, 1)
    tube = tract.Tube(jnp.array([areas]), jnp.array([150.0]), jnp.array([5.0]))
    boundaries = resonance.Boundaries(*map(jnp.array, ([4.0], [0.0], [40.0], [resistance], [turbulence])))
    voice, noise = (np.asarray(part)[0] for part in resonance.transfer(tube, boundaries, air))
    for i, k in enumerate(air.wavenumber):
        # Unknowns: pressure and flow at each section's inlet, and at the lips.
        angle, size = -np.log(air.pharynx_powers[1, i].astype(complex)) / 2, 2 * sections + 2
        nose = air.nose_impedance[i] + (0.01 + 12j * k) * 100 / 40
        matrix = np.zeros((size, size), complex)
        for n, impedance in enumerate(100 / areas * air.impedance_scale[i]):
            series = resistance[n] * air.impedance_scale[i]
            flow = np.array([np.sinh(angle) / impedance, np.cosh(angle)])
            matrix[2 * n, 2 * n : 2 * n + 4] = [
                -1,
                0,
                *(np.array([np.cosh(angle), impedance * np.sinh(angle)]) + series * flow),
            ]
            matrix[2 * n + 1, 2 * n : 2 * n + 4] = [(n == tract.VELUM_SECTION) / nose, -1, *flow]
        matrix[-2, -2:] = [-1, resonance.radiation(k, 150) + 5j * k * 100 / 150 + resistance[-1]]
        matrix[-1, 1] = 1
        voiced, hissed = np.linalg.solve(matrix, np.eye(size)[:, [-1, 2 * 31]]).T
        expected = voiced[-1] + voiced[2 * tract.VELUM_SECTION] / nose * air.nose_gain[i]
        assert voice[i] == pytest.approx(expected, rel=2e-3)
        assert abs(noise[i]) == pytest.approx(abs(hissed[-1]), rel=0.1)  # its short path's loss is left out


def test_the_tada_voice_follows_glottis_velum_and_constriction():
    def peak(samples):
        hertz, power = welch(samples[len(samples) // 2 :][:400], 16000, nperseg=64)
        return hertz[power.argmax()]

    heard = {
        phone: during(inversion.synthesize(f"{{AA {phone} AA}}", tada=True), phone)
        for phone in ("S", "SH", "Z", "M", "B")
    }
    assert peak(heard["S"]) > peak(heard["SH"]) + 500 > peak(heard["Z"]) + 500
    closures = [heard[phone][len(heard[phone]) // 2 :][:300].std() for phone in "MB"]
    assert closures[0] > 2 * closures[1]


@pytest.mark.parametrize("tada", [False, True])
def test_speakers_differ_and_a_seed_repeats(tada):
    first, again, other = (inversion.synthesize("see the moon", 1, seed, tada) for seed in (3, 3, 4))
    np.testing.assert_array_equal(first.audio, again.audio)
    assert len(first.audio) == 80 * len(first.tracks.values) != len(other.audio)
    pitch = parselmouth.Sound(first.audio.astype(float), 16000).to_pitch().selected_array["frequency"]
    assert np.median(pitch[pitch > 0]) == pytest.approx(make_speaker(1, 3).pitch, rel=0.2)


def test_anchored_gestures_close_during_their_phones():
    phones = [Interval(0, 0.2, "sp"), Interval(0.2, 0.3, "M"), Interval(0.3, 0.5, "AA1"), Interval(0.5, 0.6, "k")]
    tracks = anchored_tracks(phones, 0.8)
    nasal, vowel, stop = (dict(zip(TV_NAMES, row)) for row in tracks.at(np.array([0.25, 0.4, 0.55])))
    assert nasal["LA"] < 0 < stop["LA"] and nasal["VEL"] > 0.15 and stop["TBCD"] < 0 and stop["GLO"] > 0.3
    assert vowel["TBCL"] > 150 and vowel["LA"] > 10


def test_shards_make_up_the_whole_corpus_and_bad_words_leave_nothing(cli, tmp_path):
    (tmp_path / "words.txt").write_text("# list\nCat\n\n{D AO1 G}\n")
    for name, shard in (("all", "1/1"), ("a", "1/2"), ("b", "2/2")):
        cli(
            "synthesize", "--words", tmp_path / "words.txt", "--speakers", 2, "--shard", shard, "--out", tmp_path / name
        )
    whole, *parts = ([e.audio_digest for e in inversion.Corpus(tmp_path / name).entries] for name in ("all", "a", "b"))
    assert whole == parts[0] + parts[1] and len(whole) == 4
    (tmp_path / "words.txt").write_text("cat\nzzxq\n")
    status, printed = cli("synthesize", "--words", tmp_path / "words.txt", "--out", tmp_path / "bad.h5")
    assert status == 1 and "line 2: 'zzxq' is not in the dictionary" in printed and not (tmp_path / "bad.h5").exists()
