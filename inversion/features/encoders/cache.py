"""Pretrained features on our frame grid, kept on disk because they take far longer to make than to read."""

import hashlib
import threading
from functools import cache

import numpy as np

from inversion.core.files import atomic, cache_folder
from inversion.features.encoders.wav2vec2 import Encoder, prefers_bfloat16

_loading = threading.Lock()
_load = cache(Encoder.load)


def encode(checkpoint: str, layers: tuple[int, ...], audio: np.ndarray, times: np.ndarray, keep: bool) -> np.ndarray:
    """Float16 rows of (layers * width) nearest to `times`, which are one encoder hop apart from 0."""
    with _loading:
        encoder = _load(checkpoint, layers, prefers_bfloat16())
    path = cache_folder() / "features" / encoder.fingerprint / f"{hashlib.sha256(audio.tobytes()).hexdigest()}.npy"
    if path.exists():
        return np.load(path)
    # Half a window of lead puts the encoder's frame centres on ours.
    pieces = encoder.encode_pieces(np.pad(audio, encoder.window // 2, mode="edge"))
    rows = np.concatenate([piece.reshape(len(piece), -1).astype(np.float16) for piece in pieces])
    nearest = np.rint(times / np.diff(encoder.frame_times(2))).astype(int)
    rows = rows[np.minimum(nearest, len(rows) - 1)]
    if keep:
        with atomic(path) as scratch:
            np.save(scratch, rows)
    return rows
