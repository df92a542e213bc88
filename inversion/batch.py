"""Inverting files and folders into a folder of results. A bad file is noted, and the rest are still done."""

import errno
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from inversion.audio.decoding import Sound
from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.files import PathLike, refuse_existing
from inversion.core.parallel import ordered_map
from inversion.core.phones import is_between_phones
from inversion.core.progress import Progress, silent
from inversion.core.tracks import Tracks
from inversion.core.utterance import Labels
from inversion.corpora.companions import Companions
from inversion.corpora.folders import nearest_speaker_folder
from inversion.corpora.labels.spans import share_in_speech
from inversion.corpora.labels.tiers import PHONE, select_tiers, speakers_tiers
from inversion.inference.fusion import fuse_measurement
from inversion.inference.model import Analysis, Model
from inversion.inference.model_file import MODEL_FILE, locate_model
from inversion.reporting import exports
from inversion.reporting.outputs import check_image_format, suffixed, text_writer, write_together
from inversion.reporting.phones import PhoneTable
from inversion.reporting.scene import Scene
from inversion.reporting.sidecars import SIDECAR
from inversion.workflows.labels import LabelFiles, alignment_writers
from inversion.workflows.measurements import read_measured
from inversion.workflows.results import ResultFolder, remove
from inversion.workflows.sources import AudioSource, find_sources
from inversion.workflows.study_files import existing_tables


@dataclass(frozen=True)
class Options:
    """Those of `inversion invert`."""

    formats: Sequence[str] = ("csv",)
    raw: bool = False
    speaker: str = ""
    measured: PathLike | None = None
    measured_deviation: float | Mapping[str, float] = 0.5
    labels: PathLike | None = None
    tier: str = "phone"
    plot: bool = False
    image_format: str = "png"
    report: bool = False
    shard: tuple[int, int] = (0, 1)  # (i, n) does the i-th of n parts, counted from 0
    overwrite: bool = False
    channel: int | None = None  # counted from 1; by default, each talker's
    tables: bool = False  # also write a study's tables; `metadata` and `names` imply it
    metadata: Sequence[PathLike] = ()
    names: str = ""
    dictionary: PathLike | None = None  # for aligning transcripts
    audio: bool = True  # whether the report holds it

    @property
    def wants_tables(self) -> bool:
        return bool(self.tables or self.metadata or self.names)


@dataclass(frozen=True)
class Done:
    """One result. A recording has one for each talker with a channel to themselves."""

    source: AudioSource
    seconds: float
    speech_share: float
    warnings: tuple[str, ...]
    files: list[Path]
    name: Path  # of the files, relative to the output folder and without a suffix
    channel: int


@dataclass
class Outcome:
    """What `invert_files` did."""

    done: list[Done] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # each names the file and the cause
    summaries: list[Path] = field(default_factory=list)  # the tables and the report
    passed_over: list[str] = field(default_factory=list)  # media files in the folders that are no recordings, and why
    speakers: list[str] = field(default_factory=list)  # of a study's tables
    notes: list[str] = field(default_factory=list)  # warnings about those tables


@dataclass(frozen=True)
class _Recording:
    """A file that has been read."""

    source: AudioSource
    talkers: Mapping[Path, Sound]  # by the name of each one's result
    measured: Tracks | None  # of the first talker
    warnings: tuple[str, ...]


def invert_files(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    model: PathLike = "default",
    options: Options = Options(),
    progress: Progress = silent,
) -> Outcome:
    """Write NAME.csv and so on for each audio file in or under `inputs`, mirroring sub-folders."""
    outcome = Outcome()
    arguments = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources, outcome.failures = find_sources(arguments, outcome.passed_over)
    _Batch(sources, Path(out), model, options, outcome).run(progress)
    return outcome


class _Batch:
    def __init__(
        self, sources: list[AudioSource], out: Path, model: PathLike, options: Options, outcome: Outcome
    ) -> None:
        if options.wants_tables and "csv" not in options.formats:  # they are made from it
            options = replace(options, formats=[*options.formats, "csv"])
        self.options, self.outcome, self.model_name = options, outcome, str(model)
        exports.export_paths(out / "any", options.formats)
        check_image_format(options.image_format)
        self.folder = ResultFolder(out, sources, options.shard, options.overwrite)
        if options.wants_tables:
            from inversion.workflows.study import check_request

            check_request(out, options.metadata, options.names, options.overwrite)
        self.labels = LabelFiles(options.labels, options.tier, len(sources), options.dictionary, options.channel)
        self.measured = Companions(options.measured, [".csv", ".tsv", ".txt"], len(sources))
        self.sources = sources[options.shard[0] :: options.shard[1]]
        self.model = Model.load(model)
        self.model.check_speaker(options.speaker)
        model_file = locate_model(model).resolve()
        self.sha256 = hashlib.sha256(model_file.read_bytes()).hexdigest()
        short_name = model_file.parent.name if model_file.name == MODEL_FILE else model_file.stem
        self.model_mark = f"{short_name} {self.sha256[:8]}"
        self.phones = PhoneTable(self.model.names, options.tier, self.model_mark)
        self.speaker_folder = cache(lambda folder: nearest_speaker_folder(folder / "any").name)
        self.examples: list[Scene] = []
        self.example_seconds = 0.0
        self.disk_is_full = False
        if options.report:
            self.folder.protect_summary(self.folder.report)
            refuse_existing(self.folder.report, options.overwrite)

    def run(self, progress: Progress) -> None:
        failures, written, earlier_failures = self.outcome.failures, 0, len(self.outcome.failures)
        for recording, estimates in self._estimates():
            with self._noting_failure():
                self._finish(recording, estimates)
                written += 1
            tried = written + len(failures) - earlier_failures
            progress("Inverting", tried, len(self.sources))
            if self.disk_is_full:
                if tried < len(self.sources):
                    failures[-1] += f"; stopped, with {len(self.sources) - tried} more to do"
                return
        with self._noting_failure():
            self._remove_outdated_summaries()
        with self._noting_failure():
            self._write_phone_table()
        with self._noting_failure():
            self._write_study_tables(progress)
        with self._noting_failure():
            self._write_report()

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except InversionError as error:
            self.outcome.failures.append(str(error))
            self.disk_is_full = getattr(error.__context__, "errno", None) in (errno.ENOSPC, errno.EDQUOT)

    def _estimates(self) -> Iterator[tuple[_Recording, list[Estimate]]]:
        """For each recording that can be read, an estimate for each talker."""
        estimates: list[Estimate] = []
        for recording, estimate in self.model.invert_each(self._analyses()):
            estimates.append(estimate)
            if len(estimates) == len(recording.talkers):
                yield recording, estimates
                estimates = []

    def _analyses(self) -> Iterator[tuple[_Recording, Analysis, str]]:
        """Recordings are read on all cores."""

        def attempt(source: AudioSource) -> tuple[_Recording, list[Analysis]] | str:
            try:
                recording = self._open(source)
                return recording, [self.model.analyse(sound) for sound in recording.talkers.values()]
            except InversionError as error:
                return str(error)
            except OSError as error:
                return f"{error.filename or source.path}: {error.strerror}"

        for result in ordered_map(attempt, self.sources):
            if isinstance(result, str):
                self.outcome.failures.append(result)
            else:
                recording, analyses = result
                yield from ((recording, analysis, self.options.speaker) for analysis in analyses)

    def _open(self, source: AudioSource) -> _Recording:
        if re.search("[\\udc80-\\udcff]", name := str(source.path)):  # how Python keeps bytes that it cannot decode
            raise InversionError(f"{name.encode(errors='replace').decode()}: the name is not UTF-8; rename the file")
        self._protect(source, source.name)
        measured = None
        warnings: tuple[str, ...] = ()
        if table := self._table(source):
            measured, warnings = read_measured(table)
        elif self.options.measured is not None:
            warnings = (f"{self.options.measured} has no table for it, so this estimate is from the sound alone",)
        first, *others = Sound(source.path, channel=self.options.channel).talkers()
        talkers = {source.name: first}
        for sound in others:
            result_name = self.folder.name_for_channel(source.name, sound.channel)
            self._protect(source, result_name)
            talkers[result_name] = sound
            warnings += (f"channel {sound.channel} has another speaker, whose result is {result_name.name}",)
        return _Recording(source, talkers, measured, warnings)

    def _table(self, source: AudioSource) -> Path | None:
        return None if self.options.measured is None else self.measured.find(source.path, source.relative.parent)

    def _protect(self, source: AudioSource, name: Path, targets: Iterable[Path] = ()) -> None:
        stem, table = self.folder.path / name, self._table(source)
        targets = targets or [*exports.export_paths(stem, self.options.formats), suffixed(stem, SIDECAR)]
        self.folder.protect(name, targets, [source.path, table] if table else [source.path])

    def _finish(self, recording: _Recording, estimates: list[Estimate]) -> None:
        """Write each talker's result."""
        source = recording.source
        seconds = (len(estimates[0].speech) - 1) / FRAME_RATE
        anyone_speaks = np.zeros_like(estimates[0].speech)
        for estimate in estimates:  # tracks may differ in length
            anyone_speaks[: len(estimate.speech)] |= estimate.speech[: len(anyone_speaks)]
        labels, remarks = self.labels.read(source, seconds, anyone_speaks)
        first = self._fused(recording, estimates[0])
        estimates[0] = replace(first, warnings=first.warnings + recording.warnings + remarks)

        for name, estimate, own_labels in zip(recording.talkers, estimates, self._share_out(labels, estimates)):
            sound, measured = recording.talkers[name], recording.measured if name == source.name else None
            scene = Scene(
                name.as_posix(), sound, {self.model_name: estimate}, own_labels, measured, "measured, and fused"
            )
            files, kept = self._write(recording, name, replace(scene))  # a copy, so that `examples` holds no audio
            warnings, speech_share = (*estimate.warnings, *kept), float(estimate.speech.mean())
            self.outcome.done.append(Done(source, seconds, speech_share, warnings, files, name, sound.channel))
            self.phones.add(scene)
            if self.options.report:
                self._keep_example(scene, seconds)

    def _keep_example(self, scene: Scene, seconds: float) -> None:
        """Until the report is full. It may cut a long recording short."""
        from inversion.reporting.viewer.offline import LEAST_EXCERPT_SECONDS, PAGE_MINUTES

        if self.example_seconds < 60 * PAGE_MINUTES:
            self.examples.append(scene)
            self.example_seconds += min(max(seconds, 1), LEAST_EXCERPT_SECONDS)

    def _fused(self, recording: _Recording, estimate: Estimate) -> Estimate:
        if recording.measured is None:
            return estimate
        try:
            return fuse_measurement(estimate, recording.measured, self.options.measured_deviation)
        except InversionError as error:
            raise InversionError(f"{self._table(recording.source)}: {error}") from None

    def _share_out(self, labels: Labels, estimates: Sequence[Estimate]) -> list[Labels]:
        """One speaker's labels go with the talker who is heard in them. The phone table sorts several speakers' out."""
        if len(estimates) == 1 or len(speakers_tiers(labels, PHONE)) > 1:
            return [labels] * len(estimates)
        intervals = [
            interval for tier in select_tiers(labels, self.options.tier) or labels for interval in labels[tier]
        ]
        midpoints = np.array([interval.midpoint for interval in intervals if not is_between_phones(interval.text)])
        heard = np.array([share_in_speech(midpoints, estimate.speech) for estimate in estimates])
        owner = np.argmax(heard >= 0.9 * heard.max())
        return [labels if index == owner else {} for index in range(len(estimates))]

    def _write(self, recording: _Recording, name: Path, scene: Scene) -> tuple[list[Path], list[str]]:
        options, stem = self.options, self.folder.path / name
        description = self._describe(recording, name, scene)
        writers = exports.export_writers(exports.Export(scene, stem, description, options.raw), options.formats)
        if options.plot:
            from inversion.reporting.trajectories import page_writers

            writers |= page_writers(
                scene,
                suffixed(stem, f".{options.image_format}"),
                raw=options.raw,
                landmarks="landmarks" in options.formats,
            )
        tiers = {tier: list(intervals) for tier, intervals in scene.labels.items()}
        grid, notes = alignment_writers(tiers, stem) if description["alignment"] else ({}, [])
        self._protect(recording.source, name, writers | grid)
        files, kept = self.folder.write(name, writers | grid, description)
        return files, kept + notes

    def _describe(self, recording: _Recording, name: Path, scene: Scene) -> dict[str, Any]:
        sound = recording.talkers[name]
        results = {talker.channel: result.name for result, talker in recording.talkers.items()}
        target_deviation = scene.estimate.target_deviation
        description = exports.describe(scene, self.model)
        description["model"]["sha256"] = self.sha256
        return description | {
            "channel": sound.channel,
            "audio_channels": [
                {"channel": number, "holds": content, "result": results.get(number)}
                for number, content in enumerate(sound.contents, 1)
            ],
            "speaker": self.options.speaker or None,
            "alignment": self.labels.alignments.get(recording.source.path) if scene.labels else None,
            "speaker_folder": self.speaker_folder(recording.source.path.parent),
            "target_deviation": None if target_deviation is None else target_deviation.tolist(),
            "measured": scene.truth
            and {
                "file": str(self._table(recording.source)),
                "channels": scene.truth.names,
                "deviation": self.options.measured_deviation,
            },
        }

    def _remove_outdated_summaries(self) -> None:
        """Earlier tables and reports must not go on showing estimates that have been replaced."""
        if not self.folder.superseded:
            return
        for path in (*self.folder.earlier_summaries(self.folder.report), *existing_tables(self.folder.path)):
            remove(path)
        without_rows = PhoneTable(self.model.names, self.options.tier, self.model_mark)
        for name in self.folder.superseded:
            without_rows.add(Scene(name, name))
        for table in self.folder.earlier_summaries(self.folder.phone_table):
            without_rows.write(table, overwrite=True)
            if table.read_bytes().count(b"\n") == 1:
                remove(table)

    def _write_phone_table(self) -> None:
        if self.phones.lines:
            self.folder.protect_summary(self.folder.phone_table)
            self.phones.write(self.folder.phone_table, self.options.overwrite)
            self.outcome.summaries.append(self.folder.phone_table)

    def _write_study_tables(self, progress: Progress) -> None:
        options, outcome, folder = self.options, self.outcome, self.folder.path
        if not outcome.done:
            return
        if options.wants_tables and options.shard[1] > 1:
            outcome.notes.append(
                f"a study's tables need every shard; when all are done, run `inversion tables {folder}`"
            )
        elif options.wants_tables:
            from inversion.workflows.study import tabulate

            done = tabulate(
                folder, options.metadata, names=options.names, overwrite=options.overwrite, progress=progress
            )
            outcome.summaries += done.tables
            outcome.failures += done.failures
            outcome.speakers, outcome.notes = done.speakers, done.warnings
        elif existing_tables(folder):
            outcome.notes.append(
                f"{folder}: its study tables are older than these results; renew them with `inversion tables`"
            )

    def _write_report(self) -> None:
        if self.examples:
            from inversion.reporting.report import inversion_report

            rows = [
                (done.name.as_posix(), done.seconds, done.speech_share, done.warnings) for done in self.outcome.done
            ]
            page = text_writer(inversion_report(self.examples, rows, self.outcome.failures, self.options.audio))
            self.outcome.summaries += write_together({self.folder.report: page}, self.options.overwrite)
