"""Synthetic speakers: anatomy, voice and habits of speech, all drawn from a seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.synthesis.allophones import Hold
from inversion.synthesis.postures import PARTS, Posture
from inversion.synthesis.score import Score
from inversion.synthesis.tract import Shape

USUAL_RATE = 0.9  # of TADA's
_CHILD_EVERY = 10
_REACH, _TIP = PARTS.index("reach"), PARTS.index("tip")
_DENTAL_REACH, _DENTAL_PRESS = 6.0, 4.0  # mm
# The scales of pharynx, mouth and nose, the open quotient and the pitch.
_USUAL_OF_KIND = {
    "man": (1, 1, 1, 0.5, 112),
    "woman": (0.8, 0.89, 0.88, 0.62, 205),
    "child": (0.7, 0.8, 0.76, 0.62, 255),
}


class Phonation(NamedTuple):
    """The quality of the sound sources."""

    open_quotient: float = 0.5
    tilt_hertz: float = 4000.0  # the source spectrum falls faster above this
    breathiness: float = 1.0
    frication: float = 1.0


@dataclass(frozen=True)
class Speaker:
    """The defaults are an adult man who says isolated words carefully, and never varies a target."""

    name: str = "speaker000"
    kind: str = "man"  # or woman, or child
    seed: tuple[int, ...] = ()  # draws the fitted voice; without one, it is the mean of its kind
    # The voice of task dynamics has these five instead.
    pharynx_scale: float = 1.0
    mouth_scale: float = 1.0
    nose_scale: float = 1.0
    shape: Shape = field(default_factory=Shape)
    voice: Phonation = field(default_factory=Phonation)

    pitch: float = 115.0
    intonation: float = 0.0  # semitones of random movement, on top of the fall over an utterance
    jitter: float = 0.0
    rate: float = 0.8  # of TADA's; at 1, fricatives end before they have formed
    rhythm: float = 0.0  # spread of the logarithm of syllable length
    offsets: Mapping[str, float] = field(default_factory=dict)  # habitual shift of open targets, per variable
    scatter: float = 0.0  # token-to-token variation of those targets, relative to their spread over speakers

    def personalise(self, score: Score, random: np.random.Generator) -> Score:
        """Move the targets as this speaker would. Closures and fricative gaps stay, since the phone needs them."""
        if not self.offsets:
            return score
        gestures = [
            gesture._replace(
                target=gesture.target + self.offsets[name] + self.scatter * _TARGET_SPREAD[name] * deviation
            )
            if (name := gesture.variable) in self.offsets and gesture.target > 3
            else gesture
            for gesture, deviation in zip(score.gestures, random.uniform(-1, 1, len(score.gestures)))
        ]
        return replace(score, gestures=gestures)

    def personalise_holds(self, holds: Sequence[Hold], random: np.random.Generator) -> list[Hold]:
        """The same for natural speech. Firmly held parts stay, since they make the closures and fricative gaps."""
        if not self.offsets:
            return list(holds)
        habit, spread = np.zeros((2, len(PARTS)))
        for part, (variable, gain) in _VARIABLE_OF_PART.items():
            habit[PARTS.index(part)] = gain * self.offsets[variable]
            spread[PARTS.index(part)] = gain * self.scatter * _TARGET_SPREAD[variable]
        personal = []
        for hold, chances in zip(holds, random.uniform(-1, 1, (len(holds), len(PARTS)))):
            targets, firmness = hold.posture
            shift = np.where(firmness <= 1, habit + spread * chances, 0)
            if targets[_REACH] > _DENTAL_REACH:  # the tip often touches the teeth, which makes a stop of it
                shift[_TIP] = _DENTAL_PRESS * min(chances[_TIP], 0)
            personal.append(hold._replace(posture=Posture(targets + shift, firmness)))
        return personal

    def pitch_contour(
        self,
        times: Float[np.ndarray, " steps"],
        random: np.random.Generator,
        melody: Float[np.ndarray, " steps"] | None = None,
    ) -> Float[np.ndarray, " steps"]:
        """In hertz: the melody in semitones, or else a steady fall, with random accents and jitter."""
        semitones = np.linspace(1.5, -2.5, len(times)) if melody is None else melody.copy()
        if self.intonation:
            accents = np.arange(0, times[-1] + 0.5, 0.25)
            semitones += np.interp(times, accents, random.normal(0, self.intonation, len(accents)))
        return self.pitch * 2 ** (semitones / 12) * (1 + self.jitter * random.standard_normal(len(times)))


_TARGET_SPREAD = {"LA": 1.0, "LP": 0.5, "TTCD": 0.8, "TTCL": 1.5, "TBCD": 0.8, "TBCL": 4.0}
# The variable whose habit and spread a part takes, and the part's millimetres for each unit of it.
_VARIABLE_OF_PART = {"lips": ("LA", 1), "pout": ("LP", 1), "tip": ("TTCD", 1), "reach": ("TTCL", -0.4)}
_VARIABLE_OF_PART |= {"body": ("TBCD", -1), "dorsum": ("TBCD", -1), "front": ("TBCL", -0.2)}


def make_speaker(number: int, seed: int = 0) -> Speaker:
    """Speaker 0 is the default; the others are women and men in turn, and every tenth is a child."""
    if number == 0:
        return Speaker()
    random = np.random.default_rng([seed, number])
    kind = "child" if number % _CHILD_EVERY == 0 else "woman" if number % 2 else "man"
    pharynx, mouth, nose, open_quotient, pitch = _USUAL_OF_KIND[kind]

    def near(centre: float, spread: float) -> float:
        return float(centre * np.exp(spread * np.clip(random.standard_normal(), -2.5, 2.5)))

    size, usual = near(1, 0.04), Shape()
    return Speaker(
        name=f"speaker{number:03d}",
        kind=kind,
        seed=(seed, number, 1),
        pharynx_scale=near(size * pharynx, 0.03),
        mouth_scale=near(size * mouth, 0.03),
        nose_scale=near(size * nose, 0.08),
        shape=usual._replace(
            areas=tuple(near(area, 0.12) for area in usual.areas),
            larynx_area=near(usual.larynx_area, 0.25),
            floor_distance=near(usual.floor_distance, 0.1),
            lip_width=near(usual.lip_width, 0.1),
            rounded_lip_width=near(usual.rounded_lip_width, 0.15),
        ),
        voice=Phonation(near(open_quotient, 0.1), near(3000, 0.5), near(1.2, 0.4), near(1, 0.3)),
        pitch=near(pitch, 0.14),
        intonation=near(1.5, 0.3),
        jitter=near(0.008, 0.4),
        rate=near(USUAL_RATE, 0.1),
        rhythm=near(0.2, 0.25),
        offsets={name: float(random.uniform(-spread, spread)) for name, spread in _TARGET_SPREAD.items()},
        scatter=near(0.7, 0.2),
    )
