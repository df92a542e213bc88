"""Settings that work without tuning, for a given network, features and amount of speech."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.settings import Settings
from inversion.features.front_ends import FRONT_ENDS, make_front_end
from inversion.networks import NETWORKS, network_class

_SCG_KINDS = ("scg", "plain-scg")
_ENSEMBLE_MINUTES = 30
_USUAL_MINUTES = 5  # the amount of speech that the networks' own defaults suit
_AUGMENTED_MINUTES = 240  # copies are not made beyond this much in all, unless asked for
_MINIBATCH: dict[str, Any] = {"steps": 5000, "weight_decay": 0.1}  # for the networks whose own defaults are for SCG
_SCG = {"steps": 300, "augment": 0, "ensemble": 1}  # and the reverse


def choose_settings(
    given: Mapping[str, Any], minutes: float, measured: bool = False, parent: Settings | None = None
) -> Settings:
    """`given` wins over the defaults. A `parent`, which is being fine-tuned, fixes the features and architecture."""
    checked = Settings.from_flat(given).flat()
    asked = {name: checked[name] for name in given}
    if "encoder" in asked and Path(asked["encoder"]).is_dir():
        asked["encoder"] = str(Path(asked["encoder"]).resolve())  # so that the model works from any folder
    if parent:
        inherited = asdict(parent.front_end) | asdict(parent.architecture)
        if clashes := [name for name in inherited if asked.get(name, inherited[name]) != inherited[name]]:
            raise InversionError(f"fine-tuning keeps the model's {clashes[0]}, which is {inherited[clashes[0]]}")
        asked |= inherited

    network = network_class(asked.get("network", checked["network"]))
    chosen = Settings().flat() | network.defaults
    if not measured:
        chosen |= network.model_target_defaults
    chosen |= make_front_end(Settings.from_flat(chosen | asked).front_end).defaults
    chosen |= _for_optimiser(chosen, asked, minutes)
    chosen["augment"] = min(chosen["augment"], max(0, int(_AUGMENTED_MINUTES / minutes) - 1))
    if minutes > _ENSEMBLE_MINUTES:  # with this much speech, one long run does more than several short ones
        chosen["ensemble"] = 1
    if parent:
        chosen |= {"ensemble": parent.training.ensemble, "learning_rate": chosen["learning_rate"] / 2}
    if asked.get("lookahead_ms") is not None:
        chosen["normalise"] = "causal"
    settings = Settings.from_flat(chosen | asked)
    _check_combination(settings)
    return settings


def _for_optimiser(chosen: Mapping[str, Any], asked: Mapping[str, Any], minutes: float) -> dict[str, Any]:
    suits_scg = chosen["optimizer"] == "scg"
    optimizer = asked.get("optimizer", chosen["optimizer"])
    if optimizer not in _SCG_KINDS:
        changes = _MINIBATCH if suits_scg else {}
        return changes | {"steps": _more_steps(changes.get("steps", chosen["steps"]), minutes)}
    changes = ({} if suits_scg else _SCG) | {"dropout": 0.0, "mixup": 0.0}
    if optimizer == "plain-scg":
        return changes
    changes |= network_class(asked.get("network", chosen["network"])).scg_defaults
    merged = {**chosen, **changes}
    heard_minutes = minutes * (1 + asked.get("augment", merged["augment"]))
    # The penalty is a prior on the weights, which counts for less against more evidence.
    weight_decay = merged["weight_decay"] * min(1, _USUAL_MINUTES / heard_minutes)
    return changes | {
        "steps": _more_steps(merged["steps"], heard_minutes),
        "weight_decay": float(f"{weight_decay:.2g}"),
    }


def _more_steps(steps: int, minutes: float) -> int:
    return round(steps * np.clip(np.sqrt(minutes / _USUAL_MINUTES), 1, 16))


def _check_combination(settings: Settings) -> None:
    training, network = settings.training, network_class(settings.architecture.network)
    if training.optimizer in _SCG_KINDS and (training.dropout or training.mixup):
        raise InversionError("SCG needs the same loss throughout a step, so no dropout or mixup; use --optimizer adam")
    if training.phone_loss and not network.takes_more_heads:
        raise InversionError(f"a phone loss needs --network {_names(NETWORKS, lambda kind: kind.takes_more_heads)}")
    streams = network.can_be_causal and make_front_end(settings.front_end).streams
    if settings.architecture.lookahead_ms is not None and not (streams and settings.front_end.normalise == "causal"):
        raise InversionError(
            f"a look-ahead needs --network {_names(NETWORKS, lambda kind: kind.can_be_causal)}, "
            f"{_names(FRONT_ENDS, lambda kind: kind.streams)} features, and causal normalisation"
        )


def _names(registry: Mapping[str, Any], qualifies: Callable[[Any], bool]) -> str:
    return " or ".join(name for name, kind in registry.items() if qualifies(kind))
