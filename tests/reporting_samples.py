"""A made-up recording whose estimate is known exactly, for the tests of figures, exports and the report."""

import numpy as np

from inversion.core.channels import TRACT_VARIABLES
from inversion.core.estimate import Estimate
from inversion.core.utterance import Interval
from inversion.reporting.scene import Scene

AWKWARD = r'</script><b id="injected">$\frac$ & "é"'
_CENTRES = np.array([8, 10, 12, 40, 8, 13, 0.1, 0.2, 5, 6])


def sample_scene(channels=TRACT_VARIABLES, seconds=2.0, title="talk"):
    """Every channel is a cosine of 2 Hz about its centre, so it is least at 0.25 s, 0.75 s and so on."""
    times = np.arange(round(seconds * 100) + 1) / 100
    smoothed = (_CENTRES[: len(channels)] * (1 + 0.4 * np.cos(4 * np.pi * times)[:, None])).astype(np.float32)
    estimate = Estimate(tuple(channels), smoothed * 1.01, smoothed, smoothed / 100, times > 0.1)
    labels = {
        "word": [Interval(0, 0.2, ""), Interval(0.2, 0.8, AWKWARD)],
        "phone": [Interval(0, 0.2, "sil"), Interval(0.2, 0.3, "=1+1"), Interval(0.3, 0.8, "@")],
    }
    audio = np.random.default_rng(0).normal(0, 0.1, round(seconds * 16000)).astype(np.float32)
    return Scene(title, audio, {"model": estimate}, labels)
