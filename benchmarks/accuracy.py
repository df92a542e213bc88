"""The tables of docs/results.md: networks and features, pretraining, and fusion.

python benchmarks/accuracy.py STEM_E2VA_FOLDER OUT

Finished runs in OUT are kept, and several copies of this script can share the work.
"""

import argparse
import json
from contextlib import suppress
from pathlib import Path

import filelock
import numpy as np

import inversion
from inversion.audio.augmentation import add_noise
from inversion.core.files import write_json
from inversion.core.tracks import Tracks
from inversion.corpora.store import write_corpus

SPEAKERS, SEEDS = ("CXY", "DPM"), (0, 1, 2)
NETWORKS = {name: {"network": name, "optimizer": "plain-scg"} for name in ("ff", "ar", "linear", "codebook")}
NETWORKS |= {name: {"network": name} for name in ("tdnn", "bigru")}
SYNTHETIC = NETWORKS | {"ff, Adam": {"optimizer": "adam"}}
ONE = {"network": "tdnn", "ensemble": 1}
STARTS = {"one tdnn": ONE, "from the shipped model": {"parent": "default"}}
REAL = NETWORKS | {"bigru, wav2vec2": {"network": "bigru", "features": "wav2vec2"}, "one tdnn": ONE}
REAL |= {f"one tdnn, {name}": ONE | {"features": name} for name in ("mfcc", "learned")}


def make_corpora(source, out):
    if not (out / "words.h5").exists():
        inversion.synthesize_corpus(out / "words.h5", tada=True)
    for speaker in SPEAKERS:
        for part, name in (("train", speaker), ("test", f"{speaker}-test")):
            if not (out / f"{name}.h5").exists():
                inversion.import_corpus("folder", source / part / speaker, out / f"{name}.h5")
        for minutes in (1, 2):
            with inversion.Corpus(out / f"{speaker}.h5") as corpus:
                order = np.random.default_rng(0).permutation(len(corpus))
                kept = order[np.cumsum([corpus.entries[i].duration for i in order]) <= 60 * minutes]
                write_corpus(out / f"{speaker}-{minutes}min.h5", (corpus[i] for i in kept), overwrite=True)


def jobs():
    smaller = [f"{speaker}-{minutes}min" for speaker in SPEAKERS for minutes in (1, 2)]
    plans = [(["words"], SYNTHETIC), (SPEAKERS, REAL), ([*smaller, *SPEAKERS], STARTS)]
    found = {
        (corpus, name, seed): given
        for corpora, systems in plans
        for seed in SEEDS
        for name, given in systems.items()
        for corpus in corpora
    }
    return [(*job, given) for job, given in found.items()]


def work(out):
    for corpus, name, seed, given in jobs():
        run = out / f"{corpus} {name} {seed}"
        with suppress(filelock.Timeout), filelock.FileLock(f"{run}.lock", timeout=0):
            if not (run / "metrics.json").exists():
                inversion.train(out / f"{corpus}.h5", run, seed=seed, resume=True, **given)
                test = None if corpus == "words" else out / f"{corpus[:3]}-test.h5"
                write_json(run / "metrics.json", inversion.evaluate(run, test).metrics())


def tables(out):
    found = {}
    for corpus, name, seed, _ in jobs():
        if (path := out / f"{corpus} {name} {seed}/metrics.json").exists():
            found.setdefault((corpus, name), []).append(json.loads(path.read_text()))
    print("| Corpus | System | Seeds | PPMC | Per utterance | RMSE | Raw PPMC | Raw RMSE | Worst PPMC | Coverage |")
    for (corpus, name), runs in sorted(found.items()):
        means = [[run["mean"]["smoothed"][key] for run in runs] for key in ("ppmc", "ppmc_per_utterance", "rmse")]
        means += [[run["mean"]["raw"][key] for run in runs] for key in ("ppmc", "rmse")]
        means += [[min(score["ppmc"] for score in run["smoothed"].values()) for run in runs]]
        means += [[np.mean(list(run["coverage"].values())) for run in runs]]
        print(f"| {corpus} | {name} | {len(runs)} |", *(f"{np.mean(v):.3f} ± {np.ptp(v) / 2:.3f} |" for v in means))


def fusion(out, speaker="DPM", name="LL_y", deviation=2.0):
    """As if the lower lip's height came from video: the measured coil at 30 frames a second, plus noise."""
    model, random = inversion.load(out / f"{speaker} tdnn 0"), np.random.default_rng(0)
    channel = model.channels[model.names.index(name)]
    for decibels in (60, 20, 10, 0):
        errors = []
        for utterance in inversion.Corpus(out / f"{speaker}-test.h5"):
            audio = add_noise(utterance.audio, random, decibels)
            seen = utterance.tracks.at(np.arange(0, utterance.tracks.times[-1], 1 / 30), [name])
            video = Tracks((channel,), seen + random.normal(0, deviation, seen.shape), 30)
            alone, fused = (model.invert(audio, 16000, measured=m, measured_deviation=deviation) for m in (None, video))
            truth, times = utterance.tracks.at(alone.times, [name])[:, 0], alone.times
            errors.append(np.array([alone[name], video.at(times)[:, 0], fused[name]]) - truth)
        rmse = np.sqrt(np.nanmean(np.concatenate(errors, axis=1) ** 2, axis=1))
        print(f"| {decibels} dB | sound, video, fused RMSE |", *(f"{value:.2f} |" for value in rmse))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    with filelock.FileLock(arguments.out / "corpora.lock"):
        make_corpora(arguments.source, arguments.out)
    work(arguments.out)
    tables(arguments.out)
    fusion(arguments.out)
