"""Spreading training over every device of every process."""

import os
import signal
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from inversion.core.errors import InversionError
from inversion.training.local_gpus import task_gpus

AXIS = "data"
_IDENTITY = ("INVERSION_PROCESSES", "INVERSION_PROCESS")


def join_processes() -> None:
    """Slurm and Open MPI jobs are recognised by JAX; elsewhere, three variables say who is who."""
    try:
        count, number = (int(os.environ[name]) if name in os.environ else None for name in _IDENTITY)
        jax.distributed.initialize(os.environ.get("JAX_COORDINATOR_ADDRESS"), count, number, task_gpus(os.environ))
    except (ValueError, RuntimeError) as error:
        raise InversionError(
            f"could not join the other processes ({error}); outside Slurm, set JAX_COORDINATOR_ADDRESS, "
            f"{' and '.join(_IDENTITY)}"
        ) from None
    # Joining hands SIGTERM to JAX, which only notes it; we stop and keep a checkpoint instead.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def mesh() -> Mesh:
    """All devices of all processes, along one axis."""
    return Mesh(np.array(jax.devices()), (AXIS,))


def local_shards() -> list[int]:
    """The positions of this process's devices in the mesh."""
    return [position for position, device in enumerate(jax.devices()) if device.process_index == jax.process_index()]


def is_leader() -> bool:
    """One process writes the files."""
    return jax.process_index() == 0


def all_gather(local: np.ndarray) -> np.ndarray:
    """Every process's array, stacked. Sent as bytes, since JAX would round float64 to float32."""
    if jax.process_count() == 1:
        return local[None]
    from jax.experimental import multihost_utils

    gathered = multihost_utils.process_allgather(np.frombuffer(local.tobytes(), np.uint8))
    return np.asarray(gathered).view(local.dtype).reshape(-1, *local.shape)


def spread(parts: list[np.ndarray], fill: float = 0) -> jax.Array:
    """One array from this process's shards, each padded to the longest anywhere and put on its own device."""
    length = int(all_gather(np.array(max(map(len, parts)))).max())
    everywhere, placed = jax.devices(), []
    for position, part in zip(local_shards(), parts):
        if len(part) < length:
            part = np.concatenate([part, np.full((length - len(part), *part.shape[1:]), fill, part.dtype)])
        placed.append(jax.device_put(part, everywhere[position], may_alias=True))
    shape = (length * len(everywhere), *parts[0].shape[1:])
    return jax.make_array_from_single_device_arrays(shape, NamedSharding(mesh(), PartitionSpec(AXIS)), placed)


def replicate(values: Any) -> Any:
    """The same host values, on every device."""
    sharding = NamedSharding(mesh(), PartitionSpec())
    return jax.tree.map(lambda leaf: jax.make_array_from_process_local_data(sharding, np.asarray(leaf)), values)
