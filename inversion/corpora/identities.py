"""Who spoke each recording and what they read, so that a split can keep both apart."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.core.phones import is_pause
from inversion.core.utterance import Labels
from inversion.corpora.discovery import Item, Listing, speaker_of
from inversion.corpora.folders import only_sorts, speaker_folders, speaker_name
from inversion.corpora.labels.files import read_labels
from inversion.corpora.prompts import FileName, infer_prompts, plain_words, speakers_in_names
from inversion.corpora.recording import Reader, Recording
from inversion.corpora.stated_names import NamePattern, PromptList

_LONGEST_TRANSCRIPT = 5000  # bytes; a longer NAME.txt is data
_SAMPLE_SPAN = re.compile(r"^\s*\d+\s+\d+\s")  # TIMIT puts it before the sentence


def assign_speakers(items: Sequence[Item], listing: Listing) -> None:
    """From --names, or else from the folders or the file names, where the format does not name the speaker itself."""
    pattern = NamePattern(listing.options.names) if listing.options.names else None
    if pattern and "{speaker}" in pattern.fields:
        for item in items:
            item.speaker, item.speaker_source = pattern.read(_bare_path(item))[0], "--names"
            named = (folder for folder in _bare_path(item).parents if folder.name == item.speaker)
            item.home = next(named, item.home)
        return
    for item in items:
        if not item.speaker_source and item.speaker != speaker_of(item.path):
            item.speaker_source = "the labels"
    unknown = [item for item in items if not item.speaker_source]
    for item, folder in zip(unknown, speaker_folders([item.path for item in unknown], listing.root)):
        item.speaker, item.home, item.speaker_source = speaker_name(folder), folder, "folder names"
    if len({item.home for item in unknown}) == 1:
        named_speakers = speakers_in_names([item.name for item in unknown], unknown[0].speaker) or []
        # One code throughout may be a speaker's, but then the folder's name does as well.
        if len(set(named_speakers)) > 1:
            for item, speaker in zip(unknown, named_speakers):
                item.speaker, item.speaker_source = speaker, "file names"


class TextFinder:
    """Each recording's text: as stated, or as the format gives it, or its words, or else a part of its name."""

    def __init__(self, items: Sequence[Item], listing: Listing, reader: Reader) -> None:
        self._listing, self._reader = listing, reader
        self._apply_stated(items)
        self._open = [item for item in items if not item.text]
        self._names = [_file_name(item) for item in self._open]
        if not (reader.holds_words or reader.origin == "model-derived"):
            self._settle_now()

    def text(self, recording: Recording) -> tuple[str, str]:
        """The text, and where it came from."""
        item = recording.item
        if item.text or recording.sentences:
            return item.text, item.text_source
        if words := spoken_words(recording.labels) or recording.text:
            return words, "the words"
        return self._from_names[item.path], "file names"

    def _apply_stated(self, items: Sequence[Item]) -> None:
        options = self._listing.options
        pattern = NamePattern(options.names) if options.names else None
        if options.texts:
            listed = PromptList(Path(options.texts))
            for item in items:
                item.text, item.text_source = listed.text(_bare_path(item), item.speaker), "--texts"
        elif pattern and "{text}" in pattern.fields:
            for item in items:
                item.text, item.text_source = pattern.read(_bare_path(item))[1], "--names"

    def _settle_now(self) -> None:
        """Before any signal is read, so that a question comes at once."""
        words = []
        for item in self._open:
            words.append(self._written_words(item))
            # Words for some and numbers for others would give one text two values.
            if not words[-1]:
                for one in self._open:
                    one.text, one.text_source = self._from_names[one.path], "file names"
                return
        for item, text in zip(self._open, words):
            item.text, item.text_source = text, "the words"

    def _written_words(self, item: Item) -> str:
        """From the word tier, or else from NAME.txt. A bad label file is reported when its recording is read."""
        with suppress(InversionError):
            if item.labels and (words := spoken_words(read_labels(item.labels))):
                return words
        transcript = self._listing.partner(item.path, [".txt"])
        with suppress(InversionError, OSError):
            if transcript and transcript != item.path and transcript.stat().st_size <= _LONGEST_TRANSCRIPT:
                return plain_words([_SAMPLE_SPAN.sub("", read_text(transcript))])
        return ""

    @cached_property
    def _from_names(self) -> dict[Path, str]:
        prompts = infer_prompts(self._names)
        counted = set(prompts.counted)
        if self._reader.is_device:
            counted |= {index for index, text in enumerate(prompts.texts) if text.isdecimal()}
            counted -= {index for index, name in enumerate(self._names) if re.search("sent|item|text", name.name)}
        if len(counted) > 1:
            self._listing.quality.warn(
                self._listing.source,
                "the names only count the recordings, so each number was taken for a text of its own; if a text was "
                "read twice, or speakers read in different orders, give the texts with --texts, or a split will leak",
            )
        return {item.path: text for item, text in zip(self._open, prompts.texts)}


def spoken_words(labels: Labels) -> str:
    """The word tier as plain words."""
    return plain_words(word.text for word in labels.get("word", []) if not is_pause(word.text))


def _bare_path(item: Item) -> Path:
    return Path(os.path.abspath(item.path)).with_name(item.stem)


def _file_name(item: Item) -> FileName:
    """A folder between the speaker's and the file may name the text: anna/bat/take1."""
    folder = _bare_path(item).parent
    between = folder.relative_to(item.home).parts if item.home and folder.is_relative_to(item.home) else ()
    telling = [part for part in between if not only_sorts(part)]
    name = "/".join([*telling, item.name])
    if item.speaker_source != "--names" or not item.home or item.home.name != item.speaker:
        return FileName(item.speaker, name)
    return FileName(item.speaker, name, "{speaker}/" + "*/" * (len(between) - len(telling)))
