"""A run's folder: what it was trained on and how, its checkpoint while unfinished, and its model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from inversion.core.errors import InversionError
from inversion.inference.model_file import MODEL_FILE
from inversion.reporting.outputs import IMAGE_FORMATS

CHECKPOINT_FILE = "checkpoint.safetensors"
RESULTS = "results"
_LOCK_FILE = ".lock"


def drop_model(run: Path) -> None:
    """Remove a model that is being replaced, and its scores, which would pass for the new one's."""
    if (run / MODEL_FILE).exists() and (run / RESULTS / "metrics.json").exists():
        figures = [f"{name}.{suffix}" for name in ("scores", "best", "median", "worst") for suffix in IMAGE_FORMATS]
        for name in (*figures, "report.html", "utterances.csv", "metrics.json"):
            (run / RESULTS / name).unlink(missing_ok=True)
    (run / MODEL_FILE).unlink(missing_ok=True)


@contextmanager
def claim(run: Path, inputs: Sequence[Path], resume: bool, overwrite: bool) -> Iterator[None]:
    """Hold the folder against other runs. One that fails before it has a checkpoint leaves nothing behind.

    The run's `inputs` may lie in it already.
    """
    try:
        run.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(run / _LOCK_FILE).acquire(timeout=0)
    except filelock.Timeout:
        raise InversionError(f"{run}: another run is using this folder") from None
    except OSError as error:
        raise InversionError(f"{run}: cannot be written: {error.strerror}") from None
    with lock:
        try:
            for leftover in run.glob(".partial-*"):  # from a run that was killed while writing
                leftover.unlink()
            if (run / CHECKPOINT_FILE).exists() and not (resume or overwrite):
                raise InversionError(f"{run}: holds an unfinished run; pass --resume to go on, or --overwrite")
            others = [path for path in run.iterdir() if path.name != _LOCK_FILE and not any(map(path.samefile, inputs))]
            if others and not (
                overwrite or (resume and {MODEL_FILE, CHECKPOINT_FILE} & {path.name for path in others})
            ):
                raise InversionError(f"{run}: already exists; choose another name, or pass --overwrite to replace it")
            yield
        finally:
            if [path.name for path in run.iterdir()] in ([], [_LOCK_FILE]):
                with suppress(OSError):
                    (run / _LOCK_FILE).unlink(missing_ok=True)
                    run.rmdir()
