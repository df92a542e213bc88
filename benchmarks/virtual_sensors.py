"""The articulator model's sensors beside real ones: spread, covariance, speed, and the means of vowels and phones.

python benchmarks/virtual_sensors.py DATA

DATA holds xrmb-clips/JW18 (phone times), xrmb-pellets, stem-e2va/train and phone-means.csv. All of them helped to set
the model's constants, so these are checks of the fit, not scores on unseen speakers.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from inversion.core.channels import SENSOR_NAMES
from inversion.corpora.labels.textgrids import read_textgrid
from inversion.synthesis.anchoring import anchored_tracks, spoken_phones

PELLETS = ("UL", "LL", "T1", "T2", "T3", "T4", "MNI", "MNM")  # the column order of JW11's frames
NEAREST_PELLET = {"UL": "UL", "LL": "LL", "JAW": "MNI", "TT": "T1", "TB": "T2", "TD": "T4"}
NEAREST_COIL = {"TB": "TM", "TD": "TR"}


def pellet_column(name):
    sensor, axis = name.split("_")
    return f"{NEAREST_PELLET[sensor]}_{axis}"


def read_table(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


def model_speech(folder):
    """Each clip's sensors while it is spoken, and every channel at the midpoints of each phone."""
    clips, midpoints = [], defaultdict(list)
    for path in sorted(folder.glob("*.TextGrid")):
        tier = read_textgrid(path)["phone"]
        tracks, phones = anchored_tracks(tier, tier[-1].end), spoken_phones(tier)
        clips.append(tracks.at(np.arange(phones[0].start, phones[-1].end, 0.01), SENSOR_NAMES))
        for phone, row in zip(phones, tracks.at(np.array([(start + end) / 2 for start, end, _ in phones]))):
            midpoints[phone.text.rstrip("012").replace("AX", "AH")].append(row)
    return clips, {phone: dict(zip(tracks.names, np.mean(rows, axis=0))) for phone, rows in midpoints.items()}


def pellet_frames(path):
    frames = next(value for name, value in loadmat(path).items() if not name.startswith("_"))
    columns = [f"{pellet}_{axis}" for pellet in PELLETS for axis in "xy"]
    return frames[:, [columns.index(pellet_column(name)) for name in SENSOR_NAMES]]


def typical_hertz(clips):
    """Of the sine wave with the same ratio of speed to spread, for clips at 100 frames a second."""
    speed = np.nanmean([np.nanstd(100 * np.diff(clip, axis=0), axis=0) for clip in clips], axis=0)
    spread = np.nanmean([np.nanstd(clip, axis=0) for clip in clips], axis=0)
    return speed / spread / (2 * np.pi)


def coil_hertz(folder):
    names = [name for name in SENSOR_NAMES if not name.startswith("JAW")]
    columns = [NEAREST_COIL.get(name[:2], name[:2]) + name[2:] for name in names]
    clips = []
    for table in map(read_table, sorted(folder.glob("*/*.csv"))):
        times = np.arange(0, table["time_s"][-1], 0.01)
        clips.append(np.column_stack([np.interp(times, table["time_s"], table[column]) for column in columns]))
    return dict(zip(names, typical_hertz(clips)))


def correlation(one, other):
    return np.corrcoef(one, other)[0, 1]


def main(data):
    clips, means = model_speech(data / "xrmb-clips/JW18")
    ours, real = np.concatenate(clips), pellet_frames(data / "xrmb-pellets/JW11_frames.mat")
    vowels, real_hertz = read_table(data / "xrmb-pellets/JW13_vowels.csv"), coil_hertz(data / "stem-e2va/train")
    vowel_names = sorted(set(vowels["vowel"]))
    print("| Sensor | SD, mm | JW11's | Hz | STEM-E2VA's | Vowel means against JW13's, r |\n|---|---|---|---|---|---|")
    for name, spread, real_spread, hertz in zip(SENSOR_NAMES, ours.std(0), real.std(0), typical_hertz(clips)):
        measured = [np.nanmedian(vowels[pellet_column(name)][vowels["vowel"] == vowel]) for vowel in vowel_names]
        agreement = correlation([means[vowel][name] for vowel in vowel_names], measured)
        coil = f"{real_hertz[name]:.1f}" if name in real_hertz else ""
        print(f"| {name} | {spread:.1f} | {real_spread:.1f} | {hertz:.1f} | {coil} | {agreement:.2f} |")

    pairs = np.triu_indices(len(SENSOR_NAMES), 1)
    our_pairs, real_pairs = np.corrcoef(ours.T)[pairs], np.corrcoef(real.T)[pairs]
    difference = np.abs(our_pairs - real_pairs)
    worst = " and ".join(SENSOR_NAMES[side[difference.argmax()]] for side in pairs)
    print(f"\nCorrelations between sensors, against JW11's: r = {correlation(our_pairs, real_pairs):.2f}")
    print(f"They differ by {difference.mean():.2f} on average, and by {difference.max():.2f} for {worst}")

    table = read_table(data / "phone-means.csv")
    table = table[np.isin(table["phone"], list(means))]
    for name in table.dtype.names[2:]:
        agreement = correlation([means[phone][name] for phone in table["phone"]], table[name])
        print(f"{name} phone means, against the Maryland network's: r = {agreement:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
