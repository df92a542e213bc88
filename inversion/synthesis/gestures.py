"""The gestures of English phones. Values are Haskins Laboratories' TADA tables, except where a comment says."""

from inversion.synthesis.score import Gesture, articulator_weights

# A phone's gestures, by the timing unit that they share: "constriction", "release", "vocalic" (the second
# constriction of R and L), "glottis", "velum" (opening); for vowels, "vowel" and "rounding".
Units = dict[str, tuple[Gesture, ...]]

STOPS = frozenset({"P", "B", "T", "D", "K", "G", "CH", "JH"})
NASALS = frozenset({"M", "N", "NG"})
FRICATIVES = frozenset({"F", "V", "TH", "DH", "S", "Z", "SH", "ZH"})
VOICELESS = frozenset({"P", "T", "K", "F", "TH", "S", "SH", "CH", "HH"})
# A diphthong or tense vowel is a steady vowel and a glide in the coda.
OFFGLIDES = {
    "IY": ("IY", "Y"),
    "EY": ("EY", "Y"),
    "UW": ("UW", "W"),
    "OW": ("OW", "W"),
    "AY": ("AA", "Y"),
    "AW": ("AA", "W"),
    "OY": ("AO", "Y"),
}


def _gesture(variable: str, target: float, alpha: float, hertz: float, **weights: float) -> tuple[Gesture, ...]:
    return (Gesture(variable, target, hertz, articulator_weights(**weights), alpha, alpha and 1 / alpha),)


def _lips(aperture: float, alpha: float = 1, hertz: float = 8, jaw: float = 8) -> tuple[Gesture, ...]:
    return _gesture("LA", aperture, alpha, hertz, JA=jaw, UY=5, LY=1)


def _tip(
    place: float, degree: float, alpha: float = 1, hertz: float = 8, jaw: float = 32, body: float = 32
) -> tuple[Gesture, ...]:
    weights = {"JA": jaw, "CL": body, "CA": body, "TL": 1, "TA": 1}
    return _gesture("TTCL", place, 1, hertz, **weights) + _gesture("TTCD", degree, alpha, hertz, **weights)


def _body(place: float, place_alpha: float, degree: float, degree_alpha: float) -> tuple[Gesture, ...]:
    location = _gesture("TBCL", place, place_alpha, 8, JA=10, CL=1, CA=1)
    return location + _gesture("TBCD", degree, degree_alpha, 8, JA=100 if degree < 0 else 10, CL=1, CA=1)


def _tip_release(place: float = 24) -> tuple[Gesture, ...]:
    return _tip(place, 11, jaw=512, body=512)


def _vowel(place: float, degree: float, place_hertz: float = 4, degree_hertz: float = 4) -> tuple[Gesture, ...]:
    location = _gesture("TBCL", place, 1, place_hertz, JA=1 if place >= 150 else 10, CL=1, CA=1)
    return location + _gesture("TBCD", degree, 1, degree_hertz, JA=1, CL=1, CA=1)


_ROUNDING = _gesture("LP", 12, 1, 4, LX=1) + _lips(5, hertz=4, jaw=1)
VOWEL_UNITS: dict[str, Units] = {
    "IY": {"vowel": _vowel(95, 5), "rounding": _lips(8, hertz=4, jaw=1)},
    "IH": {"vowel": _vowel(95, 8, 3, 3)},
    "EY": {"vowel": _vowel(95, 8.5)},
    "EH": {"vowel": _vowel(95, 11.5, 3, 4)},
    "AE": {"vowel": _vowel(170, 17)},
    "AA": {"vowel": _vowel(170, 11)},
    "AO": {"vowel": _vowel(170, 11), "rounding": _ROUNDING},
    "OW": {"vowel": _vowel(150, 5), "rounding": _ROUNDING},
    "UH": {"vowel": _vowel(125, 6, 3, 3), "rounding": _ROUNDING},
    "UW": {"vowel": _vowel(125, 4), "rounding": _ROUNDING},
    "AH": {"vowel": _vowel(150, 6.5, 3, 3)},
    "AX": {"vowel": _vowel(125, 8.5, 3, 3)},
    # TADA's current table leaves ER without a tip gesture, and so without its r; its older scores have one.
    "ER": {"vowel": _vowel(170, 14) + _tip(80, 4, hertz=4)},
}

# TADA has 60 degrees, too near the 56 of S for the two to sound different.
_POSTALVEOLAR = 68
_ORAL: dict[str, Units] = {
    "P B M": {"constriction": _lips(-2, 100), "release": _lips(11)},
    "F V": {"constriction": _lips(1.2, 10, 10), "release": _lips(11)},
    "T D N": {"constriction": _tip(56, -2, 100), "release": _tip_release()},
    "TH DH": {"constriction": _tip(40, 1.2, 10, 10), "release": _tip_release()},
    "S Z": {"constriction": _tip(56, 1.2, 10, 10, jaw=640) + _body(110, 10, 10, 10), "release": _tip_release()},
    "SH": {
        "constriction": _tip(_POSTALVEOLAR, 1.2, 10, 10, jaw=640) + _body(95, 100, 8, 100),
        "release": _tip_release(40),
    },
    "ZH": {
        "constriction": _tip(_POSTALVEOLAR, 0.5, 10, 10, jaw=640) + _body(95, 100, 5, 100),
        "release": _tip_release(40),
    },
    "CH JH": {"constriction": _tip(_POSTALVEOLAR, -2, 100) + _body(95, 100, 5, 100), "release": _tip_release(50)},
    "K G NG": {"constriction": _body(110, 10, -2, 100), "release": _body(110, 1, 6, 1)[1:]},
    "Y": {"constriction": _body(95, 100, 2, 100) + _lips(8)},
    "W": {"constriction": _body(125, 10, 2, 100) + _lips(1), "release": _lips(11)},
    "R": {"constriction": _tip(80, 6, jaw=640, body=512), "vocalic": _lips(2, hertz=4), "release": _tip_release()},
    "L": {"constriction": _tip(56, 2), "vocalic": _body(125, 10, 4, 100), "release": _tip_release()},
    "HH": {},
    "Q": {"constriction": _gesture("GLO", -0.5, 100, 8, GW=1)},
}


def _with_larynx_and_velum(phone: str, oral: Units) -> Units:
    units = dict(oral)
    if phone in VOICELESS:
        units["glottis"] = _gesture("GLO", 0.4, 0, 16, GW=1)
    if phone in NASALS:
        units["velum"] = _gesture("VEL", 0.2, 0, 8, NA=1)
    if phone in STOPS | FRICATIVES:
        units["constriction"] += _gesture("VEL", -0.1, 0, 8, NA=1)
    return units


CONSONANT_UNITS = {
    phone: _with_larynx_and_velum(phone, oral) for phones, oral in _ORAL.items() for phone in phones.split()
}

_SHARE_RELEASE = {"M B", "M P", "N D", "N T", "T S", "D Z", "N Z", "L Z", "L S", "NG K", "NG G"}


def cluster_units(phones: tuple[str, ...], coda: bool) -> list[Units]:
    """Each consonant's gestures, less those that it gives up to its neighbours or its place in the syllable."""
    cluster = []
    for before, phone, after in zip(("", *phones), phones, (*phones[1:], "")):
        units = dict(CONSONANT_UNITS[phone])
        after_s = before == "S" and phone in ("P", "T", "K", "F")
        before_s = after == "S" and phone in ("P", "T", "K", "F") and before != "S"
        if after_s or (coda and (before_s or (before, phone) == ("F", "T"))):
            del units["glottis"]
        if coda:
            if f"{phone} {after}" in _SHARE_RELEASE:
                del units["release"]
            if before == "NG" and phone in ("K", "G"):
                units["constriction"] = tuple(g for g in units["constriction"] if g.variable != "TBCL")
            if phone == "W":
                units["constriction"] = tuple(g for g in units["constriction"] if g.variable == "LA")
            if phone == "R":
                del units["vocalic"]
        cluster.append(units)
    return cluster
