"""Hangs in a row, by turns from a program and from Python. Exits 1 unless memory and descriptors stay flat.

python benchmarks/soak.py [--backend gpu|cpu] [--hangs 200]
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import time

import numpy as np
import psutil

import cudadbg

KERNEL = "__global__ void wait_for(volatile int *flag) { while (*flag == 0) {} }\n"
PROGRAM = (
    KERNEL + "int main() { int *f; cudaMalloc(&f, 4); cudaMemset(f, 0, 4); wait_for<<<2, 64>>>(f); "
    "cudaDeviceSynchronize(); }"
)
ALLOWED_GROWTH = {"memory MB": 20, "descriptors": 0, "threads": 0, "processes": 0, "temporary files": 0, "GPU MB": 0}


def usage(backend):
    gc.collect()
    me = psutil.Process()
    used = {
        "memory MB": me.memory_info().rss // 10**6,
        "descriptors": me.num_fds(),
        "threads": me.num_threads(),
        "processes": len(me.children(recursive=True)),
        "temporary files": len(os.listdir(tempfile.gettempdir())),
    }
    if backend == "gpu":
        query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        used["GPU MB"] = sum(map(int, subprocess.check_output(query).split()))
    return used


def soak(backend, hangs):
    wait_for = cudadbg.compile(KERNEL, backend=backend).wait_for
    readings, began = [], time.monotonic()
    for count in range(1, hangs + 1):
        try:
            if count % 2:
                cudadbg.run(PROGRAM, backend=backend, timeout=10)
            else:
                wait_for[2, 64](np.zeros(1, np.int32), timeout=10)
        except cudadbg.HangError:
            pass
        if cudadbg.last().verdict != "hung":
            sys.exit(f"run {count} was not found to hang:\n{cudadbg.last()}")
        if count % max(2, hangs // 10) == 0:
            readings.append(usage(cudadbg.last().backend))
            print(f"{count:4} hangs, {time.monotonic() - began:4.0f} s:", readings[-1], flush=True)
    grown = [name for name, first in readings[0].items() if readings[-1][name] - first > ALLOWED_GROWTH[name]]
    print(f"grew: {', '.join(grown)}" if grown else "flat")
    return bool(grown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("auto", "gpu", "cpu"), default="auto")
    parser.add_argument("--hangs", type=int, default=200)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TMPDIR"] = tempfile.tempdir = folder  # so that only our own files are counted
        return soak(given.backend, max(given.hangs, 4))


if __name__ == "__main__":
    sys.exit(main())
