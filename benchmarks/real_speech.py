"""A model's scores on real speech that it was never trained on.

python benchmarks/real_speech.py DATA [MODEL...] [--development] [--noise FOLDER] [--rooms FOLDER] [--learners FOLDER]

DATA holds sensors, stem-e2va and xrmb-clips. --development keeps to STEM-E2VA's train folder and JW18. --noise adds
white noise, and babble made of that folder's speech; --rooms takes impulse responses; --learners is speechocean762.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import movement
import numpy as np
from movement import show
from scipy import signal

import inversion
from inversion.audio.decoding import Sound, read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.parallel import ordered_map
from inversion.core.phones import to_arpabet
from inversion.corpora.labels.files import read_labels
from inversion.scoring.contrasts import ContrastTally
from inversion.workflows.labelling import label_recordings

NASALS = {"M", "N", "NG"}
CLOSURES = {  # the phones that close each variable (or open the velum), and those that do not
    "LA": ("P B M", "T D N K G NG S Z L"),
    "TTCD": ("T D N", "P B M K G F V"),
    "TBCD": ("K G NG", "P B M T D N F V"),
    "VEL": ("M N NG", "IY IH EY EH AE AA AO OW UH UW AH ER AY AW OY"),
}


def inverted(model, clips, change=lambda audio, random: audio):
    """(speaker, phones, estimate) for each (speaker, phones, audio)."""
    model = model.with_all_channels()

    def analysed(number):
        speaker, phones, audio = clips[number]
        return (speaker, phones), model.analyse(change(audio, np.random.default_rng(number)), SAMPLE_RATE), ""

    return [(*tag, estimate) for tag, estimate in model.invert_each(ordered_map(analysed, range(len(clips))))]


def contrasts(results):
    tally = ContrastTally()
    for speaker, phones, estimate in results:
        tally.add(speaker, phones, estimate.tracks)
    return tally.scores()


def closures(results):
    """Found: closed at some frame within 10 ms of its phone. False: closed at the midpoint of another."""
    hits = defaultdict(list)
    for _, tier, estimate in results:
        phones = [phone._replace(text=phone.text.rstrip("012")) for phone in to_arpabet(tier) if phone.text]
        for name, (closing, others) in CLOSURES.items():
            closed = estimate[name] > 0 if name == "VEL" else estimate[name] <= 0
            for index, phone in enumerate(phones):
                nasalised = name == "VEL" and NASALS & {near.text for near in phones[max(index - 2, 0) : index + 3]}
                if phone.text in closing.split():
                    during = (estimate.times >= phone.start - 0.01) & (estimate.times <= phone.end + 0.01)
                    hits[f"{name} found"].append(closed[during].any())
                elif phone.text in others.split() and not nasalised:
                    hits[f"{name} false"].append(closed[np.abs(estimate.times - phone.midpoint).argmin()])
    return {name: np.mean(hits[name]) for name in sorted(hits)}


def lip_movement(results, clean):
    """LA's range (5th to 95th percentile) and mean speed in the labelled phones, as shares of the clean audio's."""

    def range_and_speed(results):
        found = []
        for _, tier, estimate in results:
            phones = [phone for phone in to_arpabet(tier) if phone.text]
            lips = estimate["LA"][(estimate.times >= phones[0].start) & (estimate.times <= phones[-1].end)]
            found.append([np.ptp(np.percentile(lips, [5, 95])), np.abs(np.diff(lips)).mean()])
        return np.mean(found, axis=0)

    return dict(zip(("LA range", "LA speed"), range_and_speed(results) / range_and_speed(clean)))


def in_noise(make_noise, decibels):
    def change(audio, random):
        noise = make_noise(len(audio), random)
        return audio + noise * (audio.std() / noise.std() * 10 ** (-decibels / 20))

    return change


def babble_of(folder, talkers=8):
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".wav", ".flac"))
    voices = [read_audio(path) for path in paths[:: max(1, len(paths) // 80)]]

    def make(length, random):
        chosen = [voices[number] for number in random.choice(len(voices), talkers, replace=False)]
        return sum(np.resize(np.roll(voice, random.integers(len(voice))), length) / voice.std() for voice in chosen)

    return make


def in_room(path):
    response = Sound(path, channel=1).samples()
    direct = int(np.abs(response).argmax())
    return lambda audio, _: signal.fftconvolve(audio, response)[direct:][: len(audio)]


def learners(folder):
    """speechocean762's test part, by age, with phones that PocketSphinx aligned."""
    ages = dict(line.split() for line in (folder / "test/spk2age").read_text().splitlines())
    groups = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        label_recordings([folder / "test"], Path(scratch, "test.h5"), None)
        with inversion.Corpus(Path(scratch, "test.h5")) as corpus:
            for said in corpus:
                age = int(ages[said.speaker])
                group = "children up to 10" if age <= 10 else "children of 11 to 17" if age < 18 else "adults"
                groups[group].append((said.speaker, said.labels["phone"], said.audio))
    return dict(sorted(groups.items()))


def report(model, arguments):
    data, development = arguments.data, arguments.development
    patterns = ["stem-e2va/train/*/*.wav"] if development else ["sensors/*/*.wav", "stem-e2va/*/*/*.wav"]
    pairs = movement.paired(model, [path for pattern in patterns for path in sorted(data.glob(pattern))])
    for speaker, row in movement.with_mean(movement.correlations(pairs)).items():
        show(f"Movement, {speaker}", row)
    covered = movement.with_mean(movement.coverage(pairs))
    show("Coverage", covered["mean"])
    show("Coverage of the six", {name: np.mean([row[tv] for tv in movement.ORAL]) for name, row in covered.items()})

    paths = sorted(data.glob(f"xrmb-clips/{'JW18' if development else '*'}/*.wav"))
    clips = [
        (path.parent.name, read_labels(path.with_suffix(".TextGrid"))["phone"], read_audio(path)) for path in paths
    ]
    clean = inverted(model, clips)
    show("Contrasts", contrasts(clean))
    show("Closures", closures(clean))
    conditions = {}
    if arguments.noise:
        noises = {"white noise": lambda length, random: random.standard_normal(length)}
        noises["babble"] = babble_of(arguments.noise)
        levels = (10,) if development else (20, 10, 0)
        conditions |= {f"{level} dB of {name}": in_noise(noises[name], level) for name in noises for level in levels}
    if arguments.rooms:
        conditions |= {path.stem: in_room(path) for path in sorted(arguments.rooms.glob("*.wav"))}
    for name, change in conditions.items():
        results = inverted(model, clips, change)
        show(name, contrasts(results) | lip_movement(results, clean))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=["default"])
    parser.add_argument("--development", action="store_true")
    for option in ("--noise", "--rooms", "--learners"):
        parser.add_argument(option, type=Path)
    arguments = parser.parse_args()
    groups = learners(arguments.learners) if arguments.learners else {}
    for name in arguments.models:
        print(f"\n{name}")
        model = inversion.load(name)
        report(model, arguments)
        for group, clips in groups.items():
            results = inverted(model, clips)
            show(f"Learners of English, {group} ({len(clips)} sentences)", contrasts(results) | closures(results))
