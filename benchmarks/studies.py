"""The figures of docs/studies.md: gestures, three known effects, and how stable each summary is.

python benchmarks/studies.py CLIPS [--speakers FOLDER] [--figure docs/images/effects.png] [--model MODEL]

CLIPS has SPEAKER/NAME.wav, each with a TextGrid. Reliability needs more speakers than three, so it is also measured on
the first two minutes under each sub-folder of --speakers, such as LibriSpeech's test-clean.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from gestures import print_shares
from PIL import Image

from inversion.audio.augmentation import add_noise
from inversion.audio.decoding import read_audio
from inversion.batch import Options, invert_files
from inversion.core.clock import SAMPLE_RATE
from inversion.inference.model import Model
from inversion.measures.summaries import Speech, summarise
from inversion.measures.tokens import phone_tokens
from inversion.reporting.condition_figures import contrast_figure
from inversion.workflows.contrasts import load_contrast
from inversion.workflows.sources import find_sources
from inversion.workflows.stored import find_results, read_stored_tiers

EXTRAS = ("JAW_y", "f0_hz", "loudness_db")
SECONDS_PER_SPEAKER = 120
NOISE_DB = 10
EFFECTS = [  # by, where, channel, align
    ("following_manner", ["manner=vowel", "following_manner=nasal,stop"], "VEL", ""),
    ("following_arpabet", ["arpabet=S,T,D", "following_arpabet=UW,IY"], "LP", "end"),
    ("height", ["stress=1", "height=high,mid,low"], "JAW_y", ""),
]


def print_effects(results, figure):
    """Each speaker's mean at the token's middle, or 50 ms before its end."""
    panels = []
    for by, where, channel, align in EFFECTS:
        contrast = load_contrast(results, [by], where, [channel], align)
        point = np.abs(contrast.times - (-0.05 if align else 0.5)).argmin()
        for name, curves, speakers in contrast.conditions:
            means = {one: np.nanmean(curves[np.array(speakers) == one, point]) for one in sorted(set(speakers))}
            cells = " | ".join(f"{speaker} {mean:.3f}" for speaker, mean in means.items())
            print(f"| {channel} | {by} {name} | {len(curves)} tokens | {cells} |")
        path = results / f"{channel}.png"
        contrast_figure(contrast, 3.0).savefig(path, dpi=130)
        panels.append(Image.open(path))
    if figure:
        sheet = Image.new("RGB", (sum(one.width for one in panels), max(one.height for one in panels)), "white")
        for number, panel in enumerate(panels):
            sheet.paste(panel, (number * panel.width, 0))
        sheet.quantize(128).save(figure, optimize=True)


def speakers_summaries(model, recordings):
    """Of alternate recordings, of all, and of all in white noise. `recordings` are (audio, tokens)."""
    random, names = np.random.default_rng(0), (*model.names, *EXTRAS)

    def inverted(alter):
        analyses = ((tokens, model.analyse(alter(audio), SAMPLE_RATE), "") for audio, tokens in recordings)
        return [Speech(estimate, tokens) for tokens, estimate in model.invert_each(analyses)]

    clean = inverted(lambda audio: audio)
    noisy = inverted(lambda audio: add_noise(audio, random, NOISE_DB, white=True))
    return [summarise(parts, names) for parts in (clean[::2], clean[1::2], clean, noisy)]


def print_stability(model, speakers):
    summaries = [speakers_summaries(model, recordings) for recordings in speakers]
    print(f"\n{len(summaries)} speakers. Reliability is the halves' correlation, with the Spearman-Brown correction.")
    print("| Measure | Mean | SD between speakers | Halves differ by | Reliability | Shift in noise | Shift in SD |")
    for name in summaries[0][0]:
        odd, even, clean, noisy = np.array([[summary[name] for summary in own] for own in summaries]).T
        known = np.isfinite(odd + even + noisy)
        if known.sum() > 2 and odd[known].std() and even[known].std():
            odd, even, clean, noisy = (values[known] for values in (odd, even, clean, noisy))
            correlation, shift, spread = np.corrcoef(odd, even)[0, 1], np.mean(noisy - clean), clean.std(ddof=1)
            cells = [f"{value:.3g}" for value in (clean.mean(), spread, np.abs(odd - even).mean())]
            cells += [f"{max(2 * correlation / (1 + correlation), 0):.2f}", f"{shift:+.3g}", f"{shift / spread:+.1f}"]
            print(f"| {name} | {' | '.join(cells)} |")


def first_minutes(folder):
    recordings, samples = [], 0
    for source in find_sources([folder])[0]:
        if samples < SECONDS_PER_SPEAKER * SAMPLE_RATE:
            recordings.append((read_audio(source.path), ()))
            samples += len(recordings[-1][0])
    return recordings


def print_rates(recordings):
    """The rate from the sound alone, against the labels' vowels over the same speech."""
    rates = [summarise([Speech(estimate, tokens)], ()) for _, estimate, tokens in recordings]
    heard, labelled = np.array([(one["articulation_rate"], one["labelled_articulation_rate"]) for one in rates]).T
    print(f"\nSyllables a second: {np.nanmean(heard):.2f} from the sound, {np.nanmean(labelled):.2f} from the labels;")
    print(f"r = {np.ma.corrcoef(np.ma.masked_invalid([heard, labelled]))[0, 1]:.2f} over {len(rates)} clips\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clips", type=Path)
    parser.add_argument("--speakers", type=Path)
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--model", default="default")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        outcome = invert_files(arguments.clips, scratch, arguments.model, Options(tables=True))
        assert not outcome.failures, outcome.failures
        results = find_results(Path(scratch))
        tiers = read_stored_tiers(Path(scratch), results)
        tokens = {name: phone_tokens(*own["phone"]) for name, own in tiers.items()}
        recordings = [(one.name.split("/")[0], one.estimate(), tokens[one.name]) for one in results]
        print_shares(recordings)
        print_rates(recordings)
        print_effects(Path(scratch), arguments.figure)
    model, clips = Model.load(arguments.model), {}
    for done in outcome.done:
        clips.setdefault(done.name.parts[0], []).append((read_audio(done.source.path), tokens[done.name.as_posix()]))
    print_stability(model, clips.values())
    if arguments.speakers:
        print_stability(model, map(first_minutes, sorted(filter(Path.is_dir, arguments.speakers.iterdir()))))


if __name__ == "__main__":
    main()
