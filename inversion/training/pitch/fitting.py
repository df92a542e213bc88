"""Fitting the pitch network to an endless supply of scenes."""

from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from inversion.features import periodicity
from inversion.features.periodicity import CUE_REACH, LOW_HOP, NETWORK_REACH, PITCH_STEPS, PitchWeights
from inversion.training.pitch.scenes import PitchedAudio, Samples, make_scene
from inversion.training.pitch.teacher import label_pitch

_WIDTH = 112
_CLIPS, _CLIP_FRAMES = 10, 256  # in a batch
_POOL_SCENES, _POOL_STEPS = 384, 200  # scenes cost more than steps, so each frame is used about three times
_LEARNING_RATE = 1e-2
_TARGET_STEPS = 0.6  # the deviation of the bell about the true pitch
_MAINS_HZ = 63  # and below; slowed speech and made-up voices supply these pitches
_PITCH_WEIGHT = 0.2  # against voicing


def label_speech(recordings: Sequence[Samples]) -> PitchedAudio:
    """Clean recordings at `LOW_RATE`, end to end at one level, with the teacher's pitch."""
    whole = [samples[: len(samples) // LOW_HOP * LOW_HOP] for samples in recordings]
    return PitchedAudio(
        np.concatenate([samples / samples.std() for samples in whole]),
        np.concatenate([_doubt_strays(label_pitch(samples)[:-1]) for samples in whole]),
    )


def _doubt_strays(f0_hz: Float[np.ndarray, " frames"]) -> Float[np.ndarray, " frames"]:
    """Far from a recording's usual pitch, the teacher has mostly followed hum, an echo or the wrong octave."""
    voiced = f0_hz > 0
    usual = np.median(f0_hz[voiced]) if voiced.any() else 0
    stray = (f0_hz < max(0.6 * usual, _MAINS_HZ)) | (f0_hz > 1.9 * usual)
    return np.where(voiced & stray, -1, f0_hz)


def fit_pitch_network(speech: PitchedAudio, noises: Sequence[Samples], steps: int, seed: int = 0) -> PitchWeights:
    """The weights after `steps` batches."""
    random = np.random.default_rng(seed)
    batches = _scene_batches(speech, noises, random)
    weights = _first_weights(next(batches)[0].shape[-1], random)
    schedule = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, steps // 50, steps)
    # Muon suits the full matrices; a layer's taps are separate filters, which Adam takes with the biases.
    layouts = {
        name: optax.contrib.MuonDimensionNumbers() if array.ndim == 2 and not name.startswith("taps") else None
        for name, array in weights.items()
    }
    optimiser = optax.contrib.muon(schedule, weight_decay=0.01, muon_weight_dimension_numbers=layouts)

    @jax.jit
    def step(
        weights: PitchWeights, state: optax.OptState, cues: Array, f0_hz: Array
    ) -> tuple[PitchWeights, optax.OptState]:
        updates, state = optimiser.update(jax.grad(_pitch_loss)(weights, cues, f0_hz), state, weights)
        return optax.apply_updates(weights, updates), state

    state = optimiser.init(weights)
    for _ in range(steps):
        weights, state = jax.block_until_ready(step(weights, state, *next(batches)))
    return weights


def _pitch_loss(
    weights: PitchWeights, cues: Float[Array, "clips frames cues"], f0_hz: Float[Array, "clips frames"]
) -> Array:
    pitch, voicing = periodicity.pitch_logits(weights, cues)
    f0_hz = f0_hz[:, NETWORK_REACH:-NETWORK_REACH]
    voiced = f0_hz > 0
    true_step = periodicity.STEPS_PER_OCTAVE * jnp.log2(jnp.maximum(f0_hz, 1) / periodicity.LOWEST_HZ)
    bell = jax.nn.softmax(-0.5 * jnp.square((jnp.arange(PITCH_STEPS) - true_step[..., None]) / _TARGET_STEPS))
    pitch_error = voiced * optax.softmax_cross_entropy(pitch, bell)
    voicing_error = (f0_hz >= 0) * optax.sigmoid_binary_cross_entropy(voicing, voiced)
    return jnp.mean(_PITCH_WEIGHT * pitch_error + voicing_error)


def _first_weights(cues: int, random: np.random.Generator) -> PitchWeights:
    def matrix(rows: int, columns: int) -> np.ndarray:
        return random.normal(0, 0.7 / np.sqrt(rows), (rows, columns))

    outputs = PITCH_STEPS + 1
    weights = {"input": matrix(cues, _WIDTH), "input_bias": np.zeros(_WIDTH)}
    weights |= {"output": matrix(_WIDTH, outputs), "output_bias": np.zeros(outputs)}
    for layer in range(len(periodicity.DILATIONS)):
        weights[f"taps{layer}"] = matrix(periodicity.TAPS, _WIDTH) + 1 / periodicity.TAPS
        weights[f"bias{layer}"] = np.zeros(_WIDTH)
        weights[f"mix{layer}"] = matrix(_WIDTH, _WIDTH)
    return {name: jnp.asarray(array, jnp.float32) for name, array in weights.items()}


def _scene_batches(
    speech: PitchedAudio, noises: Sequence[Samples], random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    analyse = jax.jit(periodicity.pitch_cues)
    while True:
        scenes = [make_scene(speech, noises, random) for _ in range(_POOL_SCENES)]
        cues = np.stack([analyse(scene.samples)[0][:-1] for scene in scenes])
        f0_hz = np.stack([scene.f0_hz[CUE_REACH:-CUE_REACH] for scene in scenes]).astype(np.float32)
        for _ in range(_POOL_STEPS):
            chosen = random.integers(_POOL_SCENES, size=(_CLIPS, 1))
            frames = random.integers(cues.shape[1] - _CLIP_FRAMES + 1, size=(_CLIPS, 1)) + np.arange(_CLIP_FRAMES)
            yield cues[chosen, frames], f0_hz[chosen, frames]
