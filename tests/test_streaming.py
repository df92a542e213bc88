import subprocess
import sys

import numpy as np
import pytest
import soxr

import inversion
from inversion.audio.activity import clarity_cues


@pytest.fixture(scope="module")
def model():
    return inversion.load("streaming")


@pytest.fixture(scope="module")
def audio():
    return np.pad(inversion.synthesize("we found the missing piece").audio * 5, 2000)[:-77]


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
    np.testing.assert_allclose(streamed.deviation, offline.deviation, rtol=0.01)


@pytest.mark.parametrize("rate", [16000, 44100, 48000])
def test_no_frame_waits_more_than_100_ms(model, audio, rate):
    stream, audio, block = inversion.Stream(model, rate), soxr.resample(audio, 16000, rate), rate // 1000
    waits = [
        (first + block) / rate - time
        for first in range(0, len(audio), block)
        for time in stream.push(audio[first : first + block]).times
    ]
    assert len(waits) > 100 and max(waits) <= 0.1 and stream.latency <= 0.1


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


def test_a_model_that_is_not_causal_is_refused(small_run):
    with pytest.raises(inversion.InversionError, match="causal"):
        inversion.Stream(inversion.load(small_run))
