"""wav2vec 2.0 features against `transformers` on PyTorch, running the same layers of the published base model."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import torch
import transformers

from inversion.core.clock import SAMPLE_RATE
from inversion.core.settings import FeatureSettings
from inversion.features.encoders.wav2vec2 import Encoder, prefers_bfloat16

DEFAULT_CHECKPOINT = FeatureSettings().encoder
LAYERS = (2, 3, 4, 5)
TOLERANCE = 1e-3
ROUNDED_TOLERANCE = 0.05  # of the features' norm


def rows():
    yield from rows_at(torch.float32, check)
    if prefers_bfloat16():
        yield from rows_at(torch.bfloat16, check_rounded)


def rows_at(dtype, check):
    encoder = Encoder.load(DEFAULT_CHECKPOINT, LAYERS, dtype == torch.bfloat16)
    peer = transformers_encoder(DEFAULT_CHECKPOINT, LAYERS, dtype)
    generator = np.random.default_rng(0)
    workloads = {
        "8 utterances of 2 to 6 s": [buzz(seconds, generator) for seconds in generator.uniform(2, 6, 8)],
        "one utterance of 15 s": [buzz(15, generator)],
    }
    for name, utterances in workloads.items():
        peers = {"transformers": partial(in_turn, peer, utterances)}
        if len(utterances) > 1:
            peers["transformers, an utterance a core"] = partial(torch_side_by_side, peer, utterances)
        yield (
            f"wav2vec2 layers 2 to 5, {dtype}, {name}",
            partial(side_by_side, partial(our_features, encoder), utterances),
            peers,
            check,
        )


def buzz(seconds, generator):
    """A gliding, pulsing sawtooth over faint noise: the work does not depend on what is said."""
    times = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    sawtooth = (120 * times + 5 * np.sin(3 * times)) % 1 - 0.5
    return (0.3 * sawtooth * np.sin(9 * times) ** 2 + generator.normal(0, 0.003, len(times))).astype(np.float32)


def our_features(encoder, audio):
    return np.concatenate(list(encoder.encode_pieces(audio)))


def transformers_encoder(checkpoint, layers, dtype):
    prepare = transformers.Wav2Vec2FeatureExtractor.from_pretrained(checkpoint)
    model = transformers.Wav2Vec2Model.from_pretrained(checkpoint).eval().to(dtype)
    del model.encoder.layers[max(layers) :]

    @torch.inference_mode()
    def encode(audio):
        values = prepare(audio, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values
        states = model(values.to(dtype), output_hidden_states=True).hidden_states
        return torch.stack([states[layer][0] for layer in layers], dim=1).float().numpy()

    return encode


def in_turn(encode, utterances):
    return [encode(audio) for audio in utterances]


def side_by_side(encode, utterances):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(encode, utterances))


def torch_side_by_side(encode, utterances):
    threads = torch.get_num_threads()
    torch.set_num_threads(max(threads // 2, 1))
    try:
        return side_by_side(encode, utterances)
    finally:
        torch.set_num_threads(threads)


def check(ours, theirs):
    for our_utterance, their_utterance in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our_utterance, their_utterance, rtol=0, atol=TOLERANCE)


def check_rounded(ours, theirs):
    ours, theirs = np.concatenate(ours), np.concatenate(theirs)
    assert np.square(ours - theirs).sum() < ROUNDED_TOLERANCE**2 * np.square(theirs).sum()
