"""Scenes and charts from files on disk."""

import json
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from matplotlib.figure import Figure

from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, read_text
from inversion.corpora.companions import Companions
from inversion.corpora.labels.files import LABEL_SUFFIXES, tiers_as_written
from inversion.corpora.labels.spans import check_span
from inversion.corpora.labels.tiers import standard_tiers
from inversion.corpora.measured import read_masked_tracks
from inversion.corpora.store import Corpus
from inversion.inference.model import Model
from inversion.reporting.charts import learning_figure, scores_figure
from inversion.reporting.descriptions import is_corpus
from inversion.reporting.results import METRICS_FILE
from inversion.reporting.scene import Scene
from inversion.reporting.selection import select_channels
from inversion.reporting.style import WIDTH
from inversion.training.records import HISTORY_FILE, read_record


def load_scene(
    source: PathLike,
    models: Sequence[PathLike] = (),
    utterance: str = "",
    labels: PathLike | None = None,
    truth: PathLike | None = None,
) -> Scene:
    """An audio file, with its labels and the shipped model unless others are named; or a corpus's utterance.

    Values of `truth` that were masked are among the estimates' warnings.
    """
    if is_corpus(source):
        if labels or truth:
            raise InversionError(f"{source}: a corpus has its own labels and truth; leave out --labels and --truth")
        with Corpus(source) as corpus:
            said = corpus[_find_utterance(corpus, utterance)]
        estimates = {}
        for name in models:
            model = Model.load(name)
            speaker = said.speaker if said.speaker in model.scaling.offsets else ""
            estimates[str(name)] = model.invert(said.audio, SAMPLE_RATE, speaker=speaker)
        return Scene.of(said, estimates)
    if utterance:
        raise InversionError(f"{source}: not a corpus file")
    if Path(source).is_dir():
        raise InversionError(f"{source}: a folder, not a recording")
    label_file = Companions(labels, LABEL_SUFFIXES, 1).find(Path(source))
    tracks, masked = read_masked_tracks(truth) if truth else (None, ())
    estimates = {str(name): Model.load(name).invert(source) for name in models or ["default"]}
    estimates = {name: replace(one, warnings=one.warnings + masked) for name, one in estimates.items()}
    scene = Scene(Path(source).name, Path(source), estimates, truth=tracks)
    if label_file:
        tiers = tiers_as_written(label_file, scene.duration)
        check_span(tiers, scene.duration, label_file, scene.estimate.speech)
        scene = replace(scene, source=scene.audio, labels=standard_tiers(tiers))  # the audio is not decoded again
    _, shown = select_channels(scene)
    if tracks and not any(channel.name in tracks.names for channel in shown):
        raise InversionError(f"{truth}: its channels ({', '.join(tracks.names)}) include none of the model's")
    return scene


def _find_utterance(corpus: Corpus, wanted: str) -> int:
    """By its name, or else the first with that name under any speaker, or with that text."""
    if not wanted:
        return 0
    names = [entry.name for entry in corpus.entries]
    short_names = [name.rpartition("/")[2] for name in names]
    texts = [entry.text for entry in corpus.entries]
    for keys in (names, short_names, texts):
        if wanted in keys:
            return keys.index(wanted)
    like = ", ".join(get_close_matches(wanted, names, cutoff=0))
    raise InversionError(f"{corpus.path}: has no utterance {wanted!r}; the nearest names are {like}")


def chart(sources: Sequence[PathLike], width: float = WIDTH) -> Figure:
    """Learning curves for runs' folders; scores for a metrics.json or its folder."""
    paths = [Path(source) for source in sources]
    folders = [path.parent if path.name == HISTORY_FILE else path for path in paths]
    histories = {str(folder): read_record(folder, HISTORY_FILE) for folder in folders}
    scores = paths[0] / METRICS_FILE if paths[0].is_dir() else paths[0]
    try:
        if all(histories.values()):
            return learning_figure(histories, width)
        if len(paths) == 1 and scores.is_file():
            return scores_figure(json.loads(read_text(scores)), width)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InversionError(f"{', '.join(map(str, paths))}: not a run's history or an evaluation's scores") from None
    lacking = next(name for name, history in histories.items() if not history)
    raise InversionError(f"{lacking}: neither a run with a {HISTORY_FILE} nor, on its own, an evaluation")
