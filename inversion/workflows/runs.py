"""A run's folder: what it was trained on and how, its checkpoint while unfinished, and its model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inversion.core.errors import InversionError
from inversion.inference.model_file import MODEL_FILE
from inversion.reporting.outputs import IMAGE_FORMATS
from inversion.workflows.folder_lock import lock_folder

CHECKPOINT_FILE = "checkpoint.safetensors"
RESULTS = "results"


def drop_model(run: Path) -> None:
    """Remove a model that is being replaced, and its scores, which would pass for the new one's."""
    if (run / MODEL_FILE).exists() and (run / RESULTS / "metrics.json").exists():
        figures = [f"{name}.{suffix}" for name in ("scores", "best", "median", "worst") for suffix in IMAGE_FORMATS]
        for name in (*figures, "report.html", "utterances.csv", "metrics.json"):
            (run / RESULTS / name).unlink(missing_ok=True)
    (run / MODEL_FILE).unlink(missing_ok=True)


@contextmanager
def claim(run: Path, inputs: Sequence[Path], resume: bool, overwrite: bool) -> Iterator[Callable[[], None]]:
    """Hold the folder against other runs. One that fails before it has a checkpoint leaves nothing behind.

    The run's `inputs` may lie in it already. Yields the check of `lock_folder`, to call before each write.
    """
    with lock_folder(run) as require_held:
        for leftover in run.glob(".partial-*"):  # from a run that was killed while writing
            leftover.unlink()
        if not overwrite:
            _refuse_occupied(run, inputs, resume)
        yield require_held


def _refuse_occupied(run: Path, inputs: Sequence[Path], resume: bool) -> None:
    contents = {path.name for path in run.glob("[!.]*") if not any(map(path.samefile, inputs))}
    if resume and contents & {MODEL_FILE, CHECKPOINT_FILE}:
        return
    if CHECKPOINT_FILE in contents:
        raise InversionError(f"{run}: holds an unfinished run; pass --resume to go on, or --overwrite")
    if contents:
        raise InversionError(f"{run}: already exists; choose another name, or pass --overwrite to replace it")
