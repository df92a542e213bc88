"""Are gestures found where the labels say that they must be? `studies.py` runs this.

Each share is given twice: for the gestures of gestures.tsv, where a label may vouch for a faint one, and for those
that are found without any label.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from inversion.measures.classes import CONSTRICTORS, MANNERS
from inversion.measures.gestures import tie_gestures
from inversion.measures.tokens import neighbours, touches

CLUSTERS = ("S P", "S K", "B L", "P L", "K L")
STOPS = {"LA": "P", "TTCD": "T", "TBCD": "K"}
SLACK = 0.03  # seconds by which a maximum may miss its phone


def lying_at(token, gestures):
    """By time alone, so that the count does not depend on how gestures are tied."""
    maxima = [gesture.excursion.landmarks.maximum_constriction for gesture in gestures]
    return [time for time in maxima if token.start - SLACK <= time <= token.end + SLACK]


def outcomes(estimate, tokens, use_labels):
    """(measure, outcome) for each stop between vowels, velum gesture, nasal and cluster of one recording."""
    names = ("LA", "TTCD", "TBCD", "VEL")
    gestures = {name: tie_gestures(estimate, name, tokens if use_labels else ()) for name in names}
    for index, token in enumerate(tokens):
        is_between_vowels = all(MANNERS.get(other.sound) == "vowel" for other in neighbours(tokens, index))
        if token.sound in ("P", "B", "T", "D", "K", "G") and is_between_vowels:
            name = CONSTRICTORS[token.sound]
            has_one = len(lying_at(token, gestures[name])) == 1
            yield "stops between vowels with exactly one gesture", has_one
            yield f"stops between vowels with exactly one gesture: {name}", has_one
            if use_labels:  # how often a label would vouch for a gesture that is not there
                for other_name, stop in STOPS.items():
                    if other_name != name:
                        mislabelled = tie_gestures(
                            estimate, other_name, [*tokens[:index], token._replace(sound=stop), *tokens[index + 1 :]]
                        )
                        yield (
                            "stops between vowels with exactly one gesture, if labelled with a wrong place",
                            len(lying_at(token, mislabelled)) == 1,
                        )
    nasals = [token for token in tokens if MANNERS.get(token.sound) == "nasal"]
    for gesture in gestures["VEL"]:
        yield "velum gestures that lie at a nasal", any(lying_at(nasal, [gesture]) for nasal in nasals)
    for nasal in nasals:
        yield "nasals with a velum gesture", bool(lying_at(nasal, gestures["VEL"]))
    for first, second in pairwise(tokens):
        cluster = f"{first.sound} {second.sound}"
        if cluster in CLUSTERS and touches(first, second):
            maxima = [lying_at(token, gestures[CONSTRICTORS[token.sound]]) for token in (first, second)]
            yield "clusters with a lag", all(maxima)
            yield f"clusters with a lag: {cluster}", all(maxima)
            if all(maxima):
                yield "lags with the maxima in the order of the phones", maxima[0][0] < maxima[1][-1]


def print_shares(recordings):
    """From (speaker, estimate, tokens) for each recording."""
    tally = defaultdict(lambda: defaultdict(list))
    for speaker, estimate, tokens in recordings:
        for use_labels in (True, False):
            for measure, outcome in outcomes(estimate, tokens, use_labels):
                tally[measure][use_labels, speaker].append(outcome)
    print("| Share of | Count | With labels | Worst speaker | Without labels |\n|---|---|---|---|---|")
    for measure, groups in sorted(tally.items()):
        labelled, free = ([own for (kind, _), own in groups.items() if kind == use] for use in (True, False))
        shares = (np.concatenate(labelled).mean(), min(map(np.mean, labelled)), np.concatenate(free or [[0]]).mean())
        print(f"| {measure} | {sum(map(len, labelled))} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")
