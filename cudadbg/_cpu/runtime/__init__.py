"""A stand-in for the CUDA runtime. It lives in the process that runs the program."""

import mmap

# Addresses near the C and C++ libraries, held before NumPy and the device take them, and freed for the program.
# Its objects that were compiled without -fPIC reach those libraries' variables by 32-bit offsets.
PROGRAM_ROOM = mmap.mmap(-1, 1 << 30, mmap.MAP_PRIVATE, prot=0)
