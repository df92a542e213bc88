"""Tokens, gestures, summaries and averages, on estimates whose answers are known."""

from dataclasses import replace

import numpy as np
import pytest
from reporting_samples import sample_scene
from scipy import stats

from inversion.core.channels import TRACT_VARIABLES, TV_NAMES
from inversion.core.estimate import Estimate
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.inference.voice import VOICE_CHANNELS
from inversion.measures.averages import average_trajectory
from inversion.measures.coordination import effective_rank, eigenspectrum
from inversion.measures.gestures import relative_timing, tie_gestures
from inversion.measures.landmarks import find_landmarks
from inversion.measures.summaries import Speech, summarise
from inversion.measures.tokens import interval_statistics, neighbours, phone_tokens, position_in_word

TIMES = np.arange(201) / 100


def bump(centre, height, half_width=0.1):
    return height * np.cos(np.pi / 2 * np.clip((TIMES - centre) / half_width, -1, 1)) ** 2


def estimate_of(**moved):
    values = np.column_stack([moved.get(name, 0 * TIMES) for name in TV_NAMES])
    return Estimate(TRACT_VARIABLES, values, values, 0 * values, np.ones(len(TIMES), bool))


def said(labels, start=0.2, step=0.1, words=()):
    intervals = [Interval(start + n * step, start + (n + 1) * step, text) for n, text in enumerate(labels.split())]
    return phone_tokens(intervals, words)


def test_tokens_know_their_sound_stress_neighbours_and_place_in_the_word():
    tokens = said("s tcl t ey1 pau ax", words=[Interval(0.2, 0.6, "stay"), Interval(0.7, 0.8, "a")])
    described = [(token.label, token.sound, token.stress, position_in_word(token)) for token in tokens]
    assert described == [
        ("s", "S", "", "initial"),
        ("tcl t", "T", "", "medial"),
        ("ey1", "EY", "1", "final"),
        ("ax", "AX", "", "whole"),
    ]
    assert [other.sound for other in neighbours(tokens, 2)] == ["T", "pause"]
    assert [token.sound for token in said("ʃ i ???")] == ["SH", "IY", ""]


def test_statistics_leave_out_unknown_frames():
    tracks = Tracks(VOICE_CHANNELS[:1], np.array([[np.nan], [100], [120], [170], [np.nan], [np.nan]]), 100)
    voiced, voiceless = interval_statistics(tracks, [Interval(0, 0.04, ""), Interval(0.04, 0.06, "")])
    assert voiced.tolist() == [[120, 130, 100, 170]] and np.isnan(voiceless).all()


def test_a_cosine_has_its_amplitude_speed_and_stiffness():
    excursion = tie_gestures(sample_scene().estimate, "LA")[1].excursion
    for movement in (excursion.closing, excursion.opening):
        assert (*movement, movement.stiffness) == pytest.approx((6.4, 3.2 * 4 * np.pi, 2 * np.pi), rel=0.005)
    assert excursion.extreme == pytest.approx(4.8)


def test_the_constant_part_of_the_deviation_hides_no_gesture():
    estimate = estimate_of(LA=10 - bump(1, 5))
    unsure = replace(estimate, deviation=estimate.deviation + 8)
    assert not find_landmarks(unsure, "LA")
    assert find_landmarks(replace(unsure, target_deviation=np.full(8, 7.9)), "LA") == find_landmarks(estimate, "LA")


def test_a_velum_that_stays_shut_makes_no_gesture():
    assert not find_landmarks(estimate_of(VEL=bump(1, 0.08) - 0.1), "VEL")
    assert len(find_landmarks(estimate_of(VEL=bump(1, 0.3) - 0.1), "VEL")) == 1


def test_a_label_vouches_for_a_faint_gesture_but_invents_none():
    estimate = estimate_of(TTCD=10 - bump(0.25, 0.6) - bump(0.8, 10) - bump(1.25, 10) - bump(1.7, 0.6))
    gestures = tie_gestures(estimate, "TTCD", said("L AA T AA AA N D AA AA AA IY"))
    found = [(gesture.callers, gesture.host, gesture.is_clear) for gesture in gestures]
    assert found[0] == ((0,), 0, False) and found[1][0] == (5, 6) and found[2] == ((), 10, True) and len(found) == 3


@pytest.mark.parametrize("lag", [0.03, 0.08, 0.15, 0.3])
def test_lags_and_overlap(lag):
    estimate = estimate_of(TTCD=-bump(1, 9), LA=-bump(1 + lag, 4))
    timing = relative_timing(*(find_landmarks(estimate, name)[0] for name in ("TTCD", "LA")))
    edge = 0.1 * np.arcsin(0.2) / np.pi
    length = 0.2 - 2 * edge
    assert timing == pytest.approx((lag, lag, lag, lag - 2 * edge, max(length - lag, 0) / (length + lag)), abs=0.006)


@pytest.mark.parametrize("seed", range(8))
def test_on_any_curve_landmarks_are_in_order_and_no_phone_has_two_gestures(seed):
    random = np.random.default_rng(seed)
    curve = random.normal(size=len(TIMES)).cumsum().round(seed % 2)
    tokens = said(" ".join(random.choice(["P", "M", "AA", "sp"], 30)), step=0.06)
    gestures = tie_gestures(estimate_of(LA=curve), "LA", tokens)
    callers = [token for gesture in gestures for token in gesture.callers]
    assert callers and len(callers) == len(set(callers))
    for gesture in gestures:
        landmarks, closing, opening, _ = gesture.excursion
        assert list(landmarks) == sorted(landmarks) and min(*closing, *opening) > 0


def test_the_eigenspectrum_is_that_of_the_delayed_copies():
    frames = np.random.default_rng(0).normal(size=(9000, 2)).cumsum(axis=0) + 500
    copies = [frames[delay : len(frames) - 98 + delay, channel] for channel in (0, 1) for delay in range(0, 99, 7)]
    np.testing.assert_allclose(eigenspectrum(frames), np.linalg.eigvalsh(np.corrcoef(copies))[::-1], atol=1e-8)
    assert np.isnan(eigenspectrum(frames[:400])).all()
    waves = np.sin(np.arange(3000)[:, None] * 2 * np.pi / 35 + np.arange(6))
    assert effective_rank(eigenspectrum(waves)) == pytest.approx(2, abs=0.01)


def test_a_summary_of_known_speech():
    estimate = sample_scene(seconds=8).estimate
    times = estimate.times
    speech = ((times >= 1) & (times < 3)) | ((times >= 3.5) & (times < 5.2)) | ((times >= 5.3) & (times < 7.5))
    voice = np.column_stack([np.where(times < 3.5, 100, 200), speech, -30 - 10 * np.cos(8 * np.pi * times)])
    estimate = replace(estimate, speech=speech, extras=Tracks(VOICE_CHANNELS, voice, 100), snr_db=20.0)
    summary = summarise([Speech(estimate, said("B AA B IY"))], ["LA", "f0_hz"])
    expected = {"speech_s": 6, "pauses": 1, "pause_mean_s": 0.5, "pause_share": 1 / 13, "articulation_rate": 4}
    expected |= {"labelled_articulation_rate": 5, "nasal_share": 1, "snr_db": 20, "f0_hz_median": 200}
    expected |= {"f0_range_semitones": 12, "LA_sd": 3.2 / 2**0.5, "LA_speed": 4 * 6.4, "LA_range": 6.32}
    assert {name: summary[name] for name in expected} == pytest.approx(expected, rel=0.02)
    assert summarise([Speech(estimate, others=(times > 3.1) & (times < 3.4))], [])["pauses"] == 0
    voice[620:660] = (0, 0, -70)  # a breath, which passes for speech
    assert summarise([Speech(estimate)], [])["pauses"] == 2
    silent = summarise([Speech(replace(estimate, speech=times < 0))], ["LA", "f0_hz"])
    assert {name for name, value in silent.items() if not np.isnan(value)} == {"speech_s", "pauses"}


@pytest.mark.parametrize("speakers", [2, 3, 12])
def test_each_speaker_counts_once_and_the_band_covers_the_truth(speakers):
    random = np.random.default_rng(speakers)
    groups = np.repeat(np.arange(speakers), 1 + 5 * np.arange(speakers))
    curves = random.normal(size=(speakers, 2000, 1))[groups] + random.normal(0, 0.3, (len(groups), 2000, 1))
    mean, low, high = average_trajectory(curves, groups.astype(str))
    means = np.array([curves[groups == one].mean(axis=0) for one in range(speakers)])
    np.testing.assert_allclose(mean, means.mean(axis=0), atol=1e-9)
    np.testing.assert_allclose(high - mean, stats.sem(means) * stats.t.ppf(0.975, speakers - 1), rtol=0.1)
    assert np.mean((low < 0) & (high > 0)) == pytest.approx(0.95, abs=0.02)
    assert np.isnan(average_trajectory(curves[:1], ["a"]).low).all()
