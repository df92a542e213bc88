"""A sentence's estimate depends on that sentence, and `speech` is where the phones are."""

import numpy as np
import pytest
import soundfile
import soxr
from scipy import interpolate, signal

import inversion
from inversion.audio.decoding import read_audio
from inversion.audio.passages import listen
from inversion.audio.running import running_max, running_min, running_sum
from inversion.core.settings import FeatureSettings
from inversion.features import spectral
from inversion.features.encoders import cache
from inversion.features.front_ends import FRONT_ENDS

RATE = 16000
CLOSING = [0, 2, 4]  # LA, TTCD and TBCD
# The networks hear a burst differently when it falls elsewhere between two frames, so they can miss the aim. That is an
# expected failure; beyond this correlation and these millimetres it is a plain one.
WORST_KNOWN = (0.9, 1.0)
CUT_AT_A_NASAL = pytest.mark.xfail(
    reason="VEL has 0.96: three frames of zeros before the first sound hide its nasality"
)
ADDITIONS = ["zeros", "room tone", "knock", "tone", "speaker"]


@pytest.fixture(scope="module")
def model():
    return inversion.load()


@pytest.fixture(scope="module", params=["default", "streaming"])
def each_model(request):
    return inversion.load(request.param)


@pytest.fixture(scope="module")
def sentence():
    audio = np.pad(inversion.synthesize("my father keeps his good shoes in the van", speaker=3, tada=True).audio, 3200)
    audio = audio[: len(audio) // 320 * 320]
    return audio + np.abs(audio).max() * 1e-3 * coloured_noise(np.random.default_rng(0), len(audio), 0.5)


@pytest.fixture(scope="module")
def other_speaker():
    return inversion.synthesize("we found the missing piece", speaker=1, tada=True).audio


def coloured_noise(random, length, slope):
    hertz = np.maximum(np.fft.rfftfreq(length, 1 / RATE), 20)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=length)) * hertz**-slope, length)
    return (noise / noise.std()).astype(np.float32)


def hear(audio, **options):
    return listen(spectral.analyse([np.asarray(audio, np.float32)]), **options)


def decibels(power):
    return 10 * np.log10(power)


def surround(clip, addition, random, other_speaker):
    """The clip among things that are drawn from the whole of their ranges, and the sample at which it starts."""

    def side():
        if addition in ("zeros", "room tone"):
            return background(np.exp(random.uniform(np.log(0.1), np.log(60))), addition == "zeros")
        times = np.arange(3200) / RATE
        event = {
            "knock": random.normal(size=len(times)) * np.exp(-30 * times),
            "tone": np.sin(2 * np.pi * random.uniform(100, 4000) * times),
            "speaker": other_speaker,
        }[addition]
        gain = np.abs(clip).max() / np.abs(event).max() * 10 ** random.uniform(0, 2)
        return np.r_[background(random.uniform(2, 4), random.random() < 0.5), gain * event]

    def background(seconds, is_zeros):
        quietest = np.percentile(clip[: len(clip) // 400 * 400].reshape(-1, 400).std(axis=1), 3)
        gain = 0 if is_zeros else quietest * 10 ** (random.uniform(-30, 6) / 20)
        return gain * coloured_noise(random, int(seconds * RATE), random.uniform(0, 1))

    before = side()[::-1]
    return np.r_[before, clip, side()].astype(np.float32), len(before)


def assert_same_movement(plain, changed, case=None, least_correlation=0.98, most_mm=0.3):
    correlations = [np.corrcoef(one, other)[0, 1] for one, other in zip(plain.T, changed.T)]
    assert min(correlations) >= least_correlation, case
    for column in CLOSING:
        closed = plain[:, column] <= np.percentile(plain[:, column], 10)
        assert abs(np.mean(changed[closed, column] - plain[closed, column])) < most_mm, case


def missed_aims(model, clip, addition, random, other_speaker):
    plain = model.invert(clip, RATE)
    audio, lead = surround(clip, addition, random, other_speaker)
    whole = model.invert(audio, RATE)
    changed = interpolate.CubicSpline(whole.times, whole.smoothed)(plain.times + lead / RATE)
    misses = []
    for frames in slice(None), plain.speech:
        assert_same_movement(plain.smoothed[frames], changed[frames], (addition, lead), *WORST_KNOWN)
        try:
            assert_same_movement(plain.smoothed[frames], changed[frames], (addition, lead))
        except AssertionError:
            misses.append(addition)
    return misses


def report_misses(misses):
    if misses:
        pytest.xfail(f"the aim of 0.98 and 0.3 mm is missed with {', '.join(sorted(set(misses)))}")


@pytest.mark.parametrize("addition", ADDITIONS)
def test_what_surrounds_a_synthetic_sentence_does_not_matter(each_model, sentence, other_speaker, addition):
    random = np.random.default_rng(ADDITIONS.index(addition))
    report_misses(
        [miss for _ in range(3) for miss in missed_aims(each_model, sentence, addition, random, other_speaker)]
    )


@pytest.mark.parametrize("clips", ["xrmb-clips/JW18/*.wav", "stem-e2va/train/*/*.wav", "timit/dr1-mcpm0/*.flac"])
def test_what_surrounds_a_real_sentence_does_not_matter(each_model, real_data, other_speaker, clips):
    random = np.random.default_rng(0)
    misses = []
    for path, addition in zip(random.permutation(sorted(real_data.glob(clips))), ADDITIONS):
        misses += missed_aims(each_model, read_audio(path), addition, random, other_speaker)
    report_misses(misses)


@pytest.mark.parametrize("features", ["logmel", "mfcc", "learned"])
@pytest.mark.parametrize("normalise", ["level", "mean"])
def test_each_passage_has_its_own_level_and_mean(sentence, other_speaker, features, normalise):
    front_end, gap = FRONT_ENDS[features](FeatureSettings(normalise=normalise)), np.zeros(2 * RATE, np.float32)
    [plain] = front_end([sentence]).passages
    first, _ = front_end([sentence, gap, 100 * other_speaker]).passages
    np.testing.assert_allclose(first.rows[: len(plain.rows) - 3], plain.rows[:-3], rtol=1e-3, atol=1e-3)


def test_an_encoder_is_given_the_same_samples_whatever_zeros_surround_them(sentence, monkeypatch):
    given = []
    monkeypatch.setattr(cache, "encode", lambda name, layers, audio, *rest: given.append(audio))
    for padding in np.random.default_rng(0).integers(1600, 40_000, (20, 2)):
        FRONT_ENDS["wav2vec2"](FeatureSettings())([np.pad(sentence, padding)])
        np.testing.assert_array_equal(given.pop(), sentence)


@pytest.mark.parametrize("causal", [False, True])
def test_the_level_follows_a_drift_and_speakers_who_take_turns(sentence, causal):
    talk, turn = np.tile(sentence, 18), 3 * len(sentence)
    steady = hear(talk, causal=causal).level
    turns = np.repeat(np.random.default_rng(0).uniform(-20, 20, 6), turn)
    settled = np.arange(len(talk)) % turn > (3 if causal else 0.5) * RATE
    settled &= np.arange(len(talk)) % turn < turn - RATE // 2
    for gains in np.linspace(-15, 15, len(talk)), turns:
        level = hear(talk * 10 ** (gains / 20), causal=causal).level
        errors = decibels(level / steady)[:-1] - gains[::160]
        assert np.percentile(np.abs(errors[settled[::160]]), 95) < 3


def test_a_causal_level_depends_on_no_later_frame(sentence, other_speaker):
    random = np.random.default_rng(0)
    bands = spectral.analyse([surround(np.tile(sentence, 4), "speaker", random, other_speaker)[0]])
    whole = listen(bands, causal=True).level
    for end in random.integers(1, len(bands), 30):
        np.testing.assert_allclose(listen(bands[:end], causal=True, ended=False).level, whole[:end], rtol=1e-4)


def test_a_causal_model_recovers_in_three_seconds(sentence, other_speaker):
    model, random, talk = inversion.load("streaming"), np.random.default_rng(0), np.tile(sentence, 4)
    plain = model.invert(talk, RATE).smoothed
    for disturbance in [other_speaker, random.normal(size=800)] * 4:
        start = int(random.integers(3 * RATE))
        end, disturbed = start + len(disturbance), talk.copy()
        disturbed[start:end] += disturbance / disturbance.std() * talk.std() * 10 ** random.uniform(0, 2)
        later = slice(end // 160 + 300, end // 160 + 550)
        assert_same_movement(plain[later], model.invert(disturbed, RATE).smoothed[later])


def steady_noises(random, length):
    times = np.arange(length) / RATE

    def harmonics(hertz, count, slope):
        orders = np.arange(1, count + 1)[:, None]
        return np.sum(np.sin(2 * np.pi * hertz * orders * times + random.uniform(0, 7, (count, 1))) / orders**slope, 0)

    mains = random.choice([50, 60, 100, 120]) * random.uniform(0.998, 1.002)
    rumble = signal.lfilter(*signal.iirpeak(random.uniform(200, 1500), 3, fs=RATE), random.normal(size=length))
    return {
        "white": coloured_noise(random, length, 0),
        "pink": coloured_noise(random, length, 0.5),
        "brown": coloured_noise(random, length, 1),
        "tone": harmonics(np.exp(random.uniform(np.log(50), np.log(7000))), 1, 0),
        "hum": harmonics(mains, int(random.integers(2, 30)), random.uniform(0.5, 2)),
        "fan": coloured_noise(random, length, 0.7) + 3 * rumble + harmonics(random.uniform(40, 300), 5, 1),
    }


def test_steady_noise_is_never_speech():
    random = np.random.default_rng(0)
    for _ in range(12):
        for name, noise in steady_noises(random, int(random.uniform(0.6, 4) * RATE)).items():
            padding = random.integers(1600, 20_000, 2) * random.integers(2, size=2)
            assert not hear(np.pad(noise / noise.std() * 10 ** random.uniform(-4, -1), padding)).speech.any(), name


@pytest.mark.parametrize("formants", [(700, 1200, 2600), (300, 2300, 3000), (450, 900, 2500)])
def test_a_sustained_or_tightly_cut_vowel_is_speech(formants):
    random = np.random.default_rng(0)
    for seconds in 0.08, 0.3, 1, 6:
        cycles = np.arange(int((seconds + 0.1) * RATE)) * random.uniform(90, 240) / RATE
        vowel = signal.lfilter([1], [1, -0.9], np.diff(np.floor(cycles)))
        for hertz in formants:
            vowel = signal.lfilter([1], [1, -2 * 0.98 * np.cos(2 * np.pi * hertz / RATE), 0.98**2], vowel)
        assert hear(np.diff(vowel)[1600:] / 1000).speech.mean() > 0.98, seconds


def test_speech_is_found_between_silences(sentence):
    audio = np.pad(sentence, RATE) + 0.002 * np.abs(sentence).max() * coloured_noise(
        np.random.default_rng(1), len(sentence) + 2 * RATE, 0
    )
    found = hear(audio).speech
    assert found[128:-132].all() and not found[:110].any() and not found[-105:].any()


def test_speech_covers_the_phones_of_real_speech(real_data):
    covered = {}
    for path in sorted(real_data.glob("timit/*/*.flac")):
        audio = read_audio(path)
        if np.mean(np.abs(audio) > 0.6) > 0.003:  # in some of these copies, loud noise has replaced the speech
            continue
        speech = hear(audio).speech
        for start, end, phone in map(str.split, path.with_suffix(".phn").read_text().splitlines()):
            if phone not in ("h#", "pau", "epi"):
                covered.setdefault(phone, []).append(speech[(int(start) + int(end)) // 320])
    for phones in covered, ["f", "th", "v", "dh", "hh", "s", "z"], ["pcl", "tcl", "kcl", "bcl", "dcl", "gcl"]:
        assert np.concatenate([covered[phone] for phone in phones]).mean() >= 0.98


@pytest.mark.parametrize(("past", "future"), [(0, 0), (3, 0), (0, 4), (2, 5), (60, 1)])
def test_running_filters_look_as_far_as_they_are_told(past, future):
    values = np.random.default_rng(0).normal(size=40)
    windows = [values[max(frame - past, 0) : frame + future + 1] for frame in range(len(values))]
    for running, reduce in (running_max, max), (running_min, min), (running_sum, sum):
        np.testing.assert_allclose(running(values, past, future), list(map(reduce, windows)), atol=1e-12)


@pytest.mark.parametrize(
    ("clips", "allowed"),
    [
        ("xrmb-clips/JW18/tp011-03800ms", ()),
        ("xrmb-clips/JW18/*", ()),
        ("stem-e2va/train/DPM/DPMNE03", ()),
        ("stem-e2va/train/*/*", ("the audio is clipped",)),  # as some of it truly is
    ],
)
def test_level_offset_format_and_silence_do_not_matter_in_real_speech(model, real_data, tmp_path, clips, allowed):
    paths = sorted(real_data.glob(f"{clips}.wav"))
    assert paths
    for path in paths[::15]:
        audio = read_audio(path)
        assert_invariant(model, audio, tmp_path, allowed if np.abs(audio).max() > 0.99 else ())


@pytest.mark.parametrize(("margin", "background"), [pytest.param(0, 0, marks=CUT_AT_A_NASAL), (4000, 0), (4000, 1e-4)])
def test_level_offset_format_and_silence_do_not_matter_in_synthetic_speech(model, tmp_path, margin, background):
    audio = np.pad(
        inversion.synthesize("my father keeps his good shoes in the van", speaker=3, tada=True).audio, margin
    )
    hiss = np.random.default_rng(0).normal(0, background * np.abs(audio).max(), len(audio))
    assert_invariant(model, audio + hiss, tmp_path)


def test_starting_one_frame_later_only_moves_the_estimate(model):
    audio = np.pad(inversion.synthesize("my father keeps his good shoes in the van", speaker=3, tada=True).audio, 8000)
    whole, later = (model.invert(audio[first:], 16000) for first in (0, 160))
    change = (later.smoothed - whole.smoothed[1:])[later.speech]
    assert (np.abs(change) < 0.05 * whole.smoothed.std(axis=0)).all()


def assert_invariant(model, audio, tmp_path, allowed=()):
    audio = 0.7 * audio / np.abs(audio).max()
    original, wide = model.invert(audio, 16000), soxr.resample(audio, 16000, 44100)
    dither = np.random.default_rng(0).normal(0, 2**-16, 160_160)
    variants = {
        "quiet.wav": (audio * 10**-1.5, 16000, 0),
        "offset.wav": (audio + 0.1, 16000, 0),
        "stereo.flac": (np.c_[wide, wide], 44100, 0),
        "padded.wav": (np.pad(audio, 160_000), 16000, 1000),
        "dithered.wav": (np.r_[dither, audio, dither], 16000, 1001),
    }
    for name, (samples, rate, lead) in variants.items():
        soundfile.write(tmp_path / name, samples, rate, "PCM_16")
        changed = model.invert(tmp_path / name).smoothed[lead:]
        speech = np.flatnonzero(original.speech[: len(changed)])
        for column in range(8):
            assert np.corrcoef(original.smoothed[speech, column], changed[speech, column])[0, 1] >= 0.98, (name, column)
    assert set(original.warnings) <= set(allowed)
