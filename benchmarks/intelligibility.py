"""How well PocketSphinx, trained on real speech, recognises our synthetic words from a closed list."""

import numpy as np
import pocketsphinx

from inversion.synthesis.speakers import make_speaker
from inversion.synthesis.utterances import default_words, make_prompts, speak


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


if __name__ == "__main__":
    prompts = [prompt for prompt in make_prompts(default_words()) if prompt.split == "test"]
    for number in range(3):
        utterances = speak(prompts, make_speaker(number))
        wrong = [f"{u.text}>{heard}" for u, heard in zip(utterances, recognise(utterances)) if u.text != heard]
        print(f"speaker {number}: {len(prompts) - len(wrong)} of {len(prompts)} right; missed {' '.join(wrong)}")
