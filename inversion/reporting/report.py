"""One HTML file with scores, audio, curves and a moving mouth, which needs no network and no other file."""

from collections.abc import Callable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from inversion.audio.decoding import Sound
from inversion.core.clock import FRAME_RATE, SAMPLE_RATE
from inversion.core.utterance import ORIGIN_DESCRIPTIONS
from inversion.reporting.origins import with_truths_origin
from inversion.reporting.scene import Scene
from inversion.reporting.selection import select_channels
from inversion.reporting.tables import Table, counted, number
from inversion.reporting.viewer.frames import SPEECH_COLUMN, array_columns, named_columns
from inversion.reporting.viewer.glossary import SCORE_TERMS, UNIT_TERMS, meaning_of
from inversion.reporting.viewer.offline import Cargo, pack_recordings
from inversion.reporting.viewer.page import (
    ESTIMATES_TITLE,
    list_html,
    notice_html,
    page_html,
    table_html,
    terms_html,
    viewer_html,
)
from inversion.reporting.viewer.recordings import PITCH_COLUMN, TRUTH_SUFFIX, ViewedRecording, fusion_note
from inversion.reporting.viewer.sounds import Blocks, ChunkedSound

if TYPE_CHECKING:
    from inversion.scoring.evaluation import Evaluation

_MOST_FAILURES = 500


def evaluation_report(
    evaluation: "Evaluation",
    metrics: Mapping[str, Any],
    examples: Sequence[int],
    scene_of: Callable[[int], Scene],
    audio: bool = True,
) -> str:
    """The page of an evaluation. `metrics` is `evaluation.metrics()`; `examples` are the entries that it can open."""
    from inversion.reporting.scores import score_tables, utterance_table

    order = np.argsort(-evaluation.utterance_ppmc(), kind="stable").tolist()

    def open_row(row: int) -> ViewedRecording:
        scene = scene_of(order[row])
        return _viewed(scene, [scene.title])

    rows = [order.index(entry) for entry in examples]
    cargo = pack_recordings(utterance_table(evaluation, order), rows, open_row, audio)
    settings = evaluation.model.settings
    network, features = settings.architecture.network, settings.front_end.features
    summary = f"Network {network} on {features} features, scored against {evaluation.targets}."
    main, *details = score_tables(evaluation, metrics)
    units = {channel.unit for channel in evaluation.model.channels}
    terms = {channel.name: meaning for channel in evaluation.model.channels if (meaning := meaning_of(channel))}
    terms |= {unit: meaning for unit, meaning in UNIT_TERMS.items() if unit in units}
    sections = [
        notice_html(cargo.audio_notice(evaluation.targets == ORIGIN_DESCRIPTIONS["synthetic"])),
        list_html([summary, *evaluation.notes, *cargo.limit_notes(len(order)), *cargo.failures]),
        table_html(main, footer_rows=1),
        terms_html(SCORE_TERMS | terms),
        viewer_html(),
        *map(table_html, details),
        _correlation_chart(metrics),
    ]
    return page_html("Evaluation", sections, cargo.resources)


def inversion_report(
    scenes: Sequence[Scene],
    recordings: Sequence[tuple[str, float, float, Sequence[str]]] = (),
    failures: Sequence[str] = (),
    audio: bool = True,
) -> str:
    """The page of `invert --report`. `recordings` has each one's name, seconds, share of speech and warnings.

    A scene's truth is a measurement that has been fused with its estimate.
    """
    by_name = {scene.title: scene for scene in scenes}
    facts = {name: (seconds, share, warnings) for name, seconds, share, warnings in recordings}
    for name, scene in by_name.items():
        estimate = scene.estimate
        facts.setdefault(name, (estimate.times[-1], estimate.speech.mean(), estimate.warnings))
    rows = [[name, f"{seconds:.2f}", f"{share:.0%}", "; ".join(said)] for name, (seconds, share, said) in facts.items()]

    def open_row(row: int) -> ViewedRecording:
        scene = by_name[rows[row][0]]
        fused = scene.truth.names if scene.truth else ()
        return _viewed(scene, [fusion_note(next(iter(scene.estimates)), fused)], fused)

    table = Table("Recordings", ("recording", "seconds", "speech", "warnings"), rows)
    held = [row for row, name in enumerate(facts) if name in by_name]
    return estimates_page(pack_recordings(table, held, open_row, audio), table, failures)


def estimates_page(cargo: Cargo, table: Table, failures: Sequence[str] = ()) -> str:
    """The offline page of a folder of results, of which it may hold only some. The table ends in their warnings."""
    notes = [
        f"{note} The command “inversion view” opens the whole folder." for note in cargo.limit_notes(len(table.rows))
    ]
    if warned := sum(bool(row[-1]) for row in table.rows):
        notes.append(f"The table has warnings for {counted(warned, 'recording')}.")
    sections = [notice_html(cargo.audio_notice()), list_html(notes), viewer_html()]
    if failures := [*failures, *cargo.failures]:
        sections += [f"<h2>Errors: {len(failures)}</h2>", list_html(failures[:_MOST_FAILURES])]
    return page_html(ESTIMATES_TITLE, sections, cargo.resources)


def _viewed(scene: Scene, notes: Sequence[str], fused: Sequence[str] = ()) -> ViewedRecording:
    estimate, extras = scene.estimate, scene.estimate.extras
    low, high = estimate.interval
    arrays = named_columns(estimate.names, estimate.smoothed) | {SPEECH_COLUMN: estimate.speech}
    arrays |= named_columns(estimate.names, low, "_low") | named_columns(estimate.names, high, "_high")
    if extras:
        arrays |= named_columns(extras.names, extras.values)
    if scene.truth:
        known = [name for name in scene.truth.names if name in arrays]
        arrays |= named_columns(known, scene.truth.at(estimate.times, known), TRUTH_SUFFIX)
    with_extras, drawn = select_channels(scene)
    offsets = {name: shift for name, (shift,) in with_truths_origin(with_extras, drawn)[1].items()}
    if offsets:
        moves = ", ".join(f"{name} by {shift:+.1f}" for name, shift in offsets.items())
        notes = [*notes, f"Offset removed: to share the truth's origin, the estimate is moved: {moves}."]
    return ViewedRecording(
        channels=estimate.channels + (extras.channels if extras else ()),
        drawn=[*(channel.name for channel in drawn), PITCH_COLUMN],
        columns=array_columns(arrays),
        read_labels=lambda: (scene.labels, ()),
        sounds=[ChunkedSound("recording", scene.title, _blocks(scene), (len(estimate.speech) - 1) / FRAME_RATE)],
        notes=[*notes, *estimate.warnings],
        fused=fused,
        truth="measured" if fused else f"truth: {scene.targets}" if scene.truth else "",
        offsets=offsets,
    )


def _blocks(scene: Scene) -> Blocks:
    """Not through `scene.audio`, which would keep each long recording in memory."""
    source = scene.source
    yield from (source if isinstance(source, Sound) else Sound(source, SAMPLE_RATE)).blocks()


def _correlation_chart(metrics: Mapping[str, Any]) -> str:
    """A bar for each channel, with its interval as a line."""
    bars = []
    for name, scores in metrics["smoothed"].items():
        value = scores["ppmc"]
        ends = np.clip([value or 0, *(scores.get("ppmc_interval") or (0, 0))], 0, 1)
        lengths = "--value:{:.1%};--low:{:.1%};--high:{:.1%}".format(*ends)
        bars.append(
            f'<span>{escape(name)}</span><span class="bar" style="{lengths}"></span><span>{number(value)}</span>'
        )
    return f'<h2>Smoothed PPMC from 0 to 1, with any 95% interval</h2><div class="chart">{"".join(bars)}</div>'
