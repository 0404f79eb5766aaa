"""Lets each library compile and load a kernel with no GPU. Only what would call the driver is replaced.

Scripts import this. Each function returns the cubin that the library went on to load.
"""

import functools
import sys
from types import SimpleNamespace

import numpy

from cudadbg._gpu.adapters.importing import after_import

loaded = []

# CuPy asks the driver for the current device, to keep results by it.
after_import({"cupy._util": lambda: setattr(sys.modules["cupy._util"], "memoize", lambda **_: functools.cache)})


class Tensor:
    def __init__(self, dtype):
        self.dtype = numpy.dtype(dtype)

    def data_ptr(self):
        return 256


def load_triton(kernel, *arguments, **options):
    """An array's place is taken by the name of its element type."""
    import triton
    from triton.backends.compiler import GPUTarget

    def load_binary(name, cubin, shared, device):
        loaded.append(cubin)
        return "module", "function", 0, 0, 1024

    driver = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: GPUTarget("cuda", 90, 32),
        launcher_cls=lambda source, metadata: print,
        utils=SimpleNamespace(load_binary=load_binary, get_device_properties=lambda _: {"max_shared_mem": 227 << 10}),
    )
    triton.runtime.driver.set_active(driver)
    values = [Tensor(each) if isinstance(each, str) else each for each in arguments]
    kernel.run(*values, grid=(1,), warmup=True, **options)[(1, 1, 1)]
    return loaded[-1]


def load_numba(kernel, signature):
    from numba.cuda import dispatcher
    from numba.cuda.cudadrv import devices

    def create_module_image(cubin, *callbacks):
        loaded.append(bytes(cubin.code))
        return SimpleNamespace(get_function=lambda name: SimpleNamespace(module=SimpleNamespace(initialized=True)))

    device = SimpleNamespace(compute_capability=(9, 0), id=0)
    dispatcher.get_current_device = lambda: device
    devices.get_context = lambda: SimpleNamespace(device=device, create_module_image=create_module_image)
    import numba.cuda

    numba.cuda.get_current_device = lambda: device
    kernel.compile(signature)
    return loaded[-1]


def load_cupy(code, options=(), backend="nvrtc", names=None, path=None):
    import cupy
    from cupy.cuda import compiler

    class Module(cupy.cuda.function.Module):
        def load(self, cubin):
            loaded.append(cubin)

    compiler.function = SimpleNamespace(Module=Module)
    compiler._get_arch = lambda: "90"
    compiler._get_arch_for_options_for_nvrtc = lambda arch=None: ("-arch=sm_90", "cubin")
    cupy.RawModule(code=code, path=path, options=options, backend=backend, name_expressions=names).compile()
    return loaded[-1]
