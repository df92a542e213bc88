"""Acoustic-to-articulatory speech inversion: speech in, tract variables out.

import inversion
estimate = inversion.load().invert("talk.wav")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from inversion.core.errors import InversionError

if TYPE_CHECKING:
    from inversion.core.estimate import Estimate
    from inversion.core.files import PathLike
    from inversion.corpora.importing import import_corpus
    from inversion.corpora.splits import SplitRule
    from inversion.corpora.store import Corpus
    from inversion.inference.model import Model
    from inversion.inference.streaming import Stream
    from inversion.synthesis.utterances import synthesize
    from inversion.workflows.evaluation import evaluate
    from inversion.workflows.synthesis import synthesize_corpus
    from inversion.workflows.training import train

__all__ = [
    "Corpus",
    "Estimate",
    "InversionError",
    "Model",
    "SplitRule",
    "Stream",
    "evaluate",
    "import_corpus",
    "load",
    "synthesize",
    "synthesize_corpus",
    "train",
]
# Imported on first use, since JAX alone takes a second.
_HOMES = {
    "Corpus": "corpora.store",
    "Estimate": "core.estimate",
    "Model": "inference.model",
    "SplitRule": "corpora.splits",
    "Stream": "inference.streaming",
    "evaluate": "workflows.evaluation",
    "import_corpus": "corpora.importing",
    "synthesize": "synthesis.utterances",
    "synthesize_corpus": "workflows.synthesis",
    "train": "workflows.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'inversion' has no attribute {name!r}")
    return getattr(import_module(f"inversion.{_HOMES[name]}"), name)


def load(source: "PathLike" = "default") -> "Model":
    """A model from a run folder or model file, or one that ships with the package."""
    from inversion.inference.model import Model

    return Model.load(source)
