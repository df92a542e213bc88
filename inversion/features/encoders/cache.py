"""Pretrained features on our frame grid, kept on disk because they take far longer to make than to read."""

import hashlib
import threading
from collections.abc import Sequence
from functools import cache

import numpy as np
from jaxtyping import Float

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import atomic, cache_folder
from inversion.features.encoders.wav2vec2 import Encoder, prefers_bfloat16

_loading = threading.Lock()
_load_once = cache(Encoder.load)


def encoder_fingerprint(name: str, layers: Sequence[int]) -> str:
    """A digest of the weights that these layers need: the same on any machine, and in any folder.

    It loads the encoder that `encode` goes on to use.
    """
    return _shared_encoder(name, layers).fingerprint


def require_encoder(name: str, layers: Sequence[int], expected: str) -> None:
    """Refuse any encoder but the one with this fingerprint."""
    if (found := encoder_fingerprint(name, layers)) != expected:
        raise InversionError(
            f"{name}: not the encoder that this model was trained with (its fingerprint is {found}, "
            f"not {expected}); put the original weights back, or train the model again"
        )


def encode(
    name: str,
    layers: Sequence[int],
    audio: Float[np.ndarray, " samples"],
    times: Float[np.ndarray, " rows"],
    keep: bool,
) -> Float[np.ndarray, "rows layers*width"]:
    """Float16 features nearest to `times`, which are one encoder hop apart from 0. Threads may call this at once.

    `keep` stores them for the next time.
    """
    encoder = _shared_encoder(name, layers)
    path = cache_folder() / "features" / encoder.cache_key / f"{hashlib.sha256(audio.tobytes()).hexdigest()}.npy"
    if path.exists():
        return np.load(path)
    # Half a window of lead puts the encoder's frame centres on ours.
    pieces = encoder.encode_pieces(np.pad(audio, encoder.window // 2, mode="edge"))
    rows = np.concatenate([piece.reshape(len(piece), -1).astype(np.float16) for piece in pieces])
    nearest = np.rint(times * SAMPLE_RATE / encoder.hop).astype(int)
    rows = rows[np.minimum(nearest, len(rows) - 1)]
    if keep:
        with atomic(path) as scratch:
            np.save(scratch, rows)
    return rows


def _shared_encoder(name: str, layers: Sequence[int]) -> Encoder:
    with _loading:
        return _load_once(name, tuple(layers), prefers_bfloat16())
