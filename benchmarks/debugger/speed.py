"""How soon the debugger answers in a launch of a million threads, and what a conditional breakpoint costs.

python benchmarks/debugger/speed.py
"""

import contextlib
import io
import statistics
import time

import cudadbg

PROGRAM = """\
#include <stdlib.h>
__global__ void sums(const float *x, float *out, int passes) {
    __shared__ float part[256];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    float own = x[i]; if (passes > 100) __nanosleep(1000000);
    for (int pass = 0; pass < passes; pass++)
        own = own * 0.5f + 1;
    part[t] = own;
    __syncthreads();
    for (int stride = 128; stride > 0; stride /= 2) {
        if (t < stride)
            part[t] += part[t + stride];
        __syncthreads();
    }
    if (t == 0) out[blockIdx.x] = part[0];
}
int main(int argc, char **argv) {
    float *x, *out;
    cudaMalloc(&x, 4 << 20);
    cudaMemset(x, 0, 4 << 20);
    cudaMalloc(&out, 4 << 12);
    sums<<<4096, 256>>>(x, out, atoi(argv[1]));
    cudaDeviceSynchronize();
}
"""
# A block that sleeps outlasts its first turn, so the card fills up.
CASES = {"short blocks": 4, "a full card": 1000}


def seconds(action):
    began = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        action()
    return time.perf_counter() - began


def answers(passes):
    with cudadbg.debug(PROGRAM, args=[passes]) as debugger:
        debugger.execute("tbreak 8 if i == 2112 * 256")
        assert "Temporary breakpoint" in debugger.execute("run")
        yield "live threads at the stop", f"{debugger.across('threadIdx.x', 'grid').count():,}"
        for command, times in (
            ("next", 12),
            ("print part[t] + own", 5),
            ("print own across block", 3),
            ("print own across grid", 1),
            ("reverse-next", 14),
        ):
            taken = [seconds(lambda: debugger.execute(command)) for _ in range(times)]  # noqa: B023
            yield f"`{command}`", f"{statistics.median(taken) * 1e3:,.0f} ms, at most {max(taken) * 1e3:,.0f}"


def whole_runs(passes):
    def conditional():
        with cudadbg.debug(PROGRAM, args=[passes]) as debugger:
            debugger.execute("break 7 if i == -1 && own > 2")
            assert "exited normally" in debugger.execute("run")

    runs = {
        "a plain run": lambda: cudadbg.run(PROGRAM, args=[passes], backend="cpu", sanitize=False),
        "a `--debug` run": lambda: cudadbg.run(PROGRAM, args=[passes], backend="cpu", sanitize=False, debug=True),
        "a condition in the inner loop": conditional,
    }
    for name, run in runs.items():
        yield name, f"{min(seconds(run) for _ in range(2)):.1f} s"


if __name__ == "__main__":
    columns = [dict([*answers(passes), *whole_runs(passes)]) for passes in CASES.values()]
    print("| |", " | ".join(CASES), "|\n|---|" + "--:|" * len(CASES))
    for name in columns[0]:
        print(f"| {name} |", " | ".join(each[name] for each in columns), "|")
