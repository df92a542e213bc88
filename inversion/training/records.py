"""What a finished run says about its training."""

import json
from pathlib import Path
from typing import Any

from inversion.core.errors import InversionError
from inversion.core.files import read_text
from inversion.inference.model_file import MODEL_FILE

RECORD_FILE = "run.json"
HISTORY_FILE = "history.json"


def read_record(run: Path, name: str = RECORD_FILE) -> Any:
    """None where there is no such file: a bare model has no record of its training."""
    path = (run.parent if run.name == MODEL_FILE else run) / name
    try:
        return json.loads(read_text(path)) if path.is_file() else None
    except json.JSONDecodeError as error:
        raise InversionError(f"{path}: damaged ({error})") from None
