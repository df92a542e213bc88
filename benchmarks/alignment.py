"""The aligner against boundaries that people placed, with wrong transcripts, on unknown words, and on an hour.

python benchmarks/alignment.py DATA [--model MODEL] [--development] [--hour]

DATA holds timit and xrmb-clips. Two TIMIT speakers and JW18 are development data; --development keeps to those.
"""

import argparse
import random
import resource
import tempfile
import time
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from inversion.audio.decoding import read_audio
from inversion.core.clock import SAMPLE_RATE
from inversion.core.phones import is_pause, plain_phone, to_arpabet
from inversion.core.utterance import Interval
from inversion.corpora.labels.files import read_labels
from inversion.inference.model import Model
from inversion.recognition.aligner import Aligner, TranscriptMismatch
from inversion.recognition.pronouncing import english_dictionary
from inversion.recognition.spelling import Analogies
from inversion.workflows.transcripts import TranscriptFiles

DEVELOPMENT = ("dr1-mcpm0", "dr4-falr0", "JW18")
CORRUPT_RMS = 0.1  # part of such a file has its bytes swapped


class Sentence(NamedTuple):
    speaker: str
    audio: np.ndarray
    text: str
    words: list[Interval]
    phones: list[Interval]


def timit_sentences(data):
    """The .wrd is read as it stands: where two words share a sound, both have it."""
    transcripts = TranscriptFiles()
    for path in sorted(data.glob("timit/*/*.flac")):
        rows = map(str.split, path.with_suffix(".wrd").read_text().splitlines())
        words = [Interval(int(first) / SAMPLE_RATE, int(last) / SAMPLE_RATE, word) for first, last, word in rows]
        phones = read_labels(path.with_suffix(".phn"))["phone"]
        yield Sentence(path.parent.name, read_audio(path), transcripts.find(path).text, words, phones)


def xrmb_sentences(data, speaker):
    for path in sorted(data.glob(f"xrmb-clips/{speaker}/*.wav")):
        tiers = read_labels(path.with_suffix(".TextGrid"))
        words = [word._replace(text=word.text.lower()) for word in tiers["word"] if not is_pause(word.text)]
        yield Sentence(speaker, read_audio(path), " ".join(word.text for word in words), words, tiers["phone"])


def attempt(aligner, sentence, text):
    try:
        return aligner.align(sentence.audio, text, SAMPLE_RATE)
    except TranscriptMismatch:
        return None


def word_errors(true, tier):
    """Milliseconds at the start and end of each word that both have."""
    found = [word for word in tier if word.text]
    matcher = SequenceMatcher(None, [word.text for word in true], [word.text for word in found], autojunk=False)
    pairs = [(true[a + step], found[b + step]) for a, b, size in matcher.get_matching_blocks() for step in range(size)]
    return [1000 * abs(one[edge] - other[edge]) for one, other in pairs for edge in (0, 1)]


def show_boundaries(title, results):
    errors = np.array([error for s, found in results if found for error in word_errors(s.words, found.tiers["word"])])
    words = sum(len(sentence.words) for sentence, _ in results)
    print(
        f"{title}: {len(results)} sentences, {sum(found is None for _, found in results)} refused, "
        f"{sum(bool(found and found.warnings) for _, found in results)} with a doubt; {len(errors) // 2} of {words} "
        f"words; mean error {errors.mean():.1f} ms, {np.mean(errors <= 20):.1%} within 20 ms"
    )


def show_wrong_transcripts(title, aligner, sentences):
    """Each sentence gets another's text, and then its own with the longest word exchanged for the other's."""
    generator, whole, single = random.Random(0), [], []
    for sentence in sentences:
        own = [word.text for word in sentence.words]
        others = ([word.text for word in other.words] for other in sentences)
        other = generator.choice([words for words in others if max(words, key=len) not in own])
        whole.append(attempt(aligner, sentence, " ".join(other)))
        own[own.index(max(own, key=len))] = max(other, key=len)
        single.append(attempt(aligner, sentence, " ".join(own)))
    for kind, results in (("another's text", whole), ("one wrong word", single)):
        refused, unmarked = results.count(None), sum(bool(found and not found.warnings) for found in results)
        print(f"{title}, {kind}: {refused} refused, {len(results) - refused - unmarked} doubted, {unmarked} missed")


def edits(one, other):
    row = list(range(len(other) + 1))
    for place, symbol in enumerate(one, 1):
        above, row = row, [place]
        for column, rival in enumerate(other):
            row.append(min(above[column] + (symbol != rival), above[column + 1] + 1, row[-1] + 1))
    return row[-1]


def show_recognition(aligner, sentences):
    def spoken(tier):
        phones = (plain_phone(phone.text) for phone in to_arpabet(tier))
        return ["AH" if phone == "AX" else phone for phone in phones if phone and phone != "Q"]

    pairs = [(spoken(s.phones), spoken(aligner.align(s.audio, rate=SAMPLE_RATE).tiers["phone"])) for s in sentences]
    print(
        f"No transcript: {sum(edits(*pair) for pair in pairs) / sum(len(true) for true, _ in pairs):.1%} phone errors"
    )


def show_spelling():
    dictionary = english_dictionary()
    hidden = set(random.Random(1).sample([word for word in dictionary if word.isalpha()], 1000))
    analogies = Analogies({word: phones for word, phones in dictionary.items() if word not in hidden})
    pairs = [(dictionary[word].split(), [*analogies.guess(word), ()][0]) for word in hidden]
    counts = [edits(*pair) for pair in pairs]
    phones = sum(len(true) for true, _ in pairs)
    print(f"1,000 hidden words: {counts.count(0) / 10:.1f}% right, {sum(counts) / phones:.1%} phone errors")


def show_hour(aligner, sentences):
    generator, words, texts = random.Random(0), [], []
    with tempfile.TemporaryDirectory() as folder:
        with soundfile.SoundFile(Path(folder, "hour.wav"), "w", SAMPLE_RATE, 1) as file:
            while (start := file.frames / SAMPLE_RATE) < 3600:
                sentence = generator.choice(sentences)
                file.write(sentence.audio * 0.02 / sentence.audio.std())
                words += [Interval(start + word.start, start + word.end, word.text) for word in sentence.words]
                texts.append(" ".join(word.text for word in sentence.words))
        wall, processor = time.perf_counter(), time.process_time()
        found = [word for word in aligner.align(file.name, " ".join(texts)).tiers["word"] if word.text]
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"An hour: {wall:.1f} s, {processor:.1f} s of processor, {megabytes:.0f} MB; {len(found)} of {len(words)} words"
    )
    if len(found) == len(words):
        print(f"  mean error {1000 * np.abs([np.subtract(a[:2], b[:2]) for a, b in zip(words, found)]).mean():.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--hour", action="store_true", help="only align an hour of TIMIT's sentences")
    arguments = parser.parse_args()
    aligner = Aligner(Model.load(arguments.model))
    timit = [one for one in timit_sentences(arguments.data) if one.speaker in DEVELOPMENT or not arguments.development]
    sound = [sentence for sentence in timit if sentence.audio.std() < CORRUPT_RMS]
    if arguments.hour:
        return show_hour(aligner, sound)

    results = [(sentence, attempt(aligner, sentence, sentence.text)) for sentence in timit]
    sound_results = [result for result in results if result[0].audio.std() < CORRUPT_RMS]
    show_boundaries("TIMIT, development", [result for result in sound_results if result[0].speaker in DEVELOPMENT])
    if not arguments.development:
        show_boundaries("TIMIT, test", [result for result in sound_results if result[0].speaker not in DEVELOPMENT])
        show_boundaries("TIMIT, all sound files", sound_results)
        show_boundaries("TIMIT, with the corrupt files", results)
    show_wrong_transcripts("TIMIT, sound files", aligner, sound)
    speaker = "JW18" if arguments.development else "JW31"
    clips = list(xrmb_sentences(arguments.data, speaker))
    show_boundaries(speaker, [(clip, attempt(aligner, clip, clip.text)) for clip in clips])
    show_wrong_transcripts(speaker, aligner, clips)
    show_recognition(aligner, sound)
    show_spelling()


if __name__ == "__main__":
    main()
