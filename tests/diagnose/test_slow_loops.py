"""Random loops that end, but whose progress shows only once in millions of passes. None may be called hung."""

import os
import random

import pytest

import cudadbg

PROGRAMS = int(os.environ.get("CUDADBG_EXAMPLES", "2"))
KERNELS = 12

# Each has a declaration, a step, and an expression for the count. `{0}` tells two counts apart.
COUNTS = [
    ("unsigned c{0} = zero;", "++c{0};", "c{0}"),
    ("unsigned long long c{0} = zero;", "c{0} += 1ull << 32;", "unsigned(c{0} >> 32)"),
    ("double c{0} = zero;", "c{0} += 1;", "unsigned(c{0})"),
    ("unsigned c{0} = zero;", "c{0} = next(c{0});", "c{0}"),
    ("unsigned c{0} = zero;", "bump(&c{0});", "c{0}"),
    ("unsigned c{0} = zero, d{0} = zero;", "d{0} = c{0}; c{0} = d{0} + 1 + zero;", "d{0}"),
    ("unsigned short c{0} = zero, d{0} = zero;", "if (++c{0} == 0) ++d{0};", "(unsigned(d{0}) << 16 | c{0})"),
    ("unsigned char c{0} = zero; unsigned d{0} = zero;", "if (++c{0} == 0) d{0} += 256;", "(d{0} + c{0})"),
    ("unsigned c{0}[4] = {{}};", "++c{0}[zero];", "c{0}[zero * zero]"),
    ("", "++shared[{0}];", "shared[{0}]"),
    ("", "++words[{0} + zero];", "words[{0}]"),
    ("", "atomicAdd(&words[{0}], 1);", "*(volatile unsigned *)&words[{0}]"),
    ("", "bump(&words[{0}]);", "peek(&words[{0}])"),
    ("unsigned c{0} = zero;", "c{0} = atomicAdd(&words[{0}], 1);", "c{0}"),
    ("unsigned c{0} = zero;", "c{0} = __shfl_sync(1, c{0} + 1, 0);", "c{0}"),
]
SHAPES = [
    "while (true) {{ {step} if ({rare}) {{ {hit} if ({done}) {leave} }} }}",
    "while (true) {{ {step} if (!({rare})) continue; {hit} if ({done}) {leave} }}",
    "while (true) {{ do {{ {step} }} while (!({rare})); {hit} if ({done}) {leave} }}",
    "while (true) {{ if ({done}) {leave} {step} if ({rare}) {{ {hit} }} }}",
    "while (true) {{ for (int i = 0; i < 3 + zero; ++i) {{ {step} if ({rare}) {{ {hit} }} }} if ({done}) {leave} }}",
    "while (true) {{ {step} switch (({rare}) + zero) {{ case 0: continue; case 1: {hit} }} if ({done}) {leave} }}",
    "if (zero) goto b; while (true) {{ {step} b: if ({rare}) {{ {hit} }} if ({done}) {leave} }}",
    "while (*flag != 2) {{ {step} if ({rare}) {{ {hit} if ({done}) {leave} }} }}",
    "while (*flag != 2) {{ {step} if ({rare}) {{ {hit} }} if ({done}) {leave} }}",
]
# How the counting thread leaves, and what a thread of another warp does meanwhile.
ENDINGS = [
    ("break;", ""),
    ("return;", ""),
    ("{ *flag = 1; break; }", "while (*flag == 0) {}"),
    ("{ atomicExch((int *)flag, 1); return; }", "while (atomicAdd((int *)flag, 0) == 0) __nanosleep(50);"),
    ("break;", "__syncthreads();"),
]
# These work only in a loop that polls the flag.
ANSWERS = [
    ("*flag = 2;", ""),
    ("atomicMax((int *)flag, 2);", "while (*flag != 2) {}"),
    ("set(flag, 2);", ""),
    ("flag[1] = 1;", "while (flag[1] == 0) {} *flag = 2;"),
    ("flag[1] = 1;", "while (*flag != 2) if (flag[1]) *flag = 2;"),
]
HELPERS = """
#include <cstdio>
__device__ __noinline__ unsigned next(unsigned count) { return count + 1; }
__device__ __noinline__ void bump(unsigned *count) { ++*count; }
__device__ __noinline__ unsigned peek(volatile unsigned *count) { return *count; }
__device__ __noinline__ void set(volatile int *flag, int value) { *flag = value; }
"""


def kernel(name, choose):
    fast, slow = ([part.format(index) for part in choose(COUNTS)] for index in (0, 1))
    shape = choose(SHAPES)
    leave, other = choose(ENDINGS + 2 * ANSWERS if "*flag" in shape else ENDINGS)
    rare = f"({fast[2]} & mask) == mask - 1"
    loop = shape.format(step=fast[1], rare=rare, hit=slow[1], done=f"{slow[2]} >= 2 + zero", leave=leave)
    return f"""
__global__ void {name}(unsigned *words, volatile int *flag, unsigned zero, unsigned mask) {{
    __shared__ volatile unsigned shared[2];
    if (threadIdx.x == 32) {{ {other} }}
    if (threadIdx.x) return;
    shared[0] = shared[1] = 0;
    {fast[0]} {slow[0]}
    {loop}
    words[2] = 1;
}}"""


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_loop_that_ends_is_left_to_finish(seed, backend):
    choose, names = random.Random(seed).choice, [f"loop{index}" for index in range(KERNELS)]
    mask = 2**21 - 1 if backend == "cpu" else 2**19 - 1
    kernels = {name: kernel(name, choose) for name in names}
    launches = "".join(
        f"cudaMemset(words, 0, 32); {name}<<<1, 33>>>(words, flag, 0, {mask}); wait();" for name in names
    )
    main = f"""
void wait() {{ printf("%d", cudaDeviceSynchronize()); }}
int main() {{ unsigned *words; cudaMalloc(&words, 32); int *flag = (int *)words + 4; {launches} }}"""

    report = cudadbg.run(HELPERS + "".join(kernels.values()) + main, backend=backend, timeout=300, check=False)

    assert (report.verdict, report.stdout) == ("finished", "0" * KERNELS), kernels[names[len(report.stdout) % KERNELS]]
