"""What clusters and other machines do differently: schedulers' variables, file systems, caches and encodings."""

import errno
import os
import signal
import subprocess
import sys
import time

import jax
import pytest

from inversion.core.errors import InversionError
from inversion.training.devices import join_processes
from inversion.workflows import folder_lock
from inversion.workflows.runs import CHECKPOINT_FILE, claim

LEASE_SECONDS = 0.8
# Holds a folder as if on another node, whose flock is not seen here, and writes whenever it may.
OTHER_NODE = f"""
import fcntl, pathlib, socket, sys, time
socket.gethostname = lambda: "another-node"
fcntl.flock = lambda *_: None
from inversion.workflows import folder_lock
folder_lock._LEASE_SECONDS = {LEASE_SECONDS}
with folder_lock.lock_folder(pathlib.Path(sys.argv[1])) as require_held:
    pathlib.Path(sys.argv[1], "{CHECKPOINT_FILE}").touch()
    print("holding", flush=True)
    while True:
        require_held()
        time.sleep(0.02)
"""
COMPILING_COMMAND = """
from inversion.cli import app, main
@app.command()
def double():
    import jax
    print(jax.jit(lambda x: 2 * x)(21))
main(["double"])
"""


def slurm(tasks_per_node, task=0, node=0, **others):
    variables = {"JOB_ID": 1, "STEP_NODELIST": "localhost", "NTASKS": 8, "PROCID": task, "LOCALID": task}
    variables |= {"STEP_TASKS_PER_NODE": tasks_per_node, "NODEID": node}
    return {f"SLURM_{name}": str(value) for name, value in variables.items()} | others


def open_mpi(tasks, task, **others):
    variables = {"SIZE": 8, "RANK": task, "LOCAL_SIZE": tasks, "LOCAL_RANK": task}
    launcher = {"OMPI_MCA_orte_hnp_uri": "4096.0;tcp://127.0.0.1:1"}
    return {f"OMPI_COMM_WORLD_{name}": str(value) for name, value in variables.items()} | launcher | others


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        (slurm("1(x8)", node=3, CUDA_VISIBLE_DEVICES="0,1,2,3"), "all"),  # the manual's script
        (slurm("1(x8)"), "all"),
        (slurm("4(x2)", task=2, CUDA_VISIBLE_DEVICES="4,5,6,7"), "2"),
        (slurm("4(x2)", task=2), "2"),
        (slurm("2(x4)", task=1, ROCR_VISIBLE_DEVICES="0,1,2,3"), "2,3"),
        (slurm("1(x2),3(x2)", task=1, node=2, CUDA_VISIBLE_DEVICES="0,1,2"), "1"),
        (slurm("4(x2)", task=2, CUDA_VISIBLE_DEVICES="0"), "all"),  # bound to its own
        (slurm("2(x4)", task=1, CUDA_VISIBLE_DEVICES="0,1", SLURM_GPUS_PER_TASK="a100:2"), "all"),
        (slurm("2(x4)", task=1, CUDA_VISIBLE_DEVICES="0,1", SLURM_GPUS_PER_TASK="1"), "1"),  # --gpu-bind=none
        (slurm("1(x8)", JAX_LOCAL_DEVICE_IDS="1,3"), "1,3"),
        (open_mpi(1, 0), "all"),
        (slurm("1(x8)") | open_mpi(2, 1, CUDA_VISIBLE_DEVICES="0,1,2,3"), "2,3"),
    ],
)
def test_each_task_takes_its_share_of_a_nodes_gpus(monkeypatch, environment, expected):
    """Through JAX's own choice, up to the moment when it would open a connection."""
    from jax._src import distributed

    class Connecting(Exception):
        pass

    def connect(*_, **__):
        raise Connecting

    chosen = {}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(jax.distributed, "initialize", distributed.State().initialize)
    monkeypatch.setattr(distributed.config, "update", chosen.__setitem__)
    monkeypatch.setattr(distributed._jax, "get_distributed_runtime_service", connect)
    monkeypatch.setattr(distributed._jax, "get_distributed_runtime_client", connect)
    with pytest.raises(Connecting):
        join_processes()
    assert chosen.get("jax_cuda_visible_devices", "all") == expected


@pytest.fixture
def other_node(tmp_path, monkeypatch):
    monkeypatch.setattr(folder_lock, "_LEASE_SECONDS", LEASE_SECONDS)
    command = [sys.executable, "-c", OTHER_NODE, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            assert process.stdout.readline() == "holding\n"
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("flock_error", [errno.ENOSYS, errno.ENOLCK, None])
def test_a_run_on_another_node_is_protected_until_it_is_killed(other_node, tmp_path, monkeypatch, flock_error):
    def flock(*_):
        if flock_error:
            raise OSError(flock_error, os.strerror(flock_error))

    monkeypatch.setattr("fcntl.flock", flock)
    with pytest.raises(InversionError, match="another run is using"), claim(tmp_path, [], True, False):
        pass
    other_node.kill()
    other_node.wait()
    with claim(tmp_path, [], True, False) as require_held:
        require_held()
    assert {path.name for path in tmp_path.iterdir()} <= {CHECKPOINT_FILE, ".lock"}


def test_a_suspended_run_that_was_taken_over_stops(other_node, tmp_path):
    other_node.send_signal(signal.SIGSTOP)
    with claim(tmp_path, [], True, False) as require_held:
        other_node.send_signal(signal.SIGCONT)
        assert "taken over by another run" in other_node.communicate(timeout=20)[0]
        time.sleep(LEASE_SECONDS / 2)
        require_held()


def test_a_cut_off_entry_in_the_compile_cache_is_replaced(tmp_path):
    def run_quietly():
        variables = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PLATFORMS": "cpu"}
        result = subprocess.run([sys.executable, "-c", COMPILING_COMMAND], env=variables, capture_output=True)
        assert result.stdout == b"42\n" and b"Warning" not in result.stderr, result.stderr

    run_quietly()
    (entry,) = tmp_path.glob("*lambda*")
    entry.write_bytes(entry.read_bytes()[:100])
    run_quietly()
    assert entry.stat().st_size > 100


def test_a_name_outside_the_outputs_encoding_is_printed():
    command = """
from inversion.cli import app, display, main
@app.command()
def names():
    display.show_table("Ren\\xe9e and \\u0141ukasz", ["speaker"], [["\\u0141ukasz"]])
main(["names"])
"""
    variables = os.environ | {"PYTHONIOENCODING": "cp1252"}
    printed = subprocess.run([sys.executable, "-c", command], env=variables, capture_output=True, check=True).stdout
    assert "Renée" in printed.decode("cp1252") and printed.count(rb"\u0141ukasz") == 2
