"""Real processes: stopping, killing and resuming a run, and sharing one among several."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest

import inversion

MUON = "--optimizer muon --hidden 16 --steps 400 --batch 256 --dropout 0.1 --ensemble 2"
SCG = "--hidden 32 --steps 150 --weight-decay 1"
# Checkpoints after every round, and a pause that leaves the test time to interfere.
EAGER = """
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits an ignored one
from inversion.cli import main, training
start = training._start_devices
def eager(distributed):
    start(distributed)
    from inversion.training import checkpoints, loop
    save, loop._CHECKPOINT_SECONDS = checkpoints.Checkpoint.save, 0
    checkpoints.Checkpoint.save = lambda *arguments: (save(*arguments), time.sleep(0.1))
training._start_devices = eager
main(sys.argv[1:])
"""
# Saves the loss and gradient at the first weights, as this process sees them.
WATCHED = """
import os, sys, jax, numpy
from inversion.cli import main
from inversion.training import devices
from inversion.training import fitting as run
def watched(objective, starts, train, *others, fit=run.fit):
    loss, gradient = jax.jit(objective.loss_and_gradient)(devices.replicate(starts[0]), train)
    numpy.save(os.environ["WATCHED"], numpy.concatenate([*map(numpy.ravel, gradient.values()), [loss]]))
    return fit(objective, starts, train, *others)
run.fit = watched
main(sys.argv[1:])
"""


def start(corpus, out, options, program=("-m", "inversion"), environment=()):
    command = [sys.executable, *program, "train", corpus, "--out", out, *options.split()]
    variables = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"} | dict(environment)
    return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(process, status=0):
    printed = process.communicate(timeout=200)[0]
    assert process.returncode == status and "Traceback" not in printed, printed
    return printed


def wait_for_new_checkpoint(run, process):
    path = run / "checkpoint.safetensors"
    before = path.exists() and path.stat().st_mtime_ns
    while not path.exists() or path.stat().st_mtime_ns == before:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.01)


@pytest.mark.parametrize(("options", "stops"), [(SCG, [signal.SIGINT, signal.SIGKILL]), (MUON, [signal.SIGTERM])])
def test_a_stopped_run_resumes_to_the_same_model(cli, small_corpus, tmp_path, options, stops):
    finish(start(small_corpus, tmp_path / "whole", options))
    run = tmp_path / "stopped"
    for stop in stops:
        process = start(small_corpus, run, f"{options} --resume", ("-c", EAGER))
        wait_for_new_checkpoint(run, process)
        process.send_signal(signal.SIGSTOP)
        assert "another run is using" in cli("train", small_corpus, "--out", run, "--overwrite")[1]
        process.send_signal(signal.SIGCONT)
        time.sleep(random.Random(stop).uniform(0, 0.3))
        process.send_signal(stop)
        printed = finish(process, -stop if stop == signal.SIGKILL else 1)
        assert stop == signal.SIGKILL or "--resume" in printed
    assert "holds an unfinished run" in cli("train", small_corpus, "--out", run)[1]

    whole = (run / "checkpoint.safetensors").read_bytes()
    full_disk = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({len(whole) // 4},) * 2)"
    process = start(
        small_corpus, run, f"{options} --resume", ("-c", full_disk + EAGER), {"JAX_ENABLE_COMPILATION_CACHE": "0"}
    )
    assert "cannot be written" in finish(process, 1) and (run / "checkpoint.safetensors").read_bytes() == whole

    finish(start(small_corpus, run, f"{options} --resume"))
    assert (run / "model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()


def test_two_processes_train_like_one(small_corpus, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    shared = {"JAX_COORDINATOR_ADDRESS": address, "INVERSION_PROCESSES": "2", "JAX_NUM_CPU_DEVICES": "1"}

    def watch(name, out, options, environment):
        environment = environment | {"WATCHED": str(tmp_path / name), "INVERSION_PROCESS": name}
        return start(small_corpus, tmp_path / out, f"--hidden 32 --steps 60 {options}", ("-c", WATCHED), environment)

    processes = [watch(name, "two", "--distributed", shared) for name in "01"]
    try:
        for process, share in zip(processes, (21, 20)):  # of 41 utterances
            assert f"Training features: {share}/{share}" in finish(process)
    finally:
        for process in processes:
            process.kill()
    finish(watch("alone", "one", "", {"JAX_NUM_CPU_DEVICES": "1"}))
    for name in "01":
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), np.load(tmp_path / "alone.npy"), 1e-5, 1e-6)
    one, two = (json.loads((tmp_path / name / "history.json").read_text()) for name in ("one", "two"))
    # Ten steps, each built on twenty losses and gradients, end in the same place.
    assert (two[0]["loss"], two[0]["validation"]) == pytest.approx((one[0]["loss"], one[0]["validation"]), rel=1e-3)
    scores = [inversion.evaluate(tmp_path / name).metrics()["mean"]["smoothed"]["ppmc"] for name in ("one", "two")]
    np.testing.assert_allclose(*scores, atol=0.01)
