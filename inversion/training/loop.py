"""Optimising in rounds, with validation, early stopping and a checkpoint between them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from inversion.core.errors import InversionError
from inversion.core.progress import Progress
from inversion.training import devices
from inversion.training.checkpoints import Checkpoint
from inversion.training.dataset import Dataset
from inversion.training.objective import Objective, Weights
from inversion.training.optimisers import OPTIMISERS

_DIVERGED = 1e4  # times the loss of predicting the mean
_CHECKPOINT_SECONDS = 5

History = list[dict[str, Any]]  # a row for each round


class Diverged(InversionError):
    """Resuming would only diverge again, so the run is not kept."""


def fit(
    objective: Objective,
    starts: Sequence[Weights],
    train: Dataset,
    validation: Dataset,
    checkpoint: Checkpoint,
    save: Callable[[Checkpoint], None],
    progress: Progress,
) -> tuple[list[Weights], History]:
    """Train a member from each of `starts`, carrying on from `checkpoint`; each keeps weights that validate well."""
    training = objective.settings.training
    optimiser = OPTIMISERS[training.optimizer](objective)
    advance, validate = jax.jit(optimiser.advance), jax.jit(objective.loss)
    train = optimiser.arrange(train)
    round_steps, patience, slack = optimiser.pace(train)
    saved = time.monotonic()
    try:
        for member in range(len(checkpoint.finished) // len(starts[0]), len(starts)):
            stage = f"Training {objective.settings.architecture.network}"
            stage += f" {member + 1} of {len(starts)}" if len(starts) > 1 else ""
            seed = np.random.SeedSequence([training.seed, member]).generate_state(1)[0]
            best, weights = starts[member], devices.replicate(starts[member])
            state = optimiser.init(weights, train)
            if checkpoint.current:
                best, weights, state = _shaped_like((best, weights, state), checkpoint.current)
                weights, state = devices.replicate((weights, state))
            history = [row for row in checkpoint.history if row["member"] == member]
            clock = time.monotonic() - (history[-1]["seconds"] if history else 0)
            while not _is_done(history, training.steps, patience):
                first = history[-1]["step"] if history else 0
                last = min(first + round_steps, training.steps)
                weights, state, loss, stopped = advance(weights, state, train, first, last, seed)
                row = {"member": member, "step": last, "loss": float(loss), "stopped": bool(stopped)}
                row |= {"validation": float(validate(weights, validation)), "seconds": time.monotonic() - clock}
                if not (row["loss"] < _DIVERGED and np.isfinite(row["validation"])):
                    raise Diverged(f"training diverged by step {last} (loss {loss:.3g}); lower --learning-rate")
                row["kept"] = all(row["validation"] < slack * earlier["validation"] for earlier in history)
                if row["kept"]:
                    best = weights
                history.append(row)
                current = _host_leaves((best, weights, state))
                checkpoint = replace(checkpoint, current=current, history=[*checkpoint.history, row])
                if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    save(checkpoint)
                    saved = time.monotonic()
                progress(stage, last, training.steps)
            progress(stage, history[-1]["step"], history[-1]["step"])
            checkpoint = replace(checkpoint, finished=checkpoint.finished + _host_leaves(best), current=[])
    except KeyboardInterrupt:
        save(checkpoint)
        raise
    save(checkpoint)
    return _shaped_like(list(starts), checkpoint.finished), checkpoint.history


def _host_leaves(tree: Any) -> list[np.ndarray]:
    return [np.asarray(leaf) for leaf in jax.tree.leaves(tree)]


def _shaped_like(tree: Any, leaves: list[np.ndarray]) -> Any:
    return jax.tree.unflatten(jax.tree.structure(tree), leaves)


def _is_done(history: History, steps: int, patience: float) -> bool:
    if not history:
        return False
    latest, best = history[-1], min(history, key=lambda row: row["validation"])
    out_of_patience = latest["step"] - best["step"] >= patience
    return latest["step"] >= steps or latest["stopped"] or out_of_patience
