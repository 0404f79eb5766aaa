"""The time to probe PTX beside the time to assemble it, at several sizes. Needs nvcc, but no GPU.

python benchmarks/probing.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

from cudadbg._probe.rewrite import probe_module
from cudadbg._ptx.parse import parse

STAGE = """
    for (int k = threadIdx.x; k < n + {0}; k += blockDim.x) sum = sinf(sum) * x[k] + {0};
    if (threadIdx.x == {0} % 32) while (atomicCAS(locks + {0}, 0, 1)) {{}}
    __syncthreads();
    sum += __shfl_down_sync(~0u, sum, {0} % 31);
"""


def kernels(count, stages):
    body = "".join(STAGE.format(stage) for stage in range(stages))
    head = "(float* x, int* locks, int n) { float sum = 0;"
    return "".join(f"__global__ void kernel{index}{head}{body} x[{index}] = sum; }}\n" for index in range(count))


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def compare(label, source, folder):
    cu, ptx = folder / "a.cu", folder / "a.ptx"
    cu.write_text(source)
    subprocess.run(["nvcc", "-arch=sm_90", "-lineinfo", "-ptx", cu, "-o", ptx], check=True)
    text = ptx.read_text()
    size = sum(len(each.instructions) for each in parse(text).functions.values())
    probing = min(seconds(lambda: probe_module(text)) for _ in range(3))
    assemble = ["ptxas", "-arch=sm_90", "-lineinfo", ptx, "-o", folder / "a.cubin"]
    assembling = min(seconds(lambda: subprocess.run(assemble, check=True)) for _ in range(3))
    print(f"{label:14}{size:14,}{probing:12.2f}{assembling:15.2f}{1e6 * probing / size:18.0f}", flush=True)


with tempfile.TemporaryDirectory() as scratch:
    print(f"{'':14}{'instructions':>14}{'probing, s':>12}{'assembling, s':>15}{'probing, µs each':>18}")
    for scale in (1, 2, 4):
        compare("many kernels", kernels(12 * scale, 6), Path(scratch))
    for scale in (1, 2, 4):
        compare("one kernel", kernels(1, 73 * scale), Path(scratch))
