"""The resources that a page carries within it, so that it needs no server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from inversion.core.errors import InversionError
from inversion.reporting.tables import Table, counted
from inversion.reporting.viewer.recordings import ViewedRecording, json_bytes, searched_tiers, spoken_intervals

PAGE_MINUTES = 5.0  # of recordings in one file, which is then about 20 MB
LEAST_EXCERPT_SECONDS = 30.0


@dataclass
class Cargo:
    """What `pack_recordings` found room for."""

    resources: dict[str, bytes] = field(default_factory=dict)  # by their paths
    held: list[int] = field(default_factory=list)  # rows of the table of recordings
    is_cut: bool = False
    audio_seconds: float = 0.0
    failures: list[str] = field(default_factory=list)

    def audio_notice(self, is_synthetic: bool = False) -> str:
        """What someone who passes the page on has to know."""
        if not self.audio_seconds:
            return "This page holds no audio, and no spectrogram."
        if is_synthetic:
            return f"This page holds {self.audio_seconds:.1f} s of synthetic speech, and no one's voice."
        return (
            f"This page holds {self.audio_seconds:.1f} s of audio, in which people's voices may be recognised. "
            "Check that you may share it; --no-audio makes a page without."
        )

    def limit_notes(self, recordings: int) -> list[str]:
        """What had to be left out, if anything."""
        if len(self.held) == recordings and not self.is_cut:
            return []
        parts = ", and only part of a long one" if self.is_cut else ""
        return [f"This file holds {len(self.held)} of {counted(recordings, 'recording')}{parts}."]


def pack_recordings(
    table: Table,
    rows: Sequence[int],
    open_row: Callable[[int], ViewedRecording],
    audio: bool = True,
    minutes: float = PAGE_MINUTES,
) -> Cargo:
    """Take the recordings in these `rows` of the table until `minutes` are full. Long ones share the room."""
    cargo, room, words = Cargo(), 60 * minutes, []
    for place, row in enumerate(rows):
        if room < 1:
            break
        try:
            recording = open_row(row)
            recording = _with_checked_sounds(recording) if audio else replace(recording, sounds=())
            start, end = recording.excerpt(max(LEAST_EXCERPT_SECONDS, room / (len(rows) - place)))
            cargo.resources |= {f"{row}/{path}": content for path, content in recording.resources(start, end)}
        except InversionError as error:
            cargo.failures.append(str(error))
            continue
        tiers, _ = recording.read_labels()
        words += [(row, spoken_intervals(tiers[name], start, end)) for name in searched_tiers(tiers)]
        room -= max(end - start, 1)
        cargo.held.append(row)
        cargo.is_cut |= end - start < recording.seconds
        cargo.audio_seconds += max(end - start, 0.1) if recording.sounds else 0
    catalogue = {"title": table.title, "names": [row[0] for row in table.rows], "held": cargo.held, "wordLists": 1}
    cargo.resources["catalogue"] = json_bytes(catalogue)
    cargo.resources["details"] = json_bytes({"header": table.header, "rows": table.rows})
    cargo.resources["words/0"] = json_bytes(words)
    return cargo


def _with_checked_sounds(recording: ViewedRecording) -> ViewedRecording:
    sounds, notes = [], list(recording.notes)
    for sound in recording.sounds:
        try:
            sound.check_whole()
            sounds.append(sound)
        except InversionError as error:
            notes.append(str(error))
    return replace(recording, sounds=sounds, notes=notes)
