"""Gradient descent on the distance between the synthesiser's spectral envelopes and those of real speech."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Float

from inversion.core.progress import Progress, silent
from inversion.synthesis.airway import ARTICULATION, Physics, departures, ramps, standard_mouth
from inversion.synthesis.fitted_sound import (
    HABITS,
    OWN_CURVE_KNOTS,
    Traits,
    airflow,
    colours,
    mel_position,
    source_filters,
)
from inversion.training.voice.recordings import BAND_HERTZ, FIT_HERTZ, Heard, band_weights
from inversion.training.voice.start import BOUNDED, first_constants

# A stretch is some frames in which the pressures settle, some that are compared, and room for the delays.
_SETTLING, _COMPARED, _SPARE = 5, 8, 3
_STRETCH = _SETTLING + _COMPARED + 2 * _SPARE
_SHIFTS = np.arange(-2, 3)  # frames by which an aligner's boundary may be wrong
_SHIFT_COST = 0.012 * _SHIFTS**2
_MOST_DELAY = 2 * _SPARE - 1  # steps
_DELAY_GROUPS = {
    "LA": "LA LP TUCK",
    "TTCD": "TTCD TTCL JAW_y",
    "TBCD": "TBCD TBCL TB_y TD_y",
    "VEL": "VEL",
    "GLO": "GLO",
}
_DELAY_LEADERS = np.array(
    [
        ARTICULATION.index(leader)
        for name in ARTICULATION
        for leader, group in _DELAY_GROUPS.items()
        if name in group.split()
    ]
)
_SPEAKERS_A_STEP, _STRETCHES_EACH = 8, 12
_VOICED_BANDS = BAND_HERTZ < 900
_LEARNING_RATE = 0.012
_RATES = {"sketch": 0.15, "sketch_bias": 0.3, "last": 0.12, "first": 0.6, "second": 0.4}  # the others' are 1
_RATES |= dict.fromkeys(BOUNDED, 1.5)
_TRAIT_RATES = Traits(0.3, 1.0, 1.0)


class Unknowns(NamedTuple):
    """What is fitted."""

    shared: Mapping[str, Any]
    traits: Traits  # a row for each speaker
    microphones: Float[Any, "speakers knots"]  # each recording's colour, which is no part of a voice


def fit_acoustics(
    adults: Sequence[Heard], children: Sequence[Heard], steps: int, seed: int = 0, progress: Progress = silent
) -> Unknowns:
    """Each item is one speaker. Children shape only their own traits, since open recordings of them are of learners."""
    random, speakers = np.random.default_rng(seed), [*adults, *children]
    sample = np.concatenate([speaker.moves[speaker.lungs > 0.5][::50] for speaker in adults])
    unknowns = Unknowns(
        first_constants(sample, random), _first_traits(speakers), np.zeros((len(speakers), OWN_CURVE_KNOTS), np.float32)
    )
    firsts = [np.flatnonzero(speaker.lungs[_STRETCH:-_STRETCH:2] > 0) for speaker in speakers]
    stages = [("Fitting the voice", range(len(adults)), steps, 1.0)]
    if children:
        stages.append(("Fitting the children", range(len(adults), len(speakers)), steps // 8 + 1, 0.0))
    for stage, members, count, sharing in stages:
        moments = optax.scale_by_adam(b2=0.99).init(unknowns)
        for step in range(count):
            chosen = np.resize(random.permutation(members), _SPEAKERS_A_STEP)
            drawn = [speakers[n].stretches(random.choice(firsts[n], _STRETCHES_EACH), _STRETCH) for n in chosen]
            batch = Heard(*map(np.stack, zip(*drawn)))
            rate = _LEARNING_RATE * min((step + 1) / 30, 1) * (1 - step / count)
            unknowns, moments = jax.block_until_ready(_descend(unknowns, moments, chosen, batch, rate, sharing))
            progress(stage, step + 1, count)
    return jax.tree.map(np.asarray, unknowns)


def physics_of(shared: Mapping[str, Any]) -> Physics:
    """The constants in the units that the synthesiser reads."""
    bounded = {name: np.float32(first) * most ** jnp.tanh(shared[name]) for name, (first, most) in BOUNDED.items()}
    return {**shared, **bounded, "delays": _MOST_DELAY * jnp.tanh(shared["delays"][_DELAY_LEADERS])}


def _first_traits(speakers: Sequence[Heard]) -> Traits:
    """A higher voice usually comes from a shorter tract, and starting there keeps each formant matched to its own."""
    pitches = np.array([np.median(speaker.pitch) for speaker in speakers])
    lengths = np.outer(np.interp(pitches, [120, 200, 260], [0, 1, 1.7]), [-0.2, -0.12, -0.12])
    zeros = partial(np.zeros, dtype=np.float32)
    return Traits(lengths.astype(np.float32), zeros((len(speakers), OWN_CURVE_KNOTS)), zeros((len(speakers), HABITS)))


@jax.jit
def _descend(
    unknowns: Unknowns, moments: Any, speakers: jax.Array, batch: Heard, rate: float, sharing: float
) -> tuple[Unknowns, Any]:
    """One step of Adam. The shared constants move only as far as `sharing` says."""
    gradient = jax.tree.map(jnp.nan_to_num, jax.grad(_loss)(unknowns, speakers, batch))
    direction, moments = optax.scale_by_adam(b2=0.99).update(gradient, moments)
    rates = Unknowns({name: sharing * _RATES.get(name, 1.0) for name in unknowns.shared}, _TRAIT_RATES, 1.0)
    return jax.tree.map(lambda value, own, step: value - rate * own * step, unknowns, rates, direction), moments


def _loss(unknowns: Unknowns, speakers: jax.Array, batch: Heard) -> jax.Array:
    physics = physics_of(unknowns.shared)
    traits, microphones = jax.tree.map(lambda rows: rows[speakers], (unknowns.traits, unknowns.microphones))
    distances = jax.vmap(partial(_distance, physics))(traits, microphones, batch)

    mouth = standard_mouth(batch.moves[:, :, _STRETCH].reshape(-1, len(ARTICULATION)))
    bent = departures(physics, mouth, jnp.zeros((len(mouth), len(physics["style"]))))
    curves = jnp.stack([physics[name] for name in ("voice_curve", "breath_curve", "hiss_curve", "sinuses")])
    plainness = 0.03 * jnp.mean(bent**2) + 0.05 * jnp.mean(jnp.diff(curves, 2) ** 2)
    likeness = 0.15 * jnp.mean(traits.habits**2) + 0.05 * jnp.mean(traits.timbre**2) + 0.05 * jnp.mean(microphones**2)
    proportion = 0.3 * jnp.mean(jnp.var(traits.lengths, axis=1))
    return distances.mean() + plainness + likeness + proportion


def stretch_powers(
    physics: Physics, traits: Traits, microphone: Float[jax.Array, " knots"], stretches: Heard
) -> tuple[Float[jax.Array, "stretches frames bands"], Float[jax.Array, "stretches frames bands"]]:
    """The voice's power and the noises', in the compared frames of one speaker's stretches."""

    def flow_of(moves: Any, lungs: Any) -> Any:
        steps = len(lungs) - 4 * _SPARE
        delayed = sum(
            jnp.maximum(1 - jnp.abs(physics["delays"] - delay), 0) * moves[2 * _SPARE - delay :][:steps]
            for delay in range(-_MOST_DELAY, _MOST_DELAY + 1)
        )
        habits = jnp.broadcast_to(traits.habits, (steps, HABITS))
        _, flow = airflow(physics, jnp.zeros(()), jnp.asarray(delayed), habits, lungs[2 * _SPARE :][:steps])
        return jax.tree.map(lambda values: values[2 * _SETTLING :: 2], flow)

    flows = jax.vmap(flow_of)(stretches.moves, stretches.lungs)
    frames = jax.tree.map(lambda values: values.reshape(-1, *values.shape[2:]), flows)
    filters = source_filters(frames, colours(physics, traits, FIT_HERTZ, jnp))
    voice, noise = ((part.real**2 + part.imag**2).reshape(len(stretches.lungs), -1, len(FIT_HERTZ)) for part in filters)
    pitch = stretches.pitch[:, _SPARE + _SETTLING : -_SPARE, None]
    voice *= jax.nn.sigmoid((FIT_HERTZ - 0.6 * pitch) / 15)  # it has no power below its first harmonic
    colour = jnp.exp(2 * microphone @ ramps(OWN_CURVE_KNOTS, mel_position(BAND_HERTZ)))
    return voice @ band_weights(FIT_HERTZ) * colour, noise @ band_weights(FIT_HERTZ) * colour


def _distance(physics: Physics, traits: Traits, microphone: Float[jax.Array, " knots"], stretches: Heard) -> jax.Array:
    """Each stretch is compared at the shift that suits it best, so that the aligner's errors blur nothing."""
    voice, noise = stretch_powers(physics, traits, microphone, stretches)
    rows = _SPARE + _SETTLING + _SHIFTS[:, None] + np.arange(_COMPARED)
    background = stretches.background[:, rows]
    errors = jnp.log((voice + noise)[:, None] + background) - stretches.envelope[:, rows]
    # Stress and effort move the level more than the shape, and are not modelled here.
    level = errors.mean(axis=-1, keepdims=True)
    envelope = _magnitude(errors - level).mean(axis=(-2, -1)) + 0.4 * _magnitude(level).mean(axis=(-2, -1))
    # An envelope cannot tell voice from noise, so the pitch tracker does.
    low_voice = voice[:, None, :, _VOICED_BANDS].sum(axis=-1)
    low_noise = (noise[:, None] + background)[..., _VOICED_BANDS].sum(axis=-1)
    voicing = (low_voice / (low_voice + 2 * low_noise) - stretches.voicing[:, rows]) ** 2
    costs = envelope + 0.4 * voicing.mean(axis=-1) + _SHIFT_COST
    return -0.03 * jax.nn.logsumexp(-costs / 0.03, axis=1).mean()


def _magnitude(errors: jax.Array) -> jax.Array:
    return jnp.sqrt(errors**2 + 0.25)
