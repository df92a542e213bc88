"""What a corpus or a model holds, as tables."""

import math
from collections import Counter, defaultdict
from pathlib import Path

import h5py
import numpy as np

from inversion.core.errors import InversionError
from inversion.core.files import PathLike
from inversion.core.utterance import ORIGIN_DESCRIPTIONS
from inversion.corpora.splits import text_of
from inversion.corpora.store import Corpus, Entry
from inversion.reporting.tables import UNDEFINED, Table

_SAMPLE = 200  # utterances read for the channels' ranges


def is_corpus(path: PathLike) -> bool:
    """Whether a path is an HDF5 file, or is named like one."""
    path = Path(path)
    return path.suffix.lower() in (".h5", ".hdf5") or (path.is_file() and h5py.is_hdf5(path))


def info_tables(source: PathLike, utterances: bool = False) -> list[Table]:
    """A corpus file, a run's folder, a model file or a shipped model. `utterances` lists all those of a corpus."""
    if is_corpus(source):
        return _describe_corpus(source, utterances)
    if utterances:
        raise InversionError(f"{source}: --utterances needs a corpus file")
    return _describe_model(source)


def _describe_corpus(path: PathLike, utterances: bool) -> list[Table]:
    with Corpus(path) as corpus:
        entries, channels = corpus.entries, corpus.channels
        sample = entries[:: math.ceil(len(entries) / _SAMPLE)]
        parts, tiers = [], []
        for utterance in map(corpus.read, sample):
            parts.append(utterance.tracks.values)
            tiers += list(utterance.labels)
    speakers: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        speakers[entry.speaker].append(entry)
    splits = Counter(entry.split for entry in entries if entry.split)
    facts = {
        "targets": ", ".join(sorted({ORIGIN_DESCRIPTIONS[entry.origin] for entry in entries})),
        "utterances": len(entries),
        "minutes": _minutes(entries),
        "speakers": len(speakers),
        "texts": len(set(map(text_of, entries))),
        "standard split": ", ".join(f"{count} {name}" for name, count in splits.items()) or "none",
        "label tiers": ", ".join(dict.fromkeys(tiers)) or "none",
    }
    ranges = []
    for channel, values in zip(channels, np.concatenate(parts).T):
        valid = values[~np.isnan(values)]
        spread = [f"{value:.2f}" for value in np.quantile(valid, [0.01, 0.5, 0.99])] if len(valid) else [UNDEFINED] * 3
        ranges.append([channel.label, channel.convention, f"{len(valid) / max(len(values), 1):.1%}", *spread])
    title = "Channels" + (f", in a sample of {len(sample)} utterances" if len(sample) < len(entries) else "")
    counts = [[name, str(len(own)), _minutes(own)] for name, own in speakers.items()]
    tables = [
        _facts(f"Corpus {path}", facts),
        Table(title, ["channel", "convention", "valid", "1st percentile", "median", "99th percentile"], ranges),
        Table("Speakers", ["speaker", "utterances", "minutes"], counts),
    ]
    if utterances:
        rows = [[entry.name, f"{entry.duration:.2f}", entry.split, entry.text] for entry in entries]
        tables.append(Table("Utterances", ["name", "seconds", "split", "text"], rows))
    return tables


def _describe_model(source: PathLike) -> list[Table]:
    # Here, so that describing a corpus does not wait for JAX.
    from inversion.inference.model import Model
    from inversion.inference.model_file import locate_model
    from inversion.training.records import read_record

    model, path = Model.load(source), locate_model(source)
    provenance, record = model.provenance, read_record(path) or {}
    facts = {
        "network": model.settings.architecture.network,
        "features": model.settings.front_end.features,
        "stored numbers": f"{sum(a.size for member in model.ensemble.members for a in member.arrays().values()):,}",
        "file": f"{path} ({path.stat().st_size / 1e6:.2f} MB)",
        "trained on": ", ".join(ORIGIN_DESCRIPTIONS[origin] for origin in provenance["origins"]),
        "training minutes": provenance["minutes"],
        "training speakers": provenance["speakers"],
        "known to --speaker": ", ".join(model.scaling.offsets) or "none",
        "fine-tuned from": record.get("parent"),
    }
    channels = [
        [channel.label, channel.convention, f"{mean:.2f}", f"{deviation:.2f}", channel.definition]
        for channel, mean, deviation in zip(model.channels, model.scaling.mean, model.scaling.deviation)
    ]
    tables = [
        _facts(f"Model {source}", facts),
        Table(
            "Channels, with their spread in training", ["channel", "convention", "mean", "SD", "definition"], channels
        ),
        _facts("Settings", model.settings.flat()),
    ]
    if record:
        parts = ("train", "validation", "test")
        rows = [[own["path"], own["split_by"], *(str(len(own[part])) for part in parts)] for own in record["corpora"]]
        tables.append(Table("Utterances", ["corpus", "split by", *parts], rows))
    return tables


def _facts(title: str, facts: dict) -> Table:
    return Table(title, ["name", "value"], [[name, str(value)] for name, value in facts.items() if value is not None])


def _minutes(entries: list[Entry]) -> str:
    return f"{sum(entry.duration for entry in entries) / 60:.2f}"
