"""An estimate in the formats of other programs. Each format imports its library itself, to keep CSV quick."""

import io
import json
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import COVERAGE, Estimate
from inversion.core.files import PathLike
from inversion.core.tracks import Tracks
from inversion.corpora.sensors import sensor_of
from inversion.inference.model import Model
from inversion.reporting.fixed_point import csv_rows
from inversion.reporting.outputs import Writer, suffixed, write_together
from inversion.reporting.scene import Scene
from inversion.reporting.sidecars import FORMAT, FORMAT_VERSION, Sidecar, with_sidecar
from inversion.reporting.tables import delimited

_DECIMALS = 4
_MATLAB_KEYWORD = re.compile(
    "break|case|catch|classdef|continue|else|elseif|end|for|function|global|if|otherwise|parfor|persistent|return"
    "|spmd|switch|try|while"
)
_MATLAB_NAME_LENGTH = 63


@dataclass(frozen=True)
class Export:
    """What each format's writer is given."""

    scene: Scene
    stem: Path  # of the files, without a suffix
    description: Mapping[str, Any]
    raw: bool = False


def describe(scene: Scene, model: Model) -> dict[str, Any]:
    """The sidecar: what a reader of the numbers has to know."""
    settings, estimate = model.settings, scene.estimate
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "audio": scene.title if isinstance(scene.source, np.ndarray) else str(scene.source),
        "model": {
            "name": next(iter(scene.estimates)),
            "network": settings.architecture.network,
            "features": settings.front_end.features,
            "training": model.provenance,
        },
        "frame_rate_hz": FRAME_RATE,
        "frames": len(estimate.smoothed),
        "time_s": "the centre of each frame, from the start of the audio",
        "channels": [vars(channel).copy() for channel in model.channels],
        "extras": [vars(channel).copy() for channel in estimate.extras.channels] if estimate.extras else [],
        "interval_coverage": COVERAGE,
        "speech": "1 where there is speech; elsewhere the values mean little",
        "snr_db": None if estimate.snr_db is None else round(float(estimate.snr_db), 1),
        "warnings": estimate.warnings,
    }


def export(
    scene: Scene,
    model: Model,
    stem: PathLike,
    formats: Sequence[str] = ("csv",),
    raw: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Write the scene's first estimate as `stem` plus each format's suffix, with a JSON sidecar."""
    content = Export(scene, Path(stem), describe(scene, model), raw)
    writers = export_writers(content, formats)
    return write_together(
        with_sidecar(writers, content.stem, content.description, Sidecar.read(content.stem)), overwrite
    )


def export_paths(stem: Path, formats: Sequence[str]) -> list[Path]:
    """The file of each format; an unknown format is refused."""
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InversionError(f"unknown format {unknown[0]!r}; choose from {', '.join(FORMATS)}")
    return [suffixed(stem, FORMATS[name][0]) for name in formats]


def export_writers(content: Export, formats: Sequence[str]) -> dict[Path, Writer]:
    """For `write_together`."""
    paths = export_paths(content.stem, formats)
    return {path: partial(FORMATS[name][1], content) for path, name in zip(paths, formats)}


def _with_extras(estimate: Estimate) -> Tracks:
    """The smoothed channels, then the extras."""
    if not estimate.extras:
        return estimate.tracks
    values = np.hstack([estimate.smoothed, estimate.extras.values])
    return Tracks(estimate.channels + estimate.extras.channels, values, FRAME_RATE)


def _write_csv(content: Export, path: Path) -> None:
    estimate = content.scene.estimate
    names, frames = estimate.names, len(estimate.smoothed)
    header = ["time_s", *names, *(f"{name}_{edge}" for name in names for edge in ("low", "high")), "speech"]
    # More decimals for a channel whose unit makes its values tiny.
    smallest = max(float(np.abs(estimate.smoothed).max(axis=0).min()), 1e-8)
    decimals = max(_DECIMALS, 2 - int(np.floor(np.log10(smallest))))
    blocks = [
        (estimate.times[:, None], 2),
        (estimate.smoothed, decimals),
        (np.stack(estimate.interval, axis=-1).reshape(frames, -1), decimals),
        (estimate.speech[:, None].astype(np.uint8), 0),
    ]
    if content.raw:
        header += [f"{name}_raw" for name in names]
        blocks.append((estimate.raw, decimals))
    if estimate.extras:
        header += estimate.extras.names
        blocks.append((estimate.extras.values, _DECIMALS))
    with path.open("wb") as file:
        file.write(delimited([header]).encode())
        file.writelines(csv_rows(blocks))


def _write_hdf5(content: Export, path: Path) -> None:
    import h5py

    estimate = content.scene.estimate
    low, high = estimate.interval
    in_memory = io.BytesIO()  # HDF5 itself cannot recover from a full disk
    with h5py.File(in_memory, "w") as file:
        file.update(time_s=estimate.times, smoothed=estimate.smoothed, raw=estimate.raw, low=low, high=high)
        file.update(speech=estimate.speech.astype(np.uint8), channels=list(estimate.names))
        file["units"] = [channel.unit for channel in estimate.channels]
        if estimate.extras:
            file.update(extras=estimate.extras.values, extra_channels=list(estimate.extras.names))
            file["extra_units"] = [channel.unit for channel in estimate.extras.channels]
        file.attrs["description"] = json.dumps(content.description)
    path.write_bytes(in_memory.getbuffer())


def _write_mview(content: Export, path: Path) -> None:
    import scipy.io

    scene, tracks = content.scene, _with_extras(content.scene.estimate)
    columns: dict[str, list[int]] = {}  # a sensor's coordinates are one signal
    for column, channel in enumerate(tracks.channels):
        columns.setdefault(sensor_of(channel) or channel.name, []).append(column)
    words, phones = (
        _structs(("LABEL", "OFFS"), [(text, np.array([start, end])) for start, end, text in scene.labels.get(tier, ())])
        for tier in ("word", "phone")
    )
    source, empty = json.dumps(content.description), np.zeros((0, 0))
    signals = [("AUDIO", float(SAMPLE_RATE), scene.audio[:, None], source, words, phones, _mview_labels(scene))]
    for name, own in columns.items():
        signals.append((name, float(FRAME_RATE), tracks.values[:, own].astype(float), "", empty, empty, empty))
    fields = ("NAME", "SRATE", "SIGNAL", "SOURCE", "WORDS", "PHONES", "LABELS")
    with path.open("wb") as file:
        scipy.io.savemat(file, {_matlab_name(content.stem.name): _structs(fields, signals)})


def _mview_labels(scene: Scene) -> np.ndarray:
    """The marks that mview draws: one at the start of each word and phone, in milliseconds."""
    marks = [
        (text, 1000.0 * start, np.zeros((0, 0)), tier)
        for tier in ("word", "phone")
        for start, _, text in scene.labels.get(tier, ())
        if text.strip()
    ]
    return _structs(("NAME", "OFFSET", "VALUE", "HOOK"), sorted(marks, key=lambda mark: mark[1]))


def _matlab_name(name: str) -> str:
    """mview looks for a variable with the file's name, as far as MATLAB allows that name."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    if _MATLAB_KEYWORD.fullmatch(name):
        return "x" + name.capitalize()
    return (name if name[:1].isalpha() else "x" + name)[:_MATLAB_NAME_LENGTH]


def _structs(fields: Sequence[str], rows: Sequence[tuple]) -> np.ndarray:
    return np.array(rows, [(name, object) for name in fields]).reshape(1, -1) if rows else np.zeros((0, 0))


def _write_praat_sound(content: Export, path: Path) -> None:
    """Praat's own format, because in a WAV file it would place every sample half a frame late."""
    values = _with_extras(content.scene.estimate).values
    frames, channels = values.shape
    axes = struct.pack(">ddidd", 0, content.scene.duration, frames, 1 / FRAME_RATE, 0)
    axes += struct.pack(">ddidd", 1, channels, channels, 1, 1)
    path.write_bytes(b"ooBinaryFile\x07Sound 2" + axes + values.T.astype(">f8").tobytes())


def _write_landmarks(content: Export, path: Path) -> None:
    from inversion.reporting.landmarks import landmark_textgrid

    landmark_textgrid(content.scene).save(str(path), "long_textgrid", includeBlankSpaces=True)


def _write_gif(content: Export, path: Path) -> None:
    from inversion.reporting.mouth_figures import GIF_SECONDS, write_gif

    write_gif(content.scene, path, *content.scene.excerpt(GIF_SECONDS))


FORMATS: dict[str, tuple[str, Callable[[Export, Path], None]]] = {
    "csv": (".csv", _write_csv),
    "hdf5": (".h5", _write_hdf5),
    "mat": (".mat", _write_mview),
    "praat": (".Sound", _write_praat_sound),
    "landmarks": (".landmarks.TextGrid", _write_landmarks),
    "gif": (".gif", _write_gif),
}
