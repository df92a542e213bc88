"""Folders of results with known values, and a server for them."""

import base64
import json
import re
import threading
import zlib
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np
import soundfile
from praatio import textgrid
from reporting_samples import sample_scene

from inversion.reporting.exports import Export, export_writers
from inversion.reporting.outputs import write_together
from inversion.reporting.sidecars import Sidecar, with_sidecar
from inversion.workflows.viewed_folder import ViewedFolder
from inversion.workflows.viewing import ViewerServer


def tone(seconds, hertz=2000, amplitude=0.1):
    return (amplitude * np.sin(2 * np.pi * hertz * np.arange(round(16000 * seconds)) / 16000)).astype(np.float32)


def write_result(root, name, scene=None, formats=("csv",), **described):
    """ROOT/audio/NAME.wav and its labels, and its result in ROOT/results, described as 0.2.0 did it."""
    scene = scene or sample_scene()
    audio, stem = root / "audio" / f"{name}.wav", root / "results" / name
    audio.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(audio, scene.audio, 16000)
    if scene.labels:
        write_labels(audio.with_suffix(".TextGrid"), scene.labels, scene.duration)
    description = {
        "format": "inversion estimate",
        "format_version": 1,
        "audio": str(audio),
        "model": {"name": "model"},
        "frames": len(scene.estimate.speech),
        "channels": [asdict(channel) for channel in scene.estimate.channels],
        "warnings": [],
        **described,
    }
    writers = export_writers(Export(scene, stem, description), formats)
    write_together(with_sidecar(writers, stem, description, Sidecar(stem)), overwrite=True)
    return root / "results"


def write_labels(path, labels, seconds):
    grid = textgrid.Textgrid()
    for name, intervals in labels.items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, seconds))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True)


def redescribe(sidecar, **changes):
    sidecar.write_text(json.dumps(json.loads(sidecar.read_text()) | changes))


def long_scene(seconds):
    """A tone, in which LA is a tenth of the time, and a word starts at each whole second."""
    scene = sample_scene(seconds=seconds)
    scene.estimate.smoothed[:, 0] = scene.estimate.times / 10
    words = [(second, second + 0.5, f"Word{second},") for second in range(int(seconds))]
    return replace(scene, source=tone(seconds), labels={"words": words})


@contextmanager
def serving(folder, **options):
    with ViewerServer(ViewedFolder(folder, **options)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def carried(page):
    """The resources in an offline page, by their paths."""
    found = re.findall(r'id="data/([^"]+)">([^<]*)<', page)
    return {path: zlib.decompress(base64.b64decode(packed)) for path, packed in found}
