"""A made-up talker under a circular palate, saved in each corpus format."""

import numpy as np
import scipy.io
import soundfile

from inversion.corpora.importing import import_corpus
from inversion.corpora.store import Corpus

CENTRE, RADIUS = -38 - 18j, 40.0
PALATE = CENTRE + RADIUS * np.exp(1j * np.radians(np.linspace(25, 115, 31)))
PHARYNX = np.array([-80 + 10j, -80 - 30j])
XRMB_PERIOD = 0.006866


def talker(times):
    """Sensor positions in mm as x + iy. The tip's angle and its gap to the palate are `tip_truth`."""
    sway = np.sin(2 * np.pi * 3 * times)
    angle, gap = tip_truth(times)

    def under_palate(degrees, distance):
        return CENTRE + (RADIUS - distance) * np.exp(1j * np.radians(degrees))

    return {
        "UL": 12 + 5j + 0 * times,
        "LL": 12 - 1j * (lip_truth(times) - 5),
        "T1": under_palate(angle, gap),
        "T2": under_palate(65 + 5 * sway, 9 - 4 * sway),
        "T3": under_palate(85 + 5 * sway, 6 - 5 * sway),
        "T4": under_palate(105 + 5 * sway, 9 - 4 * sway),
        "MNI": -2 - 8j + sway * 1j,
        "MNM": -40 - 5j + sway * 0.5j,
    }


def lip_truth(times):
    return 22 + 5 * np.sin(2 * np.pi * 2 * times)


def tip_truth(times):
    return 42 + 8 * np.cos(2 * np.pi * 4 * times), 6 + 5 * np.sin(2 * np.pi * 3 * times)


def import_into(folder, format, source, **options):
    """The utterances by name, and the account."""
    quality = import_corpus(format, source, folder / "corpus.h5", overwrite=True, **options)
    with Corpus(folder / "corpus.h5") as corpus:
        assert corpus.notes["quality"] == quality.as_notes()
        return {utterance.name: utterance for utterance in corpus}, quality


def causes(remarks):
    return {remark.subject.replace("\\", "/").split("/")[-1]: remark.cause for remark in remarks}


def assert_is_the_talker(tracks, with_palate=True):
    np.testing.assert_allclose(tracks["LA"], lip_truth(tracks.times), atol=0.01)
    if with_palate:
        np.testing.assert_allclose(tracks["TTCD"], tip_truth(tracks.times)[1], atol=0.05)


def steepness_and_sticking(location, sensors):
    """The largest change of a location per mm that a sensor moves, and the share of moves that leave it unchanged."""
    moves = np.abs(np.diff(sensors)).max(axis=0)
    changes = np.abs(np.diff(location))
    moving = (moves > 0.05) & np.isfinite(changes)
    slopes = changes[moving] / moves[moving]
    return slopes.max(), np.mean(slopes < 0.01)


def rows(points):
    return np.column_stack([points.real, points.imag])


def sound(seconds=1.0, rate=16000):
    return 0.3 * np.sin(2 * np.pi * 220 * np.arange(round(seconds * rate)) / rate)


def save_audio(path, seconds=1.0, rate=16000, format="WAV"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound(seconds, rate), rate, format=format)


def textgrid(tiers, short=False):
    end = max(intervals[-1][1] for intervals in tiers.values())
    fields = [("xmin = ", 0), ("xmax = ", end), ("tiers? ", "<exists>"), ("size = ", len(tiers)), ("item []:", "")]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        fields += [(f"item [{number}]:", ""), ("class = ", '"IntervalTier"'), ("name = ", f'"{name}"')]
        fields += [("xmin = ", 0), ("xmax = ", end), ("intervals: size = ", len(intervals))]
        for index, (start, stop, text) in enumerate(intervals, 1):
            fields += [(f"intervals [{index}]:", ""), ("xmin = ", start), ("xmax = ", stop), ("text = ", f'"{text}"')]
    lines = [f"{value}" for _, value in fields if value != ""] if short else [f"{key}{value}" for key, value in fields]
    return 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + "\n".join(lines) + "\n"


def save_xrmb(folder, name, edit=None, seconds=1.0, audio=".wav", pellets=".txy"):
    times = np.arange(round(seconds / XRMB_PERIOD)) * XRMB_PERIOD
    table = np.rint(np.column_stack([1e6 * times, *(1000 * rows(points) for points in talker(times).values())]))
    if edit:
        edit(table)
    save_audio(folder / f"{name}{audio}", rate=21739)
    (folder / f"{name}{pellets}").write_bytes("\r\n".join("\t".join(f"{v:.0f}" for v in row) for row in table).encode())
    np.savetxt(folder / "PAL.DAT", 1000 * rows(PALATE), "%7.0f")
    np.savetxt(folder / "PHA.DAT", 1000 * rows(PHARYNX), "%7.0f")


def save_table(path, columns, rate=100, seconds=1.0, audio_seconds=1.0):
    """`columns` maps the times to a dict of named values."""
    times = np.arange(round(seconds * rate)) / rate
    named = columns(times)
    save_audio(path.with_suffix(".wav"), audio_seconds)
    header = ",".join(["time_s", *named])
    np.savetxt(path, np.column_stack([times, *named.values()]), "%.4f", ",", header=header, comments="")


def coil_columns(times):
    return {
        f"{name}_{axis}": part
        for name, points in talker(times).items()
        for axis, part in zip("xy", (points.real, points.imag))
    }


def save_mview(path, signals, audio_fields=None, **variables):
    """`signals` maps a name to its rate and values."""
    extra = audio_fields or {}
    array = np.zeros(len(signals), [(field, object) for field in ("NAME", "SRATE", "SIGNAL", *extra)])
    for index, (name, (rate, values)) in enumerate(signals.items()):
        array[index] = (name, rate, values, *(value if index == 0 else [] for value in extra.values()))
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(path, {"renamed": array, **variables})


def save_est(path, channels, rate, order="<", absent=()):
    values = np.column_stack(list(channels.values()))
    present = np.ones(len(values))
    present[list(absent)] = 0
    body = np.column_stack([np.arange(len(values)) / rate, present, values])
    header = ["EST_File Track", f"DataType {'binary' if order else 'ascii'}", f"NumFrames {len(values)}", ""]
    header += [f"ByteOrder {'10' if order == '>' else '01'}", f"NumChannels {len(channels)}", "BreaksPresent true"]
    header += [f"Channel_{index} {name}" for index, name in enumerate(channels)] + ["EST_Header_End", ""]
    text = "\n".join(" ".join(map(str, row)) for row in body).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("\n".join(header).encode() + (body.astype(f"{order}f4").tobytes() + b"\n" if order else text))
