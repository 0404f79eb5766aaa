"""Finishes. It uses a module's variable, relocatable code, a cooperative launch, and CuPy's own kernels."""

import cupy

SOURCE = r"""
#include <cooperative_groups.h>
__constant__ int turns;

extern "C" __global__ void rotate(float* values) {
    auto grid = cooperative_groups::this_grid();
    for (int turn = 0; turn < turns; turn++) {
        float neighbour = values[(grid.thread_rank() + 1) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = neighbour * 1.1f + 0.3f;
        grid.sync();
    }
}
"""

if __name__ == "__main__":
    values = cupy.arange(128, dtype="float32")
    for options in (("--std=c++17",), ("--std=c++17", "-rdc=true", "--fmad=false")):
        module = cupy.RawModule(code=SOURCE, options=options, enable_cooperative_groups=True)
        cupy.ndarray((), "int32", module.get_global("turns"))[...] = 5
        module.get_function("rotate")((4,), (32,), (values,))
    print(values.cumsum().get().tolist())
