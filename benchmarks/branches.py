"""The time of a first run on the CPU back end beside nvcc's own, as a kernel's control flow grows. Needs no GPU.

python benchmarks/branches.py [--sizes N ...] [SHAPE ...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

WORK = "{{ b = b * a + {i}; x[{j}] = b; }}"
# What comes before the repeated part, the part, and what comes after.
SHAPES = {
    "branches": ("while (a < n) {", f"if (x[{{k}}] > a) {WORK}", "a += 1; }"),
    "else-if": ("while (a < n) {", f"if (x[{{k}}] > a + {{i}}) {WORK} else", "b = 0; a += 1; }"),
    "switch": ("while (a < n) { switch (int(a) * 37 + threadIdx.x) {", f"case {{i}}: {WORK} break;", "} a += 1; }"),
    "loops": ("", "while (b < x[{k}] + {i}) b = b * b + 2;", ""),
    "polling": ("do {", f"if (x[{{k}}] > a) {WORK}", "} while (flags[0]);"),
    "exits": ("while (a < n) {", f"if (flags[{{i}}]) break; {WORK}", "a += 1; }"),
}
PROGRAM = """
__global__ void kernel(float *x, volatile int *flags, int n) {{
    float a = x[0], b = x[1];
    {}
    x[0] = b;
}}
int main() {{
    float *x;
    cudaMalloc(&x, 1 << 20);
    cudaMemset(x, 0, 1 << 20);
    kernel<<<1, 32>>>(x, (int *)x + 1024, 3);
    return cudaDeviceSynchronize();
}}
"""


def source(shape, size):
    before, part, after = SHAPES[shape]
    parts = (part.format(i=i, j=i % 61 + 2, k=i % 64 + 2) for i in range(size))
    return PROGRAM.format("\n".join([before, *parts, after]))


def seconds(*command):
    """Processor time, with that of its children."""
    began = os.times()
    subprocess.run(command, check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(began[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, default=[125, 250, 500])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CUDADBG_CACHE"] = scratch
        path = Path(scratch, "program.cu")
        run = [sys.executable, "-m", "cudadbg", "run", path, "--backend", "cpu"]
        path.write_text(source("branches", 1))
        seconds(*run)  # builds what every program shares
        print(f"{'shape':10}{'size':>6}{'nvcc, s':>10}{'cudadbg, s':>12}{'ratio':>7}")
        for shape in options.shapes:
            for size in options.sizes:
                path.write_text(source(shape, size))
                plain, ours = seconds("nvcc", "-arch=sm_90", path, "-o", path.with_suffix("")), seconds(*run)
                print(f"{shape:10}{size:6}{plain:10.1f}{ours:12.1f}{ours / plain:7.1f}", flush=True)


if __name__ == "__main__":
    main()
