"""Smoothing, MFCCs, whole inversion and synthesis."""

from functools import partial

import jax
import jax.numpy as jnp
import librosa
import numpy as np
import simdkalman
from dynamax.linear_gaussian_ssm import inference

import inversion
from inversion import smoothing
from inversion.audio.level import FLOOR
from inversion.core.parallel import ordered_map
from inversion.features import spectral
from inversion.synthesis import utterances
from inversion.synthesis.sentences import random_sentences
from inversion.synthesis.speakers import make_speaker

PERIOD, DRIFT, VARIANCE = 0.01, 5000.0, 0.1
TRANSITION, OBSERVATION = np.array([[1, PERIOD], [0, 1]]), np.array([[1.0, 0]])
PROCESS = DRIFT * np.array([[PERIOD**3 / 3, PERIOD**2 / 2], [PERIOD**2 / 2, PERIOD]])
PRIOR = np.diag([smoothing.PRIOR_POSITION_VARIANCE, smoothing.PRIOR_VELOCITY_VARIANCE])


def with_simdkalman(tracks):
    kalman = simdkalman.KalmanFilter(TRANSITION, PROCESS, OBSERVATION, VARIANCE)
    return kalman.smooth(tracks, np.zeros(2), PRIOR, observations=False).states.mean[..., 0].T


@jax.jit
def _dynamax(tracks):
    matrices = map(jnp.asarray, (np.zeros(2), PRIOR, TRANSITION, PROCESS, OBSERVATION, VARIANCE * np.eye(1)))
    parameters = inference.make_lgssm_params(*matrices)
    return jax.vmap(lambda track: inference.lgssm_smoother(parameters, track[:, None]).smoothed_means[:, 0])(tracks)


def librosa_mfcc(audio, coefficients=13):
    power = np.abs(librosa.stft(audio, n_fft=400, hop_length=160, pad_mode="edge")) ** 2
    bands = MEL[:, 2:] @ power[2:]
    return librosa.feature.mfcc(S=np.log(bands + FLOOR), n_mfcc=coefficients).T


MEL = librosa.filters.mel(sr=16000, n_fft=400, n_mels=40, fmin=50, fmax=7600, htk=True, norm=None)


def classic_inversion(layers, audio):
    """The shape of the published Maryland system: 13 MFCCs x 17 frames, 3 x 512 tanh, and a Kalman smoother."""
    cepstra = librosa_mfcc(audio)
    cepstra = np.pad((cepstra - cepstra.mean(axis=0)) / cepstra.std(axis=0), ((16, 16), (0, 0)), "edge")
    windows, outputs = np.lib.stride_tricks.sliding_window_view(cepstra, 33, axis=0)[..., ::2], []
    for first in range(0, len(windows), 2048):
        x = windows[first : first + 2048].reshape(-1, 13 * 17)
        for weight in layers[:-1]:
            x = np.tanh(x @ weight)
        outputs.append(x @ layers[-1])
    return with_simdkalman(np.concatenate(outputs).T)


def same_shape(ours, peer):
    assert ours.shape == peer.shape


def synthesise(texts):
    prompts = utterances.make_prompts(texts)
    batches = [prompts[first : first + 64] for first in range(0, len(prompts), 64)]
    return [
        u.audio for batch in ordered_map(partial(utterances.speak, speaker=make_speaker(0)), batches) for u in batch
    ]


def rows():
    random, close = np.random.default_rng(0), partial(np.testing.assert_allclose, atol=5e-3)
    for name, shape in (("3,200 tracks of 300 frames", (300, 3200)), ("one hour-long track", (360_000, 1))):
        tracks = random.standard_normal(shape, np.float32)
        by_track = np.ascontiguousarray(tracks.T)
        peers = {"dynamax": lambda t=by_track: np.asarray(_dynamax(t)).T}
        if shape[1] > 1:  # it takes most of a minute over one long track
            peers["simdkalman"] = partial(with_simdkalman, by_track)
        yield f"Smoothing {name}", lambda t=tracks: smoothing.smooth(t, VARIANCE, DRIFT, PERIOD)[0], peers, close

    for name, texts in (("420 words", utterances.default_words()), ("128 sentences", random_sentences(128, 0))):
        speech = np.concatenate(synthesise(texts))
        yield f"Synthesis of {name}, {len(speech) / 16000:.0f} s of speech", partial(synthesise, texts), {}, None

    model = inversion.load()
    layers = [
        random.standard_normal(shape, np.float32) / 20 for shape in ((221, 512), (512, 512), (512, 512), (512, 8))
    ]
    for name, seconds in (("3 s", 3), ("10 min", 600)):
        audio = np.resize(speech, seconds * 16000) + random.normal(0, 1e-3, seconds * 16000).astype(np.float32)
        yield f"MFCCs of {name}", partial(spectral.mfcc, audio), {"librosa": partial(librosa_mfcc, audio)}, close
        peers = {"3 x 512 net with librosa, NumPy and simdkalman": partial(classic_inversion, layers, audio)}
        yield f"Inverting {name}", lambda a=audio: model.invert(a, 16000).smoothed, peers, same_shape
