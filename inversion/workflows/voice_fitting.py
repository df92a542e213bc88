"""Fitting the synthesiser to corpora of real, labelled speech."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from inversion.core.channels import SENSOR_CHANNELS
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, atomic, refuse_existing
from inversion.core.progress import Progress, silent
from inversion.corpora.store import Corpus
from inversion.features.pitch import track_pitch
from inversion.synthesis.fitted_file import KINDS, SpeechFit, fit_bytes
from inversion.training.voice.acoustics import fit_acoustics, physics_of
from inversion.training.voice.delivery import SaidPhone, fit_cue_weights, said_phones
from inversion.training.voice.recordings import Heard, end_to_end, hear

_MOST_FRAMES = 600 * FRAME_RATE  # of one speaker; more adds memory and nothing else
_LEAST_VOICED_FRAMES = FRAME_RATE // 4
_LONGEST_WOMANS_TRACT = 0.93  # of the tube's own length


def fit_synthesiser(
    adults: Sequence[PathLike],
    out: PathLike,
    steps: int,
    children: Sequence[PathLike] = (),
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress = silent,
) -> SpeechFit:
    """Fit the voice and the prosody to corpora from `label --transcripts` or `import labelled`, and write `out`."""
    refuse_existing(Path(out), overwrite)
    grown, tokens = _listen(adults, progress)
    young, _ = _listen(children, progress)
    unknowns = fit_acoustics(grown, young, steps, seed, progress)
    is_woman = np.exp(unknowns.traits.lengths[: len(grown), :2].mean(axis=1)) < _LONGEST_WOMANS_TRACT
    kinds = [KINDS.index("woman" if woman else "man") for woman in is_woman] + [KINDS.index("child")] * len(young)
    fit = SpeechFit(physics_of(unknowns.shared), unknowns.traits, np.array(kinds), fit_cue_weights(tokens))
    with atomic(Path(out)) as scratch:
        scratch.write_bytes(fit_bytes(fit))
    return fit


def _listen(paths: Sequence[PathLike], progress: Progress) -> tuple[list[Heard], list[SaidPhone]]:
    """Each speaker's frames, and everyone's phones."""
    speakers: list[Heard] = []
    tokens: list[SaidPhone] = []
    for path in paths:
        heard: dict[str, list[Heard]] = defaultdict(list)
        with Corpus(path) as corpus:
            for done, entry in enumerate(corpus.entries, 1):
                progress("Analysing", done, len(corpus))
                if sum(len(part.pitch) for part in heard[entry.speaker]) > _MOST_FRAMES:
                    continue
                utterance = corpus.read(entry)
                has_sensors = set(SENSOR_CHANNELS) <= set(utterance.tracks.channels)
                if not (entry.origin == "model-derived" and has_sensors and {"word", "phone"} <= set(utterance.labels)):
                    raise InversionError(
                        f"{path}: {entry.name}: the fit needs recordings with word and phone labels and the "
                        "articulator model's targets; `inversion label --transcripts` or `import labelled` makes them"
                    )
                pitch = track_pitch(utterance.audio)
                if np.count_nonzero(pitch.f0_hz) >= _LEAST_VOICED_FRAMES:
                    heard[entry.speaker].append(hear(utterance, pitch))
                    tokens += said_phones(utterance.labels, pitch)
        if not any(heard.values()):
            raise InversionError(f"{path}: no voiced speech was found in it")
        speakers += [end_to_end(parts) for parts in heard.values() if parts]
    return speakers, tokens
