"""Running trained networks over whole recordings."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import pairwise
from operator import iadd
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from inversion.core.arithmetic import ceil_divide
from inversion.core.parallel import ordered_map
from inversion.core.settings import NetworkSettings
from inversion.features.front_ends import Features, Passage
from inversion.features.windows import PAST_TAPE, cover, gather_windows, interpolate_rows, lay_tape, window_offsets
from inversion.networks.heads import CHANNEL_HEAD
from inversion.networks.mapper import Mapper

# (steps, rows) of one compiled call, from a stream's recent past to long recordings.
_SHAPES = ((64, 1), (256, 1), (512, 1), (1024, 1))
_RECURRENT_SHAPES = (*_SHAPES, (1024, 4))


class Ensemble:
    """The mean of one or more mappers."""

    def __init__(self, members: Sequence[Mapper], settings: NetworkSettings) -> None:
        self.members, self.settings = list(members), settings
        self.context = members[0].network.context
        # Flattened once, since walking the modules would cost more than a short utterance's arithmetic.
        self._leaves, self._structure = jax.tree.flatten(jax.device_put(self.members))

    def on_frames(
        self, recordings: Sequence[Features], hop: int, head: str = CHANNEL_HEAD
    ) -> list[Float[np.ndarray, "_ outputs"]]:
        """A head's outputs on every 10 ms frame of each recording, whose rows are `hop` frames apart."""
        phased = [[self._phases(passage, hop) for passage in features.passages] for features in recordings]
        all_rows = [phase.rows for passages in phased for phases in passages for phase in phases]
        steps = iter(self.on_steps(all_rows, head))
        frames_per_step = hop * self.settings.stride
        results = []
        for features, passages in zip(recordings, phased):
            parts = []
            for frames, phases in zip(_nearest_frames(features, hop), passages):
                outputs = (interpolate_rows(next(steps), (frames - phase.first) / frames_per_step) for phase in phases)
                parts.append(reduce(iadd, outputs) / len(phases))
            results.append(np.concatenate(parts))
        return results

    def on_steps(
        self, utterances: Sequence[Float[np.ndarray, "_ width"]], head: str = CHANNEL_HEAD
    ) -> list[Float[np.ndarray, "_ outputs"]]:
        """A head's outputs for each utterance's rows, one per network step."""
        stride, offsets = self.settings.stride, window_offsets(self.settings)
        tape = lay_tape(utterances, stride)
        lengths = [ceil_divide(len(rows), stride) for rows in utterances]
        row_steps, rows_per_call = self._call_shape(sum(lengths))
        rows = cover(lengths, row_steps, self.context)

        def run(first_row: int) -> list[np.ndarray]:
            chunk = rows[first_row : first_row + rows_per_call]
            starts = np.resize(chunk[:, 0], rows_per_call)
            frames = (starts + np.arange(row_steps, dtype=np.int32)[:, None]) * stride
            windows, utterance = gather_windows(tape, frames, offsets)
            utterance = np.where(frames < len(tape.first), utterance, PAST_TAPE)
            outputs = np.asarray(_mean_output(self._structure, head, self._leaves, windows, utterance))
            return [outputs[begin - start : end - start, row] for row, (start, begin, end) in enumerate(chunk)]

        chunks = ordered_map(run, range(0, len(rows), rows_per_call)) if len(rows) > rows_per_call else [run(0)]
        joined = np.concatenate([part for chunk in chunks for part in chunk])
        return np.split(joined, np.cumsum(lengths)[:-1])

    def _call_shape(self, steps: int) -> tuple[int, int]:
        shapes = _RECURRENT_SHAPES if self.members[0].network.recurrent else _SHAPES
        row_steps, rows = next((shape for shape in shapes if steps <= shape[0] * shape[1]), shapes[-1])
        if steps > row_steps:  # then utterances are cut, and each piece needs its context
            row_steps = max(row_steps, 2 * sum(self.context))
        return row_steps, rows

    def _phases(self, passage: Passage, hop: int) -> list[Passage]:
        """A stride is run from each of its starting rows and averaged, unless the net must run as in a stream."""
        count = self.settings.stride if self.settings.lookahead_ms is None else 1
        shifts = [min(phase, len(passage.rows) - 1) for phase in range(count)]
        return [Passage(passage.rows[shift:], passage.first + shift * hop) for shift in shifts]


def _nearest_frames(features: Features, hop: int) -> list[np.ndarray]:
    """For each passage, the frames that lie nearer to it than to any other."""
    borders = [(one.first + len(one.rows) * hop + later.first) // 2 for one, later in pairwise(features.passages)]
    return np.split(np.arange(len(features.log_bands)), borders)


@partial(jax.jit, static_argnums=(0, 1))
def _mean_output(
    structure: Any, head: str, leaves: list[jax.Array], windows: jax.Array, utterance: jax.Array
) -> Float[jax.Array, "steps rows outputs"]:
    members = jax.tree.unflatten(structure, leaves)
    with jax.default_matmul_precision("highest"):
        outputs = [member.network(member.inputs(windows), utterance)[head] for member in members]
    return jnp.mean(jnp.stack(outputs), axis=0)
