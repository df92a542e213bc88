"""`inversion stream`."""

import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from inversion.core.errors import InversionError

if TYPE_CHECKING:
    from inversion.inference.streaming import Frames


def stream(
    model: Annotated[str, typer.Option(help="A run trained with --lookahead-ms.")] = "streaming",
    rate: Annotated[int, typer.Option(help="Samples a second.")] = 16_000,
    encoding: Annotated[Literal["int16", "float32"], typer.Option(help="Little-endian, one channel.")] = "int16",
    sensors: Annotated[
        bool, typer.Option("--sensors", help="Add the model's sensor positions after `speech`.")
    ] = False,
) -> None:
    """Read raw PCM from standard input, and print a CSV row for every 10 ms as soon as it is known."""
    import numpy as np

    from inversion.inference.model import Model
    from inversion.inference.streaming import Stream

    loaded = Model.load(model)
    if sensors and not loaded.extra_channels:
        raise InversionError(f"the model {model} has no sensors to add; leave out --sensors")
    live = Stream(loaded.with_all_channels() if sensors else loaded, rate)
    sample, before_speech = np.dtype(encoding).newbyteorder("<"), len(loaded.channels)
    print("time_s", *loaded.names, "speech", *live.model.names[before_speech:], sep=",", flush=True)
    pending = b""
    while data := sys.stdin.buffer.read1(1 << 14):  # type: ignore[union-attr]
        pending += data
        whole = len(pending) - len(pending) % sample.itemsize
        _print(live.push(np.frombuffer(pending[:whole], sample)), before_speech)
        pending = pending[whole:]
    _print(live.finish(), before_speech)
    if pending:
        raise InversionError(f"standard input ended in the middle of a sample; is it really {encoding}?")


def _print(frames: "Frames", before_speech: int) -> None:
    for time, values, speech in zip(frames.times, frames.values, frames.speech):
        cells = [f"{value:.4f}" for value in values]
        print(f"{time:.2f}", *cells[:before_speech], int(speech), *cells[before_speech:], sep=",")
    sys.stdout.flush()
