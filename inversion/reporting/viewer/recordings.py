"""One recording as the resources that the page asks for. recording.js reads them."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import COVERAGE
from inversion.core.phones import is_pause
from inversion.core.tracks import Tracks
from inversion.core.utterance import Interval
from inversion.corpora.labels.tiers import PHONE, WORD, Tiers, select_tiers, tier_speaker
from inversion.reporting.viewer.frames import SPEECH_COLUMN, FrameColumns
from inversion.reporting.viewer.glossary import meaning_of
from inversion.reporting.viewer.sounds import CHUNK_SECONDS, ChunkedSound

TRUTH_SUFFIX = " truth"  # of a column with a channel's true values
PITCH_COLUMN = "f0_hz"
_CHUNK_FRAMES = CHUNK_SECONDS * FRAME_RATE
_OVERVIEW_SECONDS = 120  # in a chunk of the overview, which is drawn when more than that is in view
_OVERVIEW_BIN = 20  # frames, of which the overview keeps the least and the greatest value
_SAMPLED_FRAMES = 2000  # from all over a recording, which fix its axes
_MOUTH_RATE = 50
_MOUTH_STEPS = 2000  # across the drawing


@dataclass(frozen=True)
class ViewedRecording:
    """All that the viewer shows of a recording. Nothing is read until it is asked for."""

    channels: Sequence[Channel]
    drawn: Sequence[str]  # the channels that are shown at first
    columns: FrameColumns
    read_labels: Callable[[], tuple[Tiers, Sequence[str]]]  # the tiers, and any notes on them
    sounds: Sequence[ChunkedSound] = ()
    notes: Sequence[str] = ()
    fused: Sequence[str] = ()  # the channels in which a measurement has a part
    truth: str = ""  # what the columns with `TRUTH_SUFFIX` are
    offsets: Mapping[str, float] = field(default_factory=dict)  # added to an estimate, to draw it on the truth

    @property
    def seconds(self) -> float:
        """From the first frame to the last."""
        return (self.columns.frames - 1) / FRAME_RATE

    def resource(self, kind: str, chunk: int = 0) -> bytes:
        """Raises a LookupError for one that does not exist."""
        if chunk * (_OVERVIEW_SECONDS if kind == "overview" else CHUNK_SECONDS) > self.seconds:
            raise LookupError(chunk)
        match kind:
            case "header":
                return json_bytes(self._header(0, self.seconds))
            case "labels":
                return json_bytes(self._labels(0, math.inf))
            case "frames":
                return _by_column(self._rows(chunk * _CHUNK_FRAMES, _CHUNK_FRAMES))
            case "overview":
                return _by_column(self._overview(chunk))
            case "mouth":
                return json_bytes(self._mouth(chunk))
        sound = {f"sound{number}": sound for number, sound in enumerate(self.sounds)}[kind]
        # Differences compress better than samples. They wrap round, and so does their sum.
        return np.diff(sound.chunk(chunk), prepend=np.int16(0)).astype("<i2").tobytes()

    def excerpt(self, seconds: float) -> tuple[float, float]:
        """All of it, or else whole chunks of about this length, from the first speech."""
        if self.seconds <= seconds:
            return 0, self.seconds
        start = CHUNK_SECONDS * (min(self._first_speech, self.seconds - seconds) // CHUNK_SECONDS)
        length = CHUNK_SECONDS * max(1, seconds // CHUNK_SECONDS)
        return start, min(start + length - 1 / FRAME_RATE, self.seconds)

    def resources(self, start: float, end: float) -> Iterator[tuple[str, bytes]]:
        """The path and content of all that a page needs for an `excerpt`."""
        yield "header", json_bytes(self._header(start, end))
        yield "labels", json_bytes(self._labels(start, end))
        kinds = ["frames", "mouth", *(f"sound{number}" for number in range(len(self.sounds)))]
        chunk_seconds = dict.fromkeys(kinds, CHUNK_SECONDS)
        if end - start > _OVERVIEW_SECONDS:
            chunk_seconds["overview"] = _OVERVIEW_SECONDS
        for kind, seconds in chunk_seconds.items():
            for chunk in range(int(start // seconds), int(end // seconds) + 1):
                yield f"{kind}/{chunk}", self.resource(kind, chunk)

    def _header(self, start: float, end: float) -> dict[str, Any]:
        return {
            "seconds": self.seconds,
            "start": start,
            "end": max(end, start + 1 / FRAME_RATE),
            "firstSpeech": self._first_speech,
            "notes": list(self.notes),
            "truth": self.truth,
            "coverage": COVERAGE,
            "channels": [self._describe(channel) for channel in self.channels],
            "columns": len(self.columns.names),
            "speech": self._column(SPEECH_COLUMN),
            "sounds": [sound.title for sound in self.sounds],
            "sampleRate": SAMPLE_RATE,
            "frames": {"rate": FRAME_RATE, "seconds": CHUNK_SECONDS},
            "overview": {"rate": 2 * FRAME_RATE / _OVERVIEW_BIN, "seconds": _OVERVIEW_SECONDS},
        }

    def _describe(self, channel: Channel) -> dict[str, Any]:
        suffixes = {"value": "", "low": "_low", "high": "_high", "truth": TRUTH_SUFFIX}
        return {
            "name": channel.name,
            "unit": channel.unit,
            "meaning": meaning_of(channel),
            "drawn": channel.name in self.drawn,
            "fused": channel.name in self.fused,
            "offset": self.offsets.get(channel.name, 0),
            "range": self._axis_range(channel.name),
            **{key: self._column(channel.name + suffix) for key, suffix in suffixes.items()},
        }

    def _axis_range(self, name: str) -> tuple[float, float]:
        """The curves' own, with room for as much of the interval as leaves them readable."""
        values = self._sampled(name)
        curves = np.concatenate([values + self.offsets.get(name, 0), self._sampled(name + TRUTH_SUFFIX)])
        curves = curves[np.isfinite(curves)]
        if not len(curves):
            return 0, 1
        low, high = float(curves.min()), float(curves.max())
        spread = high - low or abs(high) or 1
        half_widths = np.nan_to_num(self._sampled(f"{name}_high") - values, posinf=0, neginf=0)
        margin = float(np.clip(np.median(half_widths), 0.08 * spread, 0.3 * spread))
        return low - margin, high + margin

    def _labels(self, start: float, end: float) -> dict[str, Any]:
        tiers, notes = self.read_labels()
        shown = [
            {"name": name, "intervals": spoken_intervals(tiers[name], start, end)} for name in _tiers_to_show(tiers)
        ]
        return {"tiers": shown, "notes": list(notes)}

    def _column(self, name: str) -> int | None:
        return self.columns.names.index(name) if name in self.columns.names else None

    def _rows(self, first: int, count: int, step: int = 1) -> Float[np.ndarray, "rows columns"]:
        rows = self.columns.read(slice(first, first + count, step))
        if (pitch := self._column(PITCH_COLUMN)) is not None:
            rows[rows[:, pitch] <= 0, pitch] = np.nan  # unvoiced frames are gaps
        if (true_pitch := self._column(PITCH_COLUMN + TRUTH_SUFFIX)) is not None:
            rows[rows[:, true_pitch] <= 0, true_pitch] = np.nan
        return rows

    @property
    def _sample_step(self) -> int:
        return math.ceil(self.columns.frames / _SAMPLED_FRAMES)

    @cached_property
    def _sample(self) -> Float[np.ndarray, "rows columns"]:
        return self._rows(0, self.columns.frames, self._sample_step)

    def _sampled(self, name: str) -> Float[np.ndarray, " rows"]:
        column = self._column(name)
        return np.full(len(self._sample), np.nan) if column is None else self._sample[:, column]

    @property
    def _first_speech(self) -> float:
        """A time just before it."""
        first = int(np.argmax(self._sampled(SPEECH_COLUMN) > 0))
        return max(0, first - 1) * self._sample_step / FRAME_RATE

    def _overview(self, chunk: int) -> Float[np.ndarray, "rows columns"]:
        """Each bin's least value and then its greatest, so that a line through them fills the curve's range."""
        frames = _OVERVIEW_SECONDS * FRAME_RATE
        rows = self._rows(chunk * frames, frames)
        bins = np.arange(0, len(rows), _OVERVIEW_BIN)
        extremes = np.stack([np.fmin.reduceat(rows, bins), np.fmax.reduceat(rows, bins)], axis=1)
        return extremes.reshape(-1, rows.shape[1])

    def _mouth(self, chunk: int) -> dict[str, Any] | None:
        from inversion.reporting.mouth import mouth_of  # it needs JAX, for which the curves should not wait

        step = FRAME_RATE // _MOUTH_RATE
        rows = self._rows(chunk * _CHUNK_FRAMES, _CHUNK_FRAMES + 1, step)
        # The drawing is placed by all the frames that it is given, and must not jump from one chunk to the next.
        context = self._sample if self.seconds >= CHUNK_SECONDS else rows[:0]
        own_columns = [self.columns.names.index(channel.name) for channel in self.channels]
        tracks = Tracks(tuple(self.channels), np.vstack([rows, context]).take(own_columns, axis=1), _MOUTH_RATE)
        mouth = mouth_of(tracks, tracks.times)
        if mouth is None:
            return None
        left, bottom, right, top = mouth.view
        scale = _MOUTH_STEPS / max(right - left, top - bottom)
        parts = []
        for part in mouth.parts:
            points = np.rint((part.points[: len(rows)] - (left, top)) * (scale, -scale)).astype(int)
            changes = np.diff(points.reshape(len(points), -1), axis=0, prepend=0)
            parts.append({"name": part.name, "fill": part.fill, "changes": changes.T.tolist()})
        return {"rate": _MOUTH_RATE, "size": _MOUTH_STEPS, "sensors": mouth.sensors, "parts": parts}


def fusion_note(model: str, fused: Sequence[str]) -> str:
    """Where a recording's curves come from."""
    estimated = f"Estimated from the sound by the model {model}"
    if fused:
        return f"{estimated}, and fused with measurements of {', '.join(fused)}. Any other channel is not measured."
    return f"{estimated}. These are not measurements."


def spoken_intervals(tier: Sequence[Interval], start: float = 0, end: float = math.inf) -> list[tuple]:
    """Those that reach into a span and are not pauses, in order."""
    within = (interval for interval in tier if interval.end > start and interval.start < end)
    return sorted(
        (round(first, 4), round(last, 4), " ".join(text.split())) for first, last, text in within if not is_pause(text)
    )


def searched_tiers(tiers: Tiers) -> list[str]:
    """The word tiers; or, without one, all but the phones."""
    return select_tiers(tiers, WORD) or [name for name in tiers if name not in select_tiers(tiers, PHONE)]


def _tiers_to_show(tiers: Tiers) -> list[str]:
    """Each speaker's words over their phones, and then the user's own tiers. A gestural score is left out."""
    standard = sorted(select_tiers(tiers, WORD) + select_tiers(tiers, PHONE), key=tier_speaker)
    return standard + [name for name in tiers if name not in standard and not name.startswith("gesture ")]


def json_bytes(content: object) -> bytes:
    """Compact, standard JSON."""
    try:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
    except ValueError:
        raise InversionError("a time or a value is not a finite number") from None


def _by_column(rows: Float[np.ndarray, "rows columns"]) -> bytes:
    return rows.T.astype("<f4").tobytes()
