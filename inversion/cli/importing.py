"""`inversion import`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inversion.cli.display import Overwrite, progress_bars, show_table

if TYPE_CHECKING:
    from inversion.corpora.quality import Quality

_MAX_CAUSES = 30


def import_(
    format: Annotated[str, typer.Argument(help="tada, xrmb, mview, est, folder or labelled.", show_default=False)],
    source: Annotated[Path, typer.Argument(help="A file, a speaker's folder or a corpus root.", show_default=False)],
    out: Annotated[Path, typer.Option(help="The corpus file to write, such as corpus.h5.", show_default=False)],
    channels: Annotated[
        Literal["tvs", "coordinates"] | None,
        typer.Option(help="What pellets and coils become. Default: coordinates for `folder`, else tract variables."),
    ] = None,
    convention: Annotated[
        Literal["tada", "maryland"], typer.Option(help="Whose definitions the tract variables follow.")
    ] = "tada",
    max_mismatch: Annotated[
        float, typer.Option(min=0, help="Skip a recording whose audio and tracks differ by more than this fraction.")
    ] = 0.2,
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
            overwrite=overwrite,
            progress=progress,
        )
    _show_samples(quality)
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


def _share(count: int, total: int) -> str:
    return "-" if not count else "<0.01%" if count < 1e-4 * total else f"{count / total:.2%}"


def _show_remarks(quality: "Quality") -> None:
    from inversion.corpora.quality import summarise

    for title, remarks in (("Skipped", quality.skipped), ("Warnings", quality.warnings)):
        if lines := summarise(remarks):
            print(f"\n{title}:", *lines[:_MAX_CAUSES], sep="\n  ")
            if len(lines) > _MAX_CAUSES:
                print(f"  and {len(lines) - _MAX_CAUSES} more; the corpus file's notes list them all")
    if kinds := Counter(Path(name).suffix.lower() or "without a suffix" for name in quality.other_files):
        print("\nNot part of any recording:", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))
