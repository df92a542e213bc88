"""Recordings in many formats, and signals that labs record beside a microphone."""

import io
from functools import cache

import av
import numpy as np
import soundfile
import soxr

import inversion

RATE = 16000


@cache
def utterance(text="the birch canoe slid on the smooth planks", voice=0):
    audio = inversion.synthesize(text, voice, tada=True).audio
    return (0.4 * audio / abs(audio).max()).astype(np.float32)


def other_utterance():
    return utterance("glue the sheet to the dark blue background", 3)


def saved(samples, rate=RATE, format="WAV", subtype=None):
    """The bytes that libsndfile writes."""
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()


def encoded(format, codec, *tracks, rate=RATE, start=0.0, video=False, **options):
    """The bytes that FFmpeg writes for tracks of (samples,) or (samples, 2) at 16 kHz."""
    file = io.BytesIO()
    with av.open(file, "w", format, options) as container:
        picture = container.add_stream("mpeg4", 5, width=16, height=16) if video else None
        tracks = [np.atleast_2d(soxr.resample(track.astype("f"), RATE, rate).T).copy() for track in tracks]
        streams = [container.add_stream(codec, rate, layout=("mono", "stereo")[len(track) - 1]) for track in tracks]
        for number in range(5 if picture else 0):
            frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            frame.pts = number
            container.mux(picture.encode(frame))
        for stream, track in zip(streams, tracks):
            frame = av.AudioFrame.from_ndarray(track, "fltp", ("mono", "stereo")[len(track) - 1])
            frame.sample_rate, frame.pts = rate, round(start * rate)
            container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def shortened_sphere(pcm):
    """SPHERE with shorten version 2, as the LDC distributes it: first differences, in Rice codes."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + (f"{value % 2**bits:0{bits}b}" if bits else "")

    def long(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    signed_little_endian, first_difference, quit, block_size = 5, 1, 4, 5
    bits = [long(value) for value in (signed_little_endian, 1, 256, 0, 0, 0)]
    differences = np.diff(pcm.astype(int), prepend=0).tolist()
    for first in range(0, len(pcm), 256):
        block = differences[first : first + 256]
        if len(block) < 256:
            bits += [rice(block_size, 2), long(len(block))]
        bits += [rice(first_difference, 2), rice(8, 3), *(rice(2 * d if d >= 0 else -2 * d - 1, 9) for d in block)]
    stream = "".join([*bits, rice(quit, 2)])
    stream += "0" * (-len(stream) % 32)
    header = (
        f"NIST_1A\n   1024\nchannel_count -i 1\nsample_count -i {len(pcm)}\nsample_rate -i {RATE}\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\2" + int(stream, 2).to_bytes(len(stream) // 8, "big")


def laryngograph(speech, hertz=120):
    """A wave of vocal-fold contact wherever the speech is loud."""
    times = np.arange(len(speech)) / RATE
    phase = (hertz * times + 3 * np.sin(4 * times)) % 1
    contact = np.minimum(phase / 0.08, np.clip((0.6 - phase) / 0.52, 0, 1))
    power = np.convolve(speech**2, np.ones(400), "same")
    return (contact - 0.3) * (power > 0.01 * power.max())


def not_speech(speech, random):
    """Signals of the same length, by name."""
    times, hiss = np.arange(len(speech)) / RATE, random.normal(0, 1, len(speech))
    return {
        "laryngograph": laryngograph(speech, random.uniform(90, 250)) + 1e-3 * hiss,
        "its derivative": np.diff(laryngograph(speech, random.uniform(90, 250)), prepend=0),
        "sensor": 6 + 3 * np.sin(2 * np.pi * 4 * np.floor(200 * times) / 200),
        "sensor with gaps": np.where(times % 1 < 0.8, np.sin(9 * times), np.nan),
        "pulses": 0.9 * (times * random.uniform(2, 200) % 1 < 0.1) * (times > 0.5),
        "beeps": np.sin(2 * np.pi * np.where(times % 1 < 0.5, 440, 1000) * times) * (times % 0.5 < 0.3),
        "hum": 0.2 * np.sin(2 * np.pi * 50 * times) ** 3 + 1e-3 * hiss,
        "hiss": 0.3 * hiss,
        "dead": 0 * hiss,
    }


def conversation(first, second, random, leak=0.1, wait=0):
    """The two channels, and each voice alone. The second talks `wait` more times before the first does."""
    second_alone = np.r_[np.tile(second, wait + 1), 0 * first]
    first_alone = np.r_[np.zeros(len(second_alone) - len(first)), first]
    hiss = random.normal(0, 1e-4, (len(first_alone), 2))
    return np.c_[first_alone + leak * second_alone, second_alone + leak * first_alone] + hiss, first_alone, second_alone
