"""How soon the viewer opens an hour and 10,000 files in Chromium, and how fast it pans.

python benchmarks/viewer.py FOLDER    # the inputs are made there, and kept for the next run
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import browsers
from reporting_samples import sample_scene
from viewer_samples import write_result

from inversion.core.channels import SENSOR_CHANNELS
from inversion.core.tracks import Tracks
from inversion.inference.voice import VOICE_CHANNELS

FILES = 10_000
FRAMES = 60
PAN = f"""(async () => {{
    for (let frame = 0; frame < {FRAMES}; frame++) {{
        viewer.pan(viewer.length / 50);
        await new Promise(requestAnimationFrame);
    }}
}})()"""


def write_like_speech(root, name, seconds):
    """With the shipped model's 41 columns, and three words and twelve phones a second."""
    scene = sample_scene(seconds=seconds)
    channels = VOICE_CHANNELS + SENSOR_CHANNELS
    extras = Tracks(channels, np.tile(scene.estimate.smoothed[:, :5], 3), 100)
    labels = {
        tier: [(index / rate, (index + 1) / rate, f"{tier[0]}{index % 997}") for index in range(seconds * rate)]
        for tier, rate in (("words", 3), ("phones", 12))
    }
    scene = replace(scene, estimates={"model": replace(scene.estimate, extras=extras)}, labels=labels)
    write_result(root, name, scene, extras=list(map(asdict, channels)))


def write_many(root):
    write_like_speech(root, "0", 3)
    description = json.loads((root / "results/0.json").read_text())
    for number in range(1, FILES):
        for copied in ("audio/0.wav", "audio/0.TextGrid", "results/0.csv"):
            os.link(root / copied, (root / copied).with_stem(str(number)))
        own = {"audio": str(root / f"audio/{number}.wav"), "files": {f"{number}.csv": description["files"]["0.csv"]}}
        (root / f"results/{number}.json").write_text(json.dumps(description | own, indent=2))


class Clocks:
    """Wall time, and the CPU time of the server and of the page's main thread."""

    def __init__(self, browser, server):
        self.browser, self.server = browser, server
        self.last = np.array([time.perf_counter(), 0, self._page_seconds()])

    def _page_seconds(self):
        metrics = self.browser.call("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    def lap(self, name, repeats=1):
        ticks = Path(f"/proc/{self.server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        now = np.array([time.perf_counter(), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), self._page_seconds()])
        print(f"| {name} | " + " | ".join(f"{1000 * spent / repeats:.0f} ms" for spent in now - self.last) + " |")
        self.last = now


def measure(name, folder):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, browsers.chromium(profile) as browser:
        browser.resize(1400, 1000)
        browser.call("Performance.enable", timeDomain="threadTicks")
        command = [sys.executable, "-m", "inversion", "view", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                clocks = Clocks(browser, server)
                address = server.stdout.readline().split()[-1]
                clocks.lap(f"{name}: from the command to its address")
                browser.navigate(address)
                browser.until("viewer.recording.frameAt(viewer.cursor)")
                clocks.lap("From the address to the curves")
                browser.until("viewer.recording.tiers.length && !$('#mouth').hidden")
                browser.settle()
                clocks.lap("Then to the spectrogram, labels, mouth and table")
                for seconds in (5, 50, 1800) if name == "An hour" else ():
                    browser.run(f"viewer.show(1000, {1000 + seconds})")
                    browser.settle()
                    clocks.lap(f"Going to a view of {seconds} s")
                    browser.run(PAN)
                    clocks.lap("Panning it, per frame", FRAMES)
                browser.run("($('#word').value = 'w3', $('#search').requestSubmit())")
                while not browser.run("$('#found').textContent").endswith("found."):
                    time.sleep(0.1)
                clocks.lap("The first search, to its end")
                assert not browser.errors()
            finally:
                server.terminate()


if __name__ == "__main__":
    work = Path(sys.argv[1]).absolute()
    if not shutil.which("chromium"):
        sys.exit("this needs chromium")
    if not (work / "many").exists():
        write_like_speech(work / "hour", "hour", 3600)
        write_many(work / "many")
    print("| Step | Wall | Server's CPU | Page's CPU |\n|---|---|---|---|")
    measure("An hour", work / "hour/results")
    measure(f"{FILES:,} files", work / "many/results")
