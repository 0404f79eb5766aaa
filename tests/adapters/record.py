"""Records the PTX that the adapters probe, for tests that need no library: `python tests/adapters/record.py`."""

import re
import tempfile
from pathlib import Path

from adapters_support import RECORDED, run_script

START = """
from importlib import import_module as program
from adapters_without_gpu import *
"""
TRITON = """
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor as Described
from triton.tools.tensor_descriptor import TensorDescriptor
half = Tensor("float16")
layout = gl.NVMMASharedLayout.get_default_for([64, 64], gl.float16)
tiles = Described(half, [512, 512], [512, 1], [64, 64], layout)
a, b, out = (TensorDescriptor(half, [4096, 4096], [4096, 1], tile) for tile in ([128, 64], [64, 256], [128, 256]))
"""
LOADS = {
    "triton_lock": "load_triton({}.add_rows, 'int32', 'int32', 'int32', 128, False)",
    "triton_grid_barrier": "load_triton({}.centre, 'int32', 'int32', 'int32', 128)",
    "triton_scan": "load_triton({}.scan, 'float32', 'float32', 'int32', 128, False)",
    "triton_roots": "load_triton({}.find_roots, 'int32', 'int32')",
    "triton_pipeline": "load_triton({}.product, tiles, tiles, 'float32', 8, 32768, num_warps=4, maxnreg=128)",
    "matmul": "load_triton(program('kernels').matmul, *['float16'] * 3, 4096, 128, 256, 64, num_warps=8)",
    "matmul_tma": "load_triton(program('kernels').matmul_tma, a, b, out, 4096, 128, 256, 64, num_warps=8)",
    "softmax": "load_triton(program('kernels').softmax, 'float32', 'float32', 32768, 2048, num_warps=8)",
    "attention": "load_triton(program('kernels').attention, *['float16'] * 4, 4096, 128, 128, 64, num_warps=8)",
    "numba_lock": "load_numba({}.count, 'void(i4[::1], i4[::1], i4[::1], b1)')",
    "numba_grid_barrier": "load_numba({}.reverse, 'void(f4[::1], i4[::1])')",
    "numba_newton": "load_numba({}.roots, 'void(f4[::1], f4)')",
    "numba_ring": "load_numba({}.pass_on, 'void(i4[::1], i4[::1], b1)')",
}

if __name__ == "__main__":
    lines = [load.format(f"program({name!r})") for name, load in LOADS.items()]
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_script(Path(folder), "\n".join([START, TRITON, *lines]))
    assert (outcome.status, outcome.notes) == (0, []), (outcome.stderr, outcome.notes)
    for name, module in zip(LOADS, outcome.modules, strict=True):
        # Triton's DWARF sections hold this machine's paths.
        ptx = re.sub(r"\.section\s+\.debug_(?:info|abbrev|macinfo|ranges)\s*\{[^}]*\}", "", module.plain_ptx)
        (RECORDED / f"{name}.ptx").write_text(re.sub(r'"/[^"]*-packages/', '"', ptx))
