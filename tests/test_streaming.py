import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soxr
from typer.testing import CliRunner

import inversion
from inversion.audio.activity import clarity_cues
from inversion.cli import app


@pytest.fixture(scope="module")
def model():
    return inversion.load("streaming")


@pytest.fixture(scope="module")
def audio():
    return np.pad(inversion.synthesize("we found the missing piece", tada=True).audio * 5, 2000)[:-77]


def run(stream, blocks):
    parts = [*map(stream.push, blocks), stream.finish()]
    return type(parts[0])(*map(np.concatenate, zip(*parts)))


def test_blocks_of_any_size_give_the_same_frames(model, audio):
    whole = run(inversion.Stream(model), [audio])
    cuts = np.sort(np.r_[0, 0, 1, 2, np.random.default_rng(0).integers(0, len(audio), 300)])
    for same, expected in zip(run(inversion.Stream(model), np.split(audio, cuts)), whole):
        np.testing.assert_array_equal(same, expected)
    assert whole.speech[40:-40].all() and not whole.speech[:10].any()


@pytest.mark.parametrize("cut", [1, 161])
def test_with_a_long_lag_it_is_the_offline_estimate(model, audio, cut):
    offline, streamed = model.invert(audio[:-cut], 16000), run(inversion.Stream(model, lag=15), [audio[:-cut]])
    np.testing.assert_allclose(streamed.times, offline.times)
    np.testing.assert_allclose((streamed.values - offline.smoothed) / model.scaling.deviation[:8], 0, atol=0.01)
    alike = streamed.speech == offline.speech  # a pause has wider intervals, and a stream finds it later
    np.testing.assert_allclose(streamed.deviation[alike], offline.deviation[alike], rtol=0.01)
    assert alike.mean() > 0.9


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_no_frame_waits_more_than_100_ms(model, audio, rate):
    stream, audio, block = inversion.Stream(model, rate), soxr.resample(audio, 16000, rate), rate // 1000
    waits = [
        (first + block) / rate - time
        for first in range(0, len(audio), block)
        for time in stream.push(audio[first : first + block]).times
    ]
    assert len(waits) > 100 and max(waits) <= stream.latency + 0.0011 and max(*waits, stream.latency) <= 0.1


def test_at_its_default_lag_it_is_the_offline_estimate_of_the_audio_so_far(model, audio):
    offline, stream = model.invert(audio, 16000), inversion.Stream(model)
    streamed = run(stream, [audio])
    # The network's outputs are the same; the smoother alone sees less of the future.
    outputs = model.scaling.standardise(model.with_all_channels().invert(audio, 16000).raw)
    cues = clarity_cues(model.analyse(audio, 16000).features.log_bands)
    for frame in range(1, len(outputs) - 10, 14):
        [so_far] = model.noise.posteriors([outputs[: frame + 2]], [cues[: frame + 2]])
        expected = model.scaling.to_physical(so_far.mean)[frame, :8]
        np.testing.assert_allclose((streamed.values[frame] - expected) / offline.smoothed.std(axis=0), 0, atol=2e-3)
    for ours, theirs in zip(streamed.values.T, offline.smoothed.T):
        assert np.corrcoef(ours, theirs)[0, 1] > 0.98


def test_through_padding_pauses_and_bangs_it_is_the_offline_estimate(model, audio):
    random = np.random.default_rng(0)
    hiss, bang = random.normal(0, 1e-3, 25_000), random.normal(0, 3, 900)
    parts = [np.zeros(1777), audio, np.zeros(21_000), audio / 30, hiss, bang, *[audio] * 4, np.zeros(3000)]
    talk = np.concatenate(parts, dtype=np.float32)
    offline, streamed = model.invert(talk, 16000), run(inversion.Stream(model, lag=40), [talk])
    np.testing.assert_allclose((streamed.values - offline.smoothed) / model.scaling.deviation[:8], 0, atol=0.01)
    assert np.mean(streamed.speech == offline.speech) > 0.97


@pytest.mark.parametrize("zeros", [0, 1600, 1700, 40_000])
def test_zeros_and_then_hiss_are_not_speech(model, zeros):
    hiss = np.random.default_rng(zeros).normal(0, 0.01, 16000)
    assert not run(inversion.Stream(model), [np.zeros(zeros), hiss]).speech.any()


def test_it_does_not_drift_in_silence(model, audio):
    hum = np.tile(np.random.default_rng(0).normal(0, 1e-3, 1600), 100)
    values = run(inversion.Stream(model), [audio, hum]).values / model.scaling.deviation[:8]
    np.testing.assert_allclose(values[-720:-700], values[-120:-100], atol=1e-3)


def test_the_command_reads_pcm_from_standard_input(model, audio):
    pcm = (audio * 32768).astype("<i2")
    printed = subprocess.check_output([sys.executable, "-m", "inversion", "stream"], input=pcm.tobytes())
    header, *rows = printed.decode().splitlines()
    assert header == "time_s,LA,LP,TTCD,TTCL,TBCD,TBCL,VEL,GLO,speech"
    np.testing.assert_allclose(
        np.loadtxt(rows, delimiter=",")[:, 1:9], run(inversion.Stream(model), [pcm]).values, atol=1e-3
    )


def test_the_command_adds_sensors_after_speech(model, audio, monkeypatch):
    with_sensors = replace(model, channels=model.channels[:6], extra_channels=model.channels[6:])
    monkeypatch.setattr(type(model), "load", lambda name: with_sensors)
    pcm = (audio[:8000] * 32768).astype("<i2")
    header, *rows = CliRunner().invoke(app, ["stream", "--sensors"], input=pcm.tobytes()).output.splitlines()
    assert header == "time_s,LA,LP,TTCD,TTCL,TBCD,TBCL,speech,VEL,GLO"
    expected = run(inversion.Stream(model), [pcm]).values[:, 6:]
    np.testing.assert_allclose(np.loadtxt(rows, delimiter=",")[:, 8:], expected, atol=1e-3)


def test_a_model_that_is_not_causal_is_refused(small_run):
    with pytest.raises(inversion.InversionError, match="causal"):
        inversion.Stream(inversion.load(small_run))
