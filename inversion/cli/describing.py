"""`inversion info`."""

from typing import Annotated

import typer

from inversion.cli.display import show_table


def info(
    source: Annotated[str, typer.Argument(help="A corpus file, a run's folder or a model.")] = "default",
    utterances: Annotated[bool, typer.Option("--utterances", help="List every utterance of a corpus.")] = False,
) -> None:
    """Describe a corpus or a model."""
    from inversion.reporting.descriptions import info_tables

    for table in info_tables(source, utterances):
        show_table(*table)
