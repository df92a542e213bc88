"""Which of a node's GPUs a task takes. Left alone, JAX gives each Slurm or Open MPI task the one with its number."""

import re
from collections.abc import Mapping

ALL_VISIBLE: tuple[int, ...] = ()  # JAX restricts nothing, and does not make its own choice as it does for None


def task_gpus(environment: Mapping[str, str]) -> tuple[int, ...] | None:
    """JAX's `local_device_ids`, which count among the GPUs that this task can see. None leaves the choice to JAX."""
    place = _place_on_node(environment)
    if place is None or environment.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    task, tasks = place
    if tasks == 1:
        return ALL_VISIBLE
    listed = environment.get("CUDA_VISIBLE_DEVICES") or environment.get("ROCR_VISIBLE_DEVICES")
    if not listed:
        return None
    visible = len(listed.split(","))
    # With --gpus-per-task or --gpu-bind, Slurm shows each task only its own.
    per_task = environment.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2]  # it may follow a type, as in a100:2
    if visible < tasks or per_task == str(visible):
        return ALL_VISIBLE
    share = visible // tasks
    return tuple(range(task * share, (task + 1) * share))


def _place_on_node(environment: Mapping[str, str]) -> tuple[int, int] | None:
    """This task's number on its node, and how many tasks the node has."""
    if "OMPI_COMM_WORLD_LOCAL_SIZE" in environment:  # first, because mpirun may run inside a Slurm job
        return int(environment["OMPI_COMM_WORLD_LOCAL_RANK"]), int(environment["OMPI_COMM_WORLD_LOCAL_SIZE"])
    if "SLURM_STEP_TASKS_PER_NODE" not in environment:
        return None
    tasks_by_node: list[int] = []
    # "2(x3),1" is three nodes with two tasks, then one with one.
    for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", environment["SLURM_STEP_TASKS_PER_NODE"]):
        tasks_by_node += [int(tasks)] * int(nodes or 1)
    return int(environment["SLURM_LOCALID"]), tasks_by_node[int(environment["SLURM_NODEID"])]
