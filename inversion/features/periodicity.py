"""The small network that scores each pitch, and voicing, from the harmonics below 1.75 kHz.

Every recording holds that band, whatever its rate, and there the voice stands furthest above most noises.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from inversion.core.clock import FRAME_RATE
from inversion.features.framing import cut_frames

PitchWeights = dict[str, Array]

LOW_RATE = 4000  # samples a second
LOW_HOP = LOW_RATE // FRAME_RATE
LONG_WINDOW, SHORT_WINDOW = 256, 128  # 64 ms parts the harmonics of a deep voice, and 32 ms follows quick changes
TOP_HZ = 1750
LOWEST_HZ, STEPS_PER_OCTAVE, PITCH_STEPS = 45.0, 18, 79  # to 907 Hz
TAPS, DILATIONS = 5, (1, 3, 8, 1)
NETWORK_REACH = TAPS // 2 * sum(DILATIONS)  # frames on each side, as are the next three
_WINDOW_REACH = 4
_NEAR, _FAR = 16, 96
CUE_REACH = _FAR + _WINDOW_REACH
_LEVEL_RANGE = 1e-6  # levels are compared over 60 dB
_ROUNDING = 1e-13  # power below this share of a DC offset's is rounding error, which can be periodic
_TINY = 1e-24


def pitch_cues(low: Float[Array, " samples"]) -> tuple[Float[Array, "frames cues"], Float[Array, "frames bins"]]:
    """What the network reads, which no gain or DC offset changes, and the long window's magnitudes.

    `low` is at `LOW_RATE`, and runs from `CUE_REACH` hops before the first frame's centre to as many after the last's.
    """
    hops = low.reshape(-1, LOW_HOP)
    frames = len(hops) - 2 * CUE_REACH + 1
    rounding = _ROUNDING * jnp.square(hops.mean(axis=1)) + _TINY
    long, short = (_magnitudes(low, window) for window in (LONG_WINDOW, SHORT_WINDOW))
    floor = rounding[CUE_REACH:, None][:frames]
    cues = [_spectral_shape(long, floor), _spectral_shape(short, floor), _level_cues(hops, rounding, frames)]
    return jnp.concatenate(cues, axis=1), long


def _magnitudes(low: Float[Array, " samples"], window: int) -> Float[Array, "frames bins"]:
    margin = CUE_REACH * LOW_HOP - window // 2
    centred = cut_frames(low[margin:-margin], window, LOW_HOP)
    taper = (np.hanning(window + 1)[:-1] / np.sqrt(window)).astype(np.float32)
    spectrum = jnp.fft.rfft(centred * taper)[:, : TOP_HZ * window // LOW_RATE + 2]
    # A DC offset reaches only the first two bins of a Hann window.
    return jnp.sqrt(spectrum.real**2 + spectrum.imag**2) * (np.arange(spectrum.shape[1]) > 1)


def _spectral_shape(
    magnitudes: Float[Array, "frames bins"], floor: Float[Array, "frames 1"]
) -> Float[Array, "frames shape"]:
    """Square roots give weak harmonics a say, without the weight that logarithms give to noise."""
    kept = magnitudes[:, 2:]
    return 2 * jnp.sqrt(kept / jnp.maximum(kept.mean(axis=1, keepdims=True), 30 * jnp.sqrt(floor))) - 1.5


def _level_cues(
    hops: Float[Array, "hops hop"], rounding: Float[Array, " hops"], frames: int
) -> Float[Array, "frames 8"]:
    """The frame's level against the peaks and troughs around it, which tells a talker from a background."""
    means = hops.mean(axis=1)
    variances = jnp.square(hops - means[:, None]).mean(axis=1)
    within = jnp.where(variances > 10 * rounding, variances, _TINY)  # a constant is silence, whatever its value
    # The variance of each pair of hops, which is centred on the start of the second.
    power = (within[:-1] + within[1:]) / 2 + jnp.square(jnp.diff(means)) / 4

    def at(values: Array, shift: int) -> Array:
        return values[CUE_REACH - 1 + shift :][:frames]

    near_peak, far_peak = _peak_ahead(power, _NEAR), _peak_ahead(power, _FAR)
    far_trough = -_peak_ahead(-power, _FAR)
    peaks = [at(near_peak, 1 - _NEAR), at(near_peak, 0), at(far_peak, 1 - _FAR), at(far_peak, 0)]
    own = at(power, 0)
    ratios = [own / peak for peak in peaks] + [at(far_trough, shift) / own for shift in (1 - _FAR, 0)]
    levels = [jnp.log(ratio + _LEVEL_RANGE) / 3 + 1 for ratio in ratios]
    slopes = [jnp.log(at(within, shift) / own + 1e-2) for shift in (0, 1)]
    return jnp.stack(levels + slopes, axis=1)


def _peak_ahead(values: Float[Array, " frames"], width: int) -> Float[Array, " starts"]:
    return jax.lax.reduce_window(values, -np.inf, jax.lax.max, (width,), (1,), "VALID")


def pitch_logits(
    weights: PitchWeights, cues: Float[Array, "*clips frames cues"]
) -> tuple[Float[Array, "*clips inner steps"], Float[Array, "*clips inner"]]:
    """Logits of each pitch step and of voicing, for all but `NETWORK_REACH` frames at each end."""
    state = jnp.matmul(cues, weights["input"], precision="highest") + weights["input_bias"]
    for layer, dilation in enumerate(DILATIONS):
        inner = state.shape[-2] - (TAPS - 1) * dilation
        shifted = [state[..., tap * dilation : tap * dilation + inner, :] for tap in range(TAPS)]
        filtered = sum(taps * part for taps, part in zip(weights[f"taps{layer}"], shifted))
        active = jax.nn.relu(filtered + weights[f"bias{layer}"])
        state = shifted[TAPS // 2] + jnp.matmul(active, weights[f"mix{layer}"], precision="highest")
    logits = jnp.matmul(jax.nn.relu(state), weights["output"], precision="highest") + weights["output_bias"]
    pitch, unvoiced = logits[..., :-1], logits[..., -1]
    # "Unvoiced" competes with every pitch, so a faint row of harmonics counts as voicing.
    return pitch, jax.nn.logsumexp(pitch, axis=-1) - unvoiced
