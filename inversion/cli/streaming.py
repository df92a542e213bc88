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
) -> None:
    """Read raw PCM from standard input, and print a CSV row for every 10 ms as soon as it is known."""
    import numpy as np

    from inversion.inference.model import Model
    from inversion.inference.streaming import Stream

    live, sample = Stream(Model.load(model), rate), np.dtype(encoding).newbyteorder("<")
    print("time_s", *live.model.names, "speech", sep=",", flush=True)
    pending = b""
    while data := sys.stdin.buffer.read1(1 << 14):  # type: ignore[union-attr]
        pending += data
        whole = len(pending) - len(pending) % sample.itemsize
        _print(live.push(np.frombuffer(pending[:whole], sample)))
        pending = pending[whole:]
    _print(live.finish())
    if pending:
        raise InversionError(f"standard input ended in the middle of a sample; is it really {encoding}?")


def _print(frames: "Frames") -> None:
    for time, values, speech in zip(frames.times, frames.values, frames.speech):
        print(f"{time:.2f}", *(f"{value:.4f}" for value in values), int(speech), sep=",")
    sys.stdout.flush()
