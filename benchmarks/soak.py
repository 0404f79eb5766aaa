"""Hangs in a row, by turns from a program and from Python. Exits 1 unless memory and descriptors stay flat.

python benchmarks/soak.py [--backend gpu|cpu] [--hangs 200] [--seconds S]
"""

import argparse
import contextlib
import gc
import math
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

import cudadbg
from cudadbg._frontend.options import checked_options
from cudadbg._frontend.target import choose_target

KERNEL = "__global__ void wait_for(volatile int *flag) { while (*flag == 0) {} }\n"
PROGRAM = (
    KERNEL + "int main() { int *f; cudaMalloc(&f, 4); cudaMemset(f, 0, 4); wait_for<<<2, 64>>>(f); "
    "cudaDeviceSynchronize(); }"
)
WARM_UP = 4  # hangs, which load what the rest need
ALLOWED_GROWTH = {"memory MB": 20, "descriptors": 0, "threads": 0, "processes": 0, "temporary files": 0, "GPU MB": 0}


def usage():
    gc.collect()
    me = psutil.Process()
    return {
        "memory MB": me.memory_info().rss // 10**6,
        "descriptors": me.num_fds(),
        "threads": me.num_threads(),
        "processes": len(me.children(recursive=True)),
        "temporary files": len(os.listdir(tempfile.gettempdir())),
    }


def gpu_usage():
    """Of the whole card, so nothing else may be using it as the soak starts or ends."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return {"GPU MB": sum(map(int, subprocess.check_output(query).split()))}


def soak(backend, hangs, seconds):
    on_gpu = choose_target(checked_options(backend=backend)).card.backend == "gpu"
    first, began = gpu_usage() if on_gpu else {}, time.monotonic()
    print("before:", first | usage(), flush=True)
    wait_for = cudadbg.compile(KERNEL, backend=backend).wait_for
    for count in range(1, hangs + 1):
        with contextlib.suppress(cudadbg.HangError):
            if count % 2:
                cudadbg.run(PROGRAM, backend=backend, timeout=10)
            else:
                wait_for[2, 64](np.zeros(1, np.int32), timeout=10)
        if cudadbg.last().verdict != "hung":
            sys.exit(f"run {count} was not found to hang:\n{cudadbg.last()}")
        is_last = count == hangs or (count > WARM_UP and time.monotonic() - began > seconds)
        if count == WARM_UP:
            first |= usage()
        if count == WARM_UP or count % 20 == 0 or is_last:
            last = (gpu_usage() if on_gpu and is_last else {}) | usage()
            print(f"{count:4} hangs, {time.monotonic() - began:4.0f} s:", last, flush=True)
        if is_last:
            break
    grown = [name for name in first if last[name] - first[name] > ALLOWED_GROWTH[name]]
    print(f"grew: {', '.join(grown)}" if grown else "flat")
    return bool(grown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("auto", "gpu", "cpu"), default="auto")
    parser.add_argument("--hangs", type=int, default=200)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop early after this long")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = tempfile.tempdir = folder  # so that only our own files are counted
        return soak(given.backend, max(given.hangs, WARM_UP + 1), given.seconds)


if __name__ == "__main__":
    sys.exit(main())
