"""How far a real sentence's estimate moves when other things surround it.

python benchmarks/steadiness.py DATA [MODEL] [--clips N]

Each clip gets 0.1 to 60 s of zeros or room tone on each side, or a knock, tone or speaker up to 40 dB louder,
2 to 4 s away.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy import interpolate

import inversion
from inversion.audio.decoding import read_audio

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from test_steadiness import ADDITIONS, CLOSING, RATE, surround


def change(model, clip, addition, random, other_speaker):
    """The worst variable's correlation, and the largest mean move of a variable's most closed tenth, in mm."""
    plain = model.invert(clip, RATE)
    audio, lead = surround(clip, addition, random, other_speaker)
    whole = model.invert(audio, RATE)
    changed = interpolate.CubicSpline(whole.times, whole.smoothed)(plain.times + lead / RATE)
    correlation = min(np.corrcoef(one, other)[0, 1] for one, other in zip(plain.smoothed.T, changed.T))
    closed = plain.smoothed <= np.percentile(plain.smoothed, 10, axis=0)
    return correlation, max(abs((changed - plain.smoothed)[closed[:, column], column].mean()) for column in CLOSING)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model", nargs="?", default="default")
    parser.add_argument("--clips", type=int, default=40)
    arguments = parser.parse_args()
    model, random = inversion.load(arguments.model), np.random.default_rng(1)
    paths = [*sorted(arguments.data.glob("xrmb-clips/*/*.wav")), *sorted(arguments.data.glob("stem-e2va/*/*/*.wav"))]
    *clips, other_speaker = (read_audio(path) for path in random.choice(paths, arguments.clips + 1, replace=False))
    print("| Added | Clips within both limits | Worst correlation | Worst move of closures, mm |")
    for addition in ADDITIONS:
        correlations, moves = np.array([change(model, clip, addition, random, other_speaker) for clip in clips]).T
        within = np.mean((correlations >= 0.98) & (moves < 0.3))
        print(f"| {addition} | {within:.0%} | {correlations.min():.3f} | {moves.max():.2f} |", flush=True)
