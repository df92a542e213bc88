"""The `inversion` command. Commands import the library inside their bodies, so that `--help` is instant."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence

import typer

from inversion.cli import (
    aligning,
    describing,
    evaluating,
    importing,
    inverting,
    labelling,
    packing,
    pitch,
    plotting,
    recipes,
    streaming,
    synthesis,
    training,
    viewing,
)
from inversion.cli.compile_cache import compile_cache
from inversion.cli.display import complain, escape_unprintable
from inversion.core.errors import InversionError

app = typer.Typer(
    help="Acoustic-to-articulatory speech inversion: speech in, tract variables out.",
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(inverting.invert)
app.command()(inverting.tables)
app.command()(aligning.align)
app.command()(streaming.stream)
app.command()(training.train)
app.command()(recipes.run)
app.command()(evaluating.evaluate)
app.command()(evaluating.compare)
app.command()(plotting.plot)
app.command()(viewing.view)
app.command()(describing.info)
app.command()(synthesis.synthesize)
app.command()(synthesis.say)
app.command()(synthesis.fit_synthesiser)
app.command("import")(importing.import_)
app.command()(labelling.label)
app.command()(recipes.voices)
app.command()(packing.pack)
app.command()(pitch.train_pitch)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    escape_unprintable()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle BLAS threads spin on the cores that JAX needs
    gc.set_threshold(200_000)  # the collector would otherwise walk JAX's modules again and again while they load
    atexit.register(gc.freeze)  # and once more as the program ends
    sys.setswitchinterval(5e-4)  # or a thread that comes back from NumPy or JAX waits 5 ms for the interpreter
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is handled like Ctrl-C
    try:
        with compile_cache():
            app(arguments, prog_name="inversion")
    except InversionError as error:
        complain(error)
        sys.exit(1)
