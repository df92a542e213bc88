"""`inversion view`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from inversion.cli.display import Overwrite, complain
from inversion.cli.evaluating import PageAudio


def view(
    folder: Annotated[Path, typer.Argument(help="A folder that `inversion invert` wrote.", show_default=False)],
    recordings: Annotated[Path | None, typer.Option(help="The folder with the audio, if that has moved.")] = None,
    resynthesis: Annotated[
        Path | None, typer.Option(help="The folder that `inversion resynthesize` wrote. Default: FOLDER.")
    ] = None,
    audio: PageAudio = True,
    port: Annotated[int, typer.Option(min=0, max=65535, help="On this computer only. Default: a free one.")] = 0,
    open_browser: Annotated[bool, typer.Option("--open", help="Open the address in your browser.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write one HTML file that works offline, and serve nothing.")] = None,
    minutes: Annotated[float, typer.Option(min=0.1, max=60, help="How much of the recordings --out holds.")] = 5.0,
    overwrite: Overwrite = False,
) -> None:
    """Browse a folder of results: search, zoom, listen, and read the values."""
    from inversion.reporting.tables import counted
    from inversion.workflows.viewed_folder import ViewedFolder
    from inversion.workflows.viewing import ViewerServer, write_page

    results = ViewedFolder(folder, recordings, resynthesis, audio)
    if out:
        cargo = write_page(results, out, minutes, overwrite)
        for failure in cargo.failures:
            complain(failure)
        for note in cargo.limit_notes(len(results.names)):
            print(f"warning: {note} --minutes makes room for more.", file=sys.stderr)
        print(f"Wrote {out}. {cargo.audio_notice()}")
        raise typer.Exit(1 if cargo.failures else 0)
    with ViewerServer(results, port) as server, suppress(KeyboardInterrupt):
        print(f"Showing {counted(len(results.names), 'recording')} at {server.address}", flush=True)
        print("Press Ctrl-C to stop.", flush=True)
        if open_browser:
            typer.launch(server.address)
        server.serve_forever()
