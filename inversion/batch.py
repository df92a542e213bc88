"""Inverting files and folders into a folder of results. A bad file is noted, and the rest are still done."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from inversion.core.clock import FRAME_RATE
from inversion.core.errors import InversionError
from inversion.core.estimate import Estimate
from inversion.core.files import PathLike, refuse_existing
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress, silent
from inversion.core.tracks import Tracks
from inversion.corpora.companions import Companions
from inversion.features.front_ends import Features
from inversion.inference.model import Model
from inversion.reporting import exports
from inversion.reporting.outputs import Writer, check_image_format, text_writer, write_together
from inversion.reporting.phones import PhoneTable
from inversion.reporting.scene import Scene
from inversion.workflows.labels import LabelFiles
from inversion.workflows.measurements import read_measured
from inversion.workflows.sources import AudioSource, find_sources

_REPORT_EXAMPLES = 8
_Result = TypeVar("_Result")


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


@dataclass(frozen=True)
class Done:
    source: AudioSource
    seconds: float
    speech_share: float
    warnings: tuple[str, ...]
    files: list[Path]


@dataclass
class Outcome:
    done: list[Done] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # each names the file and the cause
    summaries: list[Path] = field(default_factory=list)  # the phone table and the report


@dataclass(frozen=True)
class _Prepared:
    source: AudioSource
    measured: Tracks | None
    warnings: tuple[str, ...]


def invert_files(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    model: PathLike = "default",
    options: Options = Options(),
    progress: Progress = silent,
) -> Outcome:
    """Write NAME.csv and so on for each audio file in or under `inputs`, mirroring sub-folders."""
    sources, problems = find_sources([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
    return _Batch(sources, Path(out), model, options).run(Outcome(failures=problems), progress)


@contextmanager
def _noting(failures: list[str]) -> Iterator[None]:
    try:
        yield
    except InversionError as error:
        failures.append(str(error))


class _Batch:
    def __init__(self, sources: list[AudioSource], out: Path, model: PathLike, options: Options) -> None:
        self.out, self.options, self.model_name = out, options, str(model)
        exports.export_paths(out / "any", options.formats)
        check_image_format(options.image_format)
        if os.path.isfile(out):
            raise InversionError(f"{out}: is a file, and the results need a folder")
        self.labels = LabelFiles(options.labels, options.tier, len(sources))
        self.measured = Companions(options.measured, [".csv", ".tsv", ".txt"], len(sources))
        self.sources = sources[options.shard[0] :: options.shard[1]]
        self.model = Model.load(model)
        if options.speaker and options.speaker not in (known := self.model.scaling.offsets):
            raise InversionError(f"{model}: knows no speaker {options.speaker!r}, only: {', '.join(known) or 'none'}")
        part = "" if options.shard[1] == 1 else f"-{options.shard[0] + 1}of{options.shard[1]}"
        # No recording's own output ends in these suffixes.
        self.phone_table, self.report = out / f"phones{part}.tsv", out / f"report{part}.html"
        if options.report:
            refuse_existing(self.report, options.overwrite)

    def run(self, outcome: Outcome, progress: Progress) -> Outcome:
        options, earlier = self.options, len(outcome.failures)
        phones = PhoneTable(self.model.names, options.tier)
        examples: list[Scene] = []
        for prepared, estimate in self._estimates(outcome.failures):
            source = prepared.source
            seconds = (len(estimate.speech) - 1) / FRAME_RATE
            labels, remarks = self.labels.read(source, seconds)
            estimate = replace(estimate, warnings=estimate.warnings + prepared.warnings + remarks)
            title, estimates = source.name.as_posix(), {self.model_name: estimate}
            scene = Scene(title, source.path, estimates, labels, prepared.measured, "measured, and fused")
            with _noting(outcome.failures):
                files = self._write(source, replace(scene))  # a copy, so that `examples` holds no audio
                outcome.done.append(Done(source, seconds, float(estimate.speech.mean()), estimate.warnings, files))
                phones.add(scene)
                if options.report and len(examples) < _REPORT_EXAMPLES:
                    examples.append(scene)
            progress("Inverting", len(outcome.done) + len(outcome.failures) - earlier, len(self.sources))
        if phones.lines:
            with _noting(outcome.failures):
                phones.write(self.phone_table, options.overwrite)
                outcome.summaries.append(self.phone_table)
        if examples:
            from inversion.reporting.report import inversion_report

            rows = [(d.source.name.as_posix(), d.seconds, d.speech_share, d.warnings) for d in outcome.done]
            page = text_writer(inversion_report(examples, rows, outcome.failures))
            with _noting(outcome.failures):
                outcome.summaries += write_together({self.report: page}, options.overwrite)
        return outcome

    def _estimates(self, failures: list[str]) -> Iterator[tuple[_Prepared, Estimate]]:
        if self.options.measured is not None:
            return self._each(self._fuse, failures)
        waiting: deque[_Prepared] = deque()

        def features() -> Iterator[tuple[Features, str]]:
            for prepared, found in self._each(lambda prepared: self.model.features(prepared.source.path), failures):
                waiting.append(prepared)
                yield found, self.options.speaker

        return ((waiting.popleft(), estimate) for estimate in self.model.invert_features(features()))

    def _each(self, work: Callable[[_Prepared], _Result], failures: list[str]) -> Iterator[tuple[_Prepared, _Result]]:
        """`work` for each recording that can be read, on all cores."""

        def attempt(source: AudioSource) -> tuple[_Prepared, _Result] | str:
            try:
                prepared = self._prepare(source)
                return prepared, work(prepared)
            except InversionError as error:
                return str(error)
            except OSError as error:
                return f"{error.filename or source.path}: {error.strerror}"

        for result in ordered_map(attempt, self.sources):
            if isinstance(result, str):
                failures.append(result)
            else:
                yield result

    def _prepare(self, source: AudioSource) -> _Prepared:
        if re.search("[\\udc80-\\udcff]", name := str(source.path)):  # how Python keeps bytes that it cannot decode
            raise InversionError(f"{name.encode(errors='replace').decode()}: the name is not UTF-8; rename the file")
        stem = self.out / source.name
        self._protect(
            source, [*exports.export_paths(stem, self.options.formats), exports.suffixed(stem, exports.SIDECAR)]
        )
        measured = None
        warnings: tuple[str, ...] = ()
        if self.options.measured is not None:
            if table := self._table(source):
                measured, warnings = read_measured(table)
            else:
                warnings += (f"{self.options.measured} has no table for it, so this estimate is from the sound alone",)
        return _Prepared(source, measured, warnings)

    def _table(self, source: AudioSource) -> Path | None:
        return None if self.options.measured is None else self.measured.find(source.path, source.relative.parent)

    def _fuse(self, prepared: _Prepared) -> Estimate:
        options, path = self.options, prepared.source.path
        try:
            return self.model.invert(
                path, speaker=options.speaker, measured=prepared.measured, measured_deviation=options.measured_deviation
            )
        except InversionError as error:
            named = str(error).startswith(str(path))
            raise InversionError(error if named else f"{self._table(prepared.source)}: {error}") from None

    def _protect(self, source: AudioSource, targets: Iterable[Path]) -> None:
        """Even --overwrite replaces only our own files in a folder that holds the user's data."""
        table = self._table(source)
        for target in filter(Path.exists, targets):
            beside = any(path and path.parent.resolve() == target.parent.resolve() for path in (source.path, table))
            if beside and exports.written_earlier(self.out / source.name).get(target.name) != target.stat().st_size:
                raise InversionError(f"{target}: is a file of your own, which is never replaced; choose another --out")
            refuse_existing(target, self.options.overwrite)

    def _write(self, source: AudioSource, scene: Scene) -> list[Path]:
        options, stem = self.options, self.out / source.name
        fusion = scene.truth and {
            "file": str(self._table(source)),
            "channels": scene.truth.names,
            "deviation": options.measured_deviation,
        }
        description = exports.describe(scene, self.model, speaker=options.speaker or None, measured=fusion)
        content = exports.Export(scene, stem, description, options.raw)
        writers: dict[Path, Writer] = exports.export_writers(content, options.formats)
        if options.plot:
            from inversion.reporting.trajectories import page_writers

            writers |= page_writers(scene, exports.suffixed(stem, f".{options.image_format}"), raw=options.raw)
        self._protect(source, writers)
        return write_together(exports.with_sidecar(content, writers), options.overwrite)
