"""A stand-in for the CUDA runtime. It lives in the process that runs the program."""
