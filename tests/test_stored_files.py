"""Files that a release wrote, and what it computed from them. `stored/N` is format version N: never rewrite it."""

from pathlib import Path

import numpy as np
import pytest

import inversion

STORED = Path(__file__).with_name("stored") / "1"


def test_a_stored_corpus_opens_whole():
    expected = np.load(STORED / "expected.npz")
    with inversion.Corpus(STORED / "corpus.h5") as corpus:
        first, second = corpus
    assert (first.name, first.origin, first.text, second.text) == ("speaker000/0000-map", "synthetic", "map", "see")
    assert first.labels["phone"][1] == (0.1275, 0.3525, "AE")
    np.testing.assert_array_equal(first.audio[::100], expected["audio"])
    np.testing.assert_array_equal(first.tracks.values[::10], expected["tracks"])


@pytest.mark.parametrize("network", ["ff", "ar", "codebook", "bigru", "tdnn"])
def test_a_stored_model_gives_what_it_gave(network):
    with inversion.Corpus(STORED / "corpus.h5") as corpus:
        estimate = inversion.load(STORED / f"{network}.safetensors").invert(corpus[0].audio, 16000)
    found = np.stack([estimate.smoothed, estimate.deviation])[:, ::5]
    np.testing.assert_allclose(found, np.load(STORED / "expected.npz")[network], rtol=2e-3, atol=2e-3)


def test_a_stored_model_keeps_its_heads_and_sensors():
    model, expected = (
        inversion.load(STORED.with_name("2") / "tdnn.safetensors"),
        np.load(STORED.with_name("2") / "expected.npz"),
    )
    with inversion.Corpus(STORED / "corpus.h5") as corpus:
        audio = corpus[0].audio
    estimate = model.invert(audio, 16000)
    found = {
        "estimate": np.stack([estimate.smoothed, estimate.deviation])[:, ::5],
        "sensors": estimate.extras.values[::5, 3:],
        "phones": model.phone_posteriors(audio, 16000).values[::5],
    }
    for name, values in found.items():
        np.testing.assert_allclose(values, expected[name], rtol=2e-3, atol=2e-3)
