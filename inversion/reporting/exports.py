"""An estimate in the formats of other programs. Each format imports its library itself, to keep CSV quick."""

import json
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import COVERAGE
from inversion.core.files import PathLike
from inversion.corpora.sensors import sensor_of
from inversion.inference.model import Model
from inversion.reporting.fixed_point import csv_rows
from inversion.reporting.outputs import Writer, text_writer, write_together
from inversion.reporting.scene import Scene
from inversion.reporting.tables import delimited

FORMAT = "inversion estimate"
FORMAT_VERSION = 1
SIDECAR = ".json"


@dataclass(frozen=True)
class Export:
    scene: Scene
    stem: Path  # of the files, without a suffix
    description: Mapping[str, Any]
    raw: bool = False


def describe(scene: Scene, model: Model, **more: Any) -> dict[str, Any]:
    """The sidecar: what a reader of the numbers has to know."""
    settings = model.settings
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "audio": scene.title if isinstance(scene.source, np.ndarray) else str(scene.source),
        "model": {
            "name": next(iter(scene.estimates)),
            "network": settings.network,
            "features": settings.features,
            "training": model.provenance,
        },
        "frame_rate_hz": FRAME_RATE,
        "frames": len(scene.estimate.smoothed),
        "time_s": "the centre of each frame, from the start of the audio",
        "channels": [asdict(channel) for channel in model.channels],
        "interval_coverage": COVERAGE,
        "speech": "1 where there is speech; elsewhere the values mean little",
        "warnings": scene.estimate.warnings,
        **more,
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
    return write_together(with_sidecar(content, export_writers(content, formats)), overwrite)


def export_paths(stem: Path, formats: Sequence[str]) -> list[Path]:
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InversionError(f"unknown format {unknown[0]!r}; choose from {', '.join(FORMATS)}")
    return [suffixed(stem, FORMATS[name][0]) for name in formats]


def export_writers(content: Export, formats: Sequence[str]) -> dict[Path, Writer]:
    paths = export_paths(content.stem, formats)
    return {path: partial(FORMATS[name][1], content) for path, name in zip(paths, formats)}


def with_sidecar(content: Export, writers: Mapping[Path, Writer]) -> dict[Path, Writer]:
    """The sidecar lists the files with their sizes, by which `written_earlier` tells them from a user's own."""
    sizes = written_earlier(content.stem)
    sizes.pop(suffixed(content.stem, SIDECAR).name, None)

    def write_and_note(path: Path, scratch: Path) -> None:
        writers[path](scratch)
        sizes[path.name] = scratch.stat().st_size

    def write_sidecar(scratch: Path) -> None:
        text_writer(json.dumps({**content.description, "files": sizes}, indent=2, ensure_ascii=False) + "\n")(scratch)

    return {**{path: partial(write_and_note, path) for path in writers}, suffixed(content.stem, SIDECAR): write_sidecar}


def written_earlier(stem: Path) -> dict[str, int]:
    """The names and sizes of the files that an earlier export left, the sidecar among them."""
    sidecar = suffixed(stem, SIDECAR)
    try:
        content = json.loads(sidecar.read_bytes())
        return {**content["files"], sidecar.name: sidecar.stat().st_size} if content["format"] == FORMAT else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def suffixed(stem: Path, suffix: str) -> Path:
    return stem.with_name(stem.name + suffix)


def _write_csv(content: Export, path: Path) -> None:
    estimate = content.scene.estimate
    names, frames = estimate.names, len(estimate.smoothed)
    header = ["time_s", *names, *(f"{name}_{edge}" for name in names for edge in ("low", "high")), "speech"]
    # Four decimals, or more for a channel whose unit makes its values tiny.
    smallest = max(float(np.abs(estimate.smoothed).max(axis=0).min()), 1e-8)
    decimals = max(4, 2 - int(np.floor(np.log10(smallest))))
    blocks = [
        (estimate.times[:, None], 2),
        (estimate.smoothed, decimals),
        (np.stack(estimate.interval, axis=-1).reshape(frames, -1), decimals),
        (estimate.speech[:, None].astype(np.uint8), 0),
    ]
    if content.raw:
        header += [f"{name}_raw" for name in names]
        blocks.append((estimate.raw, decimals))
    with path.open("wb") as file:
        file.write(delimited([header]).encode())
        file.writelines(csv_rows(blocks))


def _write_hdf5(content: Export, path: Path) -> None:
    import h5py

    estimate = content.scene.estimate
    low, high = estimate.interval
    with h5py.File(path, "w") as file:
        file.update(time_s=estimate.times, smoothed=estimate.smoothed, raw=estimate.raw, low=low, high=high)
        file.update(speech=estimate.speech.astype(np.uint8), channels=list(estimate.names))
        file["units"] = [channel.unit for channel in estimate.channels]
        file.attrs["description"] = json.dumps(content.description)


def _write_mview(content: Export, path: Path) -> None:
    import scipy.io

    scene = content.scene
    columns: dict[str, list[int]] = {}  # a sensor's coordinates are one signal
    for column, channel in enumerate(scene.estimate.channels):
        columns.setdefault(sensor_of(channel) or channel.name, []).append(column)
    fields = ("NAME", "SRATE", "SIGNAL", "SOURCE", "WORDS", "PHONES")
    words, phones = (
        _structs(("LABEL", "OFFS"), [(text, np.array([start, end])) for start, end, text in scene.labels.get(tier, ())])
        for tier in ("word", "phone")
    )
    empty = np.zeros((0, 0))
    signals = [("AUDIO", float(SAMPLE_RATE), scene.audio[:, None], json.dumps(content.description), words, phones)]
    for name, own in columns.items():
        signals.append((name, float(FRAME_RATE), scene.estimate.smoothed[:, own].astype(float), "", empty, empty))
    # mview looks for a variable with the file's name, as far as MATLAB allows that name.
    variable = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W", "_", content.stem.name, flags=re.A))[:63]
    scipy.io.savemat(path, {variable: _structs(fields, signals)})


def _structs(fields: Sequence[str], rows: Sequence[tuple]) -> np.ndarray:
    return np.array(rows, [(name, object) for name in fields]).reshape(1, -1) if rows else np.zeros((0, 0))


def _write_praat_sound(content: Export, path: Path) -> None:
    """Praat's own format, because in a WAV file it would place every sample half a frame late."""
    values = content.scene.estimate.smoothed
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
