"""The voice that was fitted to real speech, its prosody, and the fitting."""

import runpy
from pathlib import Path

import jax
import numpy as np
import parselmouth
import pytest
import safetensors.numpy
from scipy.signal import welch

import inversion
from inversion.core.channels import TV_NAMES
from inversion.core.utterance import Interval
from inversion.corpora.store import write_corpus
from inversion.features.pitch import PitchTrack, track_pitch
from inversion.synthesis import airway
from inversion.synthesis.anchoring import anchored_tracks
from inversion.synthesis.fitted_file import SHIPPED_FIT, fit_bytes, read_fit
from inversion.synthesis.lexicon import pronounce
from inversion.synthesis.natural import TimedPhones, draw_voice
from inversion.synthesis.prosody import read_aloud
from inversion.synthesis.speakers import Speaker, make_speaker
from inversion.synthesis.utterances import Prompt, default_words, make_prompts, speak
from inversion.training.voice import acoustics
from inversion.training.voice.delivery import fit_cue_weights, said_phones
from inversion.training.voice.recordings import hear
from inversion.workflows.voice_fitting import fit_synthesiser

SENTENCE = "the old fisherman saw a big shark by the boat"


def middles(speaker, phones, vowel="AA"):
    """The middle half of each consonant, between two vowels."""
    utterances = speak(make_prompts([f"{{{vowel}1 {phone} {vowel}1}}" for phone in phones]), speaker)
    spans = [np.linspace(*utterance.labels["phone"][1][:2], 5)[[1, 3]] for utterance in utterances]
    return [utterance.audio[slice(*(16000 * span).astype(int))] for utterance, span in zip(utterances, spans)]


def centroid(samples):
    hertz, power = welch(samples, 16000, nperseg=128)
    return np.average(hertz, weights=power)


def test_s_has_a_higher_centroid_than_sh():
    def gap(number):
        """Of the long-term spectra, since a drawn speaker's hiss drifts and a single token may be faint."""
        tokens = middles(make_speaker(number), ["S", "SH"] * 4)
        return centroid(np.concatenate(tokens[::2])) - centroid(np.concatenate(tokens[1::2]))

    gaps = [gap(number) for number in range(11)]
    assert gaps[0] > 1000 and min(gaps) > 0


def test_the_sound_follows_the_velum_and_the_glottis():
    nasal, voiced_stop, voiceless, voiced = middles(Speaker(), ["M", "B", "F", "V"])
    assert nasal.std() > 2 * voiced_stop.std()
    assert centroid(voiceless) > centroid(voiced) + 1000


def test_a_gap_below_zero_closes_the_tube_whatever_the_rest_of_the_mouth_does():
    random, physics = np.random.default_rng(0), read_fit().physics
    phones = [Interval(0.1 * n, 0.1 * n + 0.1, phone) for n, phone in enumerate(["IY", "S", "AA", "R", "UW", "L"])]
    moves = airway.articulation(anchored_tracks(phones, 0.6))
    build, style = (random.normal(0, 0.3, (len(moves), size)) for size in (airway.BUILD_KNOTS, airway.STYLES))
    for name in ("LA", "TTCD", "TBCD"):
        closed = np.where(np.array(airway.ARTICULATION) == name, -2.5, moves)
        tube, _ = jax.jit(airway.shape_airway)(physics, closed, build, style)
        assert np.max(tube.lip_area if name == "LA" else tube.areas.min(axis=1)) < 0.2


def test_women_and_children_have_higher_formants_than_men():
    def third_formant(kind):
        vowel = Prompt("a", "a", TimedPhones([Interval(0.1, 0.5, "EH")], 0.6))
        audio = speak([vowel], Speaker(kind=kind))[0].audio
        formants = parselmouth.Sound(audio.astype(float), 16000).to_formant_burg(
            maximum_formant={"man": 5000, "woman": 5500, "child": 6500}[kind]
        )
        return formants.get_value_at_time(3, 0.3)

    assert 2200 < third_formant("man") < third_formant("woman") - 150 < third_formant("child") - 300
    assert {make_speaker(number).kind for number in range(11)} == {"man", "woman", "child"}


def test_pocketsphinx_knows_the_test_words():
    recognise = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/intelligibility.py"))["recognise"]
    said = speak([prompt for prompt in make_prompts(default_words()) if prompt.split == "test"], Speaker())
    assert np.mean([utterance.text == heard for utterance, heard in zip(said, recognise(said))]) >= 0.85


def test_stress_comes_from_spelling_or_digits():
    known = {"about": 1, "mother": 0, "begin": 1, "yellow": 0, "ability": 1, "together": 1, "information": 2, "cat": 0}
    assert {word.text: word.stresses.index(1) for word in pronounce(" ".join(known))} == known
    assert [word.stresses for word in pronounce("{P ER0 M IH1 T} {P ER1 M IH0 T}")] == [(0, 1), (1, 0)]


def test_stress_lengthens_commas_pause_and_questions_rise():
    def vowel_lengths(text):
        return [end - start for start, end, phone in said(text).labels["phone"] if phone == "IY"]

    def said(text):
        return speak(make_prompts([text]), Speaker())[0]

    def last_pitch(text):
        pitch = parselmouth.Sound(said(text).audio.astype(float), 16000).to_pitch().selected_array["frequency"]
        return np.median(pitch[pitch > 0][-8:])

    first, second = vowel_lengths("{B IY1 B IY0} now"), vowel_lengths("{B IY0 B IY1} now")
    assert first[0] > 1.15 * second[0] and second[1] > 1.15 * first[1]
    well, maybe = said("well, maybe").labels["word"]
    assert maybe.start - well.end > 0.15
    assert last_pitch("are you ready?") > 1.3 * last_pitch("are you ready.")


def test_words_have_the_eight_variables_and_their_gestures():
    utterance = speak(make_prompts(["map"]), Speaker())[0]
    assert utterance.tracks.names == TV_NAMES and [phone.text for phone in utterance.labels["phone"]] == [
        "M",
        "AE",
        "P",
    ]
    closures = [gesture.midpoint for gesture in utterance.labels["gesture LA"]]
    assert len(closures) == 2 and (utterance.tracks.at(np.array(closures), ["LA"]) < 0).all()


def test_the_fit_predicts_the_envelope_of_the_sound_that_is_made(monkeypatch):
    monkeypatch.setattr("inversion.synthesis.natural.clearer", lambda moves: moves)  # the fit reads them as they are
    phones = speak(make_prompts([SENTENCE]), Speaker())[0].labels["phone"]
    utterance = speak([Prompt("a", "a", TimedPhones(phones, phones[-1].end + 0.3))], Speaker())[0]
    heard = hear(utterance, track_pitch(utterance.audio))
    stretches = heard.stretches(np.arange(8, len(heard.pitch) - 50, 8), 19)
    voice, noise = jax.jit(acoustics.stretch_powers)(*draw_voice(read_fit(), Speaker()), np.zeros(10), stretches)
    predicted, measured = np.log(voice + noise + stretches.background[:, 8:16]), stretches.envelope[:, 8:16]
    errors = predicted - measured
    assert np.median(np.abs(errors - np.median(errors))) < 0.5 < np.median(np.abs(measured - np.median(measured))) / 3


def test_regression_recovers_the_lengths_that_it_was_shown():
    random, words = np.random.default_rng(0), pronounce(SENTENCE)
    readings = [read_aloud(words, read_fit().cue_weights, 1.5, 0.2, random) for _ in range(60)]
    steady = PitchTrack(np.full(1000, 100.0), np.ones(1000), np.zeros(1000))
    weights = fit_cue_weights([token for reading in readings for token in said_phones(reading.labels, steady)])
    learned, true = (
        read_aloud(words, *model, 0, random).spoken for model in ((weights, 1), (read_fit().cue_weights, 1.5))
    )
    np.testing.assert_allclose([p.end - p.start for p in learned], [p.end - p.start for p in true], rtol=0.15)


def test_the_fit_refuses_a_corpus_that_is_not_labelled_recordings(tmp_path):
    write_corpus(tmp_path / "made.h5", speak(make_prompts(["map"]), Speaker()), {})
    with pytest.raises(inversion.InversionError, match=r"made\.h5: .*needs recordings with word and phone labels"):
        fit_synthesiser([tmp_path / "made.h5"], tmp_path / "fit.safetensors", 1)
    assert not (tmp_path / "fit.safetensors").exists()


def test_another_fit_is_spoken_with_and_a_bad_one_is_named(cli, tmp_path):
    fit = read_fit()
    slower = fit._replace(cue_weights={**fit.cue_weights, "AE": fit.cue_weights["AE"] + [1, 0, 0, 0]})
    (tmp_path / "slow").write_bytes(fit_bytes(slower))
    for name, options in (("usual.wav", []), ("slow.wav", ["--fit", tmp_path / "slow"])):
        assert cli("say", "map", *options, "--out", tmp_path / name)[0] == 0
    assert (tmp_path / "slow.wav").stat().st_size > 1.2 * (tmp_path / "usual.wav").stat().st_size
    (tmp_path / "cut").write_bytes(SHIPPED_FIT.read_bytes()[:-100])
    (tmp_path / "newer").write_bytes(safetensors.numpy.save({}, {"format_version": "99"}))
    for name, cause in (("cut", "damaged"), ("newer", "needs a newer inversion")):
        status, printed = cli("say", "map", "--fit", tmp_path / name, "--out", tmp_path / "bad.wav")
        assert status == 1 and name in printed and cause in printed
