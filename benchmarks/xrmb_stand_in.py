"""A synthetic corpus in XRMB's native layout, to rehearse import, training and evaluation at real size.

    python benchmarks/xrmb_stand_in.py stand-in --speakers 48 --hours 16

Nothing in it was measured, so no score on it is a result on XRMB.
"""

import argparse
import itertools
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr
from praatio.utilities import constants, textgrid_io

from inversion.cli.display import progress_bars
from inversion.core.clock import SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.files import atomic, refuse_existing
from inversion.core.parallel import ordered_map
from inversion.core.progress import silent
from inversion.corpora.readers.xrmb import MISSING, PELLETS, TEST_SPEAKERS
from inversion.synthesis.frame import BODY_RADIUS_MM, WALL_RADIUS_MM
from inversion.synthesis.sentences import random_sentences
from inversion.synthesis.speakers import make_speaker
from inversion.synthesis.utterances import make_prompts, speak

SPEAKERS = [f"JW{number}" for number in range(11, 64) if number not in (17, 22, 23, 38, 47)]
AUDIO_RATE = 21_739
PELLET_STEP = 6866  # microseconds
RECORD_SECONDS = 10.5  # XRMB's mean
SECONDS_PER_WORD = 0.4
BATCH = 8
BODY_PELLET_ANGLES = {"T2": 60, "T3": 105, "T4": 150}
NO_JAW_PELLETS = ("JW29", "JW44")


def make_stand_in(folder, speakers=3, hours=0.01, seed=0, progress=silent):
    """Write about `hours` of speech to the new `folder`. Three speakers or more include a standard test speaker."""
    if not 1 <= speakers <= len(SPEAKERS) or not hours > 0:
        raise InversionError(f"choose 1 to {len(SPEAKERS)} speakers and more than 0 hours")
    folder = Path(folder)
    refuse_existing(folder, overwrite=False)
    seconds = 3600 * hours / speakers
    words = max(1, round(min(RECORD_SECONDS, seconds / 6) / SECONDS_PER_WORD))
    prompts = shared_prompts(int(3 * seconds / (words * SECONDS_PER_WORD)) + BATCH, words, seed)
    with atomic(folder) as scratch:
        write = partial(write_speaker, scratch, prompts, seconds, seed)
        for done, _ in enumerate(ordered_map(write, list(enumerate(speaker_names(speakers)))), 1):
            progress("Speakers", done, speakers)
        (scratch / "README.txt").write_text("Synthetic speech in XRMB's layout. Nothing here was measured.\n")
    return folder


def speaker_names(count):
    """Every third is a test speaker, until all five are in."""
    names = [name for name in SPEAKERS if name not in TEST_SPEAKERS]
    for place, name in enumerate(sorted(TEST_SPEAKERS)):
        names.insert(3 * place + 2, name)
    return names[:count]


def shared_prompts(count, words, seed):
    stream = " ".join(random_sentences(count * words // 5 + 1, seed)).split()
    return make_prompts([" ".join(stream[task * words : (task + 1) * words]) for task in range(count)])


def records():
    """Names and task indices in order; one task in 25 is repeated, the first of them early."""
    for task in itertools.count():
        yield f"tp{task + 1:03d}", task
        if task % 25 == 1:
            yield f"tp{task + 1:03d}_2", task


def write_speaker(root, prompts, seconds, seed, job):
    number, name = job
    folder, random = root / name, np.random.default_rng([seed, number])
    folder.mkdir(parents=True)
    speaker = make_speaker(number + 1, seed)
    centre = complex(*random.normal([-42, -17], 2))
    scale = speaker.mouth_scale
    palate = centre + scale * WALL_RADIUS_MM * np.exp(1j * np.radians(np.linspace(15, 115, random.integers(9, 53))))
    save_rows(folder / "PAL.DAT", micrometres([palate]))
    save_rows(folder / "PHA.DAT", micrometres([centre + scale * (np.array([20j, -15j]) - WALL_RADIUS_MM)]))
    queue = records()
    for batch_number in itertools.count():
        batch = list(itertools.islice(queue, BATCH))
        spoken = speak([prompts[task] for _, task in batch], speaker, [seed, number, batch_number], tada=True)
        for (record, task), utterance in zip(batch, spoken):
            duration = len(utterance.audio) / SAMPLE_RATE
            stamps = np.arange(0, 1e6 * utterance.tracks.times[-1], PELLET_STEP)
            table = micrometres(pellets(utterance.tracks, stamps / 1e6, centre, scale))
            mistrack(table, name, random)
            save_rows(folder / f"{record}.txy", np.column_stack([stamps, table]))
            save_audio(folder / f"{record}.wav", utterance.audio)
            if task % 10 != 9:  # as in XRMB, a tenth has no labels
                save_textgrid(folder / f"{record}.TextGrid", utterance.labels, duration)
            seconds -= duration
            if seconds <= 0:
                save_audio(folder / "ta001.wav", utterance.audio)  # audio-only tasks have no pellets
                return


def pellets(tracks, times, centre, scale):
    """Flesh points as x + iy in mm, in `PELLETS` order, on the synthesiser's circular tongue and palate."""
    la, lp, ttcd, ttcl, tbcd, tbcl = tracks.at(times, ["LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL"]).T
    opening = la.clip(0)  # soft tissue stops where a gesture's target overshoots

    def polar(radius, degrees):
        return scale * radius * np.exp(1j * np.radians(degrees))

    body = centre + polar(WALL_RADIUS_MM - BODY_RADIUS_MM - tbcd.clip(0), tbcl)
    points = {name: body + polar(BODY_RADIUS_MM, angle) for name, angle in BODY_PELLET_ANGLES.items()}
    points["T1"] = centre + polar(WALL_RADIUS_MM - ttcd.clip(0), ttcl)
    points["UL"], points["LL"] = lp + 4 + 1j * (8 + 0.2 * opening), lp + 1 - 1j * (10 + 0.8 * opening)
    points["MNI"], points["MNM"] = -2 - 1j * (4 + 0.5 * opening), -40 - 1j * (2 + 0.3 * opening)
    return [points[name] for name in PELLETS]


def mistrack(table, speaker, random):
    """Add noise, flagged losses of 1 to 100 frames, and a few frames that are wild without a flag."""
    table += random.normal(0, 100, table.shape)
    by_pellet = table.reshape(len(table), len(PELLETS), 2)
    for _ in range(random.poisson(len(table) / 3000)):
        start = random.integers(len(table))
        by_pellet[start : start + random.integers(1, 12), random.integers(len(PELLETS))] += random.uniform(1e5, 4e5)
    for _ in range(random.poisson(len(table) / 300)):
        start = random.integers(len(table))
        by_pellet[start : start + int(100 ** random.random()), random.integers(len(PELLETS))] = MISSING
    table[: random.integers(2, 7)] = MISSING
    if speaker in NO_JAW_PELLETS:
        by_pellet[:, PELLETS.index("MNI") :] = MISSING


def micrometres(columns):
    return 1000 * np.column_stack([part for points in columns for part in (points.real, points.imag)]).astype(float)


def save_rows(path, table):
    lines = ("\t".join(map(str, row)) for row in np.rint(table).astype(int).tolist())
    path.write_bytes("\r\n".join(lines).encode())


def save_audio(path, audio):
    resampled = soxr.resample(audio, SAMPLE_RATE, AUDIO_RATE)
    soundfile.write(path, 0.7 * resampled / np.abs(resampled).max(), AUDIO_RATE, "PCM_16")


def save_textgrid(path, labels, duration):
    span = {"xmin": 0.0, "xmax": duration}
    tiers = []
    for name in ("phone", "word"):
        entries = [(float(start), min(float(end), duration), text.upper()) for start, end, text in labels[name]]
        tiers.append({"class": constants.INTERVAL_TIER, "name": name, "entries": entries, **span})
    text = textgrid_io.getTextgridAsStr({"tiers": tiers, **span}, "long_textgrid", includeBlankSpaces=True)
    path.write_text(text.replace('text = ""', 'text = "sp"'), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="a new folder; 16 hours take 4 GB")
    parser.add_argument("--speakers", type=int, default=len(SPEAKERS))
    parser.add_argument("--hours", type=float, default=16.0)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    try:
        with progress_bars() as bars:
            print(f"Wrote {make_stand_in(**vars(arguments), progress=bars)}")
    except InversionError as error:
        parser.exit(1, f"error: {error}\n")
