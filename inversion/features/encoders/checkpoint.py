"""A wav2vec 2.0 checkpoint in the layout that `transformers` saves: JSON settings and safetensors weights."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
import safetensors

from inversion.core.downloads import download, downloaded_copy
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.features.encoders.pins import ENCODER_PINS

_CONFIG, _PREPROCESSOR, _WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
_EXTRA = "wav2vec2"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_SUPPORTED: dict[str, list[str | None]] = {
    "model_type": ["wav2vec2"],
    "feat_extract_norm": ["group", "layer"],
    "feat_extract_activation": ["gelu"],
    "hidden_act": ["gelu"],
    "adapter_attn_dim": [None],
}
# The settings that change the features and that the tensors' shapes do not imply.
_FINGERPRINTED = (
    "conv_stride",
    "feat_extract_norm",
    "num_attention_heads",
    "do_stable_layer_norm",
    "layer_norm_eps",
    "do_normalize",
)


@dataclass(frozen=True)
class EncoderConfig:
    """Names and defaults are those of `transformers`."""

    conv_dim: tuple[int, ...] = (512,) * 7
    conv_kernel: tuple[int, ...] = (10, 3, 3, 3, 3, 2, 2)
    conv_stride: tuple[int, ...] = (5, 2, 2, 2, 2, 2, 2)
    conv_bias: bool = False
    feat_extract_norm: str = "group"
    hidden_size: int = 768
    intermediate_size: int = 3072
    num_attention_heads: int = 12
    num_hidden_layers: int = 12
    num_conv_pos_embeddings: int = 128
    num_conv_pos_embedding_groups: int = 16
    do_stable_layer_norm: bool = False
    layer_norm_eps: float = 1e-5
    do_normalize: bool = True


class EncoderCheckpoint:
    """Reads tensors one at a time, so that unused layers cost nothing, and hashes what it has read."""

    def __init__(self, source: PathLike, bfloat16: bool = False) -> None:
        self.bfloat16 = bfloat16
        name = os.fspath(source)
        folder = Path(name).expanduser()
        self._pin = None
        if not folder.is_dir():
            self._pin = ENCODER_PINS.get(name)
            folder = _download_checkpoint(name, self._pin.commit if self._pin else None)
        self.config = _read_config(folder)
        self._path = folder / _WEIGHTS
        if not self._path.is_file():
            raise InversionError(f"{self._path}: no such file; only safetensors weights are read, as they run no code")
        try:
            self._file = safetensors.safe_open(self._path, framework="numpy")
        except (safetensors.SafetensorError, OSError) as error:
            raise InversionError(f"{self._path}: not a safetensors file, or damaged: {error}") from None
        stored_names = self._file.keys()
        self._names = {_canonical(stored): stored for stored in stored_names}
        self._digests: dict[str, str] = {}

    def tensor(self, name: str, *shape: int) -> np.ndarray:
        """In float32, checked against the shape that the settings imply."""
        if name not in self._names:
            raise InversionError(f"{self._path}: the tensor {name} is missing")
        tensor = self._file.get_tensor(self._names[name]).astype(np.float32, copy=False)
        if tensor.shape != shape:
            raise InversionError(f"{self._path}: {name} has shape {tensor.shape}, but {_CONFIG} implies {shape}")
        if not np.isfinite(tensor).all():
            raise InversionError(f"{self._path}: {name} contains NaN or infinite values")
        self._digests[name] = hashlib.sha256(tensor.data).hexdigest()
        return tensor

    def kernel(self, name: str, *shape: int) -> np.ndarray:
        """The weights of a large product, which may be rounded."""
        return self.tensor(name, *shape).astype(jnp.bfloat16 if self.bfloat16 else np.float32, copy=False)

    def checked_fingerprint(self, highest_layer: int) -> str:
        """A digest of the tensors read so far, before any rounding. A pinned download must have the known one.

        Models store this, so its definition cannot change.
        """
        settings = {name: getattr(self.config, name) for name in _FINGERPRINTED}
        description = json.dumps([settings, self._digests], sort_keys=True)
        fingerprint = hashlib.sha256(description.encode()).hexdigest()[:32]
        if self._pin and fingerprint != self._pin.fingerprints[highest_layer]:
            model_cache = self._path.parents[2]  # above snapshots/COMMIT
            raise InversionError(
                f"{self._path}: damaged, or not the published encoder; delete {model_cache} to download it again"
            )
        return fingerprint


def _canonical(name: str) -> str:
    name = name.replace("parametrizations.weight.original0", "weight_g")
    return name.replace("parametrizations.weight.original1", "weight_v").removeprefix("wav2vec2.")


def _download_checkpoint(name: str, commit: str | None) -> Path:
    """The folder of a Hugging Face model's files."""
    if Path(name).exists() or not _HUB_NAME.fullmatch(name):
        raise InversionError(f"{name}: neither a folder nor a model name such as facebook/wav2vec2-base-960h")
    if commit and not downloaded_copy(name, _WEIGHTS, _EXTRA, commit) and downloaded_copy(name, _WEIGHTS, _EXTRA):
        commit = None  # a copy of the main branch serves offline, and its content is checked like any other
    _read_config(download(name, _CONFIG, _EXTRA, commit).parent)  # refuse another architecture before the big download
    download(name, _PREPROCESSOR, _EXTRA, commit)
    return download(name, _WEIGHTS, _EXTRA, commit).parent


def _read_config(folder: Path) -> EncoderConfig:
    path = folder / _CONFIG
    settings = _read_settings(path)
    for name, choices in _SUPPORTED.items():
        if settings.get(name, choices[0]) not in choices:
            raise InversionError(f"{path}: {name} is {settings[name]!r}, not {' or '.join(map(repr, choices))}")
    if (folder / _PREPROCESSOR).exists():
        settings["do_normalize"] = _read_settings(folder / _PREPROCESSOR).get("do_normalize", True)
    values: dict[str, Any] = {}
    for field in fields(EncoderConfig):
        value = settings.get(field.name, field.default)
        values[field.name] = tuple(value) if isinstance(value, list) else value
        if not _is_like(values[field.name], field.default):
            raise InversionError(f"{path}: {field.name} cannot be {value!r}")
    config = EncoderConfig(**values)
    if not len(config.conv_dim) == len(config.conv_kernel) == len(config.conv_stride):
        raise InversionError(f"{path}: conv_dim, conv_kernel and conv_stride differ in length")
    if config.hidden_size % config.num_attention_heads or config.hidden_size % config.num_conv_pos_embedding_groups:
        raise InversionError(f"{path}: hidden_size is not a multiple of the numbers of heads and groups")
    return config


def _is_like(value: Any, default: Any) -> bool:
    """Of the default's type, and positive if it is a size."""
    if isinstance(default, tuple):
        return isinstance(value, tuple) and bool(value) and all(_is_like(item, default[0]) for item in value)
    return type(value) is type(default) and (isinstance(value, bool | str) or value > 0)


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InversionError(f"{path}: not JSON: {error}") from None
    if not isinstance(settings, dict):
        raise InversionError(f"{path}: expected a JSON object of settings")
    return settings
