"""Speakers and texts as the user states them: a pattern for the paths, or a table of texts."""

import re
from collections import defaultdict
from pathlib import Path, PurePosixPath

from inversion.core.errors import InversionError
from inversion.corpora.folders import composed
from inversion.corpora.prompts import prompt_key
from inversion.corpora.tables import read_table

_PATTERN_PART = re.compile(r"(\{[^{}]*\}|\*+|\?)")
_FIELDS = ("{speaker}", "{text}")
_MOST_WILDCARDS = 8  # in one name; matching slows steeply with each
_FILE_HEADINGS = ("file", "filename", "name", "sweep", "recording")
_TEXT_HEADINGS = ("text", "prompt", "sentence", "word", "stimulus")


class NamePattern:
    """The end of a recording's path, such as "{speaker}/*/{text}_rep*". `*` and `?` stay within one name."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        parts = _PATTERN_PART.split(composed(pattern).replace("\\", "/"))
        self.fields = [part for part in parts[1::2] if part.startswith("{")]
        if not self.fields or set(self.fields) - set(_FIELDS):
            raise InversionError(f"--names {pattern!r}: use {{speaker}}, {{text}} or both, as in '{{text}}_rep*'")
        if any(len(re.findall(r"[{*]", name)) > _MOST_WILDCARDS for name in pattern.split("/")):
            raise InversionError(f"--names {pattern!r}: a name may have at most {_MOST_WILDCARDS} fields and stars")
        translated = {"{": "([^/]+?)", "*": "[^/]*?", "?": "[^/]"}
        pieces = (translated[part[0]] if place % 2 else re.escape(part) for place, part in enumerate(parts))
        self._expression = re.compile(f"/{''.join(pieces)}$", re.I)

    def read(self, path: Path) -> tuple[str, str]:
        """The speaker and the text in an absolute path without a suffix; empty where the pattern has no such field."""
        match = self._expression.search(composed(path.as_posix()))
        if not match:
            raise InversionError(f"{path}: does not fit --names {self._pattern!r}, which leaves out the suffix")
        found = list(zip(self.fields, match.groups()))
        speaker, text = ([value for field, value in found if field == wanted] for wanted in _FIELDS)
        return "-".join(dict.fromkeys(speaker)), prompt_key(" ".join(text))


class PromptList:
    """A table with the columns file and text, and speaker if several speakers' files have the same names."""

    def __init__(self, path: Path) -> None:
        self._path = path
        table = read_table(path, lambda heading: heading.lower() in _FILE_HEADINGS, "column file")
        files, texts = table.column_named(*_FILE_HEADINGS), table.column_named(*_TEXT_HEADINGS)
        if files is None or texts is None:
            raise InversionError(f"{path}: needs the columns file and text")
        speakers = table.column_named("speaker") or [""] * len(files)
        self._rows: dict[str, list[tuple[list[str], str, str]]] = defaultdict(list)
        for file, speaker, text in zip(files, speakers, texts):
            *folders, name = _parts(re.sub(r"\.[a-z][a-z0-9]{1,7}$", "", file.strip(), flags=re.I)) or [""]
            self._rows[name].append((folders, composed(speaker).strip().casefold(), prompt_key(text)))

    def text(self, path: Path, speaker: str) -> str:
        """For a recording's absolute path without a suffix."""
        *folders, name = _parts(path.as_posix())
        texts = {
            text
            for listed_folders, listed_speaker, text in self._rows.get(name, [])
            if text and listed_speaker in ("", speaker.casefold()) and set(listed_folders) <= set(folders)
        }
        if len(texts) != 1:
            problem = "several texts; add a column speaker, or the folder" if texts else "no text"
            raise InversionError(f"{self._path}: for {path.name} of speaker {speaker} it gives {problem}")
        return texts.pop()


def _parts(path: str) -> list[str]:
    """Spreadsheets turn 0023 into 23."""
    parts = PurePosixPath(composed(path).casefold().replace("\\", "/")).parts
    return [part.lstrip("0") or "0" if part.isdecimal() else part for part in parts]
