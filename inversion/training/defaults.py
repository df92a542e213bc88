"""Settings that work without tuning, for a given network, features and amount of speech."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from inversion.core.errors import InversionError
from inversion.core.settings import Settings
from inversion.features.front_ends import front_end_class
from inversion.networks import network_class

_SCG_MINUTES = 30  # beyond this, full-batch steps are too slow to be the default
_USUAL_MINUTES = 5  # the amount of speech that the networks' own defaults suit
_AUGMENTED_MINUTES = 240  # copies are not made beyond this much in all, unless asked for
_MINIBATCH = {"steps": 5000, "weight_decay": 0.1}  # for the networks whose own defaults are for SCG
_SCG = {"steps": 300, "augment": 0, "ensemble": 1}  # and the reverse
# What fine-tuning cannot change, since the weights depend on it.
_ARCHITECTURE = ["features", "coefficients", "normalise", "encoder", "layers", "network", "hidden", "window"]
_ARCHITECTURE += ["spacing", "stride", "delays", "lookahead_ms"]


def choose_settings(
    given: Mapping[str, Any], minutes: float, measured: bool = False, parent: Settings | None = None
) -> Settings:
    """`given` wins over the defaults. A `parent`, which is being fine-tuned, fixes the architecture."""
    asked = Settings.from_json(given)
    given = {name: getattr(asked, name) for name in given}
    if parent:
        inherited = {name: getattr(parent, name) for name in _ARCHITECTURE}
        if clashes := [name for name in inherited if given.get(name, inherited[name]) != inherited[name]]:
            raise InversionError(f"fine-tuning keeps the model's {clashes[0]}, which is {inherited[clashes[0]]}")
        given |= inherited
    network = given.get("network", asked.network)
    chosen = asdict(Settings()) | network_class(network).defaults
    chosen |= {} if measured else network_class(network).model_target_defaults
    features = given.get("features", chosen["features"])
    chosen |= front_end_class(features).defaults
    too_slow = chosen["optimizer"] == "scg" and minutes > _SCG_MINUTES
    optimizer = given.get("optimizer", "adam" if too_slow else chosen["optimizer"])
    if (optimizer == "scg") != (chosen["optimizer"] == "scg"):
        chosen |= _SCG if optimizer == "scg" else _MINIBATCH
    chosen["optimizer"] = optimizer
    if optimizer != "scg":
        chosen["steps"] = round(chosen["steps"] * np.clip(np.sqrt(minutes / _USUAL_MINUTES), 1, 16))
    else:
        if given.get("dropout") or given.get("mixup"):
            raise InversionError("SCG needs the same loss at every step, so no dropout or mixup; use --optimizer adam")
        chosen |= {"dropout": 0.0, "mixup": 0.0}
    chosen["augment"] = min(chosen["augment"], max(0, int(_AUGMENTED_MINUTES / minutes) - 1))
    if minutes > _SCG_MINUTES:  # with this much speech, one long run does more than several short ones
        chosen["ensemble"] = 1
    if parent:
        chosen |= {"ensemble": parent.ensemble, "learning_rate": chosen["learning_rate"] / 2}
    if "encoder" in given and Path(given["encoder"]).is_dir():
        given["encoder"] = str(Path(given["encoder"]).resolve())  # so that the model works from any folder
    settings = Settings(**(chosen | given))
    if settings.phone_loss and network not in ("tdnn", "bigru"):
        raise InversionError("a phone loss needs --network tdnn or bigru")
    if settings.lookahead_ms is not None and (network, settings.normalise) != ("tdnn", "causal"):
        if network != "tdnn" or "normalise" in given or features not in ("mfcc", "logmel"):
            raise InversionError("a look-ahead needs --network tdnn, mfcc or logmel features, and causal normalisation")
        return replace(settings, normalise="causal")
    return settings
