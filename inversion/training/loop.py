"""Optimising in rounds, with validation, early stopping and a checkpoint between them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import numpy as np

from inversion.core.errors import InversionError
from inversion.core.progress import Progress
from inversion.training import devices
from inversion.training.checkpoints import Checkpoint
from inversion.training.objective import Dataset, Objective
from inversion.training.optimisers import OPTIMISERS

_PATIENCE = 80  # SCG iterations without a better validation loss; a learning-rate schedule always runs to its end
# A validation set of a text or two is noisy, so weights from later in a schedule are kept unless clearly worse.
_SLACK = 1.1
_DIVERGED = 1e4  # times the loss of predicting the mean
_CHECKPOINT_SECONDS = 5


def fit(
    objective: Objective,
    starts: Sequence[np.ndarray],
    train: Dataset,
    validation: Dataset,
    checkpoint: Checkpoint,
    save: Callable[[Checkpoint], None],
    progress: Progress,
) -> Checkpoint:
    """Train a member from each of `starts`, carrying on from `checkpoint`; each keeps weights that validate well."""
    settings = objective.settings
    optimiser = OPTIMISERS[settings.optimizer](objective)
    init, advance, validate = jax.jit(optimiser.init), jax.jit(optimiser.advance), jax.jit(objective.loss)
    if settings.optimizer == "scg":
        round_steps, slack = int(np.clip(2e7 // float(train.scored), 1, 10)), 1.0
    else:
        round_steps, slack = int(np.clip(settings.steps // 20, 1, 2000)), _SLACK
    saved = time.monotonic()
    try:
        for member in range(len(checkpoint.finished), len(starts)):
            stage = f"Training {settings.network}" + (f" {member + 1} of {len(starts)}" if len(starts) > 1 else "")
            best, weights = starts[member], devices.replicate(starts[member])
            state = init(weights, train)
            if checkpoint.current:
                best, *leaves = checkpoint.current
                weights, state = devices.replicate(jax.tree.unflatten(jax.tree.structure((weights, state)), leaves))
            history = [row for row in checkpoint.history if row["member"] == member]
            clock = time.monotonic() - (history[-1]["seconds"] if history else 0)
            while not _is_done(history, settings.steps, settings.optimizer):
                first = history[-1]["step"] if history else 0
                last = min(first + round_steps, settings.steps)
                seed = np.random.SeedSequence([settings.seed, member]).generate_state(1)[0]
                weights, state, loss, stopped = advance(weights, state, train, first, last, seed)
                row = {"member": member, "step": last, "loss": float(loss), "stopped": bool(stopped)}
                row |= {"validation": float(validate(weights, validation)), "seconds": time.monotonic() - clock}
                if not (row["loss"] < _DIVERGED and np.isfinite(row["validation"])):
                    raise Diverged(f"training diverged by step {last} (loss {loss:.3g}); lower --learning-rate")
                row["kept"] = all(row["validation"] < slack * earlier["validation"] for earlier in history)
                if row["kept"]:
                    best = np.asarray(weights)
                history.append(row)
                current = [best, *map(np.asarray, jax.tree.leaves((weights, state)))]
                checkpoint = replace(checkpoint, current=current, history=[*checkpoint.history, row])
                if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    save(checkpoint)
                    saved = time.monotonic()
                progress(stage, last, settings.steps)
            progress(stage, history[-1]["step"], history[-1]["step"])
            checkpoint = replace(checkpoint, finished=[*checkpoint.finished, best], current=[])
    except KeyboardInterrupt:
        save(checkpoint)
        raise
    save(checkpoint)
    return checkpoint


class Diverged(InversionError):
    """Resuming would only diverge again, so the run is not kept."""


def _is_done(history: list[dict], steps: int, optimizer: str) -> bool:
    if not history:
        return False
    waited = history[-1]["step"] - min(history, key=lambda row: row["validation"])["step"]
    return history[-1]["step"] >= steps or history[-1]["stopped"] or (optimizer == "scg" and waited >= _PATIENCE)
