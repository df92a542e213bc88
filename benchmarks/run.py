"""Time each piece of work beside its peers, after checking that they compute the same thing.

python benchmarks/run.py [GROUP ...]

Each group is a module whose `rows()` yields (name, ours, {peer's name: peer}, check). Calls take turns, and the best
time of each counts. Run nothing else meanwhile.
"""

import argparse
import importlib
import os
import subprocess
import sys
import time

from inversion.core.parallel import cores

GROUPS = ("gradients", "signals", "wav2vec2", "convergence", "commands")
TRAINING_GROUPS = ("gradients", "convergence")  # run with a JAX device per core, as `inversion train` is
# A training loop reuses its memory, but glibc would return it after each timed call. This serves the peers too.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1), "MALLOC_ARENA_MAX": "1"}
SECONDS_PER_TURN = 0.6


def measure(ours, peers, check):
    calls = {"ours": ours, **peers}
    ours_result = ours()
    for peer in peers.values():
        check(ours_result, peer())
    best = dict.fromkeys(calls, float("inf"))
    for name, call in [*calls.items()] * 2:
        if best[name] < float("inf") and best[name] > 5 * SECONDS_PER_TURN:
            continue
        time.sleep(0.25)  # lets the previous library's threads stop spinning
        turn = time.perf_counter()
        while (before := time.perf_counter()) - turn < SECONDS_PER_TURN:
            call()
            best[name] = min(best[name], time.perf_counter() - before)
    return best


def run_group(group):
    module = importlib.import_module(group)
    if not hasattr(module, "rows"):  # it times itself
        return module.main()
    for name, ours, peers, check in module.rows():
        best = measure(ours, peers, check)
        own = best.pop("ours")
        ratios = "; ".join(f"{peer} {1000 * seconds:,.1f} ms, {seconds / own:.2f}x" for peer, seconds in best.items())
        print(f"| {name} | {1000 * own:,.1f} ms | {ratios} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=", ".join(GROUPS))
    parser.add_argument("--here", action="store_true", help="in this process, with JAX as it is set up")
    arguments = parser.parse_args()
    for group in arguments.groups or GROUPS:
        if arguments.here:
            run_group(group)
        else:
            training = {"JAX_NUM_CPU_DEVICES": str(cores())} | KEEP_MEMORY if group in TRAINING_GROUPS else {}
            subprocess.run([sys.executable, __file__, "--here", group], env=training | os.environ, check=True)
