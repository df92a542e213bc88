"""The training data dealt into small chunks, each a fair sample of the whole."""

import zlib
from typing import Any

import numpy as np
from jaxtyping import Int, UInt32

from inversion.core.arithmetic import ceil_divide
from inversion.core.settings import Settings
from inversion.features.windows import Tape
from inversion.training import devices
from inversion.training.dataset import Dataset

_GOLDEN = np.uint32(0x9E3779B9)  # of a turn of 2^32; its multiples spread evenly, however few are taken


def deal_rows(data: Dataset, settings: Settings) -> Dataset:
    """The dataset with its `dealt` chunks, of about `batch` rows each over all devices.

    Rows of one step are dealt by their passage's content and their place in it. So a chunk has the same frames
    however many devices share it, and the result does not depend on the machine.
    """
    training = settings.training
    span = training.row_steps * settings.architecture.stride
    local = [_local_parts(array) for array in (*data.tape, data.chunks)]
    keys = []
    for *tape, chunks in zip(*local):
        # Longer rows are shifted back by up to their length, so one more is needed at the end.
        end = chunks[..., 2].max() + span - settings.architecture.stride
        keys.append(_row_keys(Tape(*tape), np.arange(0, end, span, dtype=np.int32)))
    all_rows = int(devices.all_gather(np.array(sum(map(len, keys)))).sum())
    count = ceil_divide(all_rows, training.batch)

    orders = [np.argsort(own, kind="stable") for own in keys]
    if training.row_steps == 1:
        thresholds = (np.arange(count) * 2**32 // count).astype(np.uint32)
        cuts = [np.append(np.searchsorted(own[order], thresholds), len(own)) for own, order in zip(keys, orders)]
    else:  # a few long rows must be dealt evenly, or much of each chunk would be padding
        cuts = [np.arange(count + 1) * len(own) // count for own in keys]
    room = int(devices.all_gather(np.array(max(np.diff(own).max() for own in cuts))).max())

    def chunks_of(order: np.ndarray, own_cuts: np.ndarray) -> Int[np.ndarray, "chunks rows"]:
        starts = np.full((count, room), len(local[0][0]) + span, np.int32)  # past the tape, where nothing is scored
        starts[np.arange(room) < np.diff(own_cuts)[:, None]] = order * span
        return starts

    return data._replace(dealt=devices.spread(list(map(chunks_of, orders, cuts))))


def _local_parts(array: Any) -> list[np.ndarray]:
    return [np.asarray(shard.data) for shard in array.addressable_shards]


def _row_keys(tape: Tape, starts: Int[np.ndarray, " rows"]) -> UInt32[np.ndarray, " rows"]:
    """A well-mixed number for each row."""
    first = np.asarray(tape.first)[starts.clip(max=len(tape.first) - 1)]
    row_of_passage = np.flatnonzero(np.diff(first, prepend=-1))
    passages = first[row_of_passage]
    digests = [zlib.crc32(tape.features[start : tape.last[start] + 1 : 16].tobytes()) for start in passages]
    phases = np.repeat(np.array(digests, np.uint32), np.diff(row_of_passage, append=len(first)))
    return phases + _GOLDEN * (starts - first).astype(np.uint32)
