"""A model's scores on real speech that it was never trained on.

python benchmarks/real_speech.py DATA [MODEL] [--development]

DATA holds xrmb-clips, xrmb-native, hprc and stem-e2va. --development keeps to JW18 and STEM-E2VA's train folder.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import inversion
from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.phones import is_pause
from inversion.corpora.labels.textgrids import read_textgrid
from inversion.corpora.tables import read_tracks
from inversion.scoring.contrasts import ContrastTally


def contrasts(model, data, speakers="*", decibels=None):
    tally, random = ContrastTally(), np.random.default_rng(0)
    for path in sorted(data.glob(f"xrmb-clips/{speakers}/*.wav")):
        audio = read_audio(path)
        if decibels is not None:
            audio = audio + random.normal(0, audio.std() * 10 ** (-decibels / 20), len(audio))
        phones = read_textgrid(path.with_suffix(".TextGrid"))["phone"]
        tally.add(path.parent.name, phones, model.invert(audio, SAMPLE_RATE).tracks)
    return tally.scores()


def correlation(estimate, truth):
    valid = ~np.isnan(truth)
    return np.corrcoef(estimate[valid], truth[valid])[0, 1]


def lip_aperture(model, data, part="*"):
    """Mean per-utterance correlation with the distance between the lip coils, per speaker."""
    found = {}
    for path in sorted(data.glob(f"stem-e2va/{part}/*/*.wav")):
        estimate = model.invert(path)
        coils = read_tracks(path.with_suffix(".csv")).at(estimate.times, ["UL_x", "UL_y", "LL_x", "LL_y"])
        measured = np.linalg.norm(coils[:, :2] - coils[:, 2:], axis=1)
        found.setdefault(path.parent.name, []).append(correlation(estimate["LA"], measured))
    return {speaker: np.mean(values) for speaker, values in found.items()}


def single_records(model, data):
    """JW11 from 0.75 to 4.2 s, and HPRC's F01 from the first word to the last, against our own geometry."""
    found = {}
    for format, source, names in (("xrmb", "xrmb-native", "LA TTCD"), ("mview", "hprc", "LA TTCD TBCD")):
        with tempfile.TemporaryDirectory() as folder:
            inversion.import_corpus(format, data / source, Path(folder, "corpus.h5"))
            with inversion.Corpus(Path(folder, "corpus.h5")) as corpus:
                utterance = corpus[0]
        words = [word for word in utterance.labels["word"] if not is_pause(word.text)]
        start, end = (0.75, 4.2) if format == "xrmb" else (words[0].start, words[-1].end)
        estimate = model.invert(utterance.audio, SAMPLE_RATE)
        inside = (estimate.times >= start) & (estimate.times <= end)
        for name in names.split():
            truth = utterance.tracks.at(estimate.times[inside], [name])[:, 0]
            found[f"{utterance.speaker} {name}"] = correlation(estimate[name][inside], truth)
    return found | {"mean": np.mean(list(found.values()))}


def show(title, scores):
    print(f"{title}:", ", ".join(f"{name} {value:.3f}" for name, value in scores.items()), flush=True)


def report(model, data, development):
    show("Contrasts", contrasts(model, data, "JW18" if development else "*"))
    show("PPMC with measured LA", lip_aperture(model, data, "train" if development else "*"))
    if not development:
        show("PPMC with measurements", single_records(model, data))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="default")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--noise", action="store_true", help="also at 20, 10 and 0 dB of white noise")
    arguments = parser.parse_args()
    model = inversion.load(arguments.model)
    report(model, arguments.data, arguments.development)
    for decibels in (20, 10, 0) if arguments.noise else ():
        show(f"Contrasts at {decibels} dB", contrasts(model, arguments.data, decibels=decibels))
