// Defines each of NVIDIA's functions that a program refers to and the stand-in runtime lacks. MISSING lists them.
#include "process.h"

#define REFUSE(name) extern "C" void name() { cudadbg_refuse(#name); }
MISSING
