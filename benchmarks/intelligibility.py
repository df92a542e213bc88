"""How well recognisers that were trained on real speech understand the synthesiser.

python benchmarks/intelligibility.py [--speakers 0 1 2 10] [--tada] [--whisper]

PocketSphinx picks each of the 105 test words from their list. --whisper also has whisper-base write down sentences,
and needs the benchmark extra.
"""

import argparse
import re

import numpy as np
import pocketsphinx

from inversion.synthesis.speakers import make_speaker
from inversion.synthesis.utterances import default_words, make_prompts, speak

# None of these was listened to while the synthesiser was made.
SENTENCES = """The train to the coast leaves early in the morning.
She wrapped the gift in bright yellow paper.
Could you open the window a little wider?
Our neighbor keeps bees at the bottom of his garden.
The doctor said that I should rest for a few days.
They painted the kitchen while we were away.
Fresh bread tastes better with butter and jam.
A thick fog covered the harbor all afternoon.
He dropped his phone and cracked the screen.
The students finished their project just in time.
Turn left at the church, and follow the narrow road.
Nobody knew where the money had gone.
The baby fell asleep during the long drive home.
We need more chairs for the party tonight.
Heavy snow blocked the mountain pass.
My sister teaches music at the village school.
The judge asked the witness to speak louder.
Put the milk back before it turns sour.
Wild horses ran across the open plain.
I usually drink a cup of coffee after lunch.""".splitlines()


def recognise(utterances):
    decoder = pocketsphinx.Decoder(lm=None, loglevel="FATAL")
    choices = " | ".join(utterance.text for utterance in utterances)
    decoder.add_jsgf_string("words", f"#JSGF V1.0; grammar words; public <word> = {choices};")
    decoder.activate_search("words")
    random = np.random.default_rng(0)
    for utterance in utterances:
        # The recogniser expects a pause on each side, and never met digital silence.
        audio = np.pad(utterance.audio / np.abs(utterance.audio).max(), 3200)
        decoder.start_utt()
        decoder.process_raw((10_000 * audio + random.normal(0, 10, len(audio))).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        yield decoder.hyp().hypstr if decoder.hyp() else ""


def transcribe(recordings):
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained("openai/whisper-base")
    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-base")
    for audio in recordings:
        features = processor(0.7 * audio / np.abs(audio).max(), sampling_rate=16000, return_tensors="pt").input_features
        yield processor.batch_decode(model.generate(features, language="en"), skip_special_tokens=True)[0]


def share_wrong(texts, transcripts):
    """Words changed, added or left out, for each word said."""
    errors = count = 0
    for pair in zip(texts, transcripts):
        said, heard = (re.findall(r"[\w']+", text.lower()) for text in pair)
        row = list(range(len(heard) + 1))
        for word in said:
            above, row = row, [row[0] + 1]
            for place, guess in enumerate(heard):
                row.append(min(above[place] + (word != guess), above[place + 1] + 1, row[place] + 1))
        errors, count = errors + row[-1], count + len(said)
    return errors / count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--speakers", type=int, nargs="+", default=[0, 1, 2, 10])
    parser.add_argument("--tada", action="store_true")
    parser.add_argument("--whisper", action="store_true")
    arguments = parser.parse_args()
    prompts = [prompt for prompt in make_prompts(default_words()) if prompt.split == "test"]
    for number in arguments.speakers:
        utterances = speak(prompts, make_speaker(number), tada=arguments.tada)
        wrong = [f"{u.text}>{heard}" for u, heard in zip(utterances, recognise(utterances)) if u.text != heard]
        print(f"speaker {number}: {len(prompts) - len(wrong)} of {len(prompts)} right; missed {' '.join(wrong)}")
        if arguments.whisper:
            utterances = speak(make_prompts(SENTENCES), make_speaker(number), tada=arguments.tada)
            wrong_share = share_wrong(SENTENCES, transcribe(utterance.audio for utterance in utterances))
            print(f"speaker {number}: whisper-base has {wrong_share:.1%} of the words wrong")
