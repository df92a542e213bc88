"""English-like word strings, drawn from the language model and dictionary that come with PocketSphinx."""

from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pocketsphinx

from inversion.core.errors import InversionError

_SHORTEST, _LONGEST = 5, 12
_VOCABULARY = 20_000  # rarer entries are mostly names, on whose sound dictionary and voice would disagree
_COMMON = 150  # the function words, near enough
_COMMON_SHARE = 0.5  # as in running English
_FLATTENING = 0.4  # exponent on the other words' frequencies
_CANDIDATES = 12  # draws for each position, among which the word before chooses
_NATS_PER_UNIT = np.log(1.0001)  # PocketSphinx's logarithms have this base


def random_sentences(count: int, seed: int) -> list[str]:
    """Strings of 5 to 12 dictionary words, in lower case and without punctuation.

    Function words are about as frequent as in English, rare words and phones more so, and neighbouring words tend
    to belong together. A larger `count` with the same seed extends the list.
    """
    if count < 0 or seed < 0:
        raise InversionError(f"the number of sentences and the seed cannot be negative: {count}, {seed}")
    generator = np.random.default_rng(seed)
    return [_sentence(generator) for _ in range(count)]


def _sentence(generator: np.random.Generator) -> str:
    model = _language_model()
    words, log_frequency, cumulative_weight = _vocabulary()
    length = generator.integers(_SHORTEST, _LONGEST + 1)
    draws = np.searchsorted(cumulative_weight, generator.random((length, _CANDIDATES)) * cumulative_weight[-1])
    # With Gumbel noise added, the best candidate is a draw weighted by P(word | word before) / P(word).
    offsets = generator.gumbel(size=draws.shape) - log_frequency[draws]
    sentence = ["<s>"]
    for candidates, row in zip(draws.tolist(), offsets.tolist()):
        scores = {
            words[index]: _NATS_PER_UNIT * model.prob([words[index], sentence[-1]]) + offset
            for index, offset in zip(candidates, row)
        }
        sentence.append(max(scores, key=lambda word: -np.inf if word == sentence[-1] else scores[word]))
    return " ".join(sentence[1:])


@cache
def _language_model() -> pocketsphinx.NGramModel:
    return pocketsphinx.NGramModel.readfile(pocketsphinx.get_model_path("en-us/en-us.lm.bin"))


@cache
def _vocabulary() -> tuple[list[str], np.ndarray, np.ndarray]:
    """The words, commonest first; their log frequencies; and the running sum of their sampling weights."""
    lines = Path(pocketsphinx.get_model_path("en-us/cmudict-en-us.dict")).read_text(encoding="utf-8").splitlines()
    phones_of = {word: phones for word, *phones in map(str.split, lines) if _is_plain(word, phones)}
    model = _language_model()
    log_frequency_of = {word: _NATS_PER_UNIT * model.prob([word]) for word in phones_of}
    words = sorted(phones_of, key=lambda word: -log_frequency_of[word])[:_VOCABULARY]
    log_frequency = np.array([log_frequency_of[word] for word in words])

    phone_counts = Counter(phone for word in words for phone in phones_of[word])
    rarity = np.array([min(phone_counts[phone] for phone in phones_of[word]) ** -0.5 for word in words])
    common = np.exp(log_frequency[:_COMMON])
    others = (np.exp(_FLATTENING * log_frequency) * rarity)[_COMMON:]
    weight = np.concatenate([_COMMON_SHARE * common / common.sum(), (1 - _COMMON_SHARE) * others / others.sum()])
    return words, log_frequency, np.cumsum(weight)


def _is_plain(word: str, phones: list[str]) -> bool:
    """False for letters, abbreviations and second pronunciations."""
    if len(word) == 1:
        return word in "ai"
    return word.isalpha() and len(phones) <= len(word) + ("x" in word) and any(vowel in word for vowel in "aeiouy")
