"""Optional packages and pretrained files, fetched only when they are needed."""

import importlib
from pathlib import Path
from types import ModuleType

from inversion.core.errors import InversionError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a package of one of our extras, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InversionError(f"the package {module} is missing; run: pip install 'inversion[{extra}]'") from None


def downloaded_copy(repository: str, name: str, extra: str, commit: str | None = None) -> Path | None:
    """The file, if it is in Hugging Face's cache already. Without a commit, it is that of the main branch."""
    cached = import_extra("huggingface_hub", extra).try_to_load_from_cache(repository, name, revision=commit)
    return Path(cached) if isinstance(cached, str) else None


def download(repository: str, name: str, extra: str, commit: str | None = None) -> Path:
    """A file of a Hugging Face model. A copy in that library's cache is used without touching the network."""
    hub = import_extra("huggingface_hub", extra)
    try:
        cached = downloaded_copy(repository, name, extra, commit)
        return cached or Path(hub.hf_hub_download(repository, name, revision=commit))
    except Exception as error:  # the client's errors share no base class, and vary with its HTTP library
        cause = str(error).strip().partition("\n")[0]
        raise InversionError(f"{repository}: cannot download {name}; check the name and the network: {cause}") from None
