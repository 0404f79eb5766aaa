"""What --check costs, on the kernels of `overhead/` at two sizes, and how long 200 schedules take. Needs no GPU.

python benchmarks/checks.py [KERNEL ...]
"""

import argparse
import os
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import psutil

import cudadbg
from cudadbg._frontend.launching.launch import stop_workers

HERE = Path(__file__).parent
EXPLORED = ["ring_mixer_fixed", "job_queue_fixed", "stock_room_fixed"]
ROUNDS = 3


def cases(is_large):
    """Grid, block and n. The large ones do ten times the work, or a little more."""
    n, side, matrix, image, bodies = (1_024_000, 1024, 288, 512, 4096) if is_large else (102_400, 320, 128, 160, 1280)
    return {
        "saxpy": (n // 256, 256, n),
        "histogram": (64, 256, n),
        "transpose": ((side // 32,) * 2, (32, 8), side),
        "tree_sum": (n // 256, 256, n),
        "shuffle_sum": (n // 256, 256, n),
        "tiled_matmul": ((matrix // 32,) * 2, (32, 32), matrix),
        "mandelbrot": ((image // 16,) * 2, (16, 16), image),
        "nbody": (bodies // 256, 256, bodies),
        "run_length": (n // 1024, 256, n),
        "staged_sum": (40, 256, n),
    }


def processor_seconds():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return 1e-9 * sum(
        int(Path(f"/proc/{each.pid}/task/{thread.id}/schedstat").read_text().split()[0])
        for each in processes
        for thread in each.threads()
    )


def measure(name, is_large, sanitize):
    """Of a first launch, which starts the worker and translates the kernel; of a later one; and the worker's memory."""
    kernels = cudadbg.compile(HERE / "overhead" / "kernels.cu", backend="cpu", sanitize=sanitize)
    grid, block, n = cases(is_large)[name]
    x = np.random.default_rng(0).random(1 << 20 if is_large else 102_400, np.float32)
    y, times = np.zeros_like(x), []
    for _ in range(1 + ROUNDS):
        began = processor_seconds()
        getattr(kernels, name)[grid, block](x, y, n)
        times.append(processor_seconds() - began)
        assert not cudadbg.last()._record.unchecked
    memory = max(each.memory_info().rss for each in psutil.Process().children(recursive=True))
    stop_workers()
    return np.array([times[0], min(times[1:]), memory / 1e6])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(cases(False)))
    options = parser.parse_args()
    measure(options.kernels[0], False, True)  # fills the cache
    print("| kernel | size | plain launch, ms | first launch | later launch | more memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for is_large in (False, True):
        ratios = []
        for name in options.kernels:
            plain, checked = (measure(name, is_large, each) for each in (False, True))
            ratios.append(checked[:2] / plain[:2])
            figures = f"{1e3 * plain[1]:.1f} | {ratios[-1][0]:.1f} | {ratios[-1][1]:.1f} | {checked[2] - plain[2]:.0f}"
            print(f"| {name} | {10**is_large} | {figures} |", flush=True)
        first, later = map(geometric_mean, zip(*ratios, strict=True))
        print(f"| **geometric mean** | {10**is_large} | | **{first:.1f}** | **{later:.1f}** | |")
    for name in EXPLORED:
        path = HERE.parent / "tests" / "programs" / "races" / f"{name}.cu"
        cudadbg.run(path, backend="cpu")
        began = time.monotonic()
        cudadbg.run(path, explore=200)
        print(f"200 schedules of {name}: {time.monotonic() - began:.1f} s on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
