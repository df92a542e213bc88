"""`inversion import`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from inversion.cli.display import Overwrite, progress_bars, show_table

if TYPE_CHECKING:
    from inversion.corpora.quality import Quality

_MAX_CAUSES = 30
_SHOWN_TEXTS, _SHOWN_NAMES, _SHOWN_LETTERS = 5, 3, 60
_WHO, _SENSORS = "Speakers and texts", "Sensors"


def _option(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel)


def import_(
    format: Annotated[
        str, typer.Argument(help="tada, xrmb, mview, est, ag501, ndi, folder or labelled.", show_default=False)
    ],
    source: Annotated[Path, typer.Argument(help="A file, a speaker's folder or a corpus root.", show_default=False)],
    out: Annotated[Path, typer.Option(help="The corpus file to write, such as corpus.h5.", show_default=False)],
    channels: Annotated[
        Literal["tvs", "coordinates"] | None,
        typer.Option(help="What pellets and coils become. Default: tract variables, but not for `folder`."),
    ] = None,
    convention: Annotated[
        Literal["tada", "maryland"], typer.Option(help="Whose definitions the tract variables follow.")
    ] = "tada",
    max_mismatch: Annotated[
        float, typer.Option(min=0, help="Skip a recording whose audio and tracks differ by more than this fraction.")
    ] = 0.2,
    channel: Annotated[
        int | None, typer.Option(min=1, help="The audio channel, counted from 1. Default: the first with speech.")
    ] = None,
    names: Annotated[
        str, _option(_WHO, 'Where paths hold the speaker and the text, such as "{speaker}/*/{text}_rep*".')
    ] = "",
    texts: Annotated[Path | None, _option(_WHO, "A table with the columns file and text.")] = None,
    sensors: Annotated[
        str, _option(_SENSORS, "Which channel is which sensor, such as TT=7,UL=8; or a table of name and channel.")
    ] = "",
    reference: Annotated[str, _option(_SENSORS, "Remove head movement with these sensors, such as 1,2,3.")] = "",
    bite_plane: Annotated[
        str, _option(_SENSORS, "The recording with a bite plate: a file, or its name in each speaker's folder.")
    ] = "",
    bite_sensors: Annotated[str, _option(_SENSORS, "The plate's front sensor, then its one or two rear ones.")] = "",
    axes: Annotated[str, _option(_SENSORS, "The files' forward and upward axes, such as x,z.")] = "",
    rate: Annotated[float | None, _option(_SENSORS, "Frames a second, for files that do not state it.")] = None,
    scale: Annotated[float | None, _option(_SENSORS, "Millimetres a pixel, for DeepLabCut's tables.")] = None,
    min_likelihood: Annotated[float, _option(_SENSORS, "Mask DeepLabCut's points below this.")] = 0.6,
    overwrite: Overwrite = False,
) -> None:
    """Read a corpus into one HDF5 file, and report what was kept, masked and skipped."""
    from inversion.core.utterance import ORIGIN_DESCRIPTIONS
    from inversion.corpora.importing import import_corpus
    from inversion.corpora.readers import READERS

    with progress_bars() as progress:
        quality = import_corpus(
            format,
            source,
            out,
            channels=channels,
            convention=convention,
            max_mismatch=max_mismatch,
            channel=channel,
            names=names,
            texts=texts,
            sensors=sensors,
            reference=reference,
            bite_plane=bite_plane,
            bite_sensors=bite_sensors,
            axes=axes,
            rate=rate,
            scale=scale,
            min_likelihood=min_likelihood,
            overwrite=overwrite,
            progress=progress,
        )
    _show_samples(quality)
    _show_identities(quality)
    _show_remarks(quality)
    print(
        f"\nWrote {out}: {ORIGIN_DESCRIPTIONS[READERS[format].origin]}; speakers: {len(quality.speakers)}, "
        f"utterances: {quality.utterances} ({quality.seconds / 60:.1f} min), skipped: {len(quality.skipped)}"
    )


def _show_samples(quality: "Quality") -> None:
    fates = ("measured", "bridged", "missing", "wild")
    rows, speaker = [], None
    for row in quality.table():
        heading = [row["speaker"], str(row["utterances"]), f"{row['seconds']:.1f}"]
        shares = [_share(row[fate], row["samples"]) for fate in fates]
        rows.append([*(heading if row["speaker"] != speaker else [""] * 3), row["channel"], *shares])
        speaker = row["speaker"]
    header = ("speaker", "utterances", "seconds", "channel", "kept", "bridged", "masked: missing", "masked: wild")
    show_table("Samples per speaker and channel", header, rows)


def _show_identities(quality: "Quality") -> None:
    """So that a wrong guess, which would let a split leak, is seen."""
    texts = quality.texts
    speakers = (f"{name} ({len(set(totals.texts.values()))})" for name, totals in quality.speakers.items())
    print(
        f"\nSpeakers, from {' and '.join(quality.speaker_sources)}, with their numbers of texts:", ", ".join(speakers)
    )
    rows = []
    for text, names in sorted(texts.items(), key=lambda pair: -len(pair[1]))[:_SHOWN_TEXTS]:
        rows.append([text[:_SHOWN_LETTERS], str(len(names)), ", ".join(names[:_SHOWN_NAMES])])
    title = f"Texts, from {' and '.join(quality.text_sources)}: {len(texts)}. The most often read"
    show_table(title, ("text", "utterances", "such as"), rows)
    print("If these speakers or texts are wrong, state them with --names or --texts.")
    for channel, files in sorted(Counter(quality.audio_channels.values()).items()):
        print(f"\nAudio files with several channels, of which channel {channel} was taken: {files}")


def _share(count: int, total: int) -> str:
    return "-" if not count else "<0.01%" if count < 1e-4 * total else f"{count / total:.2%}"


def _show_remarks(quality: "Quality") -> None:
    from inversion.corpora.quality import lines_by_cause

    for title, remarks in (("Skipped", quality.skipped), ("Warnings", quality.warnings)):
        if lines := lines_by_cause(remarks):
            print(f"\n{title}:", *lines[:_MAX_CAUSES], sep="\n  ")
            if len(lines) > _MAX_CAUSES:
                print(f"  and {len(lines) - _MAX_CAUSES} more; the corpus file's notes list them all")
    if kinds := Counter(Path(name).suffix.lower() or "without a suffix" for name in quality.other_files):
        print("\nNot part of any recording:", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
