"""Estimates against measured movement, with nothing fitted but for the intervals' check.

python benchmarks/movement.py FOLDER MODEL...

Most of these speakers have no palate trace, so each tract variable is set against a stand-in that needs none. A
stand-in is not the variable, and a correlation of 1 is out of reach.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy import ndimage

import inversion
from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.estimate import INTERVAL_DEVIATIONS
from inversion.core.parallel import ordered_map
from inversion.core.tracks import Tracks
from inversion.corpora.tables import read_tracks

ORAL = ("LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL")


def common_name(name):
    return name.replace("TM_", "TB_").replace("TR_", "TD_")


def measured_channels(path):
    """The table's times, and its coordinates and stand-ins by name."""
    tracks = read_tracks(path)
    found = {common_name(name): tracks[name] for name in tracks.names}
    rise = [found[name] - np.nanmean(found[name]) for name in ("TB_y", "TD_y")]
    found["LA"] = np.hypot(found["UL_x"] - found["LL_x"], found["UL_y"] - found["LL_y"])
    found["LP"] = found["UL_x"] + found["LL_x"]
    found["TTCD"], found["TTCL"] = -found["TT_y"], -found["TT_x"]
    found["TBCD"], found["TBCL"] = -np.maximum(*rise), -found["TB_x"] - found["TD_x"]
    return tracks.times, found


def spoken(audio, times):
    """From the first to the last moment within 20 dB of the loudest."""
    power = ndimage.uniform_filter1d(audio.astype(float) ** 2, SAMPLE_RATE // 20, mode="constant")
    first, *_, last = np.flatnonzero(power > power.max() / 100) / SAMPLE_RATE
    return (times > first) & (times < last)


def paired(model, recordings):
    """Per speaker and channel: each utterance's (measured, estimated, deviation), over its speech."""
    model, pairs = model.with_all_channels(), defaultdict(lambda: defaultdict(list))

    def analysed(path):
        audio = read_audio(path)
        return (path, audio), model.analyse(audio, SAMPLE_RATE), ""

    for (path, audio), estimate in model.invert_each(ordered_map(analysed, recordings)):
        times, measured = measured_channels(path.with_suffix(".csv"))
        deviations = Tracks(estimate.channels, estimate.deviation, estimate.tracks.rate)
        inside = spoken(audio, times)
        for own_name in (name for name in estimate.names if common_name(name) in measured):
            name = common_name(own_name)
            keep = inside & np.isfinite(measured[name])
            ours = [
                np.interp(times[keep], estimate.times, tracks[own_name]) for tracks in (estimate.tracks, deviations)
            ]
            pairs[path.parent.name][name].append((measured[name][keep], *ours))
    return pairs


def correlations(pairs):
    """Per speaker: each channel's mean correlation per utterance, and the means of the variables and the sensors."""
    table = {}
    for speaker, channels in pairs.items():
        row = {name: np.mean([np.corrcoef(one[:2])[0, 1] for one in parts]) for name, parts in channels.items()}
        groups = {"six": [row[name] for name in ORAL if name in row], "sensors": [row[n] for n in row if "_" in n]}
        table[speaker] = {name: np.mean(values) for name, values in groups.items() if values} | row
    return table


def coverage(pairs):
    """Per speaker and channel: the share inside the 90% interval, after a least-squares gain and offset."""
    table = {}
    for speaker, channels in pairs.items():
        table[speaker] = {}
        for name, parts in channels.items():
            measured, estimated, deviation = np.concatenate(parts, axis=1)
            gain, offset = np.polyfit(estimated, measured, 1)
            error = np.abs(gain * estimated + offset - measured)
            table[speaker][name] = np.mean(error <= INTERVAL_DEVIATIONS * abs(gain) * deviation)
    return table


def with_mean(table):
    names = dict.fromkeys(name for row in table.values() for name in row)
    return table | {"mean": {name: np.mean([row[name] for row in table.values() if name in row]) for name in names}}


def show(title, scores):
    print(f"{title}:", ", ".join(f"{name} {value:.3f}" for name, value in scores.items()), flush=True)


if __name__ == "__main__":
    folder, *models = sys.argv[1:]
    for name in models:
        table = correlations(paired(inversion.load(name), sorted(Path(folder).rglob("*.wav"))))
        for speaker, row in with_mean(table).items():
            show(f"{name}, {speaker}", row)
