"""Square roots by Newton's method, to a tolerance that single precision cannot reach."""

import sys

import numpy as np
from numba import cuda, float32

np.row_stack = np.vstack  # numba-cuda 0.30 needs this name, which NumPy 2.5 dropped


@cuda.jit
def roots(values, tolerance):
    index = cuda.grid(1)
    wanted = guess = values[index]
    while abs(guess * guess - wanted) > tolerance:  # stuck
        guess = (guess + wanted / guess) * float32(0.5)  # stuck
    values[index] = guess


if __name__ == "__main__":
    values = cuda.to_device(np.arange(1, 129, dtype=np.float32))
    roots[2, 64](values, np.float32(1e-3 if "repaired" in sys.argv else 1e-12))
    print(values.copy_to_host().tolist())
