"""A consumer polls for its producer, which is queued behind it on the same stream. It is built with nvcc."""

import sys

import cupy

SOURCE = r"""
extern "C" __global__ void consume(volatile int* mailbox, int* out) {
    while (mailbox[0] == 0) {}  // stuck
    out[threadIdx.x] = mailbox[0] + threadIdx.x;
}

extern "C" __global__ void produce(volatile int* mailbox, int* out) { mailbox[0] = 42; }
"""

if __name__ == "__main__":
    module = cupy.RawModule(code=SOURCE, backend="nvcc")
    kernels = [module.get_function(name) for name in ("consume", "produce")]
    with cupy.cuda.Stream(non_blocking=True):
        mailbox, out = cupy.zeros(1, "int32"), cupy.zeros(32, "int32")
        for kernel in kernels[::-1] if "repaired" in sys.argv else kernels:
            kernel((1,), (32,), (mailbox, out))
        print(out.get().tolist())
