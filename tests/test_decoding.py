import io
import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from audio_samples import RATE, encoded, saved, shortened_sphere, utterance
from scipy import signal

from inversion.audio.decoding import Sound, conform_audio, read_audio
from inversion.audio.resampling import LiveResampler
from inversion.core.errors import InversionError


@pytest.fixture(scope="module")
def speech():
    return utterance()


@pytest.fixture
def read(tmp_path):
    """The samples and the warnings of a file with this content."""

    def read(content, name="a"):
        (tmp_path / name).write_bytes(content)
        sound = Sound(tmp_path / name)
        return sound.samples(), " ".join(sound.warnings)

    return read


def lag(samples, original):
    return signal.correlate(samples, original).argmax() - len(original) + 1


def with_size(content, chunk, size, order="little"):
    at = content.index(chunk) + 4
    return content[:at] + size.to_bytes(4, order) + content[at + 4 :]


@pytest.mark.parametrize(
    ("format", "subtype", "rate"),
    [
        *[("WAV", subtype, 16000) for subtype in ("PCM_U8", "PCM_16", "PCM_32", "DOUBLE", "ULAW", "ALAW")],
        *[(format, "PCM_16", 22050) for format in ("FLAC", "RF64", "W64", "AIFF", "AU", "CAF", "NIST")],
        ("WAVEX", "PCM_24", 96000),
        ("WAV", "FLOAT", 48000),
        ("FLAC", "PCM_24", 44100),
        ("NIST", "ULAW", 8000),
    ],
)
def test_lossless_files_give_exactly_libsndfiles_samples(read, format, subtype, rate):
    content = saved(np.random.default_rng(0).normal(0, 0.1, 300_001), rate, format, subtype)
    expected = soundfile.read(io.BytesIO(content), dtype="float32")[0]
    samples, warnings = read(content)
    np.testing.assert_array_equal(samples, expected if rate == RATE else soxr.resample(expected, rate, RATE))
    assert not warnings


@pytest.mark.parametrize(("format", "subtype"), [("WAV", "G721_32"), ("WAV", "NMS_ADPCM_16"), ("AU", "G723_24")])
def test_codings_that_ffmpeg_would_misread_are_refused(read, speech, format, subtype):
    with pytest.raises(InversionError, match="coding that cannot be decoded"):
        read(saved(speech, 8000, format, subtype))


def test_sphere_with_shorten(read, speech):
    pcm = (speech * 32768).astype(np.int16)
    samples, warnings = read(shortened_sphere(pcm), "a.wv1")
    assert np.array_equal(samples * 32768, pcm) and not warnings


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("mp3", "mp3", {"rate": 44100}),
        ("ipod", "aac", {"rate": 44100}),
        ("mp4", "aac", {"video": True}),
        ("mov", "pcm_s16be", {"video": True}),
        ("webm", "libopus", {"rate": 48000}),
        ("ogg", "libopus", {"rate": 48000}),
        ("matroska", "flac", {}),
    ],
)
def test_phone_recordings_and_video_are_on_the_originals_clock(read, speech, format, codec, options):
    samples, warnings = read(encoded(format, codec, speech, **options))
    assert len(samples) == pytest.approx(len(speech), abs=400) and abs(lag(samples, speech)) <= 16 and not warnings


def test_sound_that_starts_after_the_picture_keeps_its_time(read, speech):
    samples, warnings = read(encoded("mov", "pcm_s16be", speech, start=0.5, video=True))
    assert lag(samples, speech) == RATE // 2 and "starts 0.50 s into" in warnings


def test_a_delay_that_is_not_stated_is_reported(read, speech):
    samples, warnings = read(encoded("mp3", "mp3", speech, write_xing="0"))
    assert lag(samples, speech) == 0 and len(samples) >= len(speech) and "usual delay was removed" in warnings
    assert "does not state its encoder's delay" in read(encoded("adts", "aac", speech))[1]


def test_a_long_mp3_has_no_seams(read):
    content = saved(0.5 * np.sin(np.arange(18 * RATE) / 9), format="MP3")
    np.testing.assert_allclose(read(content)[0], soundfile.read(io.BytesIO(content))[0], atol=1e-4)


@pytest.mark.parametrize("format", ["WAV", "RF64", "AIFF", "NIST", "FLAC", "OGG"])
def test_joined_files_are_read_whole_across_a_change_of_rate_and_channels(read, speech, format):
    stereo = soxr.resample(np.c_[speech, speech], RATE, 32000)
    samples, warnings = read(saved(stereo, 32000, format) + saved(speech, RATE, format))
    assert len(samples) == 2 * len(speech) and not warnings
    assert lag(samples[len(speech) :], speech) == 0


def test_joined_mp3_and_m4a_files(read, speech):
    stereo, empty_tag = soxr.resample(np.c_[speech, speech], RATE, 44100), b"ID3\4\0\0\0\0\0\12" + bytes(10)
    samples, warnings = read(saved(speech, format="MP3") + empty_tag + saved(stereo, 44100, "MP3"))
    assert len(samples) == pytest.approx(2 * len(speech), abs=0.15 * RATE)
    assert "joined from several" in warnings and "changes to 2 channels" in warnings
    assert len(read(2 * encoded("ipod", "aac", speech))[0]) == pytest.approx(2 * len(speech), abs=50)


@pytest.mark.parametrize("size", [0, 2, 20_000, 0x7FFFF000, 0xFFFFFFFF, "30 ms too long"])
def test_a_wrong_length_in_the_header_loses_nothing(read, speech, size):
    size = 2 * len(speech) + 960 if isinstance(size, str) else size
    for format, chunk, order in (("WAV", b"data", "little"), ("AIFF", b"SSND", "big")):
        whole = saved(speech, format=format)
        samples, warnings = read(with_size(whole, chunk, size, order))
        assert np.array_equal(samples, read(whole)[0]) and not warnings


def test_rf64_of_unknown_length(read, speech):
    content = bytearray(saved(speech, format="RF64"))
    content[20:44] = bytes(24)
    samples, warnings = read(bytes(content))
    assert len(samples) == len(speech) and not warnings


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_big_endian_wav(read, speech, subtype):
    file = io.BytesIO()
    soundfile.write(file, speech, RATE, subtype, "BIG", "WAV")
    np.testing.assert_allclose(read(file.getvalue())[0], speech, atol=1e-4)


def test_flac_of_unknown_length(read, speech):
    content = bytearray(saved(speech, format="FLAC"))
    content[22:26] = bytes(4)
    samples, warnings = read(bytes(content))
    assert len(samples) == len(speech) and not warnings


@pytest.mark.parametrize("tail", [b"LIST\xe8\3\0\0" + bytes(1000), b"ID3\3" + bytes(999), b"TAG" + bytes(125), b"\0"])
def test_tags_after_the_samples_are_not_sound(read, speech, tail):
    samples, warnings = read(saved(speech) + tail)
    assert len(samples) == len(speech) and not warnings


@pytest.mark.parametrize("format", ["WAV", "RF64", "W64", "CAF", "AIFF", "NIST", "FLAC", "OGG", "MP3", "webm"])
def test_a_file_that_is_cut_short_is_reported(read, tmp_path, speech, format):
    long = np.tile(speech, 3)
    content = encoded(format, "libopus", long) if format == "webm" else saved(long, format=format)
    samples, warnings = read(content[: len(content) * 3 // 4])
    assert 0.3 < len(samples) / len(long) < 0.8 and "truncated" in warnings
    with pytest.raises(InversionError, match="truncated"):
        read_audio(tmp_path / "a")


def test_damage_is_reported_and_the_rest_keeps_its_times(read, speech):
    content = bytearray(saved(np.tile(speech, 2), format="FLAC"))
    content[20_000:21_000] = bytes(1000)
    samples, warnings = read(bytes(content))
    assert "damaged" in warnings and len(samples) == 2 * len(speech)
    np.testing.assert_allclose(samples[len(speech) :], speech, atol=1e-4)


def test_random_damage_gives_audio_or_a_message(read, speech):
    random, outcomes = np.random.default_rng(0), set()
    files = [saved(speech[:8000], format=format) for format in ("WAV", "AIFF", "RF64", "NIST", "FLAC", "OGG", "MP3")]
    for content in 25 * [*files, encoded("mp4", "aac", speech[:8000]), encoded("webm", "libopus", speech[:8000])]:
        damaged = np.frombuffer(content, np.uint8)[: random.choice([30, 200, 10**6, 10**6])].copy()
        damaged[random.integers(min(len(damaged), random.choice([64, 10**6])), size=3)] = random.integers(256, size=3)
        try:
            outcomes.add(bool(np.isfinite(read(damaged.tobytes())[0]).all()))
        except InversionError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_file_cannot_make_ffmpeg_open_another(read, tmp_path, monkeypatch, speech):
    monkeypatch.chdir(tmp_path)
    read(saved(speech), "other.wav")
    read(encoded("mpegts", "aac", speech), "other.ts")
    playlists = {
        "list.wav": "ffconcat version 1.0\nfile other.wav\n",
        "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:2,\n{tmp_path}/other.ts\n#EXT-X-ENDLIST\n",
    }
    for name, text in playlists.items():
        with pytest.raises(InversionError, match="not audio"):
            read(text.encode(), name)
    read(saved(speech[:100]), "concat:other.wav")
    assert len(read_audio("concat:other.wav")) == 100


def test_bad_audio_is_named_with_its_cause(read, tmp_path, speech):
    endless = bytearray(saved(speech, format="FLAC"))
    endless[22:26] = (13 * 3600 * RATE).to_bytes(4, "big")
    causes = {
        "NaN": saved(speech * np.nan, subtype="FLOAT"),
        "no audio samples": saved(speech[:0]),
        "empty": b"",
        "not audio": b"hello",
        "no audio track": encoded("mp4", "aac", video=True),
        "sample rate of 100 Hz": saved(speech, 100),
        "limit of 12 hours": bytes(endless),
    }
    for cause, content in causes.items():
        with pytest.raises(InversionError, match=f"bad.wav: .*{cause}"):
            read(content, "bad.wav")
    with pytest.raises(InversionError, match=r"absent\.wav: no such file"):
        read_audio(tmp_path / "absent.wav")


def test_arrays_of_any_type(speech):
    pcm = (speech * 32768).astype(np.int16)
    for samples in (pcm, pcm.tolist(), pcm.astype(np.int32) << 16, pcm.view(np.uint16) ^ 0x8000, pcm[:, None] / 32768):
        np.testing.assert_array_equal(conform_audio(samples, RATE) * 32768, pcm)
    for samples in ([], [[1, 2], [3]], ["a"], np.zeros((2, 9000)), np.zeros((9, 2, 2))):
        with pytest.raises(InversionError, match="take: "):
            conform_audio(samples, RATE, "take")


def test_a_long_file_is_never_in_memory_whole(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(600 * RATE, np.int16), RATE)
    tracemalloc.start()
    length = sum(map(len, Sound(tmp_path / "a.wav").blocks()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 600 * RATE and peak < length


def test_clipping_is_seen_at_any_gain(speech):
    for audio, warnings in ((speech, ()), (np.clip(speech, -0.1, 0.1), ("the audio is clipped",))):
        sound = Sound(audio, 44100)
        sound.samples()
        assert sound.warnings == warnings


@pytest.mark.parametrize("rate", [8000, 11025, 21739, 44100, 500_000 / 23])
def test_live_resampling_equals_that_of_a_file_whatever_the_blocks(speech, rate):
    audio, outputs = soxr.resample(speech[:RATE], RATE, rate), []
    for blocks in (1, 997):
        resampler = LiveResampler(rate)
        outputs.append(np.concatenate([*map(resampler.push, np.array_split(audio, blocks)), resampler.finish()]))
    np.testing.assert_array_equal(*outputs)
    np.testing.assert_allclose(outputs[0], conform_audio(audio, rate), atol=3e-4)


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_live_resampling_gives_each_frames_end_within_its_delay(rate):
    resampler, made, ends = LiveResampler(rate), 0, []
    for count in range(1, rate // 10):
        if new := len(resampler.push(np.zeros(1, np.float32))):
            ends.append(made := made + new)
            assert count / rate - made / RATE <= resampler.delay < 0.0065
    assert ends[1:4] == [200, 360, 520]
