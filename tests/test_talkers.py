import numpy as np
import pytest
from audio_samples import RATE, conversation, encoded, laryngograph, not_speech, other_utterance, saved, utterance
from scipy import signal

from inversion.audio import decoding
from inversion.audio.decoding import Sound, conform_audio, read_audio
from inversion.core.errors import InversionError


def chosen(*channels):
    return [sound.channel for sound in Sound(np.column_stack(channels), RATE).talkers()]


def reverberant(speech, random, seconds):
    times = np.arange(int(seconds * RATE)) / RATE
    response = random.normal(0, 1, len(times)) * 10 ** (-3 * times / seconds)
    return signal.fftconvolve(speech, response / np.linalg.norm(response))[: len(speech)]


def sounding(speech):
    power = np.convolve(speech**2, np.ones(320), "same")[::160]
    return power > 0.003 * power.max()


@pytest.mark.parametrize("seed", range(3))
def test_the_microphone_is_found_beside_any_other_signal(seed):
    speech, random = utterance(voice=seed), np.random.default_rng(seed)
    others = not_speech(speech, random)
    for name, other in others.items():
        assert (chosen(speech, other), chosen(other, speech)) == ([1], [2]), name
    np.testing.assert_array_equal(conform_audio(np.column_stack([*others.values(), speech]), RATE), speech)


def test_a_held_vowel_is_found_too():
    source = np.diff(laryngograph(np.ones(RATE)), prepend=0)
    vowel = source
    for hertz in (700, 1200, 2600):
        vowel = signal.lfilter([0.3], [1, -1.96 * np.cos(2 * np.pi * hertz / RATE), 0.96], vowel)
    others = not_speech(vowel, np.random.default_rng(0))
    for name in ("laryngograph", "sensor", "hum", "hiss", "dead"):
        assert (chosen(vowel, others[name]), chosen(others[name], vowel)) == ([1], [2]), name
    sound = Sound(np.c_[others["laryngograph"], vowel], RATE)
    sound.samples()
    assert "no channel is clearly speech, and channel 2 was used" in sound.warnings


@pytest.mark.parametrize("seed", range(4))
def test_one_talker_on_two_microphones_gives_one_result(seed):
    speech, random = utterance(voice=seed), np.random.default_rng(seed)
    hiss = random.normal(0, 2e-3, len(speech))
    delayed = np.r_[np.zeros(random.integers(400)), speech][: len(speech)]
    for second in (speech, -speech, 0.5 * delayed + hiss, reverberant(speech, random, random.uniform(0.2, 1)) + hiss):
        sound = Sound(np.c_[speech, second], RATE)
        assert np.array_equal(sound.samples(), speech) and not sound.warnings and sound.own_frames() is None
        assert sound.contents == ("speech", "the same voice as channel 1")


def test_a_channel_with_only_a_leak_is_passed_over():
    hiss = np.random.default_rng(0).normal(0, 1e-4, (2, len(utterance())))
    assert chosen(0.1 * utterance() + hiss[0], utterance() + hiss[1]) == [2]


@pytest.mark.parametrize(
    ("leak", "wait", "gain"), [(0.02, 0, 1), (0.1, 0, 1), (0.1, 0, 8), (0.2, 0, 0.2), (0.1, 50, 1)]
)
def test_each_talker_keeps_their_own_frames_and_not_the_leak(leak, wait, gain):
    both, *alone = conversation(utterance(), other_utterance(), np.random.default_rng(0), leak, wait)
    sounds = Sound(both * (1, gain), RATE).talkers()
    assert [sound.channel for sound in sounds] == [1, 2]
    for sound, own, other in zip(sounds, alone, alone[::-1]):
        frames = sound.own_frames()[: len(sounding(own))]
        assert frames[sounding(own)].mean() > 0.98 and frames[sounding(other)].mean() < 0.03


def test_talkers_with_no_leak_lose_no_frame():
    both, *alone = conversation(utterance(), other_utterance(), np.random.default_rng(0), leak=0)
    for sound, own in zip(Sound(both, RATE).talkers(), alone, strict=True):
        assert sound.own_frames()[: len(sounding(own))][sounding(own)].all()


def test_talkers_who_speak_at_once():
    first, second = np.resize(utterance(), 5 * RATE), np.resize(other_utterance(), 5 * RATE)
    sounds = Sound(np.c_[first + 0.1 * second, second + 0.1 * first], RATE).talkers()
    assert len(sounds) == 2 and sounds[0].own_frames()[:-1][sounding(first)].mean() > 0.95


def test_the_user_is_told_of_what_was_left_out():
    both, first, _ = conversation(utterance(), other_utterance(), np.random.default_rng(0))
    sound = Sound(np.c_[laryngograph(first), both, 0 * first], RATE)
    sound.samples()
    assert sound.contents == ("not speech", "speech", "speech", "silent")
    assert "not the other speech, on channel 3" in sound.warnings[0] and "speech on channel 1" in sound.warnings[1]


def test_channels_are_counted_through_all_tracks(tmp_path):
    both, first, _ = conversation(utterance(), other_utterance(), np.random.default_rng(0))
    (tmp_path / "a.mkv").write_bytes(encoded("matroska", "pcm_f32le", np.c_[0 * first, both[:, 0]], both[:, 1]))
    assert [sound.channel for sound in Sound(tmp_path / "a.mkv").talkers()] == [2, 3]
    np.testing.assert_allclose(read_audio(tmp_path / "a.mkv", channel=3), both[:, 1], atol=1e-6)
    for channel in (0, 4):
        with pytest.raises(InversionError, match=f"a.mkv: has no channel {channel}; it has 3"):
            read_audio(tmp_path / "a.mkv", channel)


@pytest.mark.parametrize(("room", "place"), [(2 * RATE, 0), (10**9, 0), (10**9, 9)])
def test_a_channel_equals_its_mono_file_whether_or_not_it_was_kept(tmp_path, monkeypatch, room, place):
    monkeypatch.setattr(decoding, "_KEPT_SAMPLES", room)
    speech = np.tile(utterance(), 9)
    (tmp_path / "both.wav").write_bytes(saved(speech[:, None] * np.eye(10)[place], 22050))
    (tmp_path / "mono.wav").write_bytes(saved(speech, 22050))
    sound = Sound(tmp_path / "both.wav")
    for _ in range(2):
        np.testing.assert_array_equal(sound.samples(), read_audio(tmp_path / "mono.wav"))


def test_real_voices(real_data):
    random = np.random.default_rng(0)
    clips = sorted((real_data / "fda").glob("*.flac"))
    for first, second in zip(map(read_audio, clips[:25:3]), map(read_audio, clips[25::3])):
        assert chosen(*conversation(first, second, random)[0].T) == [1, 2]
        assert chosen(laryngograph(first), first, reverberant(first, random, 0.5)) == [2]
