"""One HTML file with scores, audio, curves and a moving mouth, which needs no network and no other file."""

import base64
import hashlib
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from html import escape
from importlib import resources
from typing import TYPE_CHECKING, Any

import numpy as np
import soundfile
from matplotlib.figure import Figure

from inversion.core.clock import SAMPLE_RATE
from inversion.reporting.charts import scores_figure
from inversion.reporting.mouth import OUTLINE, Mouth, mouth_of
from inversion.reporting.scene import Scene
from inversion.reporting.scores import score_tables
from inversion.reporting.tables import Table, number
from inversion.reporting.trajectories import trajectory_figure
from inversion.scoring import metrics as statistics

if TYPE_CHECKING:
    from inversion.scoring.evaluation import Evaluation

# These two keep the page small, however large the corpus.
EXCERPT_SECONDS = 6.0
MAX_ROWS = 500
_RECORDING_COLUMNS = ("recording", "seconds", "speech", "warnings")
_MOUTH_RATE = 50
_STEPS = 4000  # across the view, in which the mouth's points are stored


def evaluation_report(evaluation: "Evaluation", metrics: Mapping[str, Any], scenes: Sequence[Scene]) -> str:
    """The page of an evaluation, with `scenes` as its examples. `metrics` is `evaluation.metrics()`."""
    model = evaluation.model.settings
    summary = f"Network {model.network} on {model.features} features, scored against {evaluation.targets}."
    main, *details = map(_table, score_tables(evaluation, metrics))
    chart = f'<img class="chart" alt="PPMC per channel" src="{_image(scores_figure(metrics))}">'
    sections = [_list([summary, *evaluation.notes]), main, *map(_example, scenes), *details, chart]
    return _page("Evaluation", [*sections, _table(_utterance_table(evaluation))])


def inversion_report(
    scenes: Sequence[Scene],
    recordings: Sequence[tuple[str, float, float, Sequence[str]]] = (),
    failures: Sequence[str] = (),
) -> str:
    """The page of `invert --report`. `recordings` has each one's name, seconds, share of speech and warnings."""
    model = next(iter(scenes[0].estimates))
    notes = [f"Estimated from the sound by the model {model}. These are not measurements."]
    if len(recordings) > len(scenes):
        notes.append(f"The first {len(scenes)} of {len(recordings)} recordings are drawn.")
    warned_first = sorted(recordings, key=lambda recording: not recording[3])[:MAX_ROWS]
    rows = [[name, f"{seconds:.2f}", f"{share:.0%}", "; ".join(said)] for name, seconds, share, said in warned_first]
    sections = [_list(notes), *map(_example, scenes)]
    if rows:
        sections.append(_table(Table(f"Recordings: {len(rows)} of {len(recordings)}", _RECORDING_COLUMNS, rows)))
    if failures:
        sections += [f"<h2>Errors: {len(failures)}</h2>", _list(failures[:MAX_ROWS])]
    return _page("Estimated articulation", sections)


def _utterance_table(evaluation: "Evaluation") -> Table:
    means, each = evaluation.utterance_ppmc(), statistics.ppmc(evaluation.moments["smoothed"])
    order, title = np.argsort(-means, kind="stable"), "Smoothed PPMC per utterance"
    if len(order) > MAX_ROWS:
        order = np.concatenate([order[: MAX_ROWS // 2], order[-MAX_ROWS // 2 :]])
        title += f": the {MAX_ROWS // 2} best and worst of {len(means)}; utterances.csv has them all"
    rows = [[evaluation.entries[row].name, number(means[row]), *map(number, each[row])] for row in order]
    return Table(title, ["utterance", "mean", *(channel.name for channel in evaluation.channels)], rows)


def _page(title: str, sections: Iterable[str]) -> str:
    style, script = (
        resources.files(__package__).joinpath(f"report.{kind}").read_text("utf-8") for kind in ("css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    )
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>",
        *sections,
        f"<script>{script}</script></body></html>\n",
    ]
    return "\n".join(lines)


def _list(items: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"


def _table(table: Table) -> str:
    header = "".join(f"<th><button>{escape(name)}</button></th>" for name in table.header)
    rows = "\n".join("<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>" for row in table.rows)
    body = f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"
    return f'<h2>{escape(table.title)}</h2><div class="scroll">{body}</div>'


def _example(scene: Scene) -> str:
    scene = replace(scene)  # a copy holds the audio, so that long recordings do not pile up in memory
    start, end = scene.excerpt(EXCERPT_SECONDS)
    figure = trajectory_figure(scene, (), start, end, width=8, title="")
    left, bottom, width, _ = figure.axes[-1].get_position().bounds
    place = f"left:{left:.2%};width:{width:.2%};bottom:{bottom:.2%};top:{1 - figure.axes[0].get_position().y1:.2%}"
    mouth = mouth_of(scene.tracks, np.arange(start, end + 1 / _MOUTH_RATE, 1 / _MOUTH_RATE))
    content = {"start": start, "length": end - start, "rate": _MOUTH_RATE, "mouth": mouth and _mouth(mouth)}
    remarks = list(scene.estimate.warnings)
    if end - start < scene.duration - 1e-6:
        remarks.append(f"Shown: {start:.1f} to {end:.1f} s of {scene.duration:.1f} s.")
    drawing = ""
    if mouth:
        caption = (
            "Estimated sensor positions."
            if mouth.sensors
            else "The estimate in a model tract, with an approximate jaw."
        )
        drawing = f'<svg viewBox="0 0 {_STEPS} {_STEPS}" stroke="{OUTLINE}" role="img"></svg><p>{caption}</p>'
    speeds = "".join(f'<option value="{speed}">{speed}&times;</option>' for speed in (1, 0.5, 0.25))
    return f"""<section class="example" data-content="{escape(json.dumps(content))}">
<h2>{escape(scene.title)}</h2>{_list(remarks)}<div class="panes">
<div class="curves"><img alt="Spectrogram and trajectories" src="{_image(figure)}">
<div class="timeline" style="{place}"><div class="cursor"></div></div></div>
<div class="player">{drawing}<audio controls src="{_sound(scene, start, end)}"></audio>
<p><label>Speed <select>{speeds}</select></label> <output></output></p><p>Click or drag on the curves to move.</p>
</div></div></section>"""


def _mouth(mouth: Mouth) -> dict[str, Any]:
    left, bottom, right, top = mouth.view
    scale = _STEPS / max(right - left, top - bottom)
    parts = [
        {
            "name": part.name if mouth.sensors else "",
            "fill": part.fill,
            "size": part.points[0].size,
            "points": _base64(np.rint((part.points - (left, top)) * (scale, -scale)).astype("<i2").tobytes()),
        }
        for part in mouth.parts
    ]
    return {"parts": parts}


def _sound(scene: Scene, start: float, end: float) -> str:
    """FLAC, because lossy codecs delay the sound against the cursor."""
    first, count = int(start * SAMPLE_RATE), max(1, round((end - start) * SAMPLE_RATE))
    samples = scene.audio[first : first + count]
    gain = 0.7 / max(np.abs(samples).max(), 1e-3)
    file = io.BytesIO()
    soundfile.write(file, gain * samples, SAMPLE_RATE, format="FLAC")
    return f"data:audio/flac;base64,{_base64(file.getvalue())}"


def _image(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="webp", dpi=170, pil_kwargs={"quality": 85, "method": 2})
    return f"data:image/webp;base64,{_base64(file.getvalue())}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
