"""Times the CPU back end beside plain C++ and Numba's CUDA simulator, at the sizes of `overhead/main.cu small`.

    python benchmarks/cpu_speed [--numba | --cores N] [KERNEL...]

Needs nvcc and g++, and for --numba the package numba. Times are the processor's, not the device's clock.
With --cores it compares that many cores with one, in wall time.
"""

import argparse
import ctypes
import struct
import subprocess
import tempfile
import time
from math import prod
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from cudadbg._cpu.cards import named_card
from cudadbg._cpu.executor import Executor
from cudadbg._cpu.machine.records import MOST_CORES
from cudadbg._probe.rewrite import probe_module
from cudadbg._target.worker import Allocation, Launch

HERE = Path(__file__).parent
N = 1 << 20
CASES = {  # grid, block, n
    "saxpy": ((N // 256, 1, 1), (256, 1, 1), N),
    "histogram": ((64, 1, 1), (256, 1, 1), N),
    "transpose": ((32, 32, 1), (32, 8, 1), 1024),
    "tree_sum": ((N // 256, 1, 1), (256, 1, 1), N),
    "shuffle_sum": ((N // 256, 1, 1), (256, 1, 1), N),
    "tiled_matmul": ((8, 8, 1), (32, 32, 1), 256),
    "mandelbrot": ((32, 32, 1), (16, 16, 1), 512),
    "nbody": ((16, 1, 1), (256, 1, 1), 4096),
    "run_length": ((N // 1024, 1, 1), (256, 1, 1), N),
    "staged_sum": ((64, 1, 1), (256, 1, 1), N),
}
ROUNDS = 9
SLICE_S = 0.002  # as the worker runs it
SIMULATED_BLOCKS = 32  # the simulator runs blocks one after another, so its time is scaled up from this many
x = np.random.default_rng(0).random(N, np.float32)
y = np.zeros(N, np.float32)


def best_ms(run, rounds=ROUNDS, clock=time.process_time):
    """Also returns what it computed."""
    times = []
    for _ in range(rounds):
        y[:] = 0
        began = clock()
        run()
        times.append(clock() - began)
    return 1e3 * min(times), y.copy()


def launcher(ptx, name, cores=1):
    executor = Executor(named_card(), on_print=print, cores=cores)
    for array in (x, y):
        executor.register(Allocation(array.ctypes.data, array.nbytes, "device"))
    kernel, (grid, block, n) = executor.load(ptx).kernel(name), CASES[name]
    launch = Launch(name, grid, block, parameters=struct.pack("QQi", x.ctypes.data, y.ctypes.data, n))

    def run():
        executor.start(kernel, launch)
        while executor.busy:
            executor.run(SLICE_S)
            assert not executor.fault, executor.fault

    return executor, run


def on_executor(ptx, name):
    executor, run = launcher(ptx, name)
    return *best_ms(run), 1e3 * executor.now() / ROUNDS


def compare_cores(ptx, names, cores):
    print(f"| kernel | 1 core, ms | {cores} cores, ms | times faster |\n|---|--:|--:|--:|")
    for name in names:
        runs = [launcher(ptx, name, each)[1] for each in (1, cores)]
        # By turns, so that a change in the machine's load falls on both alike.
        rounds = [[best_ms(run, clock=time.perf_counter) for run in runs] for _ in range(5)]
        assert all(one[1].tobytes() == many[1].tobytes() for one, many in rounds), f"{name}: the results differ"
        one, many = (min(ms for ms, _ in column) for column in zip(*rounds, strict=True))
        print(f"| {name} | {one:.2f} | {many:.2f} | {one / many:.2f} |")


def on_simulator(name):
    from simulated import KERNELS

    if name not in KERNELS:
        return None
    grid, block, n = CASES[name]
    return (
        best_ms(lambda: KERNELS[name][(SIMULATED_BLOCKS, 1, 1), block](x, y, n), 1)[0] * prod(grid) / SIMULATED_BLOCKS
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(CASES))
    parser.add_argument("--numba", action="store_true")
    parser.add_argument("--cores", type=int, choices=range(2, MOST_CORES + 1), metavar="N")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = HERE.parent / "overhead" / "kernels.cu"
        subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", "-ptx", source, "-o", f"{folder}/k.ptx"], check=True)
        subprocess.run(["g++", "-O2", "-shared", "-fPIC", HERE / "plain.cpp", "-o", f"{folder}/plain.so"], check=True)
        module, plain = probe_module(Path(folder, "k.ptx").read_text()), ctypes.CDLL(f"{folder}/plain.so")
    if arguments.cores:
        compare_cores(module.ptx, arguments.kernels, arguments.cores)
        return
    print("| kernel | C++, ms | no probes, ms | probes, ms | over C++ | device's clock, ms | times faster than Numba |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for name in arguments.kernels:
        call = (x.ctypes, y.ctypes, CASES[name][2])
        native, expected = best_ms(lambda name=name, call=call: plain[name](*call))
        bare, _, _ = on_executor(module.plain_ptx, name)
        probed, result, clock = on_executor(module.ptx, name)
        # A fused multiply-add moves a few points at the edge of the Mandelbrot set.
        wrong = ~np.isclose(result, expected, rtol=1e-3, atol=0.05 if name == "nbody" else 0)
        assert wrong.sum() <= (512 * 512 // 100 if name == "mandelbrot" else 0), f"{name}: {wrong.sum()} results differ"
        simulated = on_simulator(name) if arguments.numba else None
        ratios.append(probed / native)
        speedup = f"{simulated / probed:,.0f}" if simulated else ""
        print(f"| {name} | {native:.2f} | {bare:.2f} | {probed:.2f} | {ratios[-1]:.1f} | {clock:.1f} | {speedup} |")
    print(f"\nGeometric mean over C++: {geometric_mean(ratios):.1f}")


if __name__ == "__main__":
    main()
