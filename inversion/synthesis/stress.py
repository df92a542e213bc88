"""Which syllables of an English word are stressed, from its spelling and vowels. Our dictionary does not say."""

import re
from collections.abc import Sequence

UNSTRESSED, PRIMARY, SECONDARY = 0, 1, 2  # as ARPAbet's digits
FUNCTION_WORDS = frozenset(
    re.findall(
        r"[\w']+",
        """a am an and are as at be been but by can could did do does for from had has have he her him his i if in is it
        it's its me my nor of on or our shall she should so than that the their them there they to us was we were will
        with would you your""",
    )
)
_OFTEN_WEAK = {"AH", "IH", "ER", "IY"}
_WEAK_PREFIX = re.compile(r"a([^aeiouy])|be|de|re|pre|per|pro|dis|ex|e[nm]|i[nm]|co[nml]|un|su[bprc]|o[bc]|for|to|with")
_STRESS_BEFORE = re.compile(r"(?:[tsc]i(?:on|an|al|ous|ent)|ic|ish)(?:s|ed)?$")  # endings of one syllable
_STRESS_TWO_BEFORE = re.compile(r"(?:it(?:y|ies)|ical|ogy|aphy|[tsc]ional|iously)$")  # and of two
_STRESSED_ENDING = re.compile(r"(?:eer|ese|ette|oon|ique|self|selves|een)s?$")
_WEAK_ENDING = re.compile(
    r"(?:[^aeiou]y|ies|ied|ey|ie|ing|ed|es|est|er|ers|or|ors|ow|ows|le|les|ly|ness|less|ful|en|on|in)$"
)


def syllable_stresses(spelling: str, vowels: Sequence[str]) -> tuple[int, ...]:
    """A digit for each vowel, when the word is said on its own. These rules are right for most common words."""
    spelling, last = spelling.lower(), len(vowels) - 1
    letters = re.findall(r"[aeiouy]+", spelling.replace("qu", "q").removeprefix("y")) + [""] * len(vowels)

    def is_full(place: int) -> bool:
        vowel, spelt = vowels[place], letters[place]
        if place == last and vowel in {*_OFTEN_WEAK, "OW"} and _WEAK_ENDING.search(spelling):
            return False
        if vowel == "AH":
            return spelt == "u" and place < last and not (place == 0 and re.match(r"su[pcg]|un(?!d)", spelling))
        if vowel == "IY":
            return spelt in ("ee", "ea", "ie", "ei") and (place == last or vowels[place + 1] != "AH")
        return spelt in ("ir", "u") and place < last and vowel == "ER" if vowel in _OFTEN_WEAK else True

    full = [place for place in range(len(vowels)) if is_full(place)]
    primary = _primary(spelling, vowels, full) if last else 0
    return tuple(
        PRIMARY if place == primary else SECONDARY if place in full else UNSTRESSED for place in range(len(vowels))
    )


def _primary(spelling: str, vowels: Sequence[str], full: Sequence[int]) -> int:
    last = len(vowels) - 1
    if _STRESSED_ENDING.search(spelling):
        return last
    if _STRESS_TWO_BEFORE.search(spelling):
        return max(last - 2, 0)
    if _STRESS_BEFORE.search(spelling):
        return last - 1
    prefixed = bool(_WEAK_PREFIX.match(spelling))
    if full:
        return full[1] if len(full) > 1 and full[0] == 0 and prefixed and vowels[0] in ("UW", "AO", "EH") else full[0]
    second_is_an_ending = last == 1 and _WEAK_ENDING.search(spelling) and not spelling.endswith(("gin", "fer"))
    schwa_first = vowels[0] == "AH" and not re.match(r"[^aeiou]*[ou]", spelling)
    return 1 if schwa_first or (prefixed and not second_is_an_ending) else 0
