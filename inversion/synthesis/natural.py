"""Speech by the articulator model of natural speech, in voices drawn from those that were fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from inversion.core.channels import TRACT_VARIABLES, TV_NAMES
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval, Labels
from inversion.synthesis.airway import ARTICULATION, BUILD_KNOTS, GAP_COLUMNS, STYLES, Physics, articulation, clearer
from inversion.synthesis.allophones import Hold, holds
from inversion.synthesis.anchoring import held_tracks
from inversion.synthesis.fitted_file import KINDS, SpeechFit
from inversion.synthesis.fitted_sound import HABITS, Manner, Traits
from inversion.synthesis.flesh import constrictions
from inversion.synthesis.frame import STEP_RATE
from inversion.synthesis.lexicon import Word
from inversion.synthesis.postures import PARTS
from inversion.synthesis.prosody import CueWeights, breath_groups, read_aloud
from inversion.synthesis.sound import TAIL_STEPS, Drive, lung_pressure, with_tail
from inversion.synthesis.speakers import USUAL_RATE, Speaker

# A few dozen real speakers leave out much, so new ones also differ by these spreads, in every direction.
_LENGTH_SPREAD, _TIMBRE_SPREAD = 0.02, 0.15
_MANNER_SPREAD = Manner(
    voice=0.1, brightness=0.15, breath=0.3, hiss=0.35, sharpness=0.25, leak=0.4, port=0.3, spread=0.08
)
_HABIT_SPREAD = np.array([*[0.1] * BUILD_KNOTS, *[0.1] * STYLES, *_MANNER_SPREAD])
_SCALED = {
    "nose_areas": 0.3,
    "nose_heat": 0.5,
    "wall_gain": 0.5,
    "wall_hertz": 0.1,
    "glottal_loss": 0.3,
    "filling": 0.3,
}
_SHIFTED = {"bandwidth": 1.5, "sinuses": 0.3, "hiss_curve": 0.25, "breath_curve": 0.25, "delays": 1.0}
# And one speaker's habits drift by these, from each syllable to the next.
_MANNER_DRIFT = Manner(voice=0.4, brightness=0.35, breath=0.7, hiss=0.9, sharpness=0.5, leak=0.6, port=0.4, spread=0.15)
_HABIT_DRIFT = np.array([*[0.3] * BUILD_KNOTS, *[0.35] * STYLES, *_MANNER_DRIFT])
# No two mouths make one sound of one posture, so the airway strays by these from the articulators, in their units.
_STRAY = {"LA": 0.8, "LP": 0.7, "TTCD": 0.6, "TTCL": 4, "TBCD": 1.5, "TBCL": 9, "JAW_y": 1, "TB_y": 1, "TD_y": 1}
_STRAY |= {"TUCK": 0.4, "VEL": 0.04, "GLO": 0.05}
_NARROWEST_SHARE = 0.6
_DEVOICING = 0.3  # of GLO
_DRIFT_STEPS = 24
# In multiples of a speaker's rhythm: how one utterance's tempo may differ, and then each phone's length.
_TEMPO_RANGE, _UNEVENNESS = (-0.6, 1.6), 1.3
_UNRELEASED_SHARE = 0.4  # of the stops before a pause
_GESTURE_PARTS = {"LA": "lips", "TTCD": "tip", "TBCD": "dorsum", "VEL": "velum", "GLO": "glottis"}
_VOICE, _SPREAD = (BUILD_KNOTS + STYLES + Manner._fields.index(name) for name in ("voice", "spread"))


class TimedPhones(NamedTuple):
    """Natural speech to imitate."""

    phones: Sequence[Interval]  # as `anchoring.spoken_phones` gives them
    duration: float


class Performance(NamedTuple):
    """An utterance before it is sounded."""

    tracks: Tracks
    labels: Labels
    drive: Drive


def draw_voice(fit: SpeechFit, speaker: Speaker) -> tuple[Physics, Traits]:
    """The mean of the real speakers of its kind, plus a random blend of how each real speaker differs from theirs."""
    physics, table = dict(fit.physics), np.hstack(fit.traits)
    means = np.array([table[fit.kinds == kind].mean(axis=0) for kind in fit.kinds])
    traits = means[np.abs(fit.kinds - KINDS.index(speaker.kind)).argmin()]  # the nearest kind that was fitted
    sizes = [part.shape[1] for part in fit.traits]
    # The fit hedges its errors with the widest formants that it may have. Real ones are narrower.
    physics["bandwidth"] = np.minimum(physics["bandwidth"], 0)
    if speaker.seed:
        random = np.random.default_rng(speaker.seed)
        spreads = np.concatenate([np.repeat([_LENGTH_SPREAD, _TIMBRE_SPREAD], sizes[:2]), _HABIT_SPREAD])
        blend = random.standard_normal(len(table)) / np.sqrt(len(table))
        traits = traits + blend @ (table - means) + spreads * random.standard_normal(len(spreads))
        for name, spread in _SCALED.items():
            physics[name] = physics[name] * np.exp(spread * random.standard_normal(physics[name].shape, np.float32))
        for name, spread in _SHIFTED.items():
            physics[name] = physics[name] + spread * random.standard_normal(physics[name].shape, np.float32)
    return physics, Traits(*np.split(traits, np.cumsum(sizes)[:-1]))


def perform(
    content: Sequence[Word] | TimedPhones,
    speaker: Speaker,
    voice: tuple[Physics, Traits],
    cue_weights: CueWeights,
    random: np.random.Generator,
) -> Performance:
    """Words get their own timing and melody, and the eight tract variables. An imitation also has the sensors."""
    physics, traits = voice
    if isinstance(content, TimedPhones):
        reading, (phones, duration) = None, content
    else:
        slowness = USUAL_RATE / speaker.rate * np.exp(speaker.rhythm * random.uniform(*_TEMPO_RANGE))
        reading = read_aloud(content, cue_weights, slowness, _UNEVENNESS * speaker.rhythm, random)
        phones, duration = reading.spoken, reading.duration
    release_last = bool(reading) and random.random() >= _UNRELEASED_SHARE * speaker.scatter
    postures = speaker.personalise_holds(holds(phones, release_last), random)
    tracks = held_tracks(postures, duration)
    steps = np.arange(len(tracks.values) + TAIL_STEPS)
    times = steps / STEP_RATE
    moves = _strayed(with_tail(clearer(articulation(tracks))), speaker.scatter, random)
    delayed = [np.interp(steps - delay, steps, path) for delay, path in zip(physics["delays"], moves.T)]
    habits = traits.habits + speaker.scatter * _HABIT_DRIFT * _drift(len(steps), HABITS, random)
    habits[:, _SPREAD] = np.maximum(habits[:, _SPREAD], 0)  # with less, voiceless sounds would be voiced
    labels, melody = {"phone": list(phones)}, None
    if reading:
        labels, melody = reading.labels | _gesture_tiers(postures), np.interp(times, *reading.melody.T)
        habits[:, _VOICE] += np.interp(times, *reading.effort.T)
        tracks = Tracks(TRACT_VARIABLES, tracks.values[:, : len(TRACT_VARIABLES)], STEP_RATE)
    lungs, pitch = lung_pressure(breath_groups(phones), times), speaker.pitch_contour(times, random, melody)
    return Performance(tracks, labels, Drive(np.column_stack([*delayed, habits]), lungs, pitch))


def _strayed(
    moves: Float[np.ndarray, "steps 12"], scatter: float, random: np.random.Generator
) -> Float[np.ndarray, "steps 12"]:
    """The articulation as the airway takes it. Behind a narrow constriction the folds may part, and the voice fail."""
    lips, tip, body, velum = (moves[:, ARTICULATION.index(name)] for name in ("LA", "TTCD", "TBCD", "VEL"))
    obstruction = np.clip(2.5 - np.minimum(np.minimum(lips, tip), body + 2), 0, 1) * np.clip(-velum / 0.08, 0, 1)
    chances = scatter * _drift(len(moves), len(ARTICULATION) + 1, random)
    strayed = moves + chances[:, 1:] * np.array([_STRAY[name] for name in ARTICULATION])
    gaps = moves[:, GAP_COLUMNS]  # one that is open stays so, or a fricative would fall silent
    strayed[:, GAP_COLUMNS] = np.maximum(strayed[:, GAP_COLUMNS], np.where(gaps > 0, _NARROWEST_SHARE * gaps, -np.inf))
    glottis = ARTICULATION.index("GLO")
    devoiced = obstruction * np.clip(_DEVOICING * chances[:, 0], 0, _DEVOICING)
    strayed[:, glottis] += np.maximum(devoiced - np.abs(moves[:, glottis]), 0)
    return strayed


def _gesture_tiers(postures: Sequence[Hold]) -> Labels:
    """The constrictions and openings that are held firmly, each labelled with its target, as a score's gestures are."""
    aims = constrictions(dict(zip(PARTS, np.array([hold.posture.targets for hold in postures]).T)))
    tiers: Labels = {}
    for (start, end, posture), aim in zip(postures, aims.tolist()):
        for name, part in _GESTURE_PARTS.items():
            target = aim[TV_NAMES.index(name)]
            is_active = target > 0.1 if name in ("VEL", "GLO") else posture.firmness[PARTS.index(part)] > 2
            if is_active:
                tiers.setdefault(f"gesture {name}", []).append(Interval(start, end, f"{target:.3g}"))
    return tiers


def _drift(steps: int, count: int, random: np.random.Generator) -> Float[np.ndarray, "steps count"]:
    """Straight lines between standard normal values."""
    knot, onward = np.divmod(np.arange(steps) + random.integers(_DRIFT_STEPS), _DRIFT_STEPS)
    values = random.standard_normal((knot[-1] + 2, count), np.float32)
    return values[knot] + (onward / _DRIFT_STEPS)[:, None] * np.diff(values, axis=0)[knot]
