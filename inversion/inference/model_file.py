"""A model as one safetensors file, with its description in the header. docs/formats.md has the layout."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy

from inversion.core.channels import Channel
from inversion.core.errors import InversionError
from inversion.core.files import PathLike, atomic
from inversion.core.settings import Settings
from inversion.inference.novelty import Autoassociator
from inversion.inference.scaling import Scaling
from inversion.inference.uncertainty import NoiseModel
from inversion.networks.ensemble import Ensemble
from inversion.networks.heads import CHANNEL_HEAD
from inversion.networks.mapper import Mapper

if TYPE_CHECKING:
    from inversion.inference.model import Model

MODEL_FORMAT = "inversion model"
MODEL_FORMAT_VERSION = 2
MODEL_FILE = "model.safetensors"
SHIPPED = Path(__file__).parents[1] / "models"

_Description = dict[str, Any]
_Arrays = dict[str, np.ndarray]


def locate_model(source: PathLike) -> Path:
    """The file of a run's folder, a model file, or the name of a model that ships with the package."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.safetensors")}
    if isinstance(source, str) and source in shipped:  # whatever happens to lie in the working folder
        return shipped[source]
    for path in (Path(source) / MODEL_FILE, Path(source)):
        if path.is_file():
            return path
    raise InversionError(f"{source}: no finished run or model file there; shipped models: {', '.join(sorted(shipped))}")


def write_model(model: "Model", path: PathLike, half_precision: bool = False) -> None:
    """`half_precision` halves the size of the weight matrices."""
    arrays = {
        f"member{number}/{name}": array.astype(np.float16) if half_precision and array.ndim > 1 else array
        for number, member in enumerate(model.ensemble.members)
        for name, array in member.arrays().items()
    }
    scaling = {"mean": model.scaling.mean, "deviation": model.scaling.deviation}
    for part, named in {"noise": asdict(model.noise), "novelty": asdict(model.novelty), "scaling": scaling}.items():
        arrays |= {f"{part}/{name}": array for name, array in named.items()}
    description = {
        "format": MODEL_FORMAT,
        "format_version": MODEL_FORMAT_VERSION,
        "settings": model.settings.flat(),
        "channels": [asdict(channel) for channel in model.channels],
        "extra_channels": [asdict(channel) for channel in model.extra_channels],
        "heads": model.heads,
        "speaker_offsets": model.scaling.offsets,
        "provenance": model.provenance,
    }
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(safetensors.numpy.save(contiguous, {"description": json.dumps(description)}))


def read_model_fields(path: Path) -> dict[str, Any]:
    """The arguments of `Model`, from a file of this or any earlier format version."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})["description"])
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        if description["format_version"] > MODEL_FORMAT_VERSION:
            raise InversionError(f"{path}: model format {description['format_version']} needs a newer inversion")
        if description["format_version"] == 1:
            description, arrays = _from_version_1(description, arrays)
        return _restore(description, arrays)
    except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise InversionError(f"{path}: not a model file, or a damaged one ({error})") from None


def _from_version_1(description: _Description, arrays: _Arrays) -> tuple[_Description, _Arrays]:
    """Its networks had one output layer, for the channels, and its intervals took the targets to be true."""
    heads = {CHANNEL_HEAD: [channel["name"] for channel in description["channels"]]}
    renamed = {name.replace("/network.output.", f"/network.heads.{CHANNEL_HEAD}."): arrays[name] for name in arrays}
    renamed["noise/target_deviation"] = np.zeros_like(arrays["noise/usual"])
    return description | {"heads": heads, "extra_channels": []}, renamed


def _restore(description: _Description, arrays: _Arrays) -> dict[str, Any]:
    def part(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    settings = Settings.from_flat(description["settings"])
    heads = {name: tuple(outputs) for name, outputs in description["heads"].items()}
    sizes = {name: len(outputs) for name, outputs in heads.items()}
    members = []
    for number in range(settings.training.ensemble):
        weights = part(f"member{number}/")
        member = Mapper(settings, weights["mean"], weights["deviation"], sizes, np.random.default_rng(0))
        member.assign(weights)
        members.append(member)
    return {
        "settings": settings,
        "channels": tuple(Channel(**channel) for channel in description["channels"]),
        "extra_channels": tuple(Channel(**channel) for channel in description["extra_channels"]),
        "heads": heads,
        "ensemble": Ensemble(members, settings.architecture),
        "scaling": Scaling(**part("scaling/"), offsets=description["speaker_offsets"]),
        "noise": NoiseModel(**part("noise/")),
        "novelty": Autoassociator(**part("novelty/")),
        "provenance": description["provenance"],
    }
