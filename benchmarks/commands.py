"""Wall time and peak memory of whole commands, as a user meets them.

python benchmarks/commands.py [scaling | xrmb STAND_IN_FOLDER]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def timed(name, *arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "inversion", *map(str, arguments)]
    with tempfile.TemporaryFile() as printed:
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=printed, stderr=printed).pid, 0)
        printed.seek(0)
        assert not status, printed.read().decode()
    print(f"| {name} | {time.perf_counter() - start:.2f} s | {usage.ru_maxrss / 1024:,.0f} MB |", flush=True)


def write_recordings(folder):
    import numpy as np
    import soundfile

    import inversion

    speech = np.concatenate(
        [inversion.synthesize("the birch canoe slid on the smooth planks", n, tada=True).audio for n in range(9)]
    )
    soundfile.write(folder / "hour.wav", np.resize(speech, 3600 * 16000), 16000)
    (folder / "many").mkdir()
    for number, length in enumerate(np.random.default_rng(0).integers(8000, 80000, 1000)):
        soundfile.write(folder / f"many/{number}.wav", speech[100 * number :][:length], 16000)


def main():
    with tempfile.TemporaryDirectory() as name:
        os.environ["INVERSION_CACHE"], folder = f"{name}/cache", Path(name)
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, "recordings", name], check=True)
        timed("`--help`", "--help")
        timed("`train.py`, first run ever", "train", "--out", folder / "run")
        timed("`evaluate` of that run, with plots and report", "evaluate", folder / "run", "--out", folder / "scores")
        for number, (label, source) in enumerate(
            [
                ("one short file, first run ever", "many/0.wav"),
                ("one short file", "many/0.wav"),
                ("1,000 files of 0.5 to 5 s", "many"),
                ("one hour", "hour.wav"),
            ]
        ):
            timed(f"`invert`, {label}", "invert", folder / source, "--out", folder / f"out{number}")


def scaling():
    """A fixed number of SCG steps, so that time should grow in proportion to the corpus."""
    with tempfile.TemporaryDirectory() as folder:
        for size in (1, 10, 100):
            corpus, run = f"{folder}/{size}.h5", f"{folder}/{size}"
            timed(f"`synthesize`, {size}x", "synthesize", "--speakers", size, "--out", corpus)
            timed(
                f"`train`, {size}x",
                "train",
                corpus,
                "--split",
                "text",
                "--optimizer",
                "plain-scg",
                "--steps",
                3,
                "--out",
                run,
            )
            timed(f"`evaluate`, {size}x", "evaluate", run, "--out", f"{run}/scores")


def xrmb(source):
    """On what xrmb_stand_in.py wrote. Training is cut short: its memory does not grow with the steps."""
    with tempfile.TemporaryDirectory() as folder:
        timed("`import xrmb`", "import", "xrmb", source, "--out", corpus := f"{folder}/xrmb.h5")
        for optimizer, steps in (("plain-scg", 1), ("adam", 2000)):
            options = ("--split", "speaker", "--optimizer", optimizer, "--steps", steps)
            timed(f"`train`, {steps} {optimizer} steps", "train", corpus, *options, "--out", f"{folder}/{optimizer}")
        timed("`evaluate` of all of it", "evaluate", "default", corpus, "--out", f"{folder}/scores")


if __name__ == "__main__":
    job, *paths = sys.argv[1:] or ["main"]
    {"main": main, "scaling": scaling, "xrmb": xrmb, "recordings": write_recordings}[job](*map(Path, paths))
